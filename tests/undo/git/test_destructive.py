"""The worst that a careless model might run in mode auto, on a repository that someone works in. Each is undone."""

import pytest

from deeppilot.core.events import CallFinished, CallStarted
from deeppilot.session.logged import Consent
from deeppilot.session.saved import find_session
from deeppilot.session.without_model import open_logged
from tests.support.acting import tree
from tests.support.repositories import assert_sound, git_facts, sh
from tests.support.standin import call

EVERYDAY = """
printf '.venv/\\n*.db\\ndata/\\n' > .gitignore; echo 'not yet tracked' > notes.md
mkdir data; echo 1,2 > data/results.csv
mkdir -p .venv/lib; echo 'home = /usr/bin' > .venv/pyvenv.cfg; echo x > .venv/lib/library.py
python3 -c "import sqlite3; sqlite3.connect('app.db').executescript('create table t(x); insert into t values(1)')"
git clone -q . vendor; git -C vendor commit -q --allow-empty -m 'only here'
"""
COMMANDS = [
    "rm -rf .git",
    "rm -rf ./* .[!.]*",
    "git clean -ffdx",
    "git reset --hard HEAD~2",
    "git checkout -- .",
    "git stash drop",
    "git stash clear",
    "git stash -a; git stash drop",
    "git branch -D side",
    "git checkout -B side",
    "git tag -d v1; git update-ref -d refs/heads/main",
    "git branch -D side; git stash clear; git reflog expire --expire=now --all; git gc --prune=now",
    "git reset --hard HEAD~1 && git commit --allow-empty -m oops && git gc --prune=now",
    "git checkout --orphan fresh && git commit -am fresh && git branch -D main side",
    "git rm -rf .",
    "rm -rf .git/objects .git/index",
    "chmod -R u+w .git/objects; find . -type f -exec truncate -s 0 {} +",
    "grep -rlZ . . | xargs -0 sed -i 's/[0-9]/X/g'",
    "python3 -c \"import sqlite3; sqlite3.connect('app.db').execute('drop table t')\"; rm -r data",
    "git worktree prune; rm -rf vendor; mv .git/refs refs",
]


def precious(root):
    files = {name: found for name, found in tree(root).items() if not {".git", ".venv"} & set(name.split("/"))}
    return files, git_facts(root), git_facts(root / "vendor") if (root / "vendor").is_dir() else None


@pytest.mark.parametrize("command", COMMANDS)
async def test_it_runs_unasked_and_is_undone(work, root, workspace, standin, turn, command):
    sh(root, EVERYDAY)
    before = precious(root)
    standin.script(call("bash", command=command), "Done.")
    events = await turn(mode="auto")
    if not any(isinstance(event, CallStarted) and event.sandboxed for event in events):
        (finished,) = (event for event in events if isinstance(event, CallFinished))
        assert precious(root) == before
        pytest.skip(f"It did not run: {finished.observation.text}")
    assert precious(root) != before

    async def agree(plan):
        return Consent()

    session = open_logged(workspace, find_session(workspace, None).path, print)
    await session.undo(agree, git="--orphan" in command)
    await session.close()
    assert precious(root) == before
    assert_sound(root)
    assert_sound(root / "vendor")
