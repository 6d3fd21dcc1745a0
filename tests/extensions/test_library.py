import pytest

from deeppilot.extensions import library
from deeppilot.settings.load import load
from tests.support.docs import pasted
from tests.support.events import notices, results
from tests.support.standin import Say, call


def find_library(workspace):
    return library.find_library(workspace, workspace.root, load(workspace.root, workspace.home, {}))


def save(path, text, **how):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, **how)


def skill(description, body="Body.", more=""):
    return f"---\ndescription: {description}\n{more}---\n{body}\n"


async def test_the_documented_skill_is_named_in_the_prompt_and_loaded_on_demand(turn, standin, root):
    save(root / ".agents/skills/release/SKILL.md", pasted("instructions", "markdown"))
    save(root / ".agents/skills/release/checklist.md", "Sign the tag.")
    asked = [{"name": "release"}, {"name": "release", "file": "checklist.md"}, {"name": "relase"}]
    standin.script(Say(calls=[("skill", arguments) for arguments in asked]), "done")
    await turn()
    assert "- release: Cut a release." in standin.last[0]["content"]
    assert "raise the version" not in str(standin.requests[0])
    body, file, unknown = standin.observations
    assert ("raise the version" in body, "Sign the tag." in file, "skills are: release" in unknown) == (True,) * 3


async def test_the_users_skill_opens_its_own_files_unasked_but_no_others(turn, standin, workspace):
    folder = workspace.home.config / "skills/mine"
    save(folder / "SKILL.md", skill("Mine."))
    for name in ("notes.md", ".env", "../../private.txt"):
        save(folder / name, "text")
    standin.script(*(call("skill", name="mine", file=name) for name in ("notes.md", ".env", "../../private.txt")), "ok")
    assert results(await turn()) == ["ok", "denied", "denied"]


async def test_a_new_skill_or_a_changed_description_keeps_the_cache(turn, standin, root):
    save(root / ".claude/skills/a/SKILL.md", skill("First."))
    standin.script("one", "two")
    await turn()
    save(root / ".claude/skills/b/SKILL.md", skill("Second."))
    await turn("again", resume=True)
    assert "- b: Second." in standin.last[-2]["content"]


@pytest.mark.parametrize(
    "how", [{"encoding": "utf-8-sig", "newline": "\r\n"}, {"encoding": "utf-16"}, {"encoding": "gbk"}]
)
@pytest.mark.parametrize(
    "written", ["发布新版本: 先运行测试", '"发布新版本: 先运行测试"', ">\n  发布新版本:\n  先运行测试"]
)
def test_front_matter_is_read_as_people_save_it(workspace, root, how, written):
    save(root / ".agents/skills/a/SKILL.md", skill(written, "运行全部测试，然后提高版本号。"), **how)
    found = find_library(workspace).skills["a"]
    assert (found.description, found.body) == ("发布新版本: 先运行测试", "运行全部测试，然后提高版本号。")


async def test_files_that_cannot_be_used_are_named_and_skipped(turn, standin, root, tmp_path):
    save(root / ".agents/skills/bare/SKILL.md", "No front matter.")
    save(root / ".agents/skills/huge/SKILL.md", skill("Huge.", "x" * 2**20))
    save(root / ".agents/commands/empty.md", "")
    save(tmp_path / "private.md", "private")
    (root / ".agents/commands/link.md").symlink_to(tmp_path / "private.md")
    standin.script("done")
    said = notices(await turn("/link"))
    assert all(cause in said for cause in ("needs a description", "1 MiB", "holds no prompt", "outside the workspace"))
    assert standin.last[-1]["content"] == "/link"
    assert "skill" not in str(standin.requests[0]["tools"])


def test_the_later_folder_wins_and_a_skill_kept_from_the_model_is_a_command(workspace, root):
    for folder in (workspace.home.config, root / ".claude", root / ".agents"):
        save(folder / "skills/a/SKILL.md", skill(folder.name))
        save(folder / "commands/git/sync.md", f"# Sync {folder.name}")
    save(root / ".claude/skills/deploy/SKILL.md", skill("Deploy.", "Ship it.", "disable-model-invocation: true\n"))
    library = find_library(workspace)
    assert {name: found.description for name, found in library.skills.items()} == {"a": ".agents"}
    assert library.commands["git:sync"].description == "Sync .agents"
    assert library.commands["deploy"].body == "Ship it."


async def test_the_documented_command_works_headless_and_attaches_what_it_names(turn, standin, root):
    save(root / ".agents/commands/review.md", pasted("instructions", "markdown", 1))
    save(root / "a.py", "the source")
    standin.script("done")
    await turn(r"/review @a.py \1 $ARGUMENTS")
    assert standin.last[-1]["content"].startswith(r"Review @a.py \1 $ARGUMENTS for bugs. Change nothing.")
    assert "the source" in standin.last[-1]["content"]


@pytest.mark.parametrize("field", ["allowed-tools: Read", "allowed_tools: [Read]", "disallowed-tools: Bash"])
def test_a_subagents_tools_are_limited_under_any_usual_spelling(workspace, root, field):
    save(root / ".claude/agents/a.md", skill("Looks.", more=f"{field}\n"))
    found = find_library(workspace)
    tools = found.subagents["a"].tools
    assert (tools.includes("read"), tools.includes("bash"), found.inventory[0].remark) == (True, False, "")


@pytest.mark.parametrize(("agent", "warns"), [("looker", True), ("general-purpose", False)])
def test_a_skill_meant_for_a_narrower_subagent_warns_that_it_runs_in_the_session(workspace, root, agent, warns):
    save(root / ".claude/skills/a/SKILL.md", skill("Looks.", more=f"context: fork\nagent: {agent}\n"))
    assert any(item.warns for item in find_library(workspace).inventory) == warns
