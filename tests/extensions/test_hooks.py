import json

import pytest

from deeppilot import Session, events
from tests.support.docs import pasted
from tests.support.events import end, notices, of, results
from tests.support.standin import Say, call

WRITE = call("write", file_path="a.txt", content="x\n")


def hook(event, command, **more):
    return {"event": event, "command": command} | more


async def test_the_documented_formatters_rewrite_is_the_agents_work(turn, standin, configure, root, cli):
    configure(pasted("hooks", "toml"))
    (root / "my a.py").write_text("x = 1\n")
    standin.script(
        call("read", file_path="my a.py"),
        call("edit", file_path="my a.py", old_string="x = 1", new_string="x=[2,3]"),
        call("edit", file_path="my a.py", old_string="x = [2, 3]", new_string="y=[4,5]"),
        "done",
    )
    seen = await turn(mode="edits")
    assert set(results(seen)) == {"ok"}
    assert (root / "my a.py").read_text() == "y = [4, 5]\n"
    assert "It rewrote my a.py" in standin.last[-1]["content"]
    assert cli("undo").returncode == 0
    assert [(path.name, path.read_text()) for path in root.iterdir()] == [("my a.py", "x = 1\n")]


async def test_a_hook_does_not_hide_the_users_own_change(turn, standin, root):
    (root / "mine").write_text("one\n")

    def save_meanwhile(_):
        (root / "mine").write_text("one\nby the user\n")
        return WRITE

    standin.script(call("read", file_path="mine"), save_meanwhile, call("write", file_path="mine", content=""), "done")
    await turn(mode="edits", hooks=[hook("after_tool", "echo formatted >> mine", tools=["write"])])
    assert "has changed since you read it" in standin.observations[-1]


@pytest.mark.parametrize("first", [WRITE, call("glob", pattern="*")])
async def test_what_a_hook_does_to_other_files_is_checkpointed(turn, standin, first):
    standin.script(first, "done")
    assert "other" in end(await turn(mode="edits", hooks=[hook("after_tool", "touch other")])).files_changed


async def test_each_event_gets_its_json_in_order_and_no_key(root, standin, tmp_path):
    names = ["session_start", "prompt", "before_tool", "after_tool", "turn_end"]
    hooks = [hook(name, f'cat >> {tmp_path}/got; echo "{name} says hi$DEEPSEEK_API_KEY."') for name in names]
    standin.script(WRITE, "done", "again")
    async with Session(root, mode="edits", hooks=hooks) as session:
        await session.run("写")
        await session.run("more")
    got = [json.loads(line) for line in (tmp_path / "got").read_text().splitlines()]
    assert [each["event"] for each in got] == [*names, "prompt", "turn_end"]
    assert {(each["session_id"], each["cwd"]) for each in got} == {(session.id, str(root))}
    assert got[1]["prompt"] == "写"
    assert (got[2]["tool"], got[2]["arguments"]["content"], got[2]["paths"]) == ("write", "x\n", [str(root / "a.txt")])
    assert (got[3]["status"], got[4]["answer"], got[4]["files_changed"]) == ("ok", "done", ["a.txt"])
    assert [f"{name} says hi." in str(standin.last) for name in names] == [True, True, True, True, False]


async def test_the_documented_guard_blocks_in_every_mode(turn, standin, configure, root):
    configure(pasted("hooks", "toml", 1))
    standin.script(call("write", file_path="$(touch ran) uv.lock", content="x"), WRITE, "done")
    assert results(await turn(mode="yolo")) == ["denied", "ok"]
    assert "(exit 2): Use the package manager." in standin.observations[0]
    assert [path.name for path in root.iterdir()] == ["a.txt"]


@pytest.mark.parametrize(
    ("guard", "cause"),
    [({"command": "sleep 300", "timeout": 0.1}, "over its 0.1 s limit"), ({"command": "no-such-guard"}, "exit 127")],
)
async def test_a_guard_that_hangs_or_breaks_blocks(turn, standin, guard, cause):
    standin.script(WRITE, "done")
    assert results(await turn(mode="yolo", hooks=[hook("before_tool", **guard)])) == ["denied"]
    assert cause in standin.observations[0]


async def test_a_hook_neither_approves_a_call_nor_follows_one_that_never_ran(turn, standin, root):
    standin.script(WRITE, "done")
    assert results(await turn(hooks=[hook("before_tool", "true"), hook("after_tool", "touch ran")])) == ["denied"]
    assert not list(root.iterdir())


async def test_a_failure_after_a_call_reaches_the_model_in_bounded_size(turn, standin):
    standin.script(WRITE, "done")
    seen = await turn(mode="edits", hooks=[hook("after_tool", "echo 'E501 too long' >&2; seq 1000000; exit 1")])
    assert results(seen) == ["ok", "failed"]
    said = standin.last[-1]["content"]
    assert ("E501 too long" in said, said.endswith("[cut]"), len(said) < 17_000) == (True, True, True)


async def test_a_blocked_prompt_never_reaches_the_model(root, standin):
    standin.script("fine")
    async with Session(root, hooks=[hook("prompt", "! grep -q hunter2 || { echo 'a password'; exit 2; }")]) as session:
        blocked = await session.run("use hunter2")
        await session.run("hello")
    assert (blocked.reason, blocked.detail.endswith("a password")) == ("error", True)
    assert [message["content"] for message in standin.last[1:]] == ["hello"]


async def test_a_prompt_that_is_interrupted_in_its_hook_is_not_sent_later(root, standin):
    standin.script("fine")
    async with Session(root, hooks=[hook("prompt", "! grep -q first || sleep 300")]) as session:
        async for event in session.turn("first"):
            if isinstance(event, events.CallStarted):
                session.interrupt()
        await session.run("second")
    assert [message["content"] for message in standin.last[1:]] == ["second"]


async def test_the_end_of_a_turn_is_put_off_until_the_hook_agrees_but_not_for_ever(turn, standin, root):
    hooks = [hook("turn_end", "test -e a.txt || { echo 'a.txt is missing'; exit 2; }")]
    standin.script("one", "two", "three", "done?", WRITE, "done")
    assert end(await turn("first", hooks=hooks)).reason == "check_failed"
    assert end(await turn("second", hooks=hooks, mode="edits")).answer == "done"
    assert "a.txt is missing" in standin.requests[-2]["messages"][-1]["content"]


async def test_hooks_cover_subagents_that_run_side_by_side(turn, standin):
    tasks = [("subagent", {"description": name, "prompt": name}) for name in "ab"]
    standin.script(Say(calls=tasks))
    standin.responder = lambda body: call("glob", pattern="*") if len(body["messages"]) == 2 else "done"
    seen = await turn(hooks=[hook("after_tool", "echo checked")])
    finished = of([getattr(event, "event", event) for event in seen], events.CallFinished)
    assert len({event.key for event in finished if event.observation.text == "checked"}) == 4


async def test_a_repositorys_hook_runs_only_once_it_is_trusted(turn, standin, root):
    (root / ".deeppilot").mkdir()
    (root / ".deeppilot/config.toml").write_text('[[hooks]]\nevent = "session_start"\ncommand = "touch ran"\n')
    standin.script("one", "two")
    assert "--trust" in notices(await turn("first"))
    assert not (root / "ran").exists()
    await turn("second", trust=True)
    assert (root / "ran").exists()


async def test_what_a_start_hook_said_outlives_a_rewind(root, standin):
    standin.script("one", "two")
    standin.expected_breaks = None
    async with Session(root, hooks=[hook("session_start", "echo on-call: nobody")]) as session:
        await session.run("first")
        session._live._journal.record(events.Rewound(1))
        await session.run("second")
    assert str(standin.last).count("on-call: nobody") == 1 and "first" not in str(standin.last[1:])
