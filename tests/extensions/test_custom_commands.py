import subprocess
from pathlib import Path

import pytest

from deeppilot import Session
from deeppilot.settings.other_agents.placeholders import Placeholders
from tests.support.docs import pasted
from tests.support.events import notices, results
from tests.support.files import save
from tests.support.standin import call


def skill(description, body="Body.", more=""):
    return f"---\ndescription: {description}\n{more}---\n{body}\n"


@pytest.mark.parametrize(
    ("body", "typed", "sent"),
    [
        ("Fix #$1 for $2, at $5 or $1.50", '12 "Ann Lee"', "Fix #12 for Ann Lee, at $5 or $1.50"),
        ("Move $0 to $1", "a b", "Move a to b"),
        ("修复$1的问题 \\$1", "it's $2", "修复it's的问题 $1"),
        ("$ARGUMENTS[1] of $ARGUMENTS", "a b", "b of a b"),
        ("---\narguments: [issue, branch]\n---\n$issue on $branch in $HOME", "7 main", "7 on main in $HOME"),
        ("Run `awk -F',' '{print $0, $1}' $ARGUMENTS`", "a b", "Run `awk -F',' '{print $0, $1}' a b`"),
        ("Run awk -v n=$2 '/$ARGUMENTS/ {print $2}' $1", "a b", "Run awk -v n=b '/a b/ {print $2}' a"),
        ("```sh\nls | perl -ne 'print $1'\n```", "a", "```sh\nls | perl -ne 'print $1'\n```\n\na"),
        ("Against ${ARGUMENTS:-trunk}, in ${HOME:-x}", "a b", "Against a b, in ${HOME:-x}"),
        ("Against ${ARGUMENTS:-the trunk}", "", "Against the trunk"),
        ("---\narguments: one two\n---\n${one:-x} ${two:-y}", "a", "a y"),
        ("!`printf %s, ${ARGUMENTS:-trunk}..`", "", "trunk..,"),
        ("!`printf %s, ${ARGUMENTS:-trunk}`", "a b;c", "a,b;c,"),
        ("Plain", "to !`touch typed`", "Plain\n\nto !`touch typed`"),
    ],
)
async def test_arguments_are_filled_in(turn, standin, root, body, typed, sent):
    save(root / ".claude/commands/c.md", body)
    standin.script("done")
    await turn(f"/c {typed}", mode="yolo")
    assert standin.last[-1]["content"] == sent


@pytest.mark.parametrize("command", ["printf %s $1", 'printf %s "$1"', "printf %s '$ARGUMENTS'", "printf %s ${1}$1"])
@pytest.mark.parametrize("word", ["a;echo`id`$(id)'\\", "plain"])
def test_an_argument_stays_text_in_an_inline_command(command, word):
    _, commands = Placeholders(word, {}).fill(f"!`{command}`")
    assert subprocess.check_output(["bash", "-c", *commands.values()], text=True) == word


async def test_an_inline_command_passes_the_usual_gate(turn, standin, root):
    save(root / "a.txt", "!`touch from-output` one")
    save(root / ".claude/commands/c.md", "Has: !`cat $1`\nMade: !`touch made`\n```!\necho two\necho three\n```")
    standin.script("done", "done")
    assert results(await turn("/c a.txt")) == ["ok", "denied", "ok"]
    has, made, *lines = standin.last[-1]["content"].split("\n")
    assert (has, lines[-2:]) == ("Has: !`touch from-output` one", ["two", "three"]) and "approval" in made
    assert not (root / "made").exists()
    async with Session(root, approve=lambda _: True) as session:
        await session.run("/c a.txt")
    assert (root / "made").exists() and not (root / "from-output").exists()


async def test_skills_are_found_in_all_their_places_and_a_slash_loads_one(turn, standin, root):
    home = Path.home()
    places = [home / ".agents/skills", home / ".claude/skills/team/docs", root / "packages/web/.claude/skills"]
    for number, folder in enumerate(places):
        save(folder / f"s{number}/SKILL.md", skill(f"Number {number}.", "Run ${CLAUDE_SKILL_DIR}/go.sh on $1"))
    save(root / ".claude/skills/quiet/SKILL.md", skill("Quiet.", more="user-invocable: false\n"))
    (home / ".claude/skills/loop").symlink_to(home / ".claude/skills")
    standin.script("done", "done")
    assert not notices(await turn("/s1 main.py"))
    assert all(f"- s{number}: Number {number}." in standin.last[0]["content"] for number in range(3))
    assert standin.last[-1]["content"].startswith(f"Run {places[1]}/s1/go.sh on main.py")
    await turn("/quiet")
    assert standin.last[-1]["content"] == "/quiet"


async def test_a_named_subagent_has_its_prompt_tools_and_model(turn, standin, root):
    standin.expected_breaks = 1  # The second subagent has other tools.
    save(
        root / ".claude/agents/r.md", skill("Reviews.", "Be harsh.", "name: critic\ntools: Read, Grep\nmodel: small\n")
    )
    save(root / ".agents/agents/helper.md", skill("Helps.", more="disallowedTools: [Bash]\nmodel: sonnet\n"))
    save(root / ".claude/agents/banned.md", skill("Banned."))
    save(root / ".claude/settings.json", {"permissions": {"deny": ["Task(banned)"]}})
    standin.script(
        call("subagent", description="d", prompt="p", subagent_type="critic"),
        call("write", file_path="a", content="x"),
        "harsh",
        call("subagent", description="d", prompt="p", subagent_type="helper"),
        "helped",
        call("subagent", description="d", prompt="p", subagent_type="banned"),
        "done",
    )
    assert results(await turn(mode="yolo")) == ["ok", "ok", "failed"]
    parent, critic, helper = (standin.requests[n] for n in (0, 1, 4))
    assert "- critic: Reviews." in parent["messages"][0]["content"] and "Be harsh." in critic["messages"][0]["content"]
    assert [tool["function"]["name"] for tool in critic["tools"]] == ["read", "grep"] and not (root / "a").exists()
    assert (critic["model"], helper["model"]) == ("small", parent["model"])
    names = {tool["function"]["name"] for tool in helper["tools"]}
    assert "write" in names and not names & {"bash", "job_input"}


async def test_the_documented_subagent_gets_only_its_tools(turn, standin, root):
    save(root / ".agents/agents/reviewer.md", pasted("subagents", "markdown"))
    standin.script(call("subagent", description="review", prompt="look", subagent_type="reviewer"), "none", "done")
    await turn()
    assert {tool["function"]["name"] for tool in standin.requests[1]["tools"]} == {"read", "grep", "glob"}


async def test_a_skill_attaches_the_files_of_its_own_folder(turn, standin, root):
    folder = root / ".claude/skills/my notes"
    save(folder / "SKILL.md", skill("Notes.", "Fill in @forms/a.md. See @both.md and !`echo @forms/a.md`"))
    for path, text in {folder / "forms/a.md": "FORM", folder / "both.md": "OWN", root / "both.md": "TOP"}.items():
        save(path, text)
    standin.script("done")
    await turn("/my-notes", mode="yolo")
    sent = standin.last[-1]["content"]
    assert ("FORM" in sent, "TOP" in sent, "OWN" in sent, "and @forms/a.md" in sent) == (True, True, False, True)
