"""Works out what each path would be with some changes taken back, and whatever the user did since kept."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.checkpoints.entries import ABSENT, Entry
from deeppilot.workspace.checkpoints.merge import Overlap, merge
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import Delta

_LARGEST_MERGED = 64 << 20


@dataclass(frozen=True)
class Reversal:
    delta: Delta
    """From the path as it is now to the path as it would be."""
    conflict: str = ""
    """Which of the user's work that would overwrite."""
    overlaps: tuple[Overlap, ...] = ()


@dataclass(frozen=True)
class Stepped:
    entry: Entry
    conflict: str = ""
    overlaps: tuple[Overlap, ...] = ()


def by_path(deltas: Iterable[Delta]) -> dict[str, list[Delta]]:
    """Each path's changes, oldest first. Those with nothing between them are one, and none if they cancel out."""
    histories: dict[str, list[Delta]] = {}
    for delta in deltas:
        history = histories.setdefault(delta.path, [])
        if history and history[-1].new == delta.old:
            delta = replace(delta, old=history.pop().old)
        if delta.old != delta.new:
            history.append(delta)
    return {path: history for path, history in sorted(histories.items()) if history}


def reverse(
    objects: Objects, histories: Mapping[str, list[Delta]], present: Mapping[str, Entry]
) -> dict[str, Reversal]:
    """Paths that need no change are left out."""
    reversals = {}
    for path, history in histories.items():
        state, conflict, overlaps = present[path], "", tuple[Overlap, ...]()
        for delta in reversed(history):
            stepped = step_back(objects, state, delta)
            state, conflict, overlaps = stepped.entry, conflict or stepped.conflict, overlaps or stepped.overlaps
        if state != present[path]:
            # Only a scan of the whole workspace knows what is ignored.
            ignored = all(delta.ignored for delta in history)
            now, then = (replace(entry, ignored=ignored) for entry in (present[path], state))
            reversals[path] = Reversal(Delta(path, now, then), conflict, overlaps)
    return reversals


def step_back(objects: Objects, state: Entry, delta: Delta) -> Stepped:
    """`state` without the one change. Where the two collide, the change's old side wins, and that is a conflict."""
    old, new = delta.old, delta.new
    if state in (new, old):
        return Stepped(old)
    if not new.known:
        return Stepped(old, Phrase("undo.conflict_outgrew"))
    if old.kind == new.kind and old.oid == new.oid:  # Only the mode changed, and the user's later choice stands.
        return Stepped(replace(state, mode=old.mode) if (state.kind, state.mode) == (new.kind, new.mode) else state)
    if state.kind == "folder" and "folder" in (old.kind, new.kind):
        return Stepped(state if old.kind == "folder" else old)
    if state == ABSENT:
        return Stepped(old, Phrase("undo.conflict_gone") if old.has_content else "")
    if not old.kind == new.kind == state.kind == "file":
        if state.kind == old.kind and state.oid == old.oid:
            return Stepped(state)
        return Stepped(old, Phrase("undo.conflict_changed_since_made" if old == ABSENT else "undo.conflict_replaced"))
    restored = replace(old, mode=old.mode if state.mode == new.mode else state.mode, inode=state.inode)
    if state.oid in (old.oid, new.oid):
        return Stepped(restored)
    texts = _texts(objects, new.oid, state.oid, old.oid)
    merged = merge(*texts) if texts else None
    if merged is None:
        return Stepped(restored, Phrase("undo.conflict_unmergeable"))
    conflict = Phrase("undo.conflict_overlap", line=merged.overlaps[0].line) if merged.overlaps else ""
    return Stepped(replace(restored, oid=objects.put(merged.data)), conflict, tuple(merged.overlaps))


def _texts(objects: Objects, *oids: str) -> list[bytes]:
    """Empty unless all can be had."""
    texts = []
    for oid in oids:
        text = None if objects.was_dropped(oid) else objects.get_small(oid, _LARGEST_MERGED)
        if text is None:
            return []
        texts.append(text)
    return texts
