"""Works out what each path would be with some changes taken back, and whatever the user did since kept."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from deeppilot.workspace.checkpoints.entries import ABSENT, Entry
from deeppilot.workspace.checkpoints.merge import Overlap, merge
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.reading import read_paths
from deeppilot.workspace.checkpoints.snapshots import Delta
from deeppilot.workspace.paths import is_secret

_MOST_OVERLAPS = 5
_MOST_LINES = 12


@dataclass(frozen=True)
class Reversal:
    delta: Delta
    """From the path as it is now to the path as it would be."""
    conflict: str = ""
    """Which of the user's work that would overwrite."""


def reverse(objects: Objects, root: Path, deltas: Iterable[Delta]) -> list[Reversal]:
    """`deltas` come oldest first. Paths that need no change are left out."""
    histories: dict[str, list[Delta]] = {}
    for delta in deltas:
        history = histories.setdefault(delta.path, [])
        # Changes with nothing between them are one change, and none at all if the last undid the first.
        if history and history[-1].new == delta.old:
            delta = replace(delta, old=history.pop().old)
        if delta.old != delta.new:
            history.append(delta)
    present = read_paths(objects, root, [path for path, history in histories.items() if history])
    reversals = []
    for path, history in sorted(histories.items()):
        state, conflicts = present.get(path, ABSENT), []
        for delta in reversed(history):
            state, conflict = _step_back(objects, state, delta)
            conflicts += [conflict] if conflict else []
        if history and state != present[path]:
            reversals.append(Reversal(Delta(path, present[path], state), "\n".join(dict.fromkeys(conflicts))))
    return reversals


def _step_back(objects: Objects, state: Entry, delta: Delta) -> tuple[Entry, str]:
    old, new = delta.old, delta.new
    if state in (new, old):
        return old, ""
    if not new.known:
        return old, "It grew too large for a checkpoint, so edits made to it since cannot be told apart."
    if old.kind == new.kind and old.oid == new.oid:  # Only the mode changed, and the user's later choice stands.
        return replace(state, mode=old.mode) if (state.kind, state.mode) == (new.kind, new.mode) else state, ""
    if state.kind == "folder" and "folder" in (old.kind, new.kind):
        return state if old.kind == "folder" else old, ""
    if state == ABSENT:
        return old, "It has been deleted or moved since." if old.has_content else ""
    if not old.kind == new.kind == state.kind == "file":
        if state.kind == old.kind and state.oid == old.oid:
            return state, ""
        if old == ABSENT:
            return old, "It has been changed since it was made, and would be deleted."
        return old, "Something else has been put there since, and would be replaced."
    restored = replace(old, mode=old.mode if state.mode == new.mode else state.mode, inode=state.inode)
    if state.oid in (old.oid, new.oid):
        return restored, ""
    merged = merge(objects.get(new.oid), objects.get(state.oid), objects.get(old.oid))
    if merged is None:
        return restored, "It has been changed since, and cannot be merged line by line."
    return replace(restored, oid=objects.put(merged[0])), _explain(delta.path, merged[1])


def _explain(path: str, overlaps: list[Overlap]) -> str:
    lines = []
    for overlap in overlaps[:_MOST_OVERLAPS]:
        lines.append(f"Your later edit overlaps at line {overlap.line}.")
        if not is_secret(path):
            lines += ["  You have:", *_quote(overlap.users), "  It would become:", *_quote(overlap.restored)]
    if len(overlaps) > _MOST_OVERLAPS:
        lines.append(f"There are {len(overlaps) - _MOST_OVERLAPS:,} more overlaps.")
    return "\n".join(lines)


def _quote(lines: list[str]) -> list[str]:
    more = [f"({len(lines) - _MOST_LINES:,} more lines)"] if len(lines) > _MOST_LINES else []
    return [f"    {line[:200]}" for line in lines[:_MOST_LINES] + more or ["(nothing)"]]
