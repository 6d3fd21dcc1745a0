"""`why` through git's commands, and where a line may be the user's."""

import pytest

from deeppilot.core.values import Intent
from deeppilot.frontends.reports.why import describe
from deeppilot.undo.why import explain
from tests.support.acting import Actor
from tests.support.repositories import sh

START = "git init -q; printf 'first line\\nsecond line\\n' > f; echo other > g; git add .; git commit -qm start"
WRITE = "echo 'agents line' >> f"
MINE = "sed -i '1i users line' f"


async def steps(workspace):
    """By the line's text: the step that wrote it, 0 for none, or "?" where that is not known."""
    found = {}
    for number, text in enumerate((workspace.root / "f").read_text().splitlines(), 1):
        origin = (await explain(workspace, workspace.root / "f", number)).origin
        found[text] = 0 if origin is None else origin.action.step if origin.certain else "?"
    return found


@pytest.mark.parametrize(
    "script",
    [
        [MINE, ">git stash -q", ">true", ">git stash pop -q"],
        [MINE, "git stash -q", ">git stash pop -q"],
        [MINE, ">git stash -q", "git stash pop -q"],
        [MINE, ">git checkout -qb side; git commit -qam s; git checkout -q main", ">git merge -q --no-ff side"],
        [
            ">git commit -qam a",
            f"git checkout -qb side @~; {MINE}; git commit -qam u; git checkout -q main",
            ">git rebase -q side",
        ],
        [f"{MINE}; git commit -qam u; git checkout -q @~ f; git commit -qam gone", ">git show @~:f > f"],
        [
            f"git commit -qam a; git clone -q . ../up; git remote add up ../up; cd ../up; {MINE}; git commit -qam u",
            ">git pull -q up main",
        ],
    ],
    ids=["stash", "stashed by the user", "popped by the user", "merge", "rebase", "from history", "pull"],
)
async def test_git_moves_lines_and_writes_none(workspace, root, script):
    sh(root, START)
    actor = Actor(workspace)
    await actor.turn(WRITE)
    for command in script:
        if command.startswith(">"):
            await actor.turn(command[1:])
        else:
            sh(root, command)
    assert await steps(workspace) == {"users line": 0, "first line": 0, "second line": 0, "agents line": 1}


async def test_a_line_written_and_committed_in_one_command_is_that_commands(workspace, root):
    sh(root, START)
    await Actor(workspace).turn(f"{WRITE}; git commit -qam both")
    assert (await steps(workspace))["agents line"] == 1


@pytest.mark.parametrize(
    ("command", "agents"),
    [
        ("make test", "?"),
        ("pytest f -k 'users line'", "?"),
        (f"{WRITE}; sleep 5", 1),
        ("cat >> f <<E\nagents line\nE\nsleep 5", 1),
    ],
)
async def test_a_line_saved_while_a_command_ran_is_not_credited(workspace, root, command, agents):
    sh(root, START)
    actor = Actor(workspace)
    actor.begin()
    await actor.act(Intent("bash", "command", command, command=command), lambda: sh(root, f"{WRITE}; {MINE}"))
    assert await steps(workspace) == {"users line": "?", "first line": 0, "second line": 0, "agents line": agents}
    text = describe(await explain(workspace, root / "f", 1), "f", 1)
    assert ("not known" in text, "Written by" in text) == (True, False)


async def test_a_line_from_after_a_crash_or_from_a_job_is_not_known(workspace, root):
    sh(root, START)
    first = Actor(workspace, jobs_running=lambda: True)
    first.begin()
    await first.bash("true", run_in_background=True)
    sh(root, "echo 'by a job' >> f")
    await first.end()
    second = Actor(workspace)
    second.begin()
    await second.bash("true", killed=True)
    sh(root, MINE)
    assert await steps(workspace) == {"users line": "?", "first line": 0, "second line": 0, "by a job": "?"}


async def test_an_ignored_file_is_traced_and_a_secret_is_not_shown(workspace, root):
    sh(root, f"{START}; printf '.env\\nlocal.cfg\\n' > .gitignore")
    await Actor(workspace).turn("echo 'some setting' > local.cfg; echo TOKEN=$((6 * 7))abcdefgh > .env")
    assert (await explain(workspace, root / "local.cfg", 1)).origin.action.step == 1
    assert "42abcdefgh" not in describe(await explain(workspace, root / ".env", 1), ".env", 1)
