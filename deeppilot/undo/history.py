"""What a session did to files: the log says which snapshots belong together, and the store what differs in them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from deeppilot.core import codec
from deeppilot.core.events import Event, Restored, TurnEnded, TurnStarted
from deeppilot.core.trajectory import ActionRecord, actions
from deeppilot.core.values import Snapshot
from deeppilot.workspace.checkpoints import CheckpointError, Store
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import Contents, Delta, compare, read_snapshot


@dataclass(frozen=True)
class Effect:
    """What one call or one restore did."""

    deltas: tuple[Delta, ...] = ()
    """Also those that cannot be undone."""
    heads: tuple[str, ...] = ()
    watched: bool = False
    """Found by comparing the whole workspace, so some of it may be the user's doing."""
    warning: str = ""
    failed: bool = False
    """A snapshot failed, so what changed is unknown, or is mixed with whatever came later."""


class History:
    def __init__(self, events: Sequence[Event]) -> None:
        self.calls = [call for call in actions(events) if call.started and call.started.before]
        self.restores = [event for event in events if isinstance(event, Restored)]
        self._turns = [event for event in events if isinstance(event, TurnStarted | TurnEnded)]
        self.undone: dict[str, Restored] = {}
        """By call, the undo or rewind that has taken it back."""
        self.redoable: list[Restored] = []
        for restore in self.restores:
            if restore.action != "redo":
                self.undone |= dict.fromkeys(restore.calls, restore)
                self.redoable.append(restore)
            elif self.redoable and self.redoable[-1].calls == restore.calls:
                self.redoable.pop()
                for key in restore.calls:
                    self.undone.pop(key, None)

    def by_agent(self, call: ActionRecord) -> bool:
        """A command that the user ran between turns is the user's own work."""
        earlier = (edge for edge in reversed(self._turns) if call.started and edge.seq < call.started.seq)
        return call.call is not None or isinstance(next(earlier, None), TurnStarted)

    def standing(self) -> list[ActionRecord]:
        """In the order they ran."""
        calls = [call for call in self.calls if call.key not in self.undone and self.by_agent(call)]
        return sorted(calls, key=lambda call: call.started.seq if call.started else 0)

    def end_of(self, turn: int) -> float:
        return next((e.at for e in self._turns if isinstance(e, TurnEnded) and e.turn == turn), float("inf"))


def unfinished_restore(store: Store, events: Sequence[Event]) -> list[Restored]:
    """The restore that a crash cut short, if there is one. It names no calls, since their work may still stand."""
    with suppress(OSError, ValueError):
        begun = codec.decode(store.note_path("restoring").read_bytes())
        if isinstance(begun, Restored) and not any(
            isinstance(event, Restored) and event.seq > begun.seq and event.before == begun.before for event in events
        ):
            return [begun]
    return []


def between(objects: Objects, before: Snapshot, after: Snapshot) -> Effect:
    return _effect(objects, read_snapshot(objects, before.id), read_snapshot(objects, after.id))


def effect_of(store: Store, objects: Objects, call: ActionRecord) -> Effect:
    """CheckpointError when the call changed files and its snapshots are gone."""
    before, after = snapshots_of(call)
    if not before.id:
        warning = f"Step {call.step} has no checkpoint, so what it changed stays. {before.error}"
        return Effect(warning=warning, failed=True)
    if before.id == after.id:
        return Effect()
    try:
        old = read_snapshot(objects, before.id)
        effect = _effect(objects, old, read_snapshot(objects, after.id) if after.id else store.look_again(objects, old))
    except CheckpointError as error:
        if after.id and call.finished and not call.finished.changes:
            return Effect()
        raise CheckpointError(f"Step {call.step} cannot be taken back. {error}") from error
    if after.error:
        warning = f"The checkpoint after step {call.step} failed. {after.error}"
        return replace(effect, watched=True, warning=warning, failed=True)
    if not after.id or (call.finished and call.finished.observation.status == "may_have_run"):
        warning = (
            f"DeepPilot was stopped during step {call.step}, so what changed while it was down counts as its work."
        )
        return replace(effect, watched=True, warning=warning)
    return effect


def turn_effects(store: Store, objects: Objects, calls: Sequence[ActionRecord], end: float) -> list[Effect]:
    """The effects of one turn's calls, oldest first.

    Once the turn has started a background job, what changed between its calls and until its `end` counts too.
    """
    effects: list[Effect] = []
    since: Contents | None = None
    edited: set[str] = set()

    def gap(until: Contents) -> Effect:
        effect = _effect(objects, since or until, until)
        return replace(effect, deltas=tuple(delta for delta in effect.deltas if delta.path not in edited), heads=())

    for call in calls:
        effect, (before, after) = effect_of(store, objects, call), snapshots_of(call)
        if call.intent and call.intent.kind == "edit":
            edited |= {delta.path for delta in effect.deltas}
        elif since or (call.call and call.call.parse_or_empty().get("run_in_background")):
            if since and before.id:
                effects.append(gap(read_snapshot(objects, before.id)))
            since, edited = read_snapshot(objects, after.id) if after.id else None, set()
        effects.append(effect)
    if since:
        tail = gap(store.look_again(objects, since))
        during = tuple(delta for delta in tail.deltas if _changed_at(store.workspace.root / delta.path) <= end)
        warning = "A background job ran in this turn. What changed after the turn ended is left as it is."
        effects.append(replace(tail, deltas=during, warning=warning))
    return effects


def _effect(objects: Objects, before: Contents, after: Contents) -> Effect:
    return Effect(tuple(compare(objects, before, after)), (before.head, after.head), before.whole)


def snapshots_of(call: ActionRecord) -> tuple[Snapshot, Snapshot]:
    return (call.started and call.started.before) or Snapshot(), (call.finished and call.finished.after) or Snapshot()


def _changed_at(path: Path) -> float:
    """For something that is gone, when its folder last changed."""
    return next(os.lstat(place).st_ctime for place in (path, *path.parents) if os.path.lexists(place))
