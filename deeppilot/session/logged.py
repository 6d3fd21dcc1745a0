"""A session's past, and what can be done with it: undo, redo, rewind, fork, changes and why. It needs no model."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from deeppilot.core.attempts import Round, last_round
from deeppilot.core.events import Event, Note, Rewound
from deeppilot.core.journal import Journal
from deeppilot.core.values import FileChange
from deeppilot.session.saved import fork_log, set_title
from deeppilot.undo import points
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.paths import Workspace

if TYPE_CHECKING:
    from deeppilot.session.worktrees import WorktreeMerge
    from deeppilot.undo.plans import Plan
    from deeppilot.undo.sharing import CommitPlan
    from deeppilot.undo.standing import Hunk, StandingFile
    from deeppilot.undo.why import Explanation

_MOST_NAMED = 40


@dataclass(frozen=True)
class Consent:
    """The user's answer to a plan: go ahead, but for `leave_out`. `force` also overwrites what is in the way."""

    leave_out: Collection[str] = ()
    force: bool = False
    include: Collection[str] | None = None
    """The held files to take back too. With None, `force` decides."""
    commits: bool = False
    """Also take back the agent's commits, though the plan was not made with `git`."""


Confirm = Callable[["Plan"], Awaitable[Consent | None]]
"""Shows a plan to the user before anything is touched. None leaves everything as it is."""


class LoggedSession:
    """The operations that change files return the plan that was carried out, or None if it was declined.

    They raise UndoError when there is nothing to do, or it cannot be done. Their code is imported on first use.
    """

    def __init__(self, path: Path, workspace: Workspace, journal: Journal, store: Store) -> None:
        self.path = path
        self.workspace = workspace
        self._journal = journal
        self._store = store

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def events(self) -> Sequence[Event]:
        return self._journal.events

    @property
    def turn(self) -> int:
        return self._journal.turn

    @property
    def step(self) -> int:
        return self._journal.step

    def subscribe(self, listener: Callable[[Event], None]) -> None:
        """It is called with each event from now on, live ones too."""
        self._journal.listeners.append(listener)

    def unsubscribe(self, listener: Callable[[Event], None]) -> None:
        self._journal.listeners.remove(listener)

    def without_keys(self, text: str) -> str:
        return self._journal.scrub(text)

    def rename(self, title: str) -> None:
        set_title(self._journal, self.path, title)

    async def undo(self, confirm: Confirm, force: bool = False, again: bool = False, git: bool = False) -> Plan | None:
        """Takes back the last turn whose changes stand. `plan_undo` explains the options."""
        from deeppilot.undo.operations import plan_undo

        return await self._carry_out(await plan_undo(self._journal, self._store, force, again, git), confirm)

    async def redo_files(self, confirm: Confirm) -> Plan | None:
        from deeppilot.undo.operations import plan_redo

        return await self._carry_out(await plan_redo(self._journal, self._store), confirm)

    async def redo(self, confirm: Confirm) -> Plan | None:
        """Takes back the last undo or rewind, of files, of the conversation, or of both."""
        found = points.redoable_rewind(self.events)
        if not found:
            return await self.redo_files(confirm)
        rewound, with_files = found
        plan = await self.redo_files(confirm) if with_files else None
        if with_files and not plan:
            return None
        self._journal.record(Rewound(rewound.seq - 1))
        if plan:
            self._journal.record(
                Note("The user changed their mind: the changes that had been taken back are there again.")
            )
        return plan

    async def rewind_files(self, step: int, confirm: Confirm, git: bool = False) -> Plan | None:
        """Takes back all that stands of that step and the later ones."""
        from deeppilot.undo.operations import plan_rewind

        return await self._carry_out(await plan_rewind(self._journal, self._store, step, git), confirm)

    def rewind_conversation(self, point: points.Point) -> None:
        """The model no longer sees what came after `point`, and is told which files have changed since."""
        self._require_idle()
        self._journal.record(Rewound(point.seq))
        text = "The user rewound the conversation to here, dropping later steps."
        files = points.changed_since(self.events, point.seq)
        if files:
            more = " and more" if len(files) > _MOST_NAMED else ""
            names = ", ".join(files[:_MOST_NAMED])
            text += f" Read these again, as they have been changed or put back since: {names}{more}."
        self._journal.record(Note(text))

    def fork(self, point: points.Point | None = None) -> Path:
        """Copies the session up to `point`, or whole, and returns the copy's log. Files stay as they are."""
        kept = points.closed([event for event in self.events if point is None or event.seq <= point.seq])
        if point and point.seq < self.events[-1].seq:
            text = "This is a fork from an earlier point. The files may hold later changes."
            kept.append(Note(text, seq=kept[-1].seq + 1, at=kept[-1].at))
        return fork_log(self.workspace, self.id, kept)

    async def changes(self) -> tuple[FileChange, ...]:
        """All that the session changed and that still stands, without the user's own edits."""
        from deeppilot.undo.operations import session_changes

        return await session_changes(self._journal, self._store)

    async def standing(self, turn: int | None = None, paths: Sequence[str] = ()) -> tuple[StandingFile, ...]:
        """The changes of the session, or of one turn, by file and by hunk.

        With `paths`, only those files and folders. They are relative to the workspace.
        """
        from deeppilot.undo.standing import standing_changes

        files = await standing_changes(self._journal, self._store, turn)
        return tuple(file for file in files if not paths or any(PurePath(file.path).is_relative_to(p) for p in paths))

    async def drop(self, chosen: Sequence[StandingFile | Hunk], turn: int | None = None) -> Plan:
        """An undo of only these, out of `standing(turn)`. Where a later edit overlaps one, nothing is changed."""
        from deeppilot.undo.operations import apply
        from deeppilot.undo.standing import plan_drop

        plan = await plan_drop(self._journal, self._store, chosen, turn)
        self._require_idle()
        await apply(plan)
        return plan

    async def patch(self, files: Sequence[StandingFile]) -> bytes:
        from deeppilot.undo.sharing import patch_of

        return await patch_of(self._store, files)

    async def plan_commit(self) -> CommitPlan:
        from deeppilot.undo.sharing import plan_commit

        return await plan_commit(self._journal, self._store)

    async def commit(self, plan: CommitPlan, message: str) -> tuple[str, str]:
        """The new commit's id, and a warning or "". CommitError if git or a hook refuses."""
        from deeppilot.undo.sharing import make_commit

        self._require_idle()
        commit, warning = await make_commit(plan, message)
        subject = message.partition("\n")[0]
        self._journal.record(Note(f"The user committed your changes as {commit[:7]}: {subject}"))
        return commit, warning

    async def plan_apply(self, worktree: str) -> WorktreeMerge:
        """What bringing that worktree's changes into this workspace would do. SessionError if there is none."""
        from deeppilot.session.worktrees import plan_apply

        return await plan_apply(self._store, worktree)

    async def apply_worktree(self, plan: WorktreeMerge) -> None:
        """As a turn of this session. Where the plan has conflicts, send the model its `request` next."""
        from deeppilot.session.worktrees import apply_worktree

        self._require_idle()
        await apply_worktree(self._journal, self._store, self.path, plan)

    @property
    def attempts(self) -> Round | None:
        """Those of the last message, if it was run several times."""
        return last_round(self.events)

    async def files_of_attempt(self, number: int) -> tuple[StandingFile, ...]:
        from deeppilot.session.attempts.taking import files_of_attempt

        return await files_of_attempt(self._journal, self._store, number)

    async def take_attempt(self, number: int) -> None:
        """In place of the one that was applied: its files, and its side of the conversation."""
        from deeppilot.session.attempts.taking import take_instead

        self._require_idle()
        await take_instead(self._journal, self._store, number)

    async def why(self, path: Path, line: int) -> Explanation:
        """The step that wrote a line, in this session or another of the workspace."""
        from deeppilot.undo.why import explain

        return await explain(self.workspace, path, line)

    async def close(self) -> None:
        self._journal.log.close()

    async def _carry_out(self, plan: Plan, confirm: Confirm) -> Plan | None:
        from deeppilot.undo.operations import apply

        consent = await confirm(plan)
        if consent is None:
            return None
        self._require_idle()
        await apply(plan, consent.leave_out, force=consent.force, include=consent.include, commits=consent.commits)
        return plan

    def _require_idle(self) -> None:
        """No agent runs in a session that is only logged."""
