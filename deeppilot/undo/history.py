"""What a session did to files, and how much of it has been taken back. The log alone says that."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from deeppilot.core import codec
from deeppilot.core.events import Event, Merged, Restored, TurnEnded, TurnStarted
from deeppilot.core.trajectory import ActionRecord, actions
from deeppilot.core.values import Snapshot
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.describing import MOST_FILES
from deeppilot.workspace.checkpoints.head import Head
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import Contents, Delta, compare, read_snapshot


@dataclass(frozen=True)
class Effect:
    """What one call, the jobs that ran after it, or one restore did."""

    deltas: tuple[Delta, ...] = ()
    """Also those that cannot be undone."""
    heads: tuple[Head, ...] = ()
    git: tuple[str, str] = ("", "")
    """Git's own state, before and after."""
    call: str = ""
    watched: bool = False
    """Found by comparing the whole workspace, so some of it may be the user's doing."""
    doubt: str = ""
    """Why it does not count as the agent's work. Undo lists it, and leaves it unless told otherwise."""
    forceable: bool = True
    """Whether `force` overrules the doubt. If not, each file has to be named."""
    warning: str = ""
    failed: bool = False
    """There is no snapshot from before it, so what changed is unknown."""


class _Taken:
    """Which paths a restore took back of its calls' work."""

    def __init__(self, restore: Restored) -> None:
        self.restore = restore
        self.kept = frozenset(restore.kept)
        self._left = frozenset(restore.left or ())
        self._only: frozenset[str] | None = None
        if is_drop(restore):
            self._only = frozenset(restore.dropped)
        elif restore.left is None and len(restore.changes) < MOST_FILES:  # Format 1 logged only what it changed.
            self._only = frozenset(change.path for change in restore.changes)
        self.is_all = self._only is None and not self._left

    def __contains__(self, path: str) -> bool:
        return path not in self._left if self._only is None else path in self._only


class History:
    def __init__(self, events: Sequence[Event]) -> None:
        calls = [call for call in actions(events) if call.started and call.started.before]
        self.calls = sorted(calls, key=start_of)
        """Those that could change files, in the order they ran."""
        self.restores = [event for event in events if isinstance(event, Restored)]
        self.planned = {event.key: event.planned for event in events if isinstance(event, Merged)}
        """By call, what each `apply` was to write."""
        self._turns = [event for event in events if isinstance(event, TurnStarted | TurnEnded)]
        self.in_force: list[Restored] = []
        """The undos, rewinds and drops that no redo has taken back, oldest first."""
        for restore in self.restores:
            if restore.action == "redo":
                self._take_back_last(restore)
            else:
                self.in_force.append(restore)
        self.undone = {key: restore for restore in self.in_force if not is_drop(restore) for key in restore.calls}
        """By call, the last undo or rewind that dealt with it. That may have left some of its files."""
        self._taken: dict[str, list[_Taken]] = {}
        for taken in map(_Taken, self.in_force):
            for key in taken.restore.calls:
                self._taken.setdefault(key, []).append(taken)

    @property
    def redoable(self) -> Restored | None:
        return next((restore for restore in reversed(self.in_force) if not is_empty(restore)), None)

    def by_agent(self, call: ActionRecord) -> bool:
        """A command that the user ran between turns is the user's own work."""
        earlier = (edge for edge in reversed(self._turns) if call.started and edge.seq < call.started.seq)
        return call.call is not None or isinstance(next(earlier, None), TurnStarted)

    def standing(self) -> list[ActionRecord]:
        """The agent's calls of whose work some may stand."""
        calls = (call for call in self.calls if not any(taken.is_all for taken in self._taken.get(call.key, ())))
        return [call for call in calls if self.by_agent(call)]

    def took_back(self, key: str, path: str) -> bool:
        """Whether all that the call did to the path has been undone or dropped."""
        return any(path in taken for taken in self._taken.get(key, ()))

    def was_kept(self, key: str, path: str) -> bool:
        """Whether an undo has listed the call's change and left it for good, so that the next goes on past it."""
        return any(path.rstrip("/") in taken.kept for taken in self._taken.get(key, ()))

    def drops_in(self, key: str, path: str) -> list[Restored]:
        """The drops that took some hunks out of what the call did to the path, oldest first."""
        return [taken.restore for taken in self._taken.get(key, ()) if path in taken.restore.dropped_in_part]

    def end_of(self, turn: int) -> TurnEnded | None:
        return next((event for event in self._turns if isinstance(event, TurnEnded) and event.turn == turn), None)

    def _take_back_last(self, redo: Restored) -> None:
        stack = list(self.in_force)
        while stack and is_empty(stack[-1]) and not (is_empty(redo) and stack[-1].calls == redo.calls):
            stack.pop()
        if stack and stack[-1].calls == redo.calls:  # A redo that failed names no calls.
            self.in_force = stack[:-1]


def is_drop(restore: Restored) -> bool:
    return bool(restore.dropped or restore.dropped_in_part)


def is_empty(restore: Restored) -> bool:
    return restore.before.id == restore.after.id


def read_history(events: Sequence[Event], store: Store) -> History:
    return History([*events, *unfinished_restore(store, events)])


def unfinished_restore(store: Store, events: Sequence[Event]) -> list[Restored]:
    """The restore that a crash cut short, if there is one. It names no calls, since their work may still stand."""
    with suppress(OSError, ValueError):
        begun = codec.decode(store.notes.path("restoring").read_bytes())
        if isinstance(begun, Restored) and not any(
            isinstance(event, Restored) and event.seq > begun.seq and event.before == begun.before for event in events
        ):
            return [begun]
    return []


def between(objects: Objects, before: Snapshot, after: Snapshot) -> Effect:
    return effect_between(objects, read_snapshot(objects, before.id), read_snapshot(objects, after.id))


def effect_between(objects: Objects, before: Contents, after: Contents) -> Effect:
    deltas = tuple(compare(objects, before, after))
    return Effect(deltas, heads=(before.head, after.head), git=(before.git, after.git), watched=before.whole)


def snapshots_of(call: ActionRecord) -> tuple[Snapshot, Snapshot]:
    return (call.started and call.started.before) or Snapshot(), (call.finished and call.finished.after) or Snapshot()


def start_of(call: ActionRecord) -> int:
    return call.started.seq if call.started else 0
