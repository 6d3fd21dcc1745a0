"""Git's state in the undo of a session: whole turns, the command's options, and the account of what still stands."""

import pytest

from deeppilot.core.events import Note
from deeppilot.undo.operations import UndoError, apply, plan_rewind, plan_undo
from deeppilot.workspace.checkpoints import prune
from tests.support.acting import Actor
from tests.support.repositories import assert_sound, git_facts, sh
from tests.support.standin import call

COMMIT = "echo new > new.txt; git add new.txt; git commit -qm agent"


@pytest.fixture
def actor(work, workspace):
    return Actor(workspace)


async def undo_with_git(actor, **options):
    await apply(await plan_undo(actor.journal, actor.store, git=True), **options)


async def test_files_and_git_come_back_together_and_the_model_is_told(actor, root):
    before, status = git_facts(root), sh(root, "git status --short; cat b1.txt")
    await actor.turn("git reset -q --hard HEAD~2; git branch -D side")
    destroyed = git_facts(root)
    await actor.undo()
    assert (git_facts(root), sh(root, "git status --short; cat b1.txt")) == (before, status)
    note = actor.journal.events[-1]
    assert isinstance(note, Note) and "bring back side" in note.text
    await actor.redo()
    assert git_facts(root) == destroyed
    await actor.undo()
    assert git_facts(root) == before


async def test_a_commit_stays_in_a_plain_undo_and_can_be_taken_back_afterwards(actor, root):
    before = git_facts(root)
    await actor.turn(COMMIT)
    plan = await actor.undo()
    assert (sh(root, "git log -1 --format=%s"), (root / "new.txt").exists()) == ("agent", False)
    assert plan.git.usual.staying
    await undo_with_git(actor)
    assert git_facts(root) == before
    with pytest.raises(UndoError, match="nothing to undo"):
        await undo_with_git(actor)


async def test_a_turn_that_only_committed_is_not_passed_over(actor, root):
    await actor.turn("echo new > new.txt")
    await actor.turn("git add new.txt; git commit -qm agent")
    assert (await actor.undo()).files == ()
    assert (root / "new.txt").exists()
    await actor.undo()
    assert not (root / "new.txt").exists()


async def test_rewind_takes_back_the_commits_of_several_turns(actor, root):
    before = git_facts(root)
    await actor.turn(f"git checkout -qb feature; {COMMIT}")
    await actor.turn("git commit -q --amend -m better")
    await actor.turn("git checkout -qf main; git merge -q feature; git branch -d feature")
    await apply(await plan_rewind(actor.journal, actor.store, 1, git=True))
    assert (git_facts(root), (root / "new.txt").exists()) == (before, False)


async def test_what_was_brought_back_and_deleted_again_by_the_user_stays_deleted(actor, root):
    await actor.turn("git branch -D side; git stash drop -q")
    await actor.undo()
    sh(root, "git branch -D side; git stash drop -q")
    with pytest.raises(UndoError, match="nothing to undo"):
        await undo_with_git(actor)


async def test_git_can_be_skipped_and_is_offered_again(actor, root):
    await actor.turn("git branch -D side; touch made")
    await actor.undo(leave_out=[".git"])
    assert (sh(root, "git branch --list side"), (root / "made").exists()) == ("", False)
    await actor.undo()
    assert sh(root, "git branch --list side") == "side"


async def test_after_a_crash_git_is_listed_and_left_until_forced(actor, root):
    before = git_facts(root)
    actor.begin()
    await actor.bash("touch made")
    await actor.bash("git branch -D side", killed=True)
    plan = await actor.undo()
    assert (len(plan.git.held_changes), sh(root, "git branch --list side"), (root / "made").exists()) == (1, "", False)
    await actor.undo(force=True)
    assert git_facts(root) == before


async def test_a_nested_repository_comes_back_with_its_folder_and_a_clone_goes_with_its(actor, root):
    sh(root, "git clone -q . lib; git -C lib commit -q --allow-empty -m 'only here'; chmod 750 lib")
    before = git_facts(root / "lib")
    await actor.turn("git clone -q . clone; rm -rf lib")
    await undo_with_git(actor)
    assert (git_facts(root / "lib"), sh(root, "stat -c %a lib; git -C lib status --short")) == (before, "750")
    assert not (root / "clone").exists()
    await actor.redo()
    assert (sh(root, "git -C clone status --short"), (root / "lib").exists()) == ("", False)
    assert_sound(root / "clone")


async def test_pruning_keeps_the_objects_that_a_checkpoint_needs_and_frees_the_rest(actor, root, workspace):
    before = git_facts(root)
    await actor.turn("rm -rf .git")
    prune(workspace, 30)
    await actor.undo()
    assert git_facts(root) == before
    assert_sound(root)
    prune(workspace, 0)
    assert not list(workspace.state.rglob("*.pack"))


async def test_the_command_line(work, root, standin, turn, cli):
    before = git_facts(root)
    standin.script(call("bash", command=f"git stash drop -q; {COMMIT}"), "Done.")
    await turn(mode="yolo")
    preview = cli("undo", "--dry-run").stdout
    assert ("bring back the stash" in preview, "--git" in preview) == (True, True)
    assert (cli("undo", "--git").returncode, git_facts(root)) == (0, before)
