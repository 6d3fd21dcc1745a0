"""Git's part of a plan: which spans it covers, and the choices that the user has."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from deeppilot.core.phrases import Phrase
from deeppilot.undo.agent_changes import Effects
from deeppilot.undo.git.plans import GitPlan, plan_git
from deeppilot.undo.git.spans import Span
from deeppilot.undo.history import Effect, snapshots_of
from deeppilot.workspace.checkpoints import CheckpointError, Store
from deeppilot.workspace.checkpoints.head import Head
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import read_snapshot
from deeppilot.workspace.git.call import GitError
from deeppilot.workspace.git.state.stored import read_state

GIT = ".git"
"""The path that stands for all of git's state, where paths are left out, included or logged as left."""


class GitChoice(NamedTuple):
    commits: bool = False
    """Also take back what the agent made."""
    held: bool = False
    """Also take back what may be the user's, as after a crash."""


@dataclass(frozen=True)
class GitOffer:
    """The plans for git among which the user chooses. Most often they are all one."""

    commits: bool = False
    """Whether the user has asked for commits to be taken back."""
    plans: Mapping[GitChoice, GitPlan] = field(default_factory=dict)
    held: str = ""
    """Why some of it may be the user's."""
    forceable: bool = True
    states: frozenset[str] = frozenset()
    """Those that the spans name, which say what repositories there are to look at."""

    @property
    def usual(self) -> GitPlan:
        return self.plan(GitChoice(self.commits))

    @property
    def held_changes(self) -> tuple[str, ...]:
        return self.more_with(GitChoice(self.commits, held=True))

    @property
    def has_news(self) -> bool:
        """Whether there is anything to do, or to say."""
        return bool(self.usual.changes or self.usual.staying or self.usual.warnings or self.held_changes)

    @property
    def paths(self) -> set[str]:
        """Those by which parts of it can be left out."""
        return {path for plan in self.plans.values() for each in plan.repositories for path in (GIT, each.path)}

    def chosen(
        self,
        leave_out: Collection[str] = (),
        force: bool = False,
        include: Collection[str] | None = None,
        commits: bool = False,
    ) -> GitPlan:
        """As `Plan.chosen` does for files. Leaving out `.git` leaves every repository, and a folder those in it."""
        held = force and self.forceable if include is None else GIT in include
        plan = self.plan(GitChoice(commits or self.commits, held))
        folders = tuple(os.path.join(name, "") for name in leave_out)
        going = [each for each in plan.repositories if not f"{each.path}/".startswith(folders)]
        return replace(plan, repositories=() if {GIT, "."} & set(leave_out) else tuple(going))

    def plan(self, choice: GitChoice) -> GitPlan:
        nearest = (choice, GitChoice(choice.commits), GitChoice(held=choice.held), GitChoice())
        return next((self.plans[each] for each in nearest if each in self.plans), GitPlan())

    def more_with(self, choice: GitChoice) -> tuple[str, ...]:
        """What that choice would do beyond the usual."""
        return tuple(change for change in self.plan(choice).changes if change not in self.usual.changes)


def offer_git(source: Effects, effects: Sequence[Effect], commits: bool) -> GitOffer:
    """`effects` come oldest first."""
    covered = [effect for effect in effects if all(effect.git)]
    if not covered:
        return GitOffer(commits)
    doubted = [effect for effect in covered if effect.doubt and effect.git[0] != effect.git[1]]
    states = frozenset(oid for effect in covered for oid in effect.git)
    objects, root, plans = source.objects, source.store.workspace.root, {}
    try:
        now = take_git_now(source.store, objects, states)
        for held in (False, True) if doubted else (False,):
            wanted = (effect for effect in covered if held or not effect.doubt)
            spans = [Span(*effect.git, undone=source.history.took_back(effect.call, GIT)) for effect in wanted]
            plan = plans[GitChoice(commits, held)] = plan_git(objects, root, spans, now, commits)
            if plan.staying:
                plans[GitChoice(True, held)] = plan_git(objects, root, spans, now, commits=True)
    except GitError as error:
        raise CheckpointError(Phrase("git.cannot_plan", cause=str(error))) from error
    reason = doubted[-1].doubt if doubted else ""
    return GitOffer(commits, plans, reason, all(effect.forceable for effect in doubted), states)


def take_git_now(store: Store, objects: Objects, states: Collection[str]) -> str:
    """The present state of the repositories that `states` have seen. It needs no scan of the workspace."""
    seen = [read_state(objects, oid) for oid in states]
    folders = {path for state in seen for path in state.repositories}
    paths = {*folders, *(path for state in seen for path in state.pointers)}
    root = store.workspace.root
    checkouts = [(root / path).parent for path in sorted(paths) if os.path.basename(path) == GIT]
    return store.git.take(objects, [each for each in checkouts if store.workspace.contains(each)], folders)


def heads_left_by_agent(source: Effects, first_call: str, now: Head) -> set[Head]:
    """Where HEAD has stood from which only the agent's commands, and undos, have brought it to where it is."""
    history = source.history
    start = next((place for place, call in enumerate(history.calls) if call.key == first_call), 0)
    pairs = [
        snapshots_of(call)
        for call in history.calls[start:]
        if call.finished and call.finished.observation.status != "may_have_run" and history.by_agent(call)
    ]
    came_from: dict[Head, set[Head]] = {}
    for pair in (*pairs, *((restore.before, restore.after) for restore in history.restores)):
        if pair[0].id and pair[1].id and pair[0].id != pair[1].id:
            with suppress(CheckpointError):
                before, after = (read_snapshot(source.objects, snapshot.id) for snapshot in pair)
                if before.git:
                    came_from.setdefault(after.head, set()).add(before.head)
    found = [now]
    for head in found:
        found += came_from.pop(head, ())
    return set(found)
