"""What calls did, by their snapshots: which of it counts as the agent's work, and which of that still stands."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from deeppilot.core.events import Restored
from deeppilot.core.phrases import Phrase
from deeppilot.core.trajectory import ActionRecord
from deeppilot.undo.gaps import Gap, stretches
from deeppilot.undo.history import Effect, History, between, effect_between, snapshots_of, start_of
from deeppilot.workspace.checkpoints import CheckpointError, Store
from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.keeping_user_edits import step_back
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import Contents, Delta, read_snapshot


class Effects:
    """Reads them from the store, for one piece of work."""

    def __init__(self, history: History, store: Store, objects: Objects) -> None:
        self.history = history
        self.store = store
        self.objects = objects
        self._places = {call.key: place for place, call in enumerate(history.calls)}
        self._contents = cache(lambda oid: read_snapshot(objects, oid))
        self._first_jobs: dict[int, int] = {}
        """By turn, the place of the first call that asked to run in the background."""
        self._commands_before: dict[str, ActionRecord] = {}
        """By call, the latest command of its turn, which may be the call itself."""
        self._of_jobs: dict[str, list[Effect]] = {}
        command = None
        for place, call in enumerate(history.calls):
            command = command if _is_edit(call) else call
            if command and command.turn == call.turn:
                self._commands_before[call.key] = command
            if call.call and call.call.parse_or_empty().get("run_in_background"):
                self._first_jobs.setdefault(call.turn, place)

    def standing(self, calls: Sequence[ActionRecord]) -> list[Effect]:
        """Oldest first. CheckpointError when a call changed files and its snapshots are gone."""
        effects = []
        for call in calls:
            try:
                found = [*self._of_call(call), *self._of_jobs_after(call)]
            except CheckpointError as error:
                changed_nothing = snapshots_of(call)[1].id and call.finished and not call.finished.changes
                if not (changed_nothing or call.key in self.history.undone):
                    raise CheckpointError(Phrase("undo.step_gone", step=call.step, cause=str(error))) from error
            else:
                effects += [self._what_stands(replace(effect, call=call.key)) for effect in found]
        return effects

    def uncovered_from(self, key: str) -> list[Delta]:
        """What changed with no copy, in that call or any later one, whether or not those have been undone."""
        deltas = []
        for call in self.history.calls[self._places.get(key, len(self._places)) :]:
            before, after = snapshots_of(call)
            if before.id and after.id and before.id != after.id:
                with suppress(CheckpointError):
                    deltas += [delta for delta in between(self.objects, before, after).deltas if not delta.undoable]
        return deltas

    def _of_call(self, call: ActionRecord) -> list[Effect]:
        before, after = snapshots_of(call)
        if not before.id:
            return [Effect(warning=Phrase("undo.no_checkpoint", step=call.step, cause=before.error), failed=True)]
        old = self._contents(before.id)
        if before.id == after.id:  # It may yet have written into git's objects, which no snapshot shows.
            return [Effect(git=(old.git, old.git))]
        new = self._contents(after.id) if after.id else self.store.look_again(self.objects, old)
        effect = effect_between(self.objects, old, new)
        effect = self._without_restores(
            effect, start_of(call), call.finished.seq if after.id and call.finished else math.inf
        )
        if after.error:
            warning = Phrase("undo.after_failed", step=call.step, cause=after.error)
            return [replace(effect, watched=True, doubt=Phrase("undo.held_failed"), warning=warning)]
        if not after.id or (call.finished and call.finished.observation.status == "may_have_run"):
            return self._cut_short(call, effect)
        return _apart_from_those_in_use(effect, new)

    def _cut_short(self, call: ActionRecord, effect: Effect) -> list[Effect]:
        """The user may have worked since the crash. Only what is exactly as an `apply` planned it is surely its own."""
        doubted = replace(effect, watched=True, doubt=Phrase("undo.held_stopped", step=call.step))
        if not (snapshot := self.history.planned.get(call.key)) or not snapshot.id:
            return [doubted]
        planned = self._contents(snapshot.id).entries
        ours = tuple(delta for delta in effect.deltas if planned.get(delta.path) == delta.new)
        others = tuple(delta for delta in effect.deltas if planned.get(delta.path) != delta.new)
        return [Effect(ours), replace(doubted, deltas=others)]

    def _of_jobs_after(self, call: ActionRecord) -> list[Effect]:
        command = self._commands_before.get(call.key)
        if not command:
            return []
        if command.key not in self._of_jobs:
            self._of_jobs[command.key] = list(self._until_next_command(command))
        return [effect for effect in self._of_jobs[command.key] if effect.call == call.key]

    def _until_next_command(self, call: ActionRecord) -> Iterator[Effect]:
        """What changed between a command and the next, if a job ran. It is the agent's only until the turn ends."""
        after = snapshots_of(call)[1]
        if not after.id:
            return
        since, place = self._contents(after.id), self._places[call.key]
        was_asked_for = self._first_jobs.get(call.turn, place + 1) <= place
        if not (was_asked_for if since.jobs_running is None else since.jobs_running):
            return
        later = self.history.calls[place + 1 :]
        command = next((each for each in later if not _is_edit(each) and snapshots_of(each)[0].id), None)
        edits = [each for each in later[: self._places[command.key] - place - 1 if command else None] if _is_edit(each)]
        edits_in_turn = [each for each in edits if each.turn == call.turn]
        end, last = self.history.end_of(call.turn), start_of(command) if command else math.inf
        if command and command.turn == call.turn and self.history.by_agent(command):
            yield from self._in_gap(Gap(call, since, self._before(command, since), edits, last))
        elif end and end.after and end.after.id:
            closing = self._contents(end.after.id)
            yield from self._in_gap(Gap(call, since, closing, edits_in_turn, end.seq))
            if closing.jobs_running:
                # It follows the turn's last edit, so it goes with that.
                closer = edits_in_turn[-1] if edits_in_turn else call
                gap = Gap(closer, closing, self._before(command, closing), edits[len(edits_in_turn) :], last)
                for effect in self._in_gap(gap, only_overwritten=True):
                    yield replace(effect, doubt=Phrase("undo.held_job"), forceable=False)
        elif end and end.reason != "interrupted" and since.jobs_running is None:
            # Format 1 has no snapshot from the end of the turn, so the files' own times have to tell.
            root = self.store.workspace.root
            for effect in self._in_gap(Gap(call, since, self._before(None, since), edits, end.seq)):
                during = tuple(delta for delta in effect.deltas if _changed_at(root / delta.path) <= end.at)
                yield replace(effect, deltas=during, warning=Phrase("undo.job_ran"))
        else:
            for effect in self._in_gap(Gap(call, since, self._before(command, since), edits, last)):
                yield replace(effect, doubt=Phrase("undo.held_stopped", step=call.step))

    def _before(self, command: ActionRecord | None, earlier: Contents) -> Contents:
        """The workspace before that command or, with none, as it is now."""
        if command:
            return self._contents(snapshots_of(command)[0].id)
        return self.store.look_again(self.objects, earlier)

    def _in_gap(self, gap: Gap, only_overwritten: bool = False) -> Iterator[Effect]:
        for effect, call, end in stretches(self.objects, self.store.workspace, gap):
            if call.turn == gap.after.turn:
                deltas = tuple(delta for delta in effect.deltas if delta.old.has_content or not only_overwritten)
                unexplained = self._without_restores(replace(effect, deltas=deltas), start_of(call), end)
                yield from (replace(each, call=call.key) for each in _apart_from_those_in_use(unexplained, gap.until))

    def _without_restores(self, effect: Effect, start: float, end: float) -> Effect:
        """What undo itself did between those two records is no one's work. Only a window left open can hold any."""
        restores = [restore for restore in self.history.restores if start < restore.seq < end]
        if not restores:
            return effect
        own = [between(self.objects, each.before, each.after) for each in restores]
        if in_git := next((each.git for each in own if all(each.git)), None):  # For git, the window ends there.
            effect = replace(effect, git=(effect.git[0], in_git[0]))
        by_path: dict[str, list[Delta]] = {}
        for delta in (delta for each in own for delta in each.deltas):
            by_path.setdefault(delta.path, []).append(delta)
        deltas = []
        for delta in effect.deltas:
            state = delta.old
            for restored in by_path.get(delta.path, ()):
                deltas.append(Delta(delta.path, state, restored.old))
                state = restored.new
            deltas.append(Delta(delta.path, state, delta.new))
        return replace(effect, deltas=tuple(delta for delta in deltas if delta.old != delta.new))

    def _what_stands(self, effect: Effect) -> Effect:
        history, key = self.history, effect.call
        deltas = [delta for delta in effect.deltas if not history.took_back(key, delta.path)]
        if key in history.undone:  # What could not be brought back has been named once.
            deltas = [delta for delta in deltas if delta.undoable]
            effect = replace(effect, failed=False, warning="")
        return replace(effect, deltas=tuple(self._after_drops(key, delta) for delta in deltas))

    def _after_drops(self, key: str, delta: Delta) -> Delta:
        """The change as it would have been, had the dropped hunks never been written."""
        for drop in self.history.drops_in(key, delta.path):
            old, new = (self._without_hunks(entry, drop, delta.path) for entry in (delta.old, delta.new))
            delta = Delta(delta.path, old, new)
        return delta

    def _without_hunks(self, version: Entry, drop: Restored, path: str) -> Entry:
        if version.kind != "file":
            return version
        with_them, without = (self._contents(snapshot.id).entries[path] for snapshot in (drop.before, drop.after))
        return replace(version, oid=step_back(self.objects, version, Delta(path, without, with_them)).entry.oid)


def _apart_from_those_in_use(effect: Effect, after: Contents) -> list[Effect]:
    in_use = set(after.in_use)
    theirs = tuple(delta for delta in effect.deltas if delta.path in in_use)
    if not theirs:
        return [effect]
    ours = tuple(delta for delta in effect.deltas if delta.path not in in_use)
    return [replace(effect, deltas=ours), Effect(theirs, watched=True, doubt=Phrase("undo.held_in_use"))]


def _is_edit(call: ActionRecord) -> bool:
    return bool(call.intent and call.intent.kind == "edit" and call.intent.paths)


def _changed_at(path: Path) -> float:
    """For something that is gone, when its folder last changed."""
    return next(os.lstat(place).st_ctime for place in (path, *path.parents) if os.path.lexists(place))
