"""Codex's patches, sent as a tool call or as a command."""

import pytest

from deeppilot.core.trajectory import actions
from tests.support.events import results
from tests.support.standin import Say, call

SOURCE = "class A:\n    def go(self):\n        return 1\n\nclass B:\n    def go(self):\n        return 1\nmax = 1\n"


def patch(*lines):
    return "\n".join(("*** Begin Patch", *lines, "*** End Patch"))


UPDATE = ("*** Update File: a.py", "@@ class B:", "@@     def go(self):", "-        return 1", "+        return '$2'")
UPDATED = SOURCE.replace("return 1\nmax", "return '$2'\nmax")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("apply_patch", {"input": patch(*UPDATE)}),
        ("apply_patch", patch(*UPDATE)),
        ("bash", {"command": f"apply_patch <<'EOF'\n{patch(*UPDATE)}\nEOF\n"}),
        ("bash", {"command": f"cd . && cat <<PATCH | apply_patch\n{patch(*UPDATE)}\nPATCH"}),
        ("shell", {"command": ["apply_patch", patch(*UPDATE)]}),
    ],
)
async def test_each_way_to_send_a_patch_is_an_edit(turn, standin, root, tool, arguments):
    (root / "a.py").write_bytes(SOURCE.replace("\n", "\r\n").encode())
    standin.script(Say(calls=[(tool, arguments)]), "ok")
    seen = await turn(mode="edits")
    assert [action.intent.tool for action in actions(seen)] == ["edit"]
    assert (root / "a.py").read_bytes() == UPDATED.replace("\n", "\r\n").encode()


async def test_several_files_are_calls_of_their_own_under_one_result(turn, standin, root):
    (root / "sub").mkdir()
    for name, text in {"a.py": SOURCE, "old": "x", "from": "a\nb"}.items():
        (root / "sub" / name).write_text(text)
    moved = ("*** Update File: from", "*** Move to: far/to", " b", "+c", "*** End of File")
    text = patch(*UPDATE, "*** Add File: new", "+1", "+", "*** Delete File: old", *moved)
    standin.script(call("bash", thought="Why.", command=f"cd sub && apply_patch <<'E'\n{text}\nE\ncat new"), "ok")
    _, *parts = actions(await turn(mode="yolo"))
    files = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}
    assert files == {"sub/a.py": UPDATED, "sub/new": "1\n\n", "sub/far/to": "a\nb\nc"}
    assert [part.call.name for part in parts] == ["edit", "write", "bash", "edit", "bash", "bash"]
    assert {part.reply.thought for part in parts} == {"Why."}
    assert len(standin.observations) == 1 and "Created sub/new" in standin.observations[0]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (patch("*** Add File: new", "+1", "*** Update File: a.py", "-x = 1", "+x = 2"), "None of the 2 parts"),
        (patch("*** Update File: a.py", "-        return 1", "+        return 2"), "fits at lines 3, 7"),
        (patch("*** Add File: a.py", "+1"), "which you have not seen"),
        (patch(*UPDATE).removesuffix("*** End Patch"), "Use edit"),
        ("--- a/a.py\n+++ b/a.py\n@@ -8 +8 @@\n-max = 1\n+max = 2", "git apply"),
    ],
)
async def test_a_patch_that_does_not_fit_changes_nothing(turn, standin, root, text, answer):
    (root / "a.py").write_text(SOURCE)
    standin.script(call("bash", command=f"apply_patch <<'EOF'\n{text}\nEOF"), "ok")
    assert "ok" not in results(await turn(mode="yolo"))
    assert answer in standin.observations[0]
    assert {path.name: path.read_text() for path in root.iterdir()} == {"a.py": SOURCE}


THREE = patch(*(line for name in "abc" for line in (f"*** Add File: {name}", "+1")))


async def test_a_rule_against_one_file_stops_the_whole_patch(turn, standin, root):
    standin.script(call("apply_patch", patch=THREE), "ok")
    assert results(await turn(mode="yolo", deny=["edit(b)"])) == ["denied", "never_ran", "denied"]
    assert list(root.iterdir()) == []
    assert "None of the 3 parts was done, because of part 2. Denied" in standin.observations[0]


@pytest.mark.parametrize(("last", "made"), [(True, "abc"), (False, "")])
async def test_each_file_is_asked_about_once_and_before_any_is_written(turn, standin, root, last, made):
    answers, there = [True, True, last], []

    def approve(_):
        there.extend(root.iterdir())
        return answers.pop(0)

    standin.script(call("apply_patch", patch=THREE), "ok")
    await turn(approve=approve)
    assert (answers, there) == ([], [])
    assert sorted(path.name for path in root.iterdir()) == list(made)


async def test_a_refused_command_after_a_patch_leaves_the_patch_applied(turn, standin, root):
    standin.script(call("bash", command=f"apply_patch <<'E'\n{THREE}\nE\nmake"), "ok")
    assert results(await turn(mode="edits")) == ["ok", "ok", "ok", "denied", "denied"]


async def test_after_a_crash_between_parts_the_patch_is_not_said_never_to_have_run(turn, standin, root, tmp_path):
    standin.script(call("apply_patch", patch=THREE), "ok", "ok")
    await turn(mode="edits")
    [log] = tmp_path.rglob("*.jsonl")
    lines = log.read_text().splitlines(keepends=True)
    first_result = next(number for number, line in enumerate(lines) if '"call_finished"' in line)
    log.write_text("".join(lines[: first_result + 1]))
    standin.expected_breaks = None
    await turn(resume=log.stem)
    assert "may have run, wholly or in part" in standin.observations[0]


async def test_two_parts_for_one_file_both_apply(turn, standin, root):
    (root / "a.py").write_text(SOURCE)
    standin.script(call("apply_patch", patch=patch(*UPDATE, "*** Update File: a.py", "-max = 1", "+max = 2")), "ok")
    await turn(mode="edits")
    assert (root / "a.py").read_text() == UPDATED.replace("max = 1", "max = 2")


async def test_a_part_that_fails_as_it_runs_stops_the_rest_and_says_so(turn, standin, root):
    text = patch("*** Add File: a", "+1", "*** Delete File: absent", "*** Add File: c", "+1")
    standin.script(call("apply_patch", patch=text), "ok")
    assert results(await turn(mode="yolo")) == ["ok", "failed", "never_ran", "failed"]
    assert "Created a" in standin.observations[0] and "left 1 of the 3 parts undone" in standin.observations[0]


async def test_a_command_that_only_quotes_a_patch_runs_as_it_is(turn, standin, root):
    text = f"apply_patch <<'E'\n{patch(*UPDATE)}\nE\n"
    standin.script(call("bash", command=f"cat > notes <<'END'\n{text}END"), "ok")
    await turn(mode="yolo")
    assert (root / "notes").read_text() == text
