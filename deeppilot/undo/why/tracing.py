"""Follows one line back through the record, by its content."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from deeppilot.core.events import Merged
from deeppilot.core.phrases import Phrase
from deeppilot.core.trajectory import ActionRecord
from deeppilot.core.values import FileChange
from deeppilot.session.saved import SessionInfo
from deeppilot.undo.history import Effect
from deeppilot.undo.why.evidence import git_had_it, involves_git, is_surely_its_work
from deeppilot.undo.why.lines import alike, follow, is_telling, kept_lines, moved_from, split_file
from deeppilot.undo.why.record import Record, Step
from deeppilot.workspace.checkpoints import CheckpointError
from deeppilot.workspace.checkpoints.describing import MOST_FILES
from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.snapshots import Delta
from deeppilot.workspace.git.call import GitError, ask_git

_MOST_STEPS_WITH_JOBS = 500
_MASKED = "hidden by DeepPilot]"


@dataclass(frozen=True)
class Origin:
    session: SessionInfo
    action: ActionRecord
    path: str
    """Where the line was written, which a move or a rename may have changed since."""
    line: int
    certain: bool = True
    """False when the line only appeared while the action or a job ran, so that it may be the user's."""
    merged: Merged | None = None
    """Set when the step was taken in a copy of the workspace, whose work was then applied."""

    @property
    def at(self) -> float:
        return self.action.started.at if self.action.started else 0


@dataclass(frozen=True)
class Place:
    path: str
    lines: Sequence[str]
    index: int

    @property
    def text(self) -> str:
        return self.lines[self.index]


@dataclass(frozen=True)
class _Appearance:
    step: Step
    effect: Effect
    place: Place


class Tracer:
    def __init__(self, record: Record, place: Place) -> None:
        self._record = record
        self._root = record.store.workspace.root
        self._place = place
        self._by_git: _Appearance | None = None
        """Where git may have brought the line back. It counts only if no older step had the line."""
        self._accounted: set[str] = set()
        """Paths whose end the record explains, so that the user cannot have renamed them."""
        self._paths_seen: set[str] = set()
        file = self._root / place.path
        self._is_ignored = bool(ask_git(file.parent, "check-ignore", str(file)))
        self._steps_with_jobs = 0
        self._lines = lru_cache(maxsize=8)(self._read_lines)
        self.from_git = False

    @property
    def place(self) -> Place:
        """After `trace`, the line as its origin left it."""
        return self._place

    def trace(self) -> Origin | None:
        for step in self._record.steps():
            try:
                effects = self._record.effects(step) if self._may_matter(step) else []
                for effect in effects:
                    found = self._step_back(step, effect)
                    if found and not involves_git(step.action, effect):
                        return _origin(found)
                    self._by_git = found or self._by_git
                    self._accounted |= {delta.path for delta in effect.deltas if delta.new.kind != "file"}
            except CheckpointError:
                self._record.warn_of_pruned(step)
        return self._settle_with_git()

    def _may_matter(self, step: Step) -> bool:
        """Most steps are ruled out by their logged diffs, without a look into the store."""
        changes = step.changes
        new_paths = {change.path for change in changes} - self._paths_seen
        self._paths_seen |= new_paths
        if self._is_ignored or step.was_cut_short or len(changes) >= MOST_FILES:
            return True
        if any(not os.path.lexists(self._root / path) for path in new_paths):  # The user may have renamed it.
            return True
        if any(self._may_touch_line(change) for change in changes):
            return True
        self._steps_with_jobs += step.job_may_run
        if step.job_may_run and self._steps_with_jobs == _MOST_STEPS_WITH_JOBS:
            self._record.warnings.append(Phrase("why.old_jobs", count=_MOST_STEPS_WITH_JOBS))
        return step.job_may_run and self._steps_with_jobs <= _MOST_STEPS_WITH_JOBS

    def _may_touch_line(self, change: FileChange) -> bool:
        if change.path != self._place.path:
            return False
        diff, text = change.diff, self._place.text.strip()
        if not is_telling(text) or not diff.startswith("@@") or "\n[" in diff or _MASKED in diff:
            return True
        return text in diff

    def _step_back(self, step: Step, effect: Effect) -> _Appearance | None:
        """Moves the place to before the effect, or says that the line appeared in it."""
        place, deltas = self._place, effect.deltas
        own = [delta for delta in deltas if delta.path == place.path]
        renamed = (d for d in deltas if d.path not in self._accounted and not os.path.lexists(self._root / d.path))
        for delta in own or renamed:
            after = self._lines(delta.new)
            if not own and not alike(after, place.lines):
                continue
            index = follow(after, place.lines, place.index)
            if index is not None:
                self._place, self._by_git = Place(delta.path, after, index), None
                earlier = self._before(delta, deltas)
                if earlier is None:
                    return _Appearance(step, effect, self._place)
                self._place = earlier
                return None
            # Otherwise the user has written or put back the line since, or this is where git took it away.
            if self._by_git and own:
                before = self._lines(delta.old)
                index = follow(before, place.lines, place.index)
                if index is not None:
                    self._place, self._by_git = Place(delta.path, before, index), None
        return None

    def _before(self, delta: Delta, deltas: Sequence[Delta]) -> Place | None:
        """Where the line was before one action: in the same file, or in another that the action took it out of."""
        place, lines = self._place, self._lines(delta.old)
        index = follow(lines, place.lines, place.index)
        if index is not None:
            return Place(delta.path, lines, index)
        others = [other for other in deltas if other is not delta and other.old.kind == "file"]
        for other in sorted(others, key=lambda other: other.old.oid != delta.new.oid):
            lines = self._lines(other.old)
            if place.text not in lines:
                continue
            stayed = set(kept_lines(lines, self._lines(other.new)).values())
            if not stayed and alike(lines, place.lines):
                index = follow(lines, place.lines, place.index)
            else:
                index = moved_from(lines, stayed, place.lines, place.index)
            if index is not None:
                return Place(other.path, lines, index)
        return None

    def _settle_with_git(self) -> Origin | None:
        found = self._by_git
        if found is None:
            return None
        place, action = found.place, found.step.action
        try:
            self.from_git = git_had_it(
                self._record.objects, self._root, action, found.effect, place.path, place.lines, place.index
            )
        except (CheckpointError, GitError):
            return Origin(found.step.session, action, place.path, place.index + 1, certain=False)
        return None if self.from_git else _origin(found)

    def _read_lines(self, entry: Entry) -> list[str]:
        return split_file(self._record.objects.get(entry.oid)) if entry.kind == "file" else []


def _origin(found: _Appearance) -> Origin:
    action, effect, place = found.step.action, found.effect, found.place
    certain = is_surely_its_work(action, effect, place.path, place.text)
    return Origin(found.step.session, action, place.path, place.index + 1, certain)
