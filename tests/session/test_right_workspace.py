"""Which folder is the workspace, and what follows it when it moves. Real folders are moved, copied and cloned."""

import shutil
from pathlib import Path

import pytest

from deeppilot import Session
from deeppilot.permissions.project_rules import ProjectRules
from deeppilot.session.launch import Launch
from deeppilot.session.log import SessionError
from deeppilot.session.logged import Consent
from deeppilot.session.saved import adopt_sessions, find_session, list_sessions
from deeppilot.session.without_model import open_logged
from deeppilot.settings import trust
from deeppilot.settings.folder_identity import identity_of
from deeppilot.settings.places import Home, find_root
from deeppilot.undo.why import explain
from deeppilot.workspace.paths import Workspace
from tests.support.repositories import sh
from tests.support.standin import call


def at(folder):
    return Workspace(find_root(folder), Home.find())


def ids(folder):
    return [session.id for session in list_sessions(at(folder))]


def approved(folder):
    rules = ProjectRules(Home.find().approvals(folder, "rules.json")).load()
    return Launch.at(folder, {}).configuration.settings.check, [rule.text for rule in rules]


APPROVED, STRANGER = ("true", ["bash(make *)"]), ("", [])


@pytest.fixture
async def used(root, standin, turn):
    """A trusted repository with a rule, and one session that wrote a file. Gives the session's id."""
    if not identity_of(root):
        pytest.skip("This file system does not say when a folder was made.")
    sh(root, "mkdir .deeppilot; echo 'check = \"true\"' > .deeppilot/config.toml")
    sh(root, "git init -q; git add .; git commit -qm first")
    trust.remember(at(root).state, Launch.at(root, {}).configuration.withheld, True)
    ProjectRules(at(root).state).change(add=["bash(make *)"])
    standin.script(call("write", file_path="made.txt", content="by the agent\n"), "Done.")
    await turn(mode="yolo")
    return ids(root)[0]


async def assert_explains_and_undoes(start, file):
    assert (await explain(at(start), file, 1)).origin.action.step == 1

    async def agree(plan):
        return Consent()

    session = open_logged(at(start), find_session(at(start), None).path, print)
    await session.undo(agree)
    await session.close()
    assert not file.exists()


def test_a_repository_at_the_home_folder_is_the_workspace_only_right_there(tmp_path, monkeypatch):
    home = tmp_path.resolve() / "above/home"
    sh(tmp_path, "mkdir -p above/home/code/demo above/home/code/real/src; git init -q above/home/code/real")
    monkeypatch.setenv("HOME", str(home))
    for top in (home.parent, home):
        sh(top, "git init -q")
        starts = (top, home, home / "code/demo", home / "code/real/src")
        assert [*map(find_root, starts)] == [top, home, home / "code/demo", home / "code/real"]


async def test_everything_follows_a_move_and_the_model_is_told(used, root, standin):
    moved = root.parent / "archive/renamed"
    sh(root.parent, f"mkdir archive; mv project {moved}")
    assert (ids(moved), approved(moved)) == ([used], APPROVED)
    standin.script("Fine.")
    async with Session(moved, resume=used) as session:
        notes = [getattr(event, "text", "") async for event in session.turn("again")]
    assert any(f"is now {moved}" in note for note in notes)
    await assert_explains_and_undoes(moved, moved / "made.txt")
    sh(root.parent, f"git clone -q {moved} project")
    assert (ids(root), approved(root)) == ([], STRANGER)


@pytest.mark.parametrize("command", ["cp -a project other", "git clone -q project other"])
async def test_a_copy_or_a_clone_inherits_nothing(used, root, command):
    sh(root.parent, f"{command}; mv project renamed")
    assert (ids(root.parent / "other"), approved(root.parent / "other")) == ([], STRANGER)
    assert (ids(root.parent / "renamed"), approved(root.parent / "renamed")) == ([used], APPROVED)


async def test_a_clone_at_the_old_path_of_a_renamed_folder_inherits_nothing(used, root):
    sh(root.parent, "mv project old; git clone -q old project")
    assert (ids(root), approved(root)) == ([], STRANGER)
    assert (ids(root.parent / "old"), approved(root.parent / "old")) == ([used], APPROVED)


@pytest.mark.parametrize("name", ["project", "elsewhere"])
async def test_a_copy_that_replaces_the_original_keeps_the_sessions_but_no_trust(used, root, name):
    sh(root.parent, f"cp -a project copy; rm -rf project; cp -a copy {name}")
    assert (ids(root.parent / name), approved(root.parent / name)) == ([used], STRANGER)
    await assert_explains_and_undoes(root.parent / name, root.parent / name / "made.txt")


async def test_worktrees_share_trust_and_rules_and_a_copy_of_one_does_not(used, root):
    sh(root, "git worktree add -q ../tree; cp -a ../tree ../copy")
    assert (ids(root.parent / "tree"), approved(root.parent / "tree")) == ([], APPROVED)
    assert approved(root.parent / "copy") == STRANGER


@pytest.mark.parametrize("first_release", [False, True])
async def test_sessions_follow_git_init_above(root, standin, first_release):
    (inner := root / "inner").mkdir()
    standin.script(call("write", file_path="made.txt", content="by the agent\n"), "Done.", "Fine.")
    async with Session(inner, mode="yolo") as session:
        await session.run("go")
    if first_release:
        (at(inner).state / "workspace.json").unlink()
        shutil.rmtree(Home.find().state / "known")
    sh(root, "git init -q")
    assert ids(inner) == ids(root) == [session.id]
    async with Session(inner, resume=True) as again:
        await again.run("again")
    assert ids(root) == [again.id] == [session.id]
    moved = Path(root.rename(root.with_name("moved")))
    await assert_explains_and_undoes(moved, moved / "inner/made.txt")


async def test_an_id_from_elsewhere_says_where_to_go_and_lost_sessions_can_be_adopted(used, root):
    (other := root.parent / "other").mkdir()
    with pytest.raises(SessionError, match=f"cd {root}"):
        find_session(at(other), used[:6])
    with pytest.raises(SessionError, match="still there"):
        adopt_sessions(at(other), used)
    sh(root.parent, "cp -r project/. other; rm -rf project")
    with pytest.raises(SessionError, match=f"--adopt {used}"):
        find_session(at(other), used)
    adopt_sessions(at(other), used)
    assert (ids(other), approved(other)) == ([used], STRANGER)
    await assert_explains_and_undoes(other, other / "made.txt")


async def test_a_moved_folder_of_the_first_release_is_told_how_to_adopt_and_can_then_prune(used, root, cli):
    state = at(root).state
    (state / "workspace.json").unlink()
    shutil.rmtree(Home.find().state / "known")
    moved = root.rename(root.with_name("moved"))
    with pytest.raises(SessionError, match=f"was once {root}.*--adopt {used}"):
        find_session(at(moved), None)
    assert f"--adopt {used}" in cli("sessions", cwd=moved).stdout
    adopt_sessions(at(moved), used)
    assert list(state.glob("checkpoints/refs/sessions/*/*"))
    assert cli("prune", "--days", "0", cwd=moved).returncode == 0
    assert not list(state.glob("checkpoints/refs/sessions/*/*"))
