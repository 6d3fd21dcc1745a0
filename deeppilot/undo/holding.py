"""Which changes an undo lists and leaves, unless it is told to take them back too."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.undo.agent_changes import Effects
from deeppilot.undo.history import Effect
from deeppilot.workspace.checkpoints.entries import ABSENT, EMPTY_BLOB
from deeppilot.workspace.checkpoints.keeping_user_edits import Reversal, by_path, reverse
from deeppilot.workspace.checkpoints.open_files import database_of, held_open
from deeppilot.workspace.checkpoints.reading import mark_of
from deeppilot.workspace.checkpoints.snapshots import Contents, Delta, moved_into_view

_MOST_ALIKE = 8


@dataclass(frozen=True)
class Held:
    reversal: Reversal
    reason: str
    forceable: bool = True


class Sorted:
    """The reversals of some effects: those to do, and those that are held. A path can have one of each."""

    def __init__(self, source: Effects, effects: Sequence[Effect], may_hold: bool = True) -> None:
        self._source, self._effects = source, effects
        self._root = source.store.workspace.root
        paths = {delta.path for effect in effects for delta in effect.deltas if delta.undoable}
        self.present: Contents = source.store.look_at(source.objects, paths)
        self.to_do = self._reverse([delta for effect in effects if not effect.doubt for delta in effect.deltas])
        self.held: dict[str, Held] = {}
        self.originals: dict[str, set[str]] = {}
        """For a file that was moved or copied here, the paths that must be put back for it not to be the last copy."""
        self._hold_doubtful()
        if may_hold:
            self._hold_ignored()
            self._hold_last_copies()
            self.originals = self._find_originals()
            self._hold_copies_of_held()

    def _reverse(self, deltas: Sequence[Delta]) -> dict[str, Reversal]:
        histories = by_path(self._as_now(delta) for delta in deltas if delta.undoable)
        return reverse(self._source.objects, histories, self.present.entries)

    def _as_now(self, delta: Delta) -> Delta:
        """A file that outgrew the limit has been read by now. Its mark tells whether it has changed since."""
        with suppress(OSError):
            if delta.new.mark and delta.new.mark == mark_of(os.lstat(self._root / delta.path)):
                return Delta(delta.path, delta.old, self.present.entries[delta.path])
        return delta

    def _hold(self, path: str, reason: str, forceable: bool = True) -> None:
        reversal = self.to_do.pop(path)
        self.held[path] = Held(self.held[path].reversal if path in self.held else reversal, reason, forceable)

    def _hold_doubtful(self) -> None:
        doubts = {delta.path: effect for effect in self._effects if effect.doubt for delta in effect.deltas}
        deltas = [delta for effect in self._effects for delta in effect.deltas if delta.path in doubts]
        for path, whole in self._reverse(deltas).items():
            effect, sure = doubts[path], self.to_do.get(path)
            if sure and sure.delta.new == whole.delta.new and not sure.conflict:
                continue
            self.held[path] = Held(whole, effect.doubt, effect.forceable)
            if sure and sure.conflict and effect.forceable:
                del self.to_do[path]  # What stands in the way is the doubtful change itself.

    def _hold_ignored(self) -> None:
        """Tools rewrite ignored files all the time, and that must not keep the rest from being undone."""
        ignored = [path for path, reversal in self.to_do.items() if reversal.delta.ignored and reversal.delta.is_file]
        open_now = held_open([str(self._root / path) for path in ignored])
        for path in ignored:
            if str(self._root / path) in open_now:
                self._hold(path, Phrase("undo.held_in_use"))
            elif self.to_do[path].conflict:
                self._hold(path, Phrase("undo.held_changed_again"))
        # An old journal beside a database that stays as it is would damage it.
        databases = {database_of(path): held for path, held in self.held.items()}
        for path in ignored:
            if path in self.to_do and path not in self.held and (held := databases.get(database_of(path))):
                self._hold(path, held.reason)

    def _hold_last_copies(self) -> None:
        """Any file that a command made may be a copy of what was lost, in whatever form."""
        watched = {delta.path for effect in self._effects if effect.watched for delta in effect.deltas}
        at_stake = {
            path: reversal.delta
            for path, reversal in ({path: held.reversal for path, held in self.held.items()} | self.to_do).items()
            if path in watched and reversal.delta.old.kind == "file" and reversal.delta.old.oid != EMPTY_BLOB
        }
        if not at_stake:
            return
        deltas = [delta for effect in self._effects for delta in effect.deltas]
        made = self._source.store.notes.made
        later = self._source.uncovered_from(self._effects[0].call)
        uncovered = [d for d in (*deltas, *later) if not d.undoable and d.old != ABSENT and d.path not in made]
        lost = [delta.path for delta in uncovered if delta.lost]
        lost += [path for path, each in self.to_do.items() if self._source.objects.was_dropped(each.delta.new.oid)]
        moved = moved_into_view(self._root, [*deltas, *later])
        sizes = {delta.old.mark.partition("-")[0]: delta.path for delta in uncovered}
        for path, delta in at_stake.items():
            original = moved[path].path if path in moved else ""
            if delta.new == ABSENT and not original:
                original = sizes.get(_size(self._root / path)) or next(iter(lost), "")
            if original:
                self._hold_last_copy(path, original)

    def _hold_last_copy(self, path: str, original: str) -> None:
        reason = Phrase("undo.held_last_copy", original=original)
        if path in self.to_do:
            self._hold(path, reason, forceable=False)
        else:
            self.held[path] = Held(self.held[path].reversal, reason, forceable=False)

    def _find_originals(self) -> dict[str, set[str]]:
        deltas = [delta for effect in self._effects for delta in effect.deltas if delta.old.oid != delta.new.oid]
        displaced: dict[str, set[str]] = {}
        for delta in deltas:
            if delta.old.kind == "file" and delta.old.oid != EMPTY_BLOB:
                displaced.setdefault(delta.old.oid, set()).add(delta.path)
        sources: dict[str, set[str]] = {}
        for delta in deltas:
            paths = displaced.get(delta.new.oid, ())
            # Text that many files share is no one's only copy.
            for source in paths if len(paths) <= _MOST_ALIKE else ():
                sources[delta.path] = sources.get(delta.path, set()) | sources.get(source, set()) | {source}
        planned = reversals_of(self.held) | self.to_do
        coming_back = {path for path, reversal in planned.items() if reversal.delta.new.has_content}
        return {path: paths & coming_back - {path} for path, paths in sources.items()}

    def _hold_copies_of_held(self) -> None:
        for path, originals in self.originals.items():
            original = next((each for each in sorted(originals) if each in self.held and each not in self.to_do), None)
            if original and path in self.to_do:
                self._hold(path, Phrase("undo.held_copy", original=original), self.held[original].forceable)


def reversals_of(held: Mapping[str, Held]) -> dict[str, Reversal]:
    return {path: each.reversal for path, each in held.items()}


def _size(path: Path) -> str:
    """As a mark spells it."""
    try:
        return str(path.lstat().st_size)
    except OSError:
        return "none"
