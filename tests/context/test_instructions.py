import re

import pytest

from deeppilot import Session
from tests.support.events import notices
from tests.support.standin import call


def rules(messages):
    return re.findall(r"RULE (\w+)", str(messages))


@pytest.fixture
def tree(root, workspace):
    (root / ".git").mkdir()
    files = {"user": workspace.home.config, "top": root, "app": root / "app", "deep": root / "app/deep"}
    for name, folder in (files | {"lib": root / "lib"}).items():
        folder.mkdir(exist_ok=True)
        (folder / "AGENTS.md").write_text(f"RULE {name}")
    (root / "app/deep/a.txt").write_text("a")


async def test_they_come_from_the_user_and_from_the_root_down_to_the_working_folder(tree, root, standin):
    (root / "CLAUDE.md").write_text("RULE shadowed")
    (root / "app/AGENTS.md").rename(root / "app/CLAUDE.md")
    standin.script("done")
    async with Session(root / "app") as session:
        await session.run("go")
    assert rules(standin.last[0]) == ["user", "top", "app"]


@pytest.mark.parametrize(
    "work",
    [
        call("read", file_path="app/deep/a.txt"),
        call("write", file_path="app/deep/new/b.txt", content="b"),
        call("grep", pattern="^a", path="app/deep"),
        call("bash", command="pwd", workdir="app/deep"),
    ],
)
async def test_a_deeper_one_is_added_once_when_the_agent_first_works_there(tree, turn, standin, work):
    standin.script(work, call("read", file_path="app/deep/a.txt"), "done", "resumed")
    await turn(mode="edits")
    await turn("again", resume=True)
    assert [rules(request["messages"]) for request in standin.requests] == [
        ["user", "top"],
        *[["user", "top", "app", "deep"]] * 3,
    ]


async def test_a_change_or_a_removal_is_appended(tree, root, turn, standin):
    standin.script(call("read", file_path="lib"), "one", "two")
    await turn()
    (root / "AGENTS.md").write_text("RULE 新规则，请用中文回答", "gbk")
    (root / "lib/AGENTS.md").unlink()
    await turn("again", resume=True)
    assert rules(standin.last) == ["user", "top", "lib", "新规则"]
    assert f"{root / 'lib'} have been removed" in str(standin.last[-3:])


@pytest.mark.parametrize("target", [".env", "../outside.md", "huge.md"])
async def test_one_that_is_private_or_too_large_is_skipped_with_one_warning(root, turn, standin, target):
    (root / target).write_text("RULE hidden" + " " * 2**20 * (target == "huge.md"))
    (root / "AGENTS.md").symlink_to(target)
    standin.script(call("glob", pattern="*.py"), "done")
    assert notices(await turn()).count("skipped") == 1
    assert not rules(standin.last)
