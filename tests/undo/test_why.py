import pytest

from deeppilot.session.saved import delete_session, find_session, fork_log
from deeppilot.undo.why import WhyError, explain
from deeppilot.workspace.checkpoints import Store, prune
from tests.support.acting import Actor, sh


async def authors(workspace, name):
    """The step behind each line, or 0."""
    path = workspace.root / name
    found = [await explain(workspace, path, line + 1) for line in range(len(path.read_bytes().splitlines()))]
    return [each.origin.action.step if each.origin else 0 for each in found]


def put(name, *lines):
    return f"printf '%s\\n' {' '.join(map(repr, lines))} > {name}"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([("user", put("f", "old")), ("agent", "echo new >> f"), ("user", put("f", "top", "old", "new"))], [0, 0, 1]),
        (
            [
                ("user", put("f", "a", "same", "b")),
                ("agent", "echo same >> f"),
                ("agent", put("f", "same", "a", "same", "b", "same")),
            ],
            [2, 0, 0, 0, 1],
        ),
        ([("agent", put("f", "one", "two")), ("user", put("f", "one", "two!", "one"))], [1, 0, 0]),
        ([("agent", put("f", "one")), ("agent", put("f", "uno")), ("agent", put("f", "one"))], [3]),
        ([("agent", put("f", "def x", "}", "1", "2", "3")), ("user", put("f", "1", "2", "3", "def x", "}"))], [1] * 5),
        ([("user", put("f", "first", "1", "2")), ("agent", put("f", "1", "2", "first", "}"))], [0, 0, 0, 1]),
        (
            [("user", put("g", "old", "}")), ("agent", "echo new >> g"), ("agent", "mv g f; echo end >> f")],
            [0, 0, 1, 2],
        ),
        ([("agent", put("g", "one", "two")), ("user", "mv g f; echo mine >> f")], [1, 1, 0]),
        ([("agent", put("g", "one", "two")), ("user", "cp g f")], [0, 0]),
        (
            [
                ("agent", put("g", "keep", "moved line")),
                ("agent", f"{put('g', 'keep')}; {put('f', 'head', 'moved line')}"),
            ],
            [2, 1],
        ),
        ([("agent", put("f", "one")), ("agent", "echo two >> f"), ("undo", ""), ("user", "echo two >> f")], [1, 0]),
        ([("agent", put("f", "one")), ("agent", put("f", "two")), ("undo", "")], [1]),
        ([("agent", put("f", "one")), ("undo", ""), ("redo", "")], [1]),
        ([("agent", put("f", "one", "two")), ("agent", r"printf 'one\r\ntwo\r\n' > f")], [1, 1]),
    ],
    ids=[
        "shifted",
        "duplicates",
        "rewritten or copied by the user",
        "written again",
        "moved by the user",
        "moved by the agent",
        "renamed by the agent",
        "renamed by the user",
        "copied by the user",
        "moved between files",
        "undone and typed again",
        "brought back by undo",
        "redone",
        "line ends changed",
    ],
)
async def test_each_line_has_its_author(workspace, root, script, expected):
    actor = Actor(workspace)
    for who, command in script:
        if who == "user":
            sh(root, command)
        else:
            await (actor.turn(command) if who == "agent" else getattr(actor, who)())
    assert await authors(workspace, "f") == expected


async def test_all_sessions_are_searched_and_a_fork_outlives_its_parent(workspace, root):
    first, second = Actor(workspace), Actor(workspace)
    await first.turn("echo one > f", "the first request")
    await second.turn("echo two >> f")
    fork = fork_log(workspace, first.id, first.journal.events).stem
    Store(workspace, fork).adopt(first.journal.events)

    async def origin(line):
        return (await explain(workspace, root / "f", line)).origin

    assert [(await origin(line)).session.id for line in (1, 2)] == [first.id, second.id]
    first.journal.log.close()
    delete_session(workspace, find_session(workspace, first.id))
    assert ((await origin(1)).session.id, (await origin(1)).action.request) == (fork, "the first request")
    prune(workspace, 0)
    assert "pruned" in (await explain(workspace, root / "f", 1)).warnings[0]


@pytest.mark.parametrize(
    ("name", "line", "said"), [("f", 2, "no line 2"), ("f", 0, "no line 0"), ("g", 1, "not exist")]
)
async def test_a_place_that_is_not_there(workspace, root, name, line, said):
    (root / "f").write_text("one\n")
    with pytest.raises(WhyError, match=said):
        await explain(workspace, root / name, line)
