"""Calls that are not quite ours: what has one meaning runs, and the rest is answered."""

import json

from hypothesis import given
from hypothesis import strategies as st

from deeppilot import events
from deeppilot.core.lenient_json import read_arguments
from deeppilot.core.trajectory import actions
from tests.support.events import of, results
from tests.support.standin import Say, call

EDIT = {"file_path": "a.py", "old_string": "one", "new_string": "two"}
TODO = {"content": "x", "status": "completed"}
MEANT = [
    ("Read", {"path": "a.py", "explanation": "why"}, "read", {"file_path": "a.py"}),
    (
        "functions.read_file",
        {"filePath": "a.py", "start_line": "2", "end_line": 3},
        "read",
        {"file_path": "a.py", "offset": 2, "limit": 2},
    ),
    (
        "str_replace_editor",
        {"command": "view", "path": "a.py", "view_range": [2, -1]},
        "read",
        {"file_path": "a.py", "offset": 2},
    ),
    ("list_dir", {"relative_workspace_path": "."}, "read", {"file_path": "."}),
    ("list_dir", {}, "read", {"file_path": "."}),
    ("read", {"arguments": '{"file_path": "a.py"}'}, "read", {"file_path": "a.py"}),
    ("read", json.dumps('{"file_path": "a.py"}'), "read", {"file_path": "a.py"}),
    ("read", "```json\n{file_path: 'a.py', limit: None,}\n```", "read", {"file_path": "a.py"}),
    ("read", '{"file_path": "a.py"', "read", {"file_path": "a.py"}),
    ("read", '{}{"file_path": "a.py"}}', "read", {"file_path": "a.py"}),
    ("bash", {"command": "true", "timeout": "120000"}, "bash", {"command": "true", "timeoutMs": 120_000}),
    ("bash", {"command": "true", "timeout": 999}, "bash", {"command": "true", "timeoutMs": 999_000}),
    ("bash", {"command": "true", "timeout": 1000}, "bash", {"command": "true", "timeoutMs": 1000}),
    ("bash", {"command": "true", "timeout_ms": 900}, "bash", {"command": "true", "timeoutMs": 900}),
    ("bash", {"command": "true", "timeout_seconds": 1800}, "bash", {"command": "true", "timeoutMs": 1_800_000}),
    ("bash", {"command": "true", "timeout": "1.5m"}, "bash", {"command": "true", "timeoutMs": 90_000}),
    (
        "shell",
        {"command": ["bash", "-lc", "echo 'a b'"], "cwd": "."},
        "bash",
        {"command": "echo 'a b'", "workdir": "."},
    ),
    (
        "shell",
        {"cmd": ["echo", "$a b"], "is_background": "False"},
        "bash",
        {"command": "echo '$a b'", "run_in_background": False},
    ),
    ("grep", r'{"pattern": "\bo\w+"}', "grep", {"pattern": r"\bo\w+"}),
    (
        "Grep",
        {"pattern": "ONE", "-i": True, "-n": True, "-C": 1, "type": "py"},
        "grep",
        {"pattern": "(?i)ONE", "context": 1, "include": "*.{py,pyi}"},
    ),
    (
        "grep_search",
        {"query": "a.b", "literal": True, "-c": True},
        "grep",
        {"pattern": r"a\.b", "output_mode": "count"},
    ),
    ("todo_write", {"todos": json.dumps([TODO])}, "todo_write", {"todos": [TODO]}),
    ("update_plan", {"plan": [{"step": "x", "status": "done"}]}, "todo_write", {"todos": [TODO]}),
    (
        "create_file",
        {"path": "b.json", "contents": {"a": 1}},
        "write",
        {"file_path": "b.json", "content": '{\n  "a": 1\n}\n'},
    ),
    ("MultiEdit", {"path": "a.py", "edits": [{"oldText": "one", "newText": "two"}]}, "edit", EDIT),
    (
        "ask_user",
        {"question": "Q", "options": ["A"], "multiSelect": True},
        "ask_user_question",
        {"questions": [{"id": "1", "question": "Q", "options": [{"label": "A"}], "multi_select": True}]},
    ),
]
REFUSED = [
    ("write", '{"file_path": "new", "content": "half a li', "cut short"),
    ("write", '{"file_path": "new", "content": "ends in \\"', "cut short"),
    ("write", '{"file_path": "new", "content": "x",', "one JSON object"),
    ("write", '{"file_path": "new", "content": "say "hi" twice"}', "one JSON object"),
    ("write", r"""{"file_path": "new", "content": "it\'s"}""", "could mean"),
    ("write", r'{"file_path": "new", "content": "C:\dir\new"}', "Windows path"),
    ("write", '{"file_path": "new", "content": "a", "content": "b"}', "given twice"),
    ("write", {"file_path": "new", "path": "other", "content": "x"}, "mean the same here, but differ"),
    ("write", {"file_path": "new", "content": "x", "append": True}, "append"),
    ("bash", {"command": "touch new", "env": {"A": "1"}}, "env"),
    ("bash", {"command": "touch new", "dry_run": True}, "dry_run"),
    ("bash", {"command": "touch new", "timeout": 5, "timeoutMs": 9}, "differ"),
    ("bash", {"command": ["touch new", "touch other"]}, "valid string"),
    ("bash", '{"command": "touch new"}{"command": "touch other"}', "one JSON object"),
    ("bash", '{"command": "touch new", "timeoutMs": 12', "one JSON object"),
    ("grep", {"pattern": "x", "-v": True}, "has no -v"),
    ("str_replace_editor", {"command": "insert", "path": "new"}, "no tool named"),
]


async def test_what_has_one_meaning_runs_and_the_reply_stays_as_written(turn, standin, root):
    (root / "a.py").write_text("one\n2\n3\n")
    standin.script(Say(calls=[row[:2] for row in MEANT]), "ok")
    seen = await turn(mode="yolo")
    assert [(action.call.name, action.call.parse()) for action in actions(seen)] == [row[2:] for row in MEANT]
    assert set(results(seen)) == {"ok"}
    assert all("\n[Your call was put right: " in text for text in standin.observations)
    logged, sent = of(seen, events.Reply)[0].calls, next(m for m in standin.last if m.get("tool_calls"))["tool_calls"]
    for (name, arguments, *_), in_log, in_request in zip(MEANT, logged, sent, strict=True):
        assert in_log.name == name
        if isinstance(arguments, dict):
            assert json.loads(in_log.arguments) == arguments and in_request["function"]["arguments"] == in_log.arguments
        else:  # Servers refuse a history that is not JSON.
            assert in_log.arguments == arguments and json.loads(in_request["function"]["arguments"])


async def test_what_has_no_one_meaning_is_answered_and_does_not_run(turn, standin, root):
    standin.script(Say(calls=[row[:2] for row in REFUSED]), "ok")
    assert "ok" not in results(await turn(mode="yolo"))
    for (*_, cause), text in zip(REFUSED, standin.observations, strict=True):
        assert cause in text
    assert not list(root.iterdir())


async def test_a_right_call_gets_no_note_and_a_look_names_what_it_ran_without(turn, standin, root):
    (root / "a").write_text("x\n")
    standin.script(call("read", file_path="a", limit=None), call("read", file_path="a", encoding="latin-1"), "ok")
    await turn()
    assert standin.observations[0] == "1\tx"
    assert 'WITHOUT encoding="latin-1"' in standin.observations[1]


async def test_rules_and_hooks_judge_what_really_runs(turn, standin, root, configure, tmp_path):
    configure(f'[[hooks]]\nevent = "before_tool"\ntools = ["write"]\ncommand = "cat > {tmp_path}/heard; exit 2"\n')
    (root / "kept").write_text("secret\n")
    calls = [("shell", {"cmd": ["rm", "kept"]}), ("view", {"path": "kept"}), ("create", {"path": "n", "text": "x"})]
    standin.script(Say(calls=calls), "ok")
    assert results(await turn(mode="yolo", deny=["bash(rm *)", "read(kept)"])) == ["denied"] * 3
    heard = json.loads((tmp_path / "heard").read_text())
    assert (heard["tool"], heard["arguments"]) == ("write", {"file_path": "n", "content": "x"})


async def test_a_real_tool_beats_an_alias_and_keeps_its_own_arguments(root, standin):
    from deeppilot import Session

    def read_file(path: list[str], timeout: int) -> str:
        """Mine."""
        return f"mine {path} {timeout}"

    standin.script(Say(calls=[(name, {"path": '["a"]', "timeout": 5}) for name in ("read_file", "ReadFile")]), "ok")
    async with Session(root, mode="yolo", functions=[read_file]) as session:
        [event async for event in session.turn("go")]
    assert [text.split("\n")[0] for text in standin.observations] == ["mine ['a'] 5"] * 2


VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=3))


@given(st.dictionaries(st.text(max_size=5), VALUES, min_size=1, max_size=3))
def test_no_value_is_ever_read_from_a_part_of_it(arguments):
    text = json.dumps(arguments)
    for end in range(1, len(text)):
        try:
            read, _ = read_arguments(text[:end])
        except ValueError:
            continue
        assert all(arguments[name] == value for name, value in read.items())


@given(st.dictionaries(st.text("ab", min_size=1), st.text("a'\"\\\n好 ,:}") | st.booleans() | st.none(), max_size=3))
def test_a_python_literal_is_read_as_python_reads_it(arguments):
    assert read_arguments(repr(arguments))[0] == arguments


async def test_the_first_request_stays_under_7_kb(turn, standin):
    standin.script("ok")
    await turn(mode="auto")
    assert len(json.dumps(standin.requests[0], separators=(",", ":"), ensure_ascii=False).encode()) < 7000


async def test_a_read_of_several_files_shares_the_room_and_goes_on_past_a_refusal(turn, standin, root):
    for name in "abc":
        (root / name).write_text(f"{name}\n" * 20_000)
    standin.pages["/models"] = {"data": [{"id": "deepseek-flash", "context_window": 16_384}]}
    standin.script(call("read_many_files", paths=["a", "b", "c"]), "ok")
    await turn(deny=["read(b)"])
    _, first, second, third = standin.observations[0].split("[Part ")
    assert "1\ta" in first and "Denied" in second and "1\tc" in third
    assert len(standin.observations[0]) < 16_384 * 0.75 * 0.22 * 3
