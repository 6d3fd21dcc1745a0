"""Keeps the store under its cap: by packing, and then by dropping old in-between versions of large files."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from deeppilot.settings.places import write_private
from deeppilot.workspace.checkpoints.entries import Entry, child
from deeppilot.workspace.checkpoints.objects import Objects, open_objects
from deeppilot.workspace.checkpoints.packing import collect, pack, size_of
from deeppilot.workspace.checkpoints.snapshots import read_snapshot
from deeppilot.workspace.locks import FileLock

LARGE_BYTES = 1 << 20
_GROWTH_WORTH_PACKING = 32 << 20
_TARGET = 0.8
"""Dropping goes down to this share of the cap, so that it is not due again at once."""


@dataclass
class _Record:
    """What upkeep remembers between runs."""

    size: int = 0
    """Of the store when it was last packed, or first measured."""
    turn_starts: tuple[float, ...] = ()
    """Of the last two turns that took a snapshot, in any session. The later one may yet turn out to change nothing."""


def note_turn(folder: Path, start: float) -> None:
    record = _read_record(folder)
    record.turn_starts = (*record.turn_starts, start)[-2:]
    _write_record(folder, record)


def keep_bounded(folder: Path, cap: int) -> int:
    """Does what is due, and returns the store's size. The work is in proportion to what was written since."""
    with FileLock(folder.with_name("upkeep.lock")):
        size, packed = size_of(folder), _read_record(folder).size
        growth = size - packed
        is_due = growth > max(_GROWTH_WORTH_PACKING, packed) or (size > cap and growth > cap * (1 - _TARGET) / 2)
        if packed and growth >= 0 and not is_due:
            return size
        if (packed and is_due) or size > cap:  # The first snapshot has no two versions of anything.
            with open_objects(folder) as objects:
                pack(objects)
            size = size_of(folder)
        while size > cap:
            has_shrunk = _drop_versions(folder, size - int(cap * _TARGET))
            size = size_of(folder)
            if not has_shrunk:
                break
        record = _read_record(folder)
        record.size = size
        _write_record(folder, record)
        return record.size


def drop_snapshots(folder: Path, unwanted: Callable[[Path], bool], always: bool = False) -> tuple[int, int]:
    """Returns how many went, and the bytes freed. `always` packs the store even if none did."""
    if not folder.exists():
        return 0, 0
    size = size_of(folder)
    with open_objects(folder, alone=True) as objects:
        dropped = [ref for ref in objects.refs() if unwanted(ref)]
        for ref in dropped:
            ref.unlink()
            with suppress(OSError):
                ref.parent.rmdir()
        if dropped or always or not objects.refs():
            collect(objects)
        return len(dropped), max(size - size_of(folder), 0)


def _drop_versions(folder: Path, wanted_bytes: int) -> bool:
    """The oldest go first. False when none may go."""
    with open_objects(folder, alone=True) as objects:
        sizes = _large_blobs(objects)
        given_up = []
        for oid in _in_between(objects, sizes, min(_read_record(folder).turn_starts, default=time.time())):
            given_up.append(oid)
            wanted_bytes -= sizes[oid]
            if wanted_bytes <= 0:
                break
        if not given_up:
            return False
        write_private(folder / "dropped", "\n".join(objects.dropped.union(given_up)))
        size = size_of(folder)
        collect(objects, given_up)
        return size_of(folder) < size


def _large_blobs(objects: Objects) -> dict[str, int]:
    """Each with the room that it takes."""
    fields = "--batch-check=%(objectname) %(objecttype) %(objectsize) %(objectsize:disk)"
    rows = map(str.split, objects.run_git("cat-file", "--batch-all-objects", fields).decode().splitlines())
    return {oid: int(room) for oid, kind, size, room in rows if kind == "blob" and int(size) >= LARGE_BYTES}


def _in_between(objects: Objects, large: dict[str, int], last_turn_start: float) -> list[str]:
    """The versions that were neither the first nor the last of their file, oldest first.

    A file that was deleted and made again counts as two. What the last turn or format 1 stored is never among them.
    """
    finder = _LargeFiles(objects, large)
    seen: dict[str, None] = {}
    kept: set[str] = set()
    latest: dict[str, str] = {}
    for taken, ref in sorted((ref.stat().st_mtime, ref) for ref in objects.refs()):
        contents = read_snapshot(objects, ref.name)
        files = {path: oid for top, entry in contents.entries.items() for path, oid in finder.below(top, entry)}
        # A second of slack, as a file's time comes from a coarser clock.
        if contents.format == 1 or taken >= last_turn_start - 1:
            kept.update(files.values())
        if contents.git:
            kept.update(oid for _, oid in finder.below("", Entry("folder", oid=contents.git)))
        looked_at = latest.keys() if contents.whole else latest.keys() & contents.entries.keys()
        kept.update(latest.pop(path) for path in looked_at - files.keys())
        kept.update(oid for path, oid in files.items() if path not in latest)
        latest |= files
        seen |= dict.fromkeys(files.values())
    kept.update(latest.values())
    return [oid for oid in seen if oid in large and oid not in kept]


class _LargeFiles:
    """Finds them in snapshots, and reads each tree only once."""

    def __init__(self, objects: Objects, large: dict[str, int]) -> None:
        self._objects = objects
        self._large = large.keys() | objects.dropped  # Or a version that was dropped would look like a deletion.
        self._trees: dict[str, list[tuple[str, str]]] = {}

    def below(self, path: str, entry: Entry) -> Iterator[tuple[str, str]]:
        if entry.kind == "file" and entry.oid in self._large:
            yield path, entry.oid
        elif entry.kind == "folder" and entry.oid:
            if entry.oid not in self._trees:
                listing = self._objects.get_tree(entry.oid).items()
                self._trees[entry.oid] = [found for name, each in listing for found in self.below(name, each)]
            yield from ((child(path, name), oid) for name, oid in self._trees[entry.oid])


def _read_record(folder: Path) -> _Record:
    try:
        return _Record(**json.loads((folder / "upkeep.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return _Record()


def _write_record(folder: Path, record: _Record) -> None:
    write_private(folder / "upkeep.json", json.dumps(asdict(record)))
