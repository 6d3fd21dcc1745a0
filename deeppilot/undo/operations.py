"""Undo, redo and rewind of files: first a plan, which changes nothing, and then `apply`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from deeppilot.core import codec
from deeppilot.core.events import Note, Restored
from deeppilot.core.journal import Journal, LogError
from deeppilot.core.trajectory import ActionRecord
from deeppilot.core.values import FileChange
from deeppilot.settings.places import write_private
from deeppilot.undo.history import (
    Effect,
    History,
    between,
    effect_of,
    snapshots_of,
    turn_effects,
    unfinished_restore,
)
from deeppilot.undo.plans import Plan, PlannedFile, build_plan, lost, unwatched
from deeppilot.workspace.checkpoints import CheckpointError, Store
from deeppilot.workspace.checkpoints.entries import ABSENT, parents
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.reading import read_paths
from deeppilot.workspace.checkpoints.restore import restore, settle
from deeppilot.workspace.checkpoints.reverse import reverse
from deeppilot.workspace.checkpoints.snapshots import Contents, Delta, compare, describe, describe_briefly
from deeppilot.workspace.files.writing import remove_drafts
from deeppilot.workspace.git.branch import current_head

__all__ = ["Plan", "PlannedFile", "UndoError", "apply", "plan_redo", "plan_rewind", "plan_undo", "session_changes"]

T = TypeVar("T")
_MOST_TOLD = 40


class UndoError(Exception):
    """There is nothing to do, or it cannot be done. The message is for the user."""


async def plan_undo(journal: Journal, store: Store) -> Plan:
    """Takes back the last turn whose changes stand."""
    history = _history(journal, store)

    def work(objects: Objects) -> Plan:
        keys: list[str] = []
        passed: list[Effect] = []
        for calls in reversed(_by_turn(history.standing())):
            effects = _effects(store, objects, history, calls)
            # A later turn that left nothing to take back goes with this one, or it would block the next undo.
            keys[:0] = [call.key for call in calls]
            title = f"Undo turn {calls[0].turn}{_quoted(calls[0].request)}"
            plan = build_plan(journal, store, objects, "undo", title, keys, effects + passed)
            if plan.files or plan.moved_head or any(effect.failed or lost(effect) for effect in effects):
                return plan
            passed[:0] = [replace(e, deltas=tuple(d for d in e.deltas if not d.undoable), heads=()) for e in effects]
        notes = build_plan(journal, store, objects, "undo", "", (), passed).warnings
        raise UndoError(" ".join(("There is nothing to undo in this session.", *notes)))

    return await _use(store, work)


async def plan_redo(journal: Journal, store: Store) -> Plan:
    """Takes back the last undo or rewind, and so also brings back whatever a forced one overwrote."""
    history = _history(journal, store)
    if not history.redoable:
        raise UndoError("There is nothing to redo in this session.")
    last = history.redoable[-1]

    def work(objects: Objects) -> Plan:
        effects = [between(objects, last.before, last.after)]
        return build_plan(journal, store, objects, "redo", f"Redo the last {last.action}", last.calls, effects)

    return await _use(store, work)


async def plan_rewind(journal: Journal, store: Store, step: int) -> Plan:
    """Takes back all that stands of step `step` and the later ones."""
    if not 1 <= step <= journal.step:
        steps = f"its steps are 1 to {journal.step}" if journal.step else "it has no steps"
        raise UndoError(f"There is no step {step} in this session: {steps}.")
    history = _history(journal, store)
    calls = [call for call in history.standing() if call.step >= step]

    def work(objects: Objects) -> Plan:
        effects = _effects(store, objects, history, calls)
        title = f"Rewind files to before step {step}"
        plan = build_plan(journal, store, objects, "rewind", title, [call.key for call in calls], effects)
        if not plan.files:
            raise UndoError(" ".join((f"No change to files stands from step {step} on.", *plan.warnings)))
        return plan

    return await _use(store, work)


async def apply(plan: Plan, leave_out: Collection[str] = (), force: bool = False) -> Restored:
    """Carries out the plan, but for the files and folders in `leave_out`, and returns what it recorded.

    Without `force`, an overlap or a moved HEAD raises UndoError, and nothing changes.
    """
    if not force:
        overlapping = [file.path for file in plan.files if file.conflict and not is_left_out(file.path, leave_out)]
        if overlapping or plan.moved_head:
            cause = plan.moved_head or f"Later changes stand in the way, in: {', '.join(overlapping[:_MOST_TOLD])}."
            raise UndoError(f"Nothing was changed. {cause}")
    async with plan.store.exclusive():
        # Once begun it runs to the end, so that the log says what is on disk.
        work = asyncio.ensure_future(_carry_out(plan, leave_out))
        try:
            return await asyncio.shield(work)
        except LogError as error:
            raise UndoError(str(error)) from error
        finally:
            await asyncio.wait([work])


async def session_changes(journal: Journal, store: Store) -> tuple[FileChange, ...]:
    """All that the session changed and that still stands, without the user's own edits."""
    history = _history(journal, store)

    def work(objects: Objects) -> tuple[FileChange, ...]:
        deltas = []
        for call in filter(history.by_agent, history.calls):
            undo = history.undone.get(call.key)
            taken = {delta.path for delta in between(objects, undo.before, undo.after).deltas} if undo else set()
            deltas += [d for d in effect_of(store, objects, call).deltas if d.undoable and d.path not in taken]
        reversals = reverse(objects, store.workspace.root, deltas)
        kept = [r.delta for r in reversals if r.delta.is_file and not (r.conflict and r.delta.old == ABSENT)]
        return tuple(describe(objects, Delta(delta.path, delta.new, delta.old)) for delta in kept)

    return await _use(store, work)


def is_left_out(path: str, leave_out: Collection[str]) -> bool:
    return any(name in leave_out or f"{name}/" in leave_out for name in (path.rstrip("/"), *parents(path), "."))


async def _carry_out(plan: Plan, leave_out: Collection[str]) -> Restored:
    journal, store = plan.journal, plan.store
    for unfinished in unfinished_restore(store, journal.events):
        journal.record(unfinished)
    journal.log.flush(durable=True)
    restored, failures = await _use(store, lambda objects: _restore(plan, leave_out, objects))
    journal.record(restored)
    if restored.changes:
        journal.record(Note(_tell(plan, restored.changes, whole=not failures and not leave_out)))
    journal.log.flush(durable=True)
    store.note_path("restoring").unlink(missing_ok=True)
    if failures:
        causes = "; ".join(f"{path}: {cause}" for path, cause in list(failures.items())[:_MOST_TOLD])
        raise UndoError(f"Some files could not be restored ({causes}). Mend that, and run the {plan.action} again.")
    return restored


def _restore(plan: Plan, leave_out: Collection[str], objects: Objects) -> tuple[Restored, dict[str, str]]:
    store, root = plan.store, plan.store.workspace.root
    wanted = [delta for delta in plan.deltas if not is_left_out(delta.path, leave_out)]
    for folder in {(root / delta.path).parent for delta in wanted}:
        remove_drafts(folder)
    before = Contents(read_paths(objects, root, [delta.path for delta in wanted]), current_head(root))
    stale = [delta.path for delta in wanted if before.entries[delta.path] != delta.old]
    if stale or before.head != plan.head:
        raise UndoError(f"Nothing was changed: {stale[0] if stale else 'HEAD'} has changed since the preview.")
    deltas, _ = settle(root, [replace(delta, old=before.entries[delta.path]) for delta in wanted], before.entries)
    for delta in deltas:
        if delta.new.has_content:
            objects.get(delta.new.oid)  # Damage is found before the first file is touched.
    intended = Contents({**before.entries, **{delta.path: delta.new for delta in deltas}}, before.head)
    seq = plan.journal.events[-1].seq
    begun = Restored(plan.action, store.save(objects, before), store.save(objects, intended), seq=seq)
    write_private(store.note_path("restoring"), codec.encode(begun))
    if failures := restore(objects, store.workspace, deltas):
        actual = Contents(read_paths(objects, root, before.entries), before.head)
        changes = describe_briefly(objects, compare(objects, before, actual))
        return replace(begun, after=store.save(objects, actual), changes=changes), failures
    return replace(begun, changes=describe_briefly(objects, deltas), calls=plan.calls), {}


def _effects(store: Store, objects: Objects, history: History, calls: Sequence[ActionRecord]) -> list[Effect]:
    effects = [e for turn in _by_turn(calls) for e in turn_effects(store, objects, turn, history.end_of(turn[0].turn))]
    last = history.restores[-1] if history.restores else None
    if last and last.action == "redo" and calls and set(last.calls) == {call.key for call in calls}:
        # Going back over the redo itself also returns what a forced one overwrote.
        redo = between(objects, last.before, last.after)
        paths = {delta.path for delta in redo.deltas}
        watched = any(effect.watched for effect in effects)
        effects = [replace(e, deltas=tuple(d for d in e.deltas if d.path not in paths), heads=()) for e in effects]
        effects.append(replace(redo, watched=watched))
    return [*effects, unwatched(snapshots_of(call)[0] for call in calls)]


def _history(journal: Journal, store: Store) -> History:
    return History([*journal.events, *unfinished_restore(store, journal.events)])


def _by_turn(calls: Sequence[ActionRecord]) -> list[list[ActionRecord]]:
    return [list(turn) for _, turn in groupby(calls, lambda call: call.turn)]


async def _use(store: Store, work: Callable[[Objects], T]) -> T:
    try:
        return await store.use(work)
    except CheckpointError as error:
        raise UndoError(str(error)) from error


def _quoted(request: str) -> str:
    words = " ".join(request[:400].split())
    return words and f": {words if len(words) <= 60 else words[:59] + '…'}"


def _tell(plan: Plan, changes: Sequence[FileChange], whole: bool) -> str:
    verbs = {"added": "is back", "modified": "was changed", "deleted": "was removed"}
    lines = [f"- {change.path} {verbs[change.status]}" for change in changes[:_MOST_TOLD]]
    lines += ["- and more"] if len(changes) > _MOST_TOLD else []
    what = "brought back changes that had been undone" if plan.action == "redo" else "took back changes that you made"
    part = "" if whole else " Other files were left as they were."
    ending = f"Read these files again before you rely on them.{part}"
    return "\n".join((f"The user {what} ({plan.title}). As a result:", *lines, ending))
