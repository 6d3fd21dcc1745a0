"""Undo, redo and rewind of files: first a plan, which changes nothing, and then `apply`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.trajectory import ActionRecord
from deeppilot.core.values import FileChange
from deeppilot.undo.agent_changes import Effects
from deeppilot.undo.applying import apply, use_store
from deeppilot.undo.git.offer import GIT
from deeppilot.undo.history import Effect, History, between, read_history, snapshots_of, unfinished_restore
from deeppilot.undo.plans import Plan, PlannedFile, UndoError, build_plan
from deeppilot.undo.standing import standing_changes
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.describing import some
from deeppilot.workspace.checkpoints.entries import ABSENT
from deeppilot.workspace.checkpoints.keeping_user_edits import by_path
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import Delta, capped_folders, read_snapshot

__all__ = ["Plan", "PlannedFile", "UndoError", "apply", "plan_redo", "plan_rewind", "plan_undo", "session_changes"]


async def plan_undo(
    journal: Journal, store: Store, force: bool = False, again: bool = False, git: bool = False
) -> Plan:
    """Takes back the last turn whose changes stand, and names each later turn that it passes over.

    `again` asks for what the last undo left, if it left anything. So does `force`, which says that the plan will be
    forced, where nothing in the turn before needs that. `git` also takes back the agent's commits and switches of
    branch, even those of a turn whose files are undone.
    """
    history = read_history(journal.events, store)
    return await use_store(store, lambda objects: _undo(journal, Effects(history, store, objects), force, again, git))


async def plan_redo(journal: Journal, store: Store) -> Plan:
    """Takes back the last undo, rewind or drop, and so also brings back whatever a forced one overwrote."""
    history = read_history(journal.events, store)
    last = history.redoable
    if not last:
        raise UndoError(Phrase("undo.nothing_to_redo"))

    def work(objects: Objects) -> Plan:
        source = Effects(history, store, objects)
        effects = [between(objects, last.before, last.after), _half_done(journal, source)]
        title = Phrase("undo.title_redo_rewind" if last.action == "rewind" else "undo.title_redo_undo")
        return build_plan(journal, source, "redo", title, last.calls, effects, commits=True)

    return await use_store(store, work)


async def plan_rewind(journal: Journal, store: Store, step: int, git: bool = False) -> Plan:
    """Takes back all that stands of step `step` and the later ones."""
    if not 1 <= step <= journal.step:
        raise UndoError(Phrase("undo.no_such_step" if journal.step else "undo.no_steps", step=step, last=journal.step))
    history = read_history(journal.events, store)
    calls = [call for call in _candidates(history, git) if call.step >= step]

    def work(objects: Objects) -> Plan:
        source = Effects(history, store, objects)
        title, keys = Phrase("undo.title_rewind", step=step), [call.key for call in calls]
        plan = build_plan(journal, source, "rewind", title, keys, _effects(journal, source, calls), git)
        if not (plan.files or plan.git.has_news):
            raise _nothing(Phrase("undo.nothing_from_step", step=step), plan.warnings)
        return plan

    return await use_store(store, work)


async def session_changes(journal: Journal, store: Store) -> tuple[FileChange, ...]:
    """All that the session changed and that still stands, without the user's own edits."""
    return tuple(file.change for file in await standing_changes(journal, store))


def _candidates(history: History, git: bool) -> list[ActionRecord]:
    """A plain undo leaves commits, so they may stand where nothing else does."""
    return [call for call in history.calls if history.by_agent(call)] if git else history.standing()


def _undo(journal: Journal, source: Effects, force: bool, again: bool, git: bool) -> Plan:
    history = source.history
    passed_keys: list[str] = []
    passed: list[Effect] = []
    only_kept: list[Plan] = []
    for turn, group in groupby(reversed(_candidates(history, git)), lambda call: call.turn):
        calls = list(group)[::-1]
        keys = [call.key for call in calls]
        effects = _effects(journal, source, calls)
        # A later turn that left nothing to take back goes with this one, or it would block the next undo.
        plan = build_plan(journal, source, "undo", _title(calls[0]), keys + passed_keys, effects + passed, git)
        plan = replace(plan, passed_over=tuple(dict.fromkeys(file.path for each in only_kept for file in each.files)))
        is_new = any(key not in history.undone for key in keys)
        is_offered = any(not any(history.was_kept(key, file.path) for key in keys) for file in plan.files)
        is_offered |= bool(plan.git.usual.changes) and not any(history.was_kept(key, GIT) for key in keys)
        has_loss = any(effect.failed or any(delta.lost for delta in effect.deltas) for effect in effects)
        if is_offered or has_loss or (is_new and (plan.moved_head or plan.git.has_news)):
            last = next((each for each in only_kept if each.calls[0] in history.restores[-1].calls), None)
            return last if last and (again or (force and plan.clean and _has_forceable(last))) else plan
        if plan.files or plan.git.usual.changes or plan.git.held_changes:
            only_kept.append(plan)
            paths = some([file.path for file in plan.files] or [GIT])
            passed.insert(0, Effect(warning=Phrase("undo.passed_kept", turn=turn, paths=paths, step=calls[0].step)))
        else:
            passed_keys[:0] = [] if plan.git.usual.postponed else keys
            passed[:0] = _passed_over(turn, effects, is_new)
            passed[:0] = [Effect(warning=warning) for warning in plan.git.usual.warnings]
    if only_kept:
        return only_kept[0]
    raise _nothing(Phrase("undo.nothing_to_undo"), build_plan(journal, source, "undo", "", (), passed).warnings)


def _has_forceable(plan: Plan) -> bool:
    return bool(plan.chosen(force=True) or plan.git.chosen(force=True).changes)


def _passed_over(turn: int, effects: Sequence[Effect], is_new: bool) -> list[Effect]:
    """Only the warnings of a turn with nothing to take back."""
    rest = [Effect(tuple(d for d in each.deltas if not d.undoable), warning=each.warning) for each in effects]
    histories = by_path(delta for effect in effects for delta in effect.deltas if delta.undoable)
    if is_new and any(delta.is_file for deltas in histories.values() for delta in deltas):
        rest.append(Effect(warning=Phrase("undo.passed_gone", turn=turn)))
    return rest


def _effects(journal: Journal, source: Effects, calls: Sequence[ActionRecord]) -> list[Effect]:
    effects = _with_forced_redo(source, calls, source.standing(calls))
    return [*effects, _unwatched(source, calls), _half_done(journal, source)]


def _with_forced_redo(source: Effects, calls: Sequence[ActionRecord], effects: list[Effect]) -> list[Effect]:
    """Going back over a redo also returns what it was forced to overwrite."""
    last = source.history.restores[-1] if source.history.restores else None
    keys = {call.key for call in calls}
    if not (last and last.action == "redo" and last.calls and last.calls[0] in keys and keys <= set(last.calls)):
        return effects
    redo = between(source.objects, last.before, last.after)
    forced = [delta for delta in redo.deltas if last.left is None or delta.path in last.forced]
    paths = {delta.path for delta in forced}
    if last.left is None:  # Format 1 does not say which files were forced.
        effects = [replace(effect, heads=()) for effect in effects]
    others = [replace(each, deltas=tuple(d for d in each.deltas if d.path not in paths)) for each in effects]
    return [*others, Effect(tuple(forced), watched=any(effect.watched for effect in effects))]


def _unwatched(source: Effects, calls: Sequence[ActionRecord]) -> Effect:
    """A change in a folder that is past the limits leaves no trace, so such folders are always named."""
    exposed = [call for call in calls if call.started and not call.started.sandboxed]
    snapshots = [snapshot for snapshot in (snapshots_of(call)[0] for call in exposed) if snapshot.left_out]
    names = capped_folders(source.objects, [snapshot.id for snapshot in snapshots])
    return Effect(warning=Phrase("undo.unwatched", paths=some(names)) if names else "")


def _half_done(journal: Journal, source: Effects) -> Effect:
    """What a restore that was killed left between two states: a mode not yet set, or a path not yet filled again."""
    deltas = []
    for begun in unfinished_restore(source.store, journal.events):
        before, intended = (read_snapshot(source.objects, each.id).entries for each in (begun.before, begun.after))
        for path, now in source.store.look_at(source.objects, intended).entries.items():
            was, meant = before[path], intended[path]
            lacks_mode = any((now.kind, now.oid) == (side.kind, side.oid) for side in (was, meant))
            if now not in (was, meant) and (lacks_mode or now == ABSENT):
                deltas.append(Delta(path, meant, now))
    return Effect(tuple(deltas))


def _title(call: ActionRecord) -> Phrase:
    words = " ".join(call.request[:400].split())
    if not words:
        return Phrase("undo.title_turn", turn=call.turn)
    return Phrase(
        "undo.title_turn_with_request", turn=call.turn, request=words if len(words) <= 60 else f"{words[:59]}…"
    )


def _nothing(message: Phrase, warnings: Sequence[str]) -> UndoError:
    for warning in warnings:
        message = Phrase("undo.with_warning", message=message, warning=warning)
    return UndoError(message)
