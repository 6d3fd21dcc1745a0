"""Git's part of carrying out a plan."""

from __future__ import annotations

from dataclasses import replace

from deeppilot.core.phrases import Phrase
from deeppilot.undo.git.offer import GIT, take_git_now
from deeppilot.undo.git.plans import GitPlan
from deeppilot.undo.git.restore import GitRestoreError, check_plan, restore_git
from deeppilot.undo.plans import Plan, UndoError
from deeppilot.workspace.checkpoints.head import read_head
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import Contents


def ensure_git_can_go_back(plan: Plan, git: GitPlan, objects: Objects) -> None:
    try:
        check_plan(objects, plan.store.workspace.root, git.repositories)
    except GitRestoreError as error:
        raise UndoError(Phrase("undo.nothing_changed", cause=str(error))) from error


def with_git_now(plan: Plan, git: GitPlan, objects: Objects, contents: Contents) -> Contents:
    """So that a redo can reverse what is done to git. Where nothing is, there is no need."""
    if not git.repositories:
        return contents
    store = plan.store
    return replace(contents, head=read_head(store.workspace.root), git=take_git_now(store, objects, plan.git.states))


def put_git_back(plan: Plan, git: GitPlan, objects: Objects) -> dict[str, str]:
    """Returns the cause of a failure, by path."""
    try:
        restore_git(objects, plan.store.workspace.root, git.repositories)
    except GitRestoreError as error:
        return {GIT: str(error)}
    return {}
