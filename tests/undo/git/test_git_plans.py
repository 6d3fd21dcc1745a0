"""Git's state goes back. Git itself says what that state is."""

import os

import pytest

from deeppilot.core.phrases import code_of
from deeppilot.undo.git.restore import GitRestoreError
from deeppilot.workspace.checkpoints.objects import open_objects
from deeppilot.workspace.git.state import kept
from tests.support.repositories import assert_sound, git_facts, sh

FORGET = "git reflog expire --expire=now --all; git gc -q --prune=now"
COMMIT = "echo new > new.txt; git add new.txt; git commit -qm agent"
DESTROYING = [
    "rm -rf .git",
    "rm -rf .git/*",
    "rm -rf .git; git init -q; git add .; git commit -qm fresh",
    "rm -rf .git/objects/pack",
    "rm .git/HEAD .git/index",
    "for f in index config packed-refs; do echo broken > .git/$f; done",
    "echo broken > .git/refs/heads/side; echo broken > .git/index; echo [ > .git/config",
    "chmod -R u+w .git; for f in .git/objects/pack/*.pack .git/objects/??/*; do echo x > $f; done",
    f"git branch -D side; git tag -d v1; git stash clear; {FORGET}",
    "git stash drop -q stash@{1}",
    f"git reset -q --hard HEAD~2; {FORGET}",
    f"git reset -q --hard HEAD~1; {COMMIT}",
    "git branch -f side main; git tag -f v1 main",
    "git add -A; git gc -q --prune=now",
    "git config user.name Agent; git config --unset core.filemode; rm -r .git/hooks",
    "git commit -qam agent; git reset -q --hard HEAD~1",
]
MAKING = [
    COMMIT,
    "git commit -qa --amend -m amended",
    f"git checkout -qb feature; {COMMIT}; git tag v2; git config branch.feature.remote origin",
    "git stash -q; git checkout -q side; git rebase -q --onto main~1 main",
    "git stash -q; git merge -q --no-ff side",
    "git checkout -q --detach",
]


def codes(texts):
    return [code_of(text) for text in texts]


@pytest.mark.parametrize("command", DESTROYING)
def test_a_plain_undo_brings_back_what_was_destroyed(work, root, command):
    before = git_facts(root)
    work.agent(command)
    plan = work.undo()
    assert (git_facts(root), plan.warnings) == (before, ())
    assert_sound(root)
    assert work.plan().changes == ()


@pytest.mark.parametrize("command", MAKING)
def test_what_was_made_goes_only_when_asked_and_redo_returns_it(work, root, command):
    before = git_facts(root)
    work.agent(command)
    made = git_facts(root)
    assert work.undo().staying
    assert [git_facts(root)[part] for part in ("head", "refs")] == [made["head"], made["refs"]]
    half = git_facts(root)
    work.undo(commits=True)
    assert git_facts(root) == before
    work.redo()
    assert git_facts(root) == half
    assert_sound(root)


@pytest.mark.parametrize("command", ["rm -rf .git", "git branch -D side; git stash drop -q; git reset -q --hard @~"])
def test_redo_destroys_it_again_and_that_can_be_undone_too(work, root, command):
    before = git_facts(root)
    work.agent(command)
    destroyed = git_facts(root)
    work.undo()
    work.redo()
    assert (git_facts(root), (root / ".git").exists()) == (destroyed, command != "rm -rf .git")
    work.redo()
    assert git_facts(root) == before
    assert_sound(root)


def test_looking_and_packing_leave_nothing_to_undo(work):
    work.agent("touch a.txt; git status; git log", "git pack-refs --all; git repack -qd")
    assert work.plan(commits=True).changes == ()


def test_a_commit_that_only_the_reflog_knew_comes_back(work, root):
    lost = sh(root, f"{COMMIT}; git rev-parse HEAD; git reset -q --hard HEAD~1")
    work.agent(FORGET)
    work.undo()
    assert sh(root, "git rev-parse main@{1}") == lost
    assert_sound(root)


def test_the_users_later_work_stays(work, root):
    side = sh(root, "git rev-parse side")
    work.agent("git branch -D side; git stash drop -q; git config a.agent 1; echo x > b2.txt; git add b2.txt")
    sh(root, "git branch side main; git stash push -qm mine b1.txt; git config a.user 1; git gc -q --prune=now")
    sh(root, "echo y > b3.txt; git add b3.txt")
    plan = work.undo()
    assert codes(plan.warnings) == ["git.moved_since", "git.left_behind"]
    assert sh(root, "git rev-parse side") == sh(root, "git rev-parse main")
    assert sh(root, f"git log -1 --format=%s {side}") == "only on side"
    assert sh(root, "git stash list --format=%s").replace("On main: ", "").split("\n") == ["mine", "stash 2", "stash 1"]
    assert sh(root, "git config --get-regexp '^a\\.'") == "a.user 1"
    assert sh(root, "git diff --cached --name-only") == "b3.txt"


def test_what_the_user_did_between_two_commands_stays(work, root):
    work.agent("git branch -D side")
    sh(root, "git branch mine; git tag -d v1")
    work.agent("git branch agents")
    work.undo(commits=True)
    assert sh(root, "git branch --format='%(refname:short)'; git tag").split() == ["main", "mine", "side"]


def test_a_pushed_commit_stays_and_the_one_on_top_goes(work, root):
    sh(root, "git init -q --bare ../origin.git")
    work.agent(
        COMMIT, "git push -q origin main", "touch c; echo more >> a.txt; git add c a.txt; git commit -qm unpushed"
    )
    assert codes(work.undo(commits=True).warnings) == ["git.pushed"]
    assert sh(root, "git log -1 --format=%s main; git log -1 --format=%s origin/main").split() == ["agent", "agent"]
    assert sh(root, "git diff --cached --name-only -- c a.txt") == ""


def test_a_rebase_onto_fetched_commits_is_taken_back_and_the_fetch_is_not(work, root):
    sh(root, "git stash -q; git clone -q --bare . ../origin.git; git -C ../origin.git branch -f main side")
    before = sh(root, f"{COMMIT}; git rev-parse main")
    work.agent("git pull -q --rebase origin main")
    assert work.undo(commits=True).warnings == ()
    assert sh(root, "git rev-parse main origin/main").split() == [before, sh(root, "git rev-parse side")]


@pytest.mark.parametrize("then", ["git commit -q --allow-empty -m mine", "git branch mine"])
def test_a_commit_that_the_user_built_on_stays(work, root, then):
    work.agent(COMMIT)
    sh(root, then)
    refs = git_facts(root)["refs"]
    assert work.undo(commits=True).warnings
    assert git_facts(root)["refs"] == refs


def test_a_conflicted_merge_is_ended_and_the_users_own_comes_back(work, root):
    sh(root, "git stash -q; echo other > side.txt; git add .; git commit -qm clash")
    clean = git_facts(root)
    work.agent("git merge side || true")
    merging = git_facts(root)
    work.undo()
    assert git_facts(root) == clean != merging
    work.redo()
    work.spans.clear()
    work.agent("git merge --abort")
    work.undo()
    assert git_facts(root) == merging


def test_nested_repositories_submodules_and_worktrees_come_back(work, root):
    sh(root, "git clone -q . nested; git -c protocol.file.allow=always submodule -q add $PWD/nested lib")
    sh(root, "git worktree add -q tree side; git -C lib commit -q --allow-empty -m 'only here'")
    places = [root / name for name in (".", "nested", "lib", "tree")]
    before = [git_facts(place) for place in places]
    work.agent("rm -rf .git nested/.git lib/.git tree/.git")
    work.undo()
    assert [git_facts(place) for place in places] == before
    work.spans.clear()
    work.agent("git -C lib reset -q --hard HEAD~1; rm tree/.git; git worktree prune; git branch -D side")
    work.undo()
    assert [git_facts(place) for place in places] == before


def test_in_a_worktree_the_other_worktrees_branch_is_left_alone(work, root, tmp_path):
    sh(root, "git worktree add -q ../tree side")
    tree = root.parent / "tree"
    work = type(work)(tree, tmp_path / "other-store")
    before = git_facts(tree)["head"]
    work.agent(f"git reset -q --hard HEAD~1; git -C {root} commit -qam 'meanwhile'")
    main = git_facts(root)
    work.undo(commits=True)
    assert (git_facts(tree)["head"], sh(tree, "git diff --cached")) == (before, "")
    assert [git_facts(root)[part] for part in ("head", "index")] == [main["head"], main["index"]]


def test_a_repository_that_the_agent_made_goes_only_when_asked_and_unused(work, root):
    work.agent("git clone -q . one; git clone -q . two")
    sh(root, "git -C one status; git -C two commit -q --allow-empty -m mine")
    assert work.undo().changes == ()
    work.undo(commits=True)
    assert [(root / name / ".git").exists() for name in ("one", "two")] == [False, True]
    assert sh(root, "git -C two log --format=%s | wc -l") == "4"


def test_sha256(work, root):
    sh(root, "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm 1; git gc -q")
    sh(root, "git commit -q --allow-empty -m 2; git gc -q")
    before = git_facts(root)
    work.agent(f"git reset -q --hard HEAD~1; git rm -q a.txt; {FORGET}")
    work.undo()
    assert git_facts(root) == before
    assert_sound(root)


def test_no_hook_runs_and_planning_writes_nothing(work, root):
    sh(root, "printf '#!/bin/sh\\ntouch ran\\n' > .git/hooks/reference-transaction; chmod +x .git/hooks/ref*")
    work.agent("git branch -D side; rm ran")
    stamps = {path: path.stat().st_mtime_ns for path in (root / ".git").rglob("*")}
    plan = work.plan()
    assert {path: path.stat().st_mtime_ns for path in (root / ".git").rglob("*")} == stamps
    work.apply(plan)
    assert not (root / "ran").exists()


@pytest.mark.parametrize(
    ("then", "code"), [("touch .git/index.lock", "git.locked"), ("git branch side", "git.changed_since_preview")]
)
def test_nothing_changes_when_git_is_at_work_or_the_plan_is_stale(work, root, then, code):
    work.agent("git branch -D side; git add -A")
    plan = work.plan()
    sh(root, then)
    facts = git_facts(root)
    with pytest.raises(GitRestoreError) as refusal:
        work.apply(plan)
    assert (code_of(str(refusal.value)), git_facts(root)) == (code, facts)


def test_links_are_replaced_by_copies_that_a_write_cannot_reach(work, root, monkeypatch):
    monkeypatch.setattr(kept, "_COPIED_AT_ONCE", 0)
    monkeypatch.setattr(kept, "_SPARE_DISK", 0)
    work.take()
    work.capture.copying.join()
    assert {path.stat().st_nlink for path in (root / ".git/objects").glob("[0-9a-fp]*/*")} == {1}
    work.agent("chmod u+w .git/objects/pack/*; truncate -s 10 .git/objects/pack/*.pack")
    work.undo()
    assert_sound(root)


def test_what_cannot_be_kept_is_named(work, root, monkeypatch):
    def on_another_disk(*_):
        raise OSError(18, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", on_another_disk)
    monkeypatch.setattr(kept, "LARGEST_COPY", 0)
    work.agent("true")
    assert str(next(root.glob(".git/objects/pack/*.pack"))) in work.capture.not_kept
    work.agent("rm -rf .git")
    assert "git.incomplete" in codes(work.plan().warnings)


def test_only_the_objects_of_living_checkpoints_are_kept(work, root):
    work.agent(f"git branch -D side; git stash clear; {FORGET}")
    with open_objects(work.store, alone=True) as objects:
        kept.forget_unused(objects, [work.spans[0].after])
        left = {path.name for path in objects.kept_folder.rglob("*") if path.is_file()}
    assert left == {path.name for path in root.glob(".git/objects/[0-9a-fp]*/*")}


def test_what_was_staged_after_a_commit_that_left_the_index_alone_goes_back_with_it(work, root):
    sh(root, "echo mine > untracked")
    before = git_facts(root)
    work.agent("git update-ref HEAD $(git commit-tree -p HEAD -m empty 'HEAD^{tree}')", "git add -A")
    work.undo(commits=True)
    assert git_facts(root) == before
