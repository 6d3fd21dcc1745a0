"""A restore, worked out file by file before anything is touched."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from deeppilot.core.journal import Journal
from deeppilot.core.values import FileChange, Snapshot
from deeppilot.undo.history import Effect
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.entries import ABSENT, parents
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.reading import read_paths
from deeppilot.workspace.checkpoints.restore import settle
from deeppilot.workspace.checkpoints.reverse import reverse
from deeppilot.workspace.checkpoints.snapshots import Delta, describe, moved_into_view
from deeppilot.workspace.checkpoints.store import REASONS
from deeppilot.workspace.git.branch import current_head

RestoreKind = Literal["undo", "redo", "rewind"]
_MOST_NAMED = 8


@dataclass(frozen=True)
class PlannedFile:
    path: str
    """Relative to the workspace root. A folder's ends in `/`."""
    change: FileChange
    """From the file as it is to the file as it would be."""
    conflict: str = ""
    """What stands against it, such as a later edit of the user's that overlaps. It needs `force`, or leaving out."""
    while_running: bool = False
    """It changed while a command or a job ran, so the change may be the user's."""
    restorable: bool = True
    """False when even `force` leaves it alone; `conflict` says why."""


@dataclass(frozen=True)
class Plan:
    action: RestoreKind
    title: str
    files: tuple[PlannedFile, ...]
    warnings: tuple[str, ...]
    moved_head: str
    """The one among the warnings that needs `force`, or ""."""
    calls: tuple[str, ...]
    deltas: tuple[Delta, ...] = field(repr=False)
    """All that would be done, with the folders that merely come and go with their files."""
    head: str = field(repr=False)
    journal: Journal = field(repr=False, compare=False)
    store: Store = field(repr=False, compare=False)

    @property
    def clean(self) -> bool:
        """Whether it can be applied with nothing confirmed."""
        return not self.moved_head and not any(file.conflict for file in self.files)


def build_plan(
    journal: Journal,
    store: Store,
    objects: Objects,
    action: RestoreKind,
    title: str,
    calls: Sequence[str],
    effects: Sequence[Effect],
) -> Plan:
    """The plan that takes back `effects`, which come oldest first."""
    root = store.workspace.root
    reversals = reverse(objects, root, [delta for effect in effects for delta in effect.deltas if delta.undoable])
    deltas = [reversal.delta for reversal in reversals]
    holding = {folder for delta in deltas for folder in parents(delta.path)}
    _, refused = settle(root, deltas, read_paths(objects, root, holding))
    watched = {delta.path for effect in effects if effect.watched for delta in effect.deltas}
    unsure = {delta.path for effect in effects if effect.failed for delta in effect.deltas}
    only_copies = moved_into_view(root, [delta for effect in effects for delta in effect.deltas])
    files, staying = [], []
    for reversal in reversals:
        delta = reversal.delta
        if delta.path in refused and not delta.is_file and delta.new == ABSENT:
            staying.append(f"{delta.path}/")
        elif delta.is_file or delta.old.kind == delta.new.kind or delta.path not in holding or delta.path in refused:
            conflict = f"It cannot be restored. {refused[delta.path]}" if delta.path in refused else reversal.conflict
            if delta.path in only_copies and not conflict:
                conflict = f"It was moved here from {only_copies[delta.path].path}, which cannot be brought back."
            if delta.path in unsure and not conflict:
                conflict = "A checkpoint failed, so your later edits to it cannot be told apart."
            change = describe(objects, delta)
            files.append(PlannedFile(change.path, change, conflict, delta.path in watched, delta.path not in refused))
    head = current_head(root)
    others = [then for effect in effects if effect.deltas for then in effect.heads if then != head]
    moved = _moved(others[0], head) if others else ""
    warnings = [moved, *(effect.warning for effect in effects), *_uncovered(effects)]
    if staying:
        warnings.append(f"These folders hold other files, so they stay: {_some(staying)}.")
    unique = tuple(dict.fromkeys(filter(None, warnings)))
    return Plan(action, title, tuple(files), unique, moved, tuple(calls), tuple(deltas), head, journal, store)


def lost(effect: Effect) -> list[Delta]:
    """What was there before, and is changed or gone with no copy. Ignored files are expected to be rewritten."""
    return [
        delta
        for delta in effect.deltas
        if not delta.undoable and delta.old != ABSENT and delta.new.kind not in ("ignored", "capped")
    ]


def unwatched(snapshots: Iterable[Snapshot]) -> Effect:
    """A change in a folder that is past the limits leaves no trace, so such folders are always named."""
    reason = f" ({REASONS['capped']})"
    names = [name.removesuffix(reason) for each in snapshots for name in each.left_out if name.endswith(reason)]
    warning = f"Commands may also have changed what is {REASONS['capped']}, such as {_some([*dict.fromkeys(names)])}."
    return Effect(warning=warning if names else "")


def _uncovered(effects: Sequence[Effect]) -> list[str]:
    gone = {delta.path: delta for effect in effects for delta in lost(effect)}
    rest = {d.path: d for effect in effects for d in effect.deltas if not d.undoable and d.path not in gone}
    sentences = (
        (gone, "Changed, moved or deleted, and cannot be brought back"),
        (rest, "Not covered by checkpoints, so left as they are"),
    )
    return [f"{words}: {_some([*map(_with_reason, deltas.values())])}." for deltas, words in sentences if deltas]


def _with_reason(delta: Delta) -> str:
    return f"{delta.path} ({REASONS[(delta.new if delta.old.known else delta.old).kind]})"


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _moved(then: str, now: str) -> str:
    return f"HEAD has moved from {then or 'no commit'} to {now or 'no commit'}. Only files are put back, never commits."
