import re
from pathlib import Path

import pytest

from deeppilot import Session
from deeppilot.context.instructions import Instructions
from tests.support.events import notices
from tests.support.files import save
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


async def test_claude_codes_files_and_their_imports_are_read_once_each(root, turn, standin):
    save(Path.home() / ".claude/CLAUDE.md", "RULE user @~/mine.md")
    save(Path.home() / "mine.md", "RULE mine")
    save(root / "CLAUDE.md", "RULE top 见@RULES.md。 `@code.md` me@code.md @types/node\n```\n@code.md\n```")
    save(root / "RULES.md", "RULE imported, see @docs/more.md, and @CLAUDE.md")
    save(root / "docs/more.md", "RULE deeper @../RULES.md")
    save(root / "code.md", "RULE code")
    save(root / ".claude/CLAUDE.md", "RULE folder")
    save(root / "CLAUDE.local.md", "RULE local")
    save(root / ".claude/rules/team/style.md", "RULE style")
    standin.script("one", "two")
    assert not notices(await turn())
    assert rules(standin.last) == ["user", "mine", "top", "imported", "deeper", "folder", "local", "style"]
    save(root / "docs/more.md", "RULE changed")
    await turn("again", resume=True)
    assert "changed" in rules(standin.last[1:])


@pytest.mark.parametrize("target", [".env", "../outside.md", "link.md", "denied.md", ".git/config", "missing.md"])
async def test_a_repositorys_import_reaches_nothing_private_even_when_trusted(root, turn, standin, target):
    for name in (".env", "../outside.md", "denied.md"):
        save(root / name, "RULE hidden")
    save(root / ".git/config", "# RULE hidden")
    (root / "link.md").symlink_to("../outside.md")
    save(root / "AGENTS.md", f"RULE top @{target}")
    standin.script("done")
    assert f"@{target}" in notices(await turn(trust=True, deny=["read(denied.md)"]))
    assert rules(standin.last) == ["top"]


@pytest.mark.parametrize("paths", ['\n  - "src/**/*.{ts,tsx}"', " **/*.{ts,tsx}, lib/**", "\n- **/*.tsx", ' ["src/"]'])
async def test_a_scoped_rule_comes_with_the_first_file_that_it_names_and_stays(root, turn, standin, paths):
    save(root / ".claude/rules/web.md", f"---\npaths:{paths}\n---\nRULE web")
    save(root / "a.py", "")
    save(root / "src/ui/b.tsx", "")
    standin.script(call("read", file_path="a.py"), call("read", file_path="src/ui/b.tsx"), "done", "resumed")
    await turn()
    await turn("again", resume=True)
    assert [rules(request["messages"]) for request in standin.requests] == [[], [], ["web"], ["web"]]
    assert "removed" not in str(standin.last)


async def test_an_import_in_the_claude_folder_may_count_from_the_folder_above(turn, standin, root):
    save(root / ".claude/CLAUDE.md", "@both.md @top.txt @.env")
    save(root / ".claude/rules/a.md", "@docs/style.md")
    files = {".claude/both.md": "near", "both.md": "far", "top.txt": "top", "docs/style.md": "style", ".env": "key"}
    for name, rule in files.items():
        save(root / name, f"# RULE {rule}")
    standin.script("done")
    await turn()
    assert rules(standin.last[0]) == ["near", "top", "style"]


def test_a_missing_import_of_any_kind_of_file_is_listed(workspace, root):
    save(root / "AGENTS.md", "@gone.toml @./Gone @types/node @app.route @ann")
    items = Instructions(workspace, root).inventory()
    assert [(item.name, item.warns) for item in items if not item.in_use] == [("@gone.toml", False), ("@./Gone", False)]
