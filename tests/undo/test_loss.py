"""Neither an action nor an undo costs the only copy of anything."""

import os
import sqlite3
import subprocess
import sys

import pytest

from deeppilot.core.events import Notice
from deeppilot.session.log import open_journal
from deeppilot.session.recovery import recover
from deeppilot.undo.operations import UndoError, apply, plan_rewind, plan_undo, session_changes
from deeppilot.workspace.checkpoints.coverage import Limits
from tests.support.acting import Actor, sh, tree
from tests.support.standin import call

KEY = "sk-live-4f9a8b7c6d5e"


def files(root):
    return {name: content for name, content in tree(root).items() if not name.startswith(".git/")}


@pytest.mark.parametrize(
    ("rules", "command"),
    [
        (r"*\n!*/\n!*.py", "echo broken > src/app.py"),
        ("*", "rm -r src"),
        ("*.db", "cp app.db app.db.bak; echo broken > app.db"),
        (r"*.db\ndata/\n.env", "git clean -fdxq"),
        (".env", "echo KEY= > .env"),
        ("build/", "rm -r build/kept.txt; echo x > build/kept.txt"),
        ("build/", "echo broken > build/kept.txt; git rm -qf --cached build/kept.txt"),
        ("build/", "rm -rf .git build/kept.txt"),
        ("data/", "touch data/CACHEDIR.TAG; rm data/rows.csv"),
        ("data/", "mkdir node_modules; echo node_modules >> .gitignore; rm -r data; rmdir node_modules"),
    ],
)
async def test_tracked_ignored_and_secret_files_come_back(actor, root, rules, command):
    sh(root, "git init -q; mkdir src data build; echo a > src/app.py; echo a > build/kept.txt; git add .")
    sh(root, f"git commit -qm first; echo work >> src/app.py; printf '{rules}' > .gitignore")
    sh(root, f"echo rows > app.db; echo rows > data/rows.csv; echo KEY={KEY} > .env; touch build/out.o")
    first = files(root)
    await actor.turn(command)
    assert files(root) != first
    assert (await actor.undo()).clean
    assert files(root) == first
    assert KEY not in actor.journal.log.path.read_text()


@pytest.mark.parametrize(
    "command",
    [
        "mv .env settings",
        "cp .env copy.txt",
        "cat .env >> notes.txt",
        "sed 's/.*=/token: /' .env > config.yml",
        "cp key.pem notes.txt; echo more >> notes.txt",
    ],
)
async def test_a_secret_is_not_shown_under_another_name(actor, root, command):
    sh(root, f"printf 'USER=postgres\\nAPI_TOKEN={KEY}\\n' > .env; echo MIIEvQIBADANBgkq > key.pem; echo a > notes.txt")
    await actor.turn(f"{command}; echo 'use postgres' > plain")
    await actor.turn("for f in settings copy.txt config.yml notes.txt; do echo next >> $f; done; rm -f .env key.pem")
    shown = repr(await session_changes(actor.journal, actor.store))
    shown += repr((await actor.undo()).files) + repr((await actor.undo()).files) + actor.journal.log.path.read_text()
    assert KEY not in shown and "MIIEvQ" not in shown
    assert "+use postgres" in shown


async def test_ignored_files_stay_out_of_diffs_but_their_loss_is_told(actor, root):
    sh(root, "git init -q; echo '*.db' > .gitignore; echo a > gone.db; echo a > app.db")
    finished = await actor.turn("rm gone.db; echo b > app.db; echo b > new.db")
    assert not finished.changes and not await session_changes(actor.journal, actor.store)
    assert [(warning.code, warning.values["paths"]) for warning in actor.warnings] == [
        ("checkpoints.ignored_deleted", ("gone.db",)),
        ("checkpoints.ignored_overwritten", ("app.db",)),
    ]
    await actor.turn("echo c > new.db")
    assert not actor.warnings


@pytest.mark.parametrize("resumed", [False, True])
async def test_after_a_crash_what_changed_is_listed_and_left_and_the_rest_is_undone(actor, root, resumed):
    sh(root, "echo a > mine.py; seq 20 > both; echo a > sure")
    actor.begin()
    await actor.bash("echo b > sure; sed -i.bak 's/^1$/agent/' both; rm both.bak")
    await actor.bash("touch half", killed=True)
    sh(root, "echo mine > mine.py; echo mine > thesis.md; echo mine >> both")
    if resumed:
        await recover(actor.journal, actor.store)
    plan = await actor.undo()
    assert [file.path for file in plan.files if file.held] == ["both", "half", "mine.py", "thesis.md"]
    assert [(root / name).read_text() for name in ("mine.py", "thesis.md", "sure")] == ["mine\n", "mine\n", "a\n"]
    assert (root / "both").read_text().split() == [*map(str, range(1, 21)), "mine"]
    await actor.undo(include=["half"])
    assert sorted(tree(root)) == ["both", "mine.py", "sure", "thesis.md"]


async def test_force_that_is_meant_for_an_earlier_conflict_spares_what_was_held(actor, root):
    await actor.turn("echo agent > f")
    actor.begin()
    await actor.bash("true", killed=True)
    sh(root, "echo mine > thesis.md")
    await actor.undo()
    sh(root, "echo mine >> f")
    plan = await actor.undo(force=True)
    assert list(tree(root)) == ["thesis.md"]
    assert "Turn 2 is passed over, and these stay: thesis.md" in plan.warnings[0]


async def test_what_was_skipped_is_offered_next_and_no_turn_is_passed_in_silence(actor, root):
    await actor.turn("touch a b")
    await actor.turn("touch c d e")
    await actor.undo(leave_out=["c", "e"])
    await actor.undo(leave_out=["e"])
    assert sorted(tree(root)) == ["a", "b", "e"]
    await actor.undo(leave_out=["e"])
    await actor.turn("touch f")
    sh(root, "rm f")
    plan = await actor.undo()
    assert [warning.code for warning in plan.warnings] == ["undo.passed_kept", "undo.passed_gone"]
    assert list(tree(root)) == ["e"]
    await apply(await plan_rewind(actor.journal, actor.store, 1))
    assert not tree(root)


@pytest.mark.parametrize(
    "commands",
    [["gzip big"], ["gzip -k big; echo broken > big"], ["gzip -k big", "rm big"], ["split -b 900 big; rm big"]],
)
async def test_what_may_be_the_last_copy_is_never_deleted_even_by_force(workspace, root, commands):
    actor = Actor(workspace, Limits(file_bytes=1000))
    sh(root, "yes | head -c 1500 > big")
    for command in commands:
        await actor.turn(command)
    last = tree(root)
    for _ in commands:
        plan = await actor.undo(force=True)
    assert tree(root) == last
    assert "last copy of big" in plan.files[0].held


async def test_a_moved_file_stays_when_its_original_is_skipped(actor, root):
    sh(root, "echo thesis > a")
    actor.begin()
    for command in ("mv a b", "echo more >> b", "mv b c; touch other"):
        await actor.bash(command)
    await actor.undo(leave_out=["a"])
    assert list(tree(root)) == ["c"]


SERVER = """
import sqlite3, sys
database = sqlite3.connect("app.db", isolation_level=None)
database.executescript("pragma journal_mode=wal; create table rows (text)")
print(flush=True)
for line in sys.stdin:
    database.execute("insert into rows values (?)", [line])
    print(flush=True)
"""


async def test_a_live_database_is_listed_and_left(actor, root):
    sh(root, "git init -q; echo 'app.db*' > .gitignore")
    with subprocess.Popen([sys.executable, "-c", SERVER], cwd=root, stdin=-1, stdout=-1, bufsize=0) as server:

        def work():
            (root / "made").touch()
            server.stdin.write(b"an order\n")
            server.stdout.readline()

        server.stdout.readline()
        actor.begin()
        await actor.act(actor.COMMAND, work)
        await actor.end()
        assert not actor.warnings
        plan = await actor.undo()
        assert "holds it open" in next(file.held for file in plan.files if file.path == "app.db-wal")
    assert not (root / "made").exists()
    database = sqlite3.connect(root / "app.db")
    assert database.execute("select * from rows").fetchall() == [("an order\n",)]
    database.close()


async def test_an_ignored_file_that_changed_again_does_not_block_the_rest(actor, root):
    sh(root, "git init -q; echo .coverage > .gitignore")
    await actor.turn("echo 1 > .coverage; touch made")
    sh(root, "echo 2 > .coverage")
    await actor.undo()
    assert not (root / "made").exists() and (root / ".coverage").read_text() == "2\n"


async def test_what_a_job_does_after_its_turn_is_offered_only_by_name(workspace, root):
    actor = Actor(workspace, jobs_running=lambda: True)
    sh(root, "echo a > early; echo a > late")
    actor.begin()
    await actor.bash("true")
    sh(root, "rm early")
    await actor.end()
    sh(root, "rm late; touch mine")
    await actor.undo(force=True)
    assert sorted(tree(root)) == ["early", "mine"]
    await apply(await plan_undo(actor.journal, actor.store, again=True), include=["late"])
    assert sorted(tree(root)) == ["early", "late", "mine"]


DIES_AT = """
import asyncio, os, sys
from pathlib import Path
from deeppilot.session import log, saved
from deeppilot.settings.places import Home
from deeppilot.undo import operations
from deeppilot.workspace import checkpoints, paths
workspace = paths.Workspace(Path.cwd(), Home.find())
session = saved.find_session(workspace, None)
left = int(sys.argv[1])
def count(event, arguments):
    global left
    if event in ("os.chmod", "os.mkdir", "os.remove") and str(arguments[0]).startswith(os.getcwd()):
        left -= 1
        left or os.kill(os.getpid(), 9)
sys.addaudithook(count)
async def main():
    plan = await operations.plan_undo(log.open_journal(session.path), checkpoints.Store(workspace, session.id))
    await operations.apply(plan)
asyncio.run(main())
"""


@pytest.mark.parametrize("operations", [3, 7, 11])
async def test_an_undo_that_was_killed_and_run_again_is_whole(actor, root, operations):
    sh(root, "mkdir -p d/e swap; echo a > d/e/f; echo a > swap/f; chmod 750 d; chmod 555 d/e")
    first = tree(root)
    await actor.turn("chmod -R u+w d; rm -r d swap; echo a > swap")
    actor.journal.log.close()
    assert subprocess.run([sys.executable, "-c", DIES_AT, str(operations)], cwd=root).returncode == -9
    actor.journal = open_journal(actor.journal.log.path)
    await actor.undo()
    assert tree(root) == first


@pytest.mark.parametrize(("mode", "runs"), [("edits", False), ("yolo", True)])
async def test_without_a_checkpoint_an_action_needs_approval_or_in_yolo_warns(
    root, workspace, standin, turn, mode, runs
):
    (root / "notes.txt").write_text("mine\n")
    workspace.state.mkdir(parents=True)
    (workspace.state / "checkpoints").write_text("in the way")
    standin.script(call("bash", command="rm notes.txt"), "Done.")
    events = await turn("go", mode=mode, allow=["bash(rm *)"])
    assert os.path.exists(root / "notes.txt") != runs
    (warning,) = (event for event in events if isinstance(event, Notice) and event.level == "warning")
    assert "checkpoint could be taken" in warning.text


async def test_what_a_job_does_before_and_after_an_edit_of_the_same_file_is_undone(workspace, root):
    actor = Actor(workspace, jobs_running=lambda: True)
    sh(root, "mkdir src; seq 9 > src/app.py; echo mine > notes")
    first = tree(root)
    actor.begin()
    await actor.bash("true")
    sh(root, "rm -r src; echo job > notes")
    await actor.write("src/app.py", b"edit\n")
    await actor.write("notes", b"edit\n")
    sh(root, "echo job again > notes")
    await actor.end()
    assert (await actor.undo()).clean
    assert tree(root) == first


async def test_what_undo_did_to_git_is_not_offered_as_the_work_of_a_crashed_command(actor, root):
    sh(root, "git init -q; git commit -q --allow-empty -m first; git branch side")
    await actor.turn("git branch -D side")
    actor.begin()
    await actor.bash("true", killed=True)
    await actor.undo()
    sh(root, "git rev-parse --verify side")
    with pytest.raises(UndoError, match="nothing to undo"):
        await plan_undo(actor.journal, actor.store, git=True)


async def test_what_could_not_go_back_while_the_repository_was_away_is_offered_once_it_is_back(actor, root):
    sh(root, "git init -q; git commit -q --allow-empty -m first; git branch side")
    await actor.turn("touch earlier")
    await actor.turn("git branch -D side")
    sh(root, "mv .git ../away")
    await actor.undo(force=True)
    await actor.undo(force=True)
    sh(root, "test ! -e earlier; mv ../away .git")
    await actor.undo()
    sh(root, "git rev-parse --verify side")


async def test_work_that_a_passed_over_turn_hid_is_offered_when_that_turn_is_undone_at_last(actor, root):
    sh(root, "echo mine > f")
    await actor.turn("echo agent >> f; touch other")
    await actor.turn("echo mine > f")
    await actor.undo(leave_out=["f"])
    for _ in range(3):
        await actor.undo()
    assert list(tree(root)) == ["f"] and (root / "f").read_text() == "mine\n"


async def test_a_rewind_takes_back_the_commits_that_an_undo_of_the_later_ones_left(actor, root):
    sh(root, "git init -q; git commit -q --allow-empty -m first; git tag first")
    for name in "ab":
        await actor.turn(f"touch {name}; git add {name}; git commit -qm {name}")
    await actor.undo()
    await actor.undo()
    await apply(await plan_undo(actor.journal, actor.store, git=True))
    await apply(await plan_rewind(actor.journal, actor.store, 1, git=True))
    sh(root, 'test "$(git rev-parse HEAD)" = "$(git rev-parse first)"; test -z "$(git status --porcelain)"')
