"""A file's standing change as hunks: where each is, which calls made it, and the file without some of them."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from deeppilot.charsets import decode, detect
from deeppilot.core.values import FileChange
from deeppilot.workspace.checkpoints.describing import LARGEST_DIFFED
from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import Delta
from deeppilot.workspace.files.diffs import changed_ranges, split_lines

_HEADER = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@$", re.MULTILINE)


@dataclass(frozen=True)
class Hunk:
    path: str
    index: int
    line: int
    """Its first changed line in the present file, from 1. If it only removes lines, the one that follows them."""
    count: int
    """The lines from there to its last changed one. Context is not counted."""
    diff: str
    """Unified, from its `@@`."""
    calls: tuple[str, ...] = ()
    """The keys of the calls that made it, newest first."""
    overlapped: bool = False
    """It holds a later edit of the user's, which dropping it would take too."""
    old_line: int = field(default=1, repr=False)
    """This and `old_count` are its place in the file without the agent's changes."""
    old_count: int = field(default=0, repr=False)


def find_hunks(
    objects: Objects, change: FileChange, present: Entry, made: Sequence[tuple[str, Delta]], overlapped: bool
) -> tuple[Hunk, ...]:
    """`made` has each call's key and its change to this file, oldest first."""
    headers = list(_HEADER.finditer(change.diff))
    if not headers:
        return ()
    keys = tuple(dict.fromkeys(key for key, _ in reversed(made)))
    is_plain = len(keys) == 1 and not overlapped
    writers, removers = ({}, {}) if is_plain else _authors(objects, present, made)
    hunks = []
    for index, header in enumerate(headers):
        end = headers[index + 1].start() - 1 if index + 1 < len(headers) else None
        diff = change.diff[header.start() : end]
        hunk, added, removed = _read_hunk(change.path, index, header, diff)
        authors = {writers.get(place) for place in added} | {removers.get(line) for line in removed}
        calls = tuple(key for key in keys if key in authors) or keys
        has_others = not added or any(place not in writers for place in added)
        hunks.append(replace(hunk, calls=calls, overlapped=overlapped and has_others))
    return tuple(hunks)


def without_hunks(objects: Objects, without: Entry, present: Entry, hunks: Iterable[Hunk]) -> Entry:
    """The present file with those hunks as they were. All other bytes stay."""
    old_data, data = objects.get(without.oid), objects.get(present.oid)
    old_charset, charset = detect(old_data), detect(data)
    if old_charset.wide or charset.wide:
        old_encoding, encoding = old_charset.name, charset.name
    else:
        old_encoding = encoding = "latin-1"  # It gives each byte a character, so a wrong guess does no harm.
    old = _raw_lines(old_data[len(old_charset.bom) :], old_encoding)
    lines = _raw_lines(data[len(charset.bom) :], encoding)
    for hunk in sorted(hunks, key=lambda hunk: hunk.line, reverse=True):
        start, old_start = hunk.line - 1, hunk.old_line - 1
        lines[start : start + hunk.count] = old[old_start : old_start + hunk.old_count]
    return replace(present, oid=objects.put(charset.bom + "".join(lines).encode(encoding, "replace")))


def _raw_lines(data: bytes, encoding: str) -> list[str]:
    return io.StringIO(data.decode(encoding, "replace"), newline="").readlines()


def _read_hunk(path: str, index: int, header: re.Match[str], diff: str) -> tuple[Hunk, list[int], list[str]]:
    """Also the places, from 0, of the lines that it adds, and the lines that it removes."""
    rows = [row for row in diff.split("\n")[1:] if not row.startswith("\\")]
    signs = "".join(row[0] for row in rows)
    above, below = len(signs) - len(signs.lstrip(" ")), len(signs) - len(signs.rstrip(" "))
    old_count, count = int(header[2] or 1), int(header[4] or 1)
    # An empty range is numbered by the line before it.
    old_start, start = int(header[1]) - bool(old_count), int(header[3]) - bool(count)
    added = [start + place for place, sign in enumerate(signs.replace("-", "")) if sign == "+"]
    removed = [row[1:] for row in rows if row.startswith("-")]
    hunk = Hunk(path, index, line=start + above + 1, count=count - above - below, diff=diff)
    return replace(hunk, old_line=old_start + above + 1, old_count=old_count - above - below), added, removed


def _authors(
    objects: Objects, present: Entry, made: Sequence[tuple[str, Delta]]
) -> tuple[dict[int, str], dict[str, str]]:
    """The call that wrote each line of the present file, by its place; and one that removed each line, by its text."""
    writers: dict[int, str] = {}
    removers: dict[str, str] = {}
    lines = _lines(objects, present)
    places = {place: place for place in range(len(lines))}  # From `lines` to the present file.
    for key, delta in reversed(made):
        new, old = _lines(objects, delta.new), _lines(objects, delta.old)
        places = _traced_back(new, lines, places)
        for block in changed_ranges(old, new):
            writers |= {places[place]: key for place in range(block.new_start, block.new_end) if place in places}
            removers |= {line.removesuffix("\n"): key for line in old[block.start : block.end]}
        places, lines = _traced_back(old, new, places), old
    return writers, removers


def _traced_back(old: Sequence[str], new: Sequence[str], places: dict[int, int]) -> dict[int, int]:
    """`places` is keyed by the lines of `new`. The result is keyed by those of `old`, for the lines that stayed."""
    traced: dict[int, int] = {}
    start = new_start = 0
    for end, next_start, new_end, next_new_start in (*changed_ranges(old, new), (len(old), 0, len(new), 0)):
        pairs = zip(range(start, end), range(new_start, new_end), strict=True)
        traced |= {place: places[new_place] for place, new_place in pairs if new_place in places}
        start, new_start = next_start, next_new_start
    return traced


def _lines(objects: Objects, entry: Entry) -> list[str]:
    if entry.kind != "file" or objects.was_dropped(entry.oid):
        return []
    return split_lines(decode(objects.get_small(entry.oid, LARGEST_DIFFED) or b""))
