import asyncio
import os
import shutil
import subprocess
import sys
import zlib
from dataclasses import replace

import pytest

from deeppilot.core.events import CallFinished, CallPrepared, CallStarted, Note, Restored, Rewound
from deeppilot.core.values import Intent, Observation
from deeppilot.session.log import open_journal
from deeppilot.undo.operations import UndoError, apply, plan_redo, plan_rewind, session_changes
from deeppilot.workspace.checkpoints import Store, prune
from deeppilot.workspace.checkpoints.coverage import Limits
from tests.support.acting import Actor, sh, tree

COMMIT = "git init -q; git add -A; git commit -qm first"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse names that are not UTF-8")


ROUND_TRIPS = {
    "sed and rm": ("echo a > f; echo n > notes.txt", "sed s/a/b/ f > g; mv g f; rm notes.txt"),
    "autocrlf": (rf"printf 'a\r\nb\n' > f; {COMMIT}; git config core.autocrlf true", "echo c > f"),
    "attributes": (
        rf"printf '\xff\xfea\0\r\0\n\0' > w; printf '$Id: x $\r\n' > f; {COMMIT};"
        r"printf 'f text eol=lf ident filter=x\nw working-tree-encoding=UTF-16\n' > .gitattributes;"
        "git config filter.x.clean 'touch ran; tr a-z A-Z'; git config core.fsmonitor 'touch ran'",
        "rm f w",
    ),
    "modes": ("touch a b c; mkdir d; chmod 600 a; chmod 444 b; chmod 750 d", "rm -f a b; chmod 711 c; chmod 777 d"),
    "read-only places": (
        "mkdir d; echo a > d/f; chmod 444 d/f; chmod 555 d",
        "chmod -R u+w d; echo b > d/f; chmod 400 d/f; touch d/g; chmod 500 d",
    ),
    "links": ("echo a > f; ln -s f l; ln -s gone m; ln -s . n", "rm l n f; ln -s m f; echo x > l; rm m; ln -s / m"),
    "a hard link made": ("echo a > a; echo b > b", "ln -f a b"),
    "file and folder swap": ("echo a > f; mkdir -p d/e; echo b > d/e/g", "rm -r f d; mkdir -p f/x; touch f/x/y d"),
    "a folder becomes a link": ("mkdir d e; echo a > d/f; echo b > e/f", "rm -r d; ln -s e d"),
    "folders come and go": ("mkdir -p empty/too", "rm -r empty; mkdir -p a/b/c x; touch a/b/f"),
    "odd names": (
        r"""touch -- '-rf' 'a b' '你好' $'n\nl' '"q"' '*' 'a\b' ':(top)x' 'a,%41' git~1 .gitmodules""",
        "rm -- * .gitm*",
    ),
    "names that are not UTF-8": pytest.param(
        r"mkdir $'\xd6'; echo a > $'\xd6/\xff'", r"rm -r ./*; touch $'\xfe'", marks=linux_only
    ),
    "same size and time": ("echo a > f; touch -t 202001010000 f", "echo b > f; touch -t 202001010000 f"),
    "nested repositories": (
        f"mkdir a b; echo 1 > a/f; echo 2 > b/f; (cd a; git init -q); (cd b; {COMMIT});"
        "git init -q; echo f > .gitignore",
        "echo x > a/f; rm b/f; touch b/new",
    ),
    "tracked but ignored": (
        f"mkdir out; echo a > out/f; echo a > x.log; {COMMIT}; printf 'out/\\n*.log' > .gitignore",
        "rm -r out x.log",
    ),
    "hidden by a new rule": (
        "mkdir d; echo a > d/f; echo a > g",
        "echo '*' > .gitignore; echo b > d/f; echo b > g; rm .gitignore; printf 'd\\ng' > .gitignore",
    ),
    "many files": ("for n in $(seq 260); do echo $n > f$n; done", "rm f*"),
}


@pytest.mark.parametrize(("setup", "command"), ROUND_TRIPS.values(), ids=ROUND_TRIPS)
async def test_undo_and_redo_are_exact_and_leave_git_alone(actor, root, setup, command):
    sh(root, setup)
    first = tree(root)
    await actor.turn(command)
    second = tree(root)
    assert second != first
    await actor.undo()
    assert tree(root) == first
    await actor.redo()
    assert tree(root) == second


async def test_a_half_staged_file_and_a_stash_stay_whatever_the_environment(actor, root, monkeypatch):
    sh(root, f"echo 1 > f; {COMMIT}; echo s > f; git stash -q; echo 2 >> f; git add f; echo 3 >> f")
    sh(root, "for n in $(seq 210); do echo $n > g$n; done")
    first = tree(root)
    for name, place in {"DIR": "", "INDEX_FILE": "index", "OBJECT_DIRECTORY": "objects", "COMMON_DIR": ""}.items():
        monkeypatch.setenv(f"GIT_{name}", str(root / ".git" / place))
    await actor.turn("rm f g*")
    await actor.undo()
    actor.store.forget()
    assert tree(root) == first


async def test_an_edit_through_a_hard_link_is_undone_at_both_ends(actor, root):
    sh(root, "echo a > f; ln f g")
    actor.begin()
    await actor.write("f", b"b\n")
    await actor.undo()
    assert (root / "g").read_text() == "a\n"
    assert (root / "g").samefile(root / "f")


async def test_edits_are_covered_when_ignored_secret_large_or_outside(workspace, root, tmp_path):
    actor = Actor(workspace, Limits(file_bytes=20))
    sh(root, "echo out > .gitignore; echo KEY=1 > .env; seq 100 > big; echo a > ../outside")
    first = tree(root)
    actor.begin()
    for name in (".env", "big", "out/new/f", "../outside"):
        await actor.write(name, b"changed\n")
    finished = await actor.bash("echo KEY=hunter2 > .env; echo more >> out/new/f")
    assert [change.path for change in finished.changes] == [".env"]
    assert "hunter2" not in repr(finished.changes)
    await actor.undo()
    assert tree(root) == first
    assert (tmp_path / "outside").read_text() == "a\n"


async def test_added_folders_are_covered(workspace, root):
    sh(root, "mkdir ../other; echo a > ../other/f; echo a > f")
    actor = Actor(replace(workspace, added=(root.parent / "other",)))
    actor.begin()
    await actor.bash("rm ../other/f f", killed=True)
    actor.store = Store(workspace, actor.id)
    await actor.undo(force=True)
    assert (root.parent / "other/f").read_text() == (root / "f").read_text() == "a\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "shift_jis", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
async def test_later_edits_are_kept(actor, root, encoding, end):
    def text(first, second):
        return end.join([first, second, "name = 1", "# 上下"]).encode(encoding)

    (root / "a").write_bytes(text("one 中", "two"))
    actor.begin()
    await actor.write("a", text("agent 文", "two"))
    (root / "a").write_bytes(text("agent 文", "user 字"))
    (root / "a").chmod(0o640)
    (root / "b").write_text("mine")
    await actor.undo()
    assert tree(root)["a"] == ("-rw-r-----", text("one 中", "user 字"))
    assert (root / "b").read_text() == "mine"


@pytest.mark.parametrize(
    ("command", "users", "said"),
    [
        ("echo agent > f", "echo mine > f", "overlaps at line 1"),
        ("echo agent > new", "echo mine >> new", "would be deleted"),
        ("rm f", "echo mine > f", "would be replaced"),
        ("echo agent > f", "rm f", "deleted or moved"),
        (r"printf 'a\0\1\2\3' > f", "echo b >> f", "cannot be merged"),
    ],
)
async def test_an_overlap_changes_nothing_unless_forced_and_redo_brings_it_back(actor, root, command, users, said):
    sh(root, "echo old > f; echo old > other")
    first = tree(root)
    await actor.turn(f"{command}; rm other")
    sh(root, users)
    mine = tree(root)
    plan = await actor.plan()
    assert said in plan.files[0].conflict
    with pytest.raises(UndoError, match="Nothing was changed"):
        await apply(plan)
    assert tree(root) == mine
    await apply(plan, force=True)
    assert tree(root) == first
    await actor.redo()
    assert tree(root) == mine


async def test_a_forced_redo_can_be_undone(actor, root):
    sh(root, "echo old > f")
    await actor.turn("echo agent > f")
    await actor.undo()
    sh(root, "echo mine > f")
    await actor.redo(force=True)
    assert (root / "f").read_text() == "agent\n"
    await actor.undo()
    assert (root / "f").read_text() == "mine\n"


async def test_only_what_is_proved_new_is_deleted(actor, root):
    sh(root, "printf '.env\\nlocal*\\n' > .gitignore; mkdir local; touch .env local/db local.txt")
    first = tree(root)
    finished = await actor.turn(": > .gitignore")
    assert [change.path for change in finished.changes] == [".gitignore"]
    await actor.undo()
    assert tree(root) == first


async def test_what_is_not_covered_is_named_and_never_deleted(workspace, root):
    actor = Actor(workspace, Limits(file_bytes=100))
    sh(root, "seq 1000 > big; echo a > earlier")
    await actor.turn("rm earlier")
    await actor.turn("mv big moved")
    assert actor.warnings == (
        "These were changed, moved or deleted in this turn, and no checkpoint covers them: big (too large).",
    )
    plan = await actor.undo()
    assert not plan.files
    assert "cannot be brought back: big (too large)" in plan.warnings[0]
    assert "moved (too large)" in plan.warnings[1]
    assert os.listdir(root) == ["moved"]
    await actor.undo()
    assert (root / "earlier").exists()


async def test_a_file_that_outgrew_the_limit_comes_back(workspace, root):
    actor = Actor(workspace, Limits(file_bytes=100))
    sh(root, "echo a > f; echo a > g")
    await actor.turn("seq 1000 > f; seq 1000 > g")
    sh(root, "echo mine >> g")
    plan = await actor.undo(leave_out=["g"])
    assert [bool(file.conflict) for file in plan.files] == [False, True]
    assert (root / "f").read_text() == "a\n"


async def test_the_users_files_keep_a_new_folder_and_nothing_goes_through_a_link(actor, root):
    sh(root, "mkdir d e; echo a > d/f; echo a > swapped")
    await actor.turn("rm d/f swapped; mkdir new swapped; touch new/f")
    sh(root, "touch new/mine swapped/mine; rmdir d; ln -s e d")
    plan = await actor.undo(force=True)
    assert [file.path for file in plan.files if not file.restorable] == ["d/f", "swapped"]
    assert sorted(tree(root)) == ["d", "e", "new", "new/mine", "swapped", "swapped/mine"]


async def test_a_save_during_a_command_is_marked_and_can_be_left_out(actor, root):
    actor.begin()
    await actor.write("edited", b"a")
    await actor.bash("touch made; mkdir d; echo mine > d/saved")
    plan = await actor.undo(leave_out=["d/saved"])
    assert {file.path: file.while_running for file in plan.files} == {"d/saved": True, "edited": False, "made": True}
    assert sorted(tree(root)) == ["d", "d/saved"]
    restored, note = actor.journal.events[-2:]
    assert (restored.calls, [change.path for change in restored.changes]) == (("1.0", "2.0"), ["edited", "made"])
    assert isinstance(note, Note) and "- made was removed" in note.text and "saved" not in note.text


@pytest.mark.parametrize("move", ["git checkout -qb other", "git commit -qam more", "git checkout -q --detach"])
async def test_a_moved_head_stops_undo_until_confirmed(actor, root, move):
    sh(root, f"echo a > f; {COMMIT}")
    await actor.turn("echo b > f")
    sh(root, move)
    with pytest.raises(UndoError, match="HEAD has moved from main at"):
        await actor.undo()
    assert (root / "f").read_text() == "b\n"
    await actor.undo(force=True)
    assert (root / "f").read_text() == "a\n"


async def test_a_save_after_the_preview_stops_even_a_forced_undo(actor, root):
    await actor.turn("touch a b")
    plan = await actor.plan()
    sh(root, "echo mine > b")
    with pytest.raises(UndoError, match="b has changed since the preview"):
        await apply(plan, force=True)
    assert sorted(tree(root)) == ["a", "b"]


async def test_undo_goes_back_turn_by_turn_and_rewind_step_by_step(actor, root):
    await actor.turn("echo 1 > f")
    actor.begin()
    await actor.bash("echo 2 >> f")
    await actor.bash("echo 3 >> f")
    await actor.turn("touch x; rm x")
    actor.journal.record(Rewound(1))
    await apply(await plan_rewind(actor.journal, actor.store, 3))
    assert (root / "f").read_text() == "1\n2\n"
    await actor.undo()
    assert (root / "f").read_text() == "1\n"
    await actor.undo()
    assert not tree(root)
    with pytest.raises(UndoError, match="nothing to undo"):
        await actor.plan()
    for text in ("1\n", "1\n2\n", "1\n2\n3\n"):
        await actor.redo()
        assert (root / "f").read_text() == text
    with pytest.raises(UndoError, match="nothing to redo"):
        await actor.redo()
    with pytest.raises(UndoError, match="no step 9 in this session: its steps are 1 to 4"):
        await plan_rewind(actor.journal, actor.store, 9)


async def test_a_command_that_the_user_ran_is_not_undone(actor, root):
    await actor.turn("touch agents")
    intent = Intent("bash", "command", "touch mine")
    actor.journal.record(CallPrepared("1.u9", intent))
    actor.journal.record(CallStarted("1.u9", "the user", await actor.store.take(intent)))
    (root / "mine").touch()
    actor.journal.record(CallFinished("1.u9", Observation(""), after=await actor.store.take(intent)))
    await actor.undo()
    assert list(tree(root)) == ["mine"]


async def test_a_job_is_undone_up_to_the_end_of_its_turn(actor, root):
    actor.begin()
    await actor.bash(":", run_in_background=True)
    (root / "early").touch()
    await actor.write("edited", b"a")
    await actor.bash("touch made")
    (root / "late").touch()
    await asyncio.sleep(0.002)  # The log's times are rounded.
    await actor.end()
    while not (root / "mine").exists() or (root / "mine").stat().st_ctime <= actor.journal.events[-1].at:
        (root / "mine").touch()
    plan = await actor.undo()
    assert list(tree(root)) == ["mine"]
    assert [file.path for file in plan.files if file.while_running] == ["early", "late", "made"]
    assert "background job" in plan.warnings[0]


async def test_calls_that_were_killed_can_be_undone(actor, root):
    sh(root, "echo a > f")
    actor.begin()
    await actor.write("d/new", b"x", killed=True)
    (root / "mine").touch()
    plan = await actor.undo(force=True)
    assert sorted(tree(root)) == ["f", "mine"]
    assert "stopped at step 1" in plan.files[0].held


async def test_a_failed_snapshot_says_so_and_is_never_restored(actor, root, workspace):
    sh(root, "echo a > f")
    (workspace.state / "checkpoints").write_text("in the way")
    await actor.turn("echo b > f")
    assert "may not be undoable" in await actor.store.promise(Intent("bash", "command", ""))
    (workspace.state / "checkpoints").unlink()
    plan = await actor.undo(force=True)
    assert "Step 1 has no checkpoint" in plan.warnings[0]
    assert (root / "f").read_text() == "b\n"


async def test_damaged_or_pruned_checkpoints_change_nothing(actor, root, workspace):
    sh(root, "echo a > f; echo precious > g")
    await actor.turn("rm f g")
    plan = await actor.plan()
    for path in (workspace.state / "checkpoints/objects").glob("??/*"):
        if b"precious" in zlib.decompress(path.read_bytes()):
            path.write_bytes(zlib.compress(b"blob 5\0other"))
    with pytest.raises(UndoError, match="damaged"):
        await apply(plan)
    assert not tree(root)
    prune(workspace, 0)
    with pytest.raises(UndoError, match=r"Step 1 cannot be taken back.*pruned"):
        await actor.plan()


DIES_HALFWAY = """
import asyncio, os, sys
from pathlib import Path
from deeppilot.session import saved
from deeppilot.session import log
from deeppilot.undo import operations
from deeppilot.settings.places import Home
from deeppilot.workspace import checkpoints
from deeppilot.workspace import paths
workspace = paths.Workspace(Path.cwd(), Home.find())
session = saved.find_session(workspace, None)
sys.addaudithook(lambda event, args: event == "os.remove" and str(args[0]).endswith("/b") and os.kill(os.getpid(), 9))
async def main():
    plan = await operations.plan_undo(log.open_journal(session.path), checkpoints.Store(workspace, session.id))
    await operations.apply(plan)
asyncio.run(main())
"""


@pytest.mark.parametrize(("then", "left"), [("undo", []), ("redo", ["a", "b", "c"])])
async def test_an_undo_killed_halfway_can_be_finished_or_taken_back(actor, root, then, left):
    await actor.turn("touch a b c")
    actor.journal.log.close()
    assert subprocess.run([sys.executable, "-c", DIES_HALFWAY], cwd=root).returncode == -9
    assert sorted(tree(root)) == ["a", "b"]
    actor.journal = open_journal(actor.journal.log.path)
    await getattr(actor, then)()
    assert sorted(tree(root)) == left
    assert [event.action for event in actor.journal.events if isinstance(event, Restored)] == ["undo", then]
    if then == "redo":
        with pytest.raises(UndoError, match="nothing to redo"):
            await plan_redo(actor.journal, actor.store)


async def test_a_deleted_workspace_comes_back(actor, root):
    sh(root, "mkdir d; echo a > d/f")
    first = tree(root)
    actor.begin()
    await actor.act(Intent("bash", "command", ""), lambda: shutil.rmtree(root))
    await actor.undo()
    assert tree(root) == first


async def test_session_changes_are_the_agents_that_stand(actor, root):
    sh(root, "seq 20 > f; echo a > gone")
    await actor.turn("sed s/^1$/one/ f > t; mv t f; rm gone")
    await actor.turn("echo x > undone; echo y > kept")
    await actor.undo(leave_out=["kept"])
    sh(root, "echo mine >> f; touch mine")
    changes = await session_changes(actor.journal, actor.store)
    assert [(c.path, c.status, c.added, c.removed) for c in changes] == [
        ("f", "modified", 1, 1),
        ("gone", "deleted", 0, 1),
        ("kept", "added", 1, 0),
    ]
