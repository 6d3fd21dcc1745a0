"""Which step wrote a line: it is followed back through every change on record, until one of them adds it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from deeppilot.charsets import decode
from deeppilot.core.events import Restored
from deeppilot.core.trajectory import ActionRecord
from deeppilot.session.log import SessionError, read_events
from deeppilot.session.saved import SessionInfo, own_sessions
from deeppilot.undo.history import History, between, snapshots_of
from deeppilot.workspace.checkpoints import CheckpointError, Store
from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import Delta
from deeppilot.workspace.earlier import with_earlier
from deeppilot.workspace.files.diffs import changed_ranges
from deeppilot.workspace.paths import Workspace

_LARGEST_FILE = 32 << 20
_TELLING_LETTERS = 3  # A line with fewer, such as `}`, counts as moved only along with a neighbour.


class WhyError(Exception):
    """There is no such line. The message is for the user."""


@dataclass(frozen=True)
class Origin:
    session: SessionInfo
    action: ActionRecord
    path: str
    """Where the line was written, which a move or a rename may have changed since."""
    line: int


@dataclass(frozen=True)
class Explanation:
    text: str
    origin: Origin | None
    """None when no step on record wrote the line."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Place:
    path: str
    lines: Sequence[str]
    index: int


async def explain(workspace: Workspace, path: Path, line: int) -> Explanation:
    """`path` is absolute with links resolved, and `line` counts from 1."""
    name = workspace.display(path)
    lines = _read(path, name)
    if not 1 <= line <= len(lines):
        raise WhyError(f"{name} has no line {line}: it has {len(lines):,}.")
    warnings: list[str] = []

    def work(each: Workspace, objects: Objects) -> Origin | None:
        place = _Place(each.display(path), lines, line - 1)
        return _trace(objects, each.root, place, _changes(each, objects, warnings))

    origin = None
    try:
        for each in with_earlier(workspace):
            origin = await Store(each, "").use(partial(work, each)) or origin
    except CheckpointError as error:
        raise WhyError(str(error)) from error
    return Explanation(lines[line - 1], origin, tuple(dict.fromkeys(warnings)))


def _trace(
    objects: Objects, root: Path, place: _Place, changes: Iterator[tuple[SessionInfo, ActionRecord, list[Delta]]]
) -> Origin | None:
    accounted: set[str] = set()  # Paths whose end the record explains, so that the user cannot have renamed them.
    for session, action, deltas in changes:
        own = [delta for delta in deltas if delta.path == place.path]
        renamed = (d for d in deltas if d.path not in accounted and not os.path.lexists(root / d.path))
        for delta in own or renamed:
            after = _lines(objects, delta.new)
            if not own and not _alike(after, place.lines):
                continue
            # Where it is not found, the user has written or put back the line since, and an older step may have it.
            if (index := _follow(after, place.lines, place.index)) is not None:
                earlier = _before(objects, _Place(delta.path, after, index), delta, deltas)
                if earlier is None:
                    return Origin(session, action, delta.path, index + 1)
                place = earlier
                break
        accounted |= {delta.path for delta in deltas if delta.new.kind != "file"}
    return None


def _before(objects: Objects, place: _Place, delta: Delta, deltas: list[Delta]) -> _Place | None:
    """Where the line was before one action: in the same file, or in another that the action took it out of."""
    lines = _lines(objects, delta.old)
    if (index := _follow(lines, place.lines, place.index)) is not None:
        return _Place(delta.path, lines, index)
    others = [other for other in deltas if other is not delta and other.old.kind == "file"]
    for other in sorted(others, key=lambda other: other.old.oid != delta.new.oid):
        lines = _lines(objects, other.old)
        if place.lines[place.index] not in lines:
            continue
        stayed = set(_stayed(lines, _lines(objects, other.new)).values())
        if not stayed and _alike(lines, place.lines):
            index = _follow(lines, place.lines, place.index)
        else:
            index = _moved(lines, stayed, place.lines, place.index)
        if index is not None:
            return _Place(other.path, lines, index)
    return None


def _follow(old: Sequence[str], new: Sequence[str], index: int) -> int | None:
    """The place in `old` of line `index` of `new`."""
    if new[index] not in old:
        return None
    places = _stayed(old, new)
    if index in places:
        return places[index]
    if (source := _moved(old, set(places.values()), new, index)) is None:
        return None
    # One line cannot have moved to two places: the likelier is the move, and the other a copy.
    rivals = (j for j, line in enumerate(new) if line == new[index] and j not in places)
    return source if max(rivals, key=lambda j: (_context(old, source, new, j), j == index)) == index else None


def _stayed(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each line of `new` that was neither changed nor moved, its place in `old`."""
    places: dict[int, int] = {}
    i = j = 0
    for start, end, new_start, new_end in (*changed_ranges(old, new), (len(old), 0, len(new), 0)):
        places.update(zip(range(j, new_start), range(i, start), strict=True))
        i, j = end, new_end
    return places


def _moved(old: Sequence[str], stayed: set[int], new: Sequence[str], index: int) -> int | None:
    sources = [i for i, line in enumerate(old) if line == new[index] and i not in stayed]
    best = max(sources, key=lambda i: _context(old, i, new, index), default=None)
    telling = sum(map(str.isalnum, new[index])) >= _TELLING_LETTERS
    return best if best is not None and (telling or _context(old, best, new, index)) else None


def _context(old: Sequence[str], i: int, new: Sequence[str], j: int) -> int:
    """How many of the lines round the two places are the same."""
    near = (step for step in (-3, -2, -1, 1, 2, 3) if 0 <= i + step < len(old) and 0 <= j + step < len(new))
    return sum(old[i + step] == new[j + step] != "" for step in near)


def _alike(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether one file could be the other under a new name."""
    olds, news = Counter(filter(str.strip, old)), Counter(filter(str.strip, new))
    return bool(olds) and 2 * (olds & news).total() >= max(olds.total(), news.total())


def _changes(
    workspace: Workspace, objects: Objects, warnings: list[str]
) -> Iterator[tuple[SessionInfo, ActionRecord, list[Delta]]]:
    """Each action's changes that have not been undone, newest first, across all sessions."""
    found: dict[tuple[float, str], tuple[SessionInfo, ActionRecord]] = {}
    undos: dict[tuple[float, str], list[Restored | None]] = {}
    for session in own_sessions(workspace):
        try:
            events = read_events(session.path)
        except SessionError as error:
            warnings.append(str(error))
            continue
        history = History(events)
        begun = events[0].at if events else 0
        for action in history.calls:
            if action.started and action.finished and action.finished.changes:
                # A fork holds copies of its parent's calls. The session that made one is the one to name.
                identity = action.started.at, action.key
                if identity not in found or begun <= action.started.at:
                    found[identity] = session, action
                undos.setdefault(identity, []).append(history.undone.get(action.key))
    for identity, (session, action) in sorted(found.items(), key=lambda item: item[0], reverse=True):
        try:
            undone = [between(objects, undo.before, undo.after) for undo in undos[identity] if undo]
            taken = {delta.path for effect in undone for delta in effect.deltas}
            deltas = between(objects, *snapshots_of(action)).deltas
        except CheckpointError:
            warnings.append(f"Some checkpoints of session {session.id} have been pruned, and were not searched.")
            continue
        yield session, action, [d for d in deltas if d.undoable and d.is_file and d.path not in taken]


def _read(path: Path, name: str) -> list[str]:
    try:
        if not path.is_file():
            raise WhyError(f"{name} is not a file." if path.exists() else f"{name} does not exist.")
        if path.stat().st_size > _LARGEST_FILE:
            raise WhyError(f"{name} is larger than {_LARGEST_FILE >> 20} MB, which is too large to trace.")
        return _split(path.read_bytes())
    except OSError as error:
        raise WhyError(f"{name} cannot be read: {error.strerror}.") from error


def _lines(objects: Objects, entry: Entry) -> list[str]:
    return _split(objects.get(entry.oid)) if entry.kind == "file" else []


def _split(data: bytes) -> list[str]:
    return decode(data).removesuffix("\n").split("\n") if data else []
