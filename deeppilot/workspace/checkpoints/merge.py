"""Merges two sets of changes to a text file. Every byte that neither side changed comes through as it was.

It works on bytes and splits only short stretches into lines, since a list of lines takes many times a file's size.
"""

from __future__ import annotations

import codecs
import heapq
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from deeppilot.charsets import Charset, detect
from deeppilot.workspace.files.diffs import changed_ranges

_STRETCH = 1 << 17
"""The most bytes that are compared line by line at once."""
_ANCHOR_TRIES = 24
_MOST_OVERLAPS = 5
_MOST_QUOTED = 4000
_LINE_END = re.compile(rb"\r\n|\r|\n")


@dataclass(frozen=True)
class Overlap:
    """Lines that both sides changed, cut short if they are many. `line` counts from 1 in the user's version."""

    line: int
    users: tuple[str, ...]
    restored: tuple[str, ...]


class Merged(NamedTuple):
    data: bytes
    overlaps: list[Overlap]
    """The first few."""


class _Edit(NamedTuple):
    """The bytes `start:end` of the base become `data`."""

    start: int
    end: int
    by_user: bool
    data: memoryview


class _Span(NamedTuple):
    """Whole lines of the old text, and those of the new text that took their place."""

    start: int
    end: int
    new_start: int
    new_end: int


def merge(base: bytes, users: bytes, restored: bytes) -> Merged | None:
    """Both sides' changes to `base`, with `restored` winning where they overlap; None unless all three are text."""
    charsets = [_charset(data) for data in (base, users, restored)]
    wide, *others = {charset.name if charset.wide else "" for charset in charsets}
    try:
        base, users, restored = map(_narrowed, (base, users, restored), charsets)
    except UnicodeError:
        return None
    if others or any(b"\0" in data for data in (base, users, restored)):
        return None
    shown = ["utf-8" if wide else charset.name for charset in charsets]
    merged, overlaps = io.BytesIO(), list[Overlap]()
    bom = charsets[1 if charsets[2].bom == charsets[0].bom else 2].bom
    merged.write(b"" if wide else bom)
    done = shift = 0
    for start, end, mine, theirs in _groups(base, users, restored):
        if mine is not None and theirs is not None and mine != theirs and len(overlaps) < _MOST_OVERLAPS:
            line = sum(1 for _ in _LINE_END.finditer(users, 0, start + shift)) + 1
            overlaps.append(Overlap(line, _quoted(mine, shown[1]), _quoted(theirs, shown[2])))
        merged.write(memoryview(base)[done:start])
        merged.write((mine or b"") if theirs is None else theirs)
        done = end
        shift += 0 if mine is None else len(mine) - (end - start)
    merged.write(memoryview(base)[done:])
    if wide:
        return Merged(bom + merged.getvalue().decode("utf-8", "surrogatepass").encode(wide, "surrogatepass"), overlaps)
    return Merged(merged.getvalue(), overlaps)


def _charset(data: bytes) -> Charset:
    """The start is enough: a wrong guess at a narrow encoding changes only how an overlap is shown."""
    return detect(data[: 1 << 16])


def _narrowed(data: bytes, charset: Charset) -> bytes:
    """Without its BOM, and in an encoding in which a line ends as in ASCII."""
    if not charset.wide:
        return data[len(charset.bom) :]
    pieces = (data[start : start + _STRETCH] for start in range(len(charset.bom), len(data), _STRETCH))
    return b"".join(
        t.encode("utf-8", "surrogatepass") for t in codecs.iterdecode(pieces, charset.name, "surrogatepass")
    )


def _quoted(data: bytes | bytearray, encoding: str) -> tuple[str, ...]:
    return tuple(line.decode(encoding, "replace") for line in data[:_MOST_QUOTED].splitlines())


def _groups(
    base: bytes, users: bytes, restored: bytes
) -> Iterator[tuple[int, int, bytearray | None, bytearray | None]]:
    """Each stretch of the base that was changed, with what each side made of it. None for a side that left it."""
    group: _Group | None = None
    edits = heapq.merge(_edits(base, users, True), _edits(base, restored, False), key=lambda edit: edit[:2])
    for edit in edits:
        if group and not group.touches(edit):
            yield group.outcome()
            group = None
        group = group or _Group(base, edit)
        group.add(edit)
    if group:
        yield group.outcome()


class _Group:
    """Edits that overlap."""

    def __init__(self, base: bytes, first: _Edit) -> None:
        self._base = memoryview(base)
        self._start, self._end, self._last = first.start, first.end, first
        self._texts: dict[bool, bytearray] = {}
        self._done: dict[bool, int] = {}

    def touches(self, edit: _Edit) -> bool:
        if edit.start < self._end:
            return True
        # Two insertions at one point have no order, and nothing can follow a last line that has no end.
        last = self._last
        unended = bool(last.data) and last.data[-1] not in b"\r\n"
        return last.by_user != edit.by_user and last.end == edit.start and (last.start == edit.end or unended)

    def add(self, edit: _Edit) -> None:
        text = self._texts.setdefault(edit.by_user, bytearray())
        text += self._base[self._done.get(edit.by_user, self._start) : edit.start]
        text += edit.data
        self._done[edit.by_user] = edit.end
        self._end, self._last = max(self._end, edit.end), edit

    def outcome(self) -> tuple[int, int, bytearray | None, bytearray | None]:
        for side, text in self._texts.items():
            text += self._base[self._done[side] : self._end]
        return self._start, self._end, self._texts.get(True), self._texts.get(False)


def _edits(old: bytes, new: bytes, by_user: bool) -> Iterator[_Edit]:
    view = memoryview(new)
    for span in _joined(_changed_spans(old, new)):
        yield _Edit(span.start, span.end, by_user, view[span.new_start : span.new_end])


def _changed_spans(old: bytes, new: bytes) -> Iterator[_Span]:
    """In order. A long stretch is split at lines that both sides have, until its parts are short."""
    pending = [_Span(0, len(old), 0, len(new))]
    while pending:
        span = pending.pop()
        olds, news = memoryview(old)[span.start : span.end], memoryview(new)[span.new_start : span.new_end]
        if len(olds) == len(news) and old.startswith(news, span.start):
            continue
        if max(len(olds), len(news)) <= _STRETCH:
            yield from _by_lines(bytes(olds), bytes(news), span)
        elif split := _anchor(old, new, span):
            pending.append(span._replace(start=split[0], new_start=split[1]))
            pending.append(span._replace(end=split[0], new_end=split[1]))
        else:
            yield span


def _by_lines(old: bytes, new: bytes, span: _Span) -> Iterator[_Span]:
    olds, news = (io.StringIO(data.decode("latin-1"), newline="").readlines() for data in (old, new))
    old_at = list(accumulate(map(len, olds), initial=span.start))
    new_at = list(accumulate(map(len, news), initial=span.new_start))
    for block in changed_ranges(olds, news):
        yield _Span(old_at[block.start], old_at[block.end], new_at[block.new_start], new_at[block.new_end])


def _anchor(old: bytes, new: bytes, span: _Span) -> tuple[int, int] | None:
    """The start of a line in each, from which they go on alike. It is sought from the middle outwards."""
    length = span.end - span.start
    for wanted in (2048, 64, 1):
        for attempt in range(_ANCHOR_TRIES):
            offset = (attempt + 1) // 2 * (-1) ** attempt * length // (_ANCHOR_TRIES + 2)
            before = _LINE_END.search(old, span.start + length // 2 + offset, span.end)
            after = before and _LINE_END.search(old, before.end() + wanted, span.end)
            if not (before and after):
                continue
            lines = old[before.start() : after.end()]
            found = new.find(lines, span.new_start, span.new_end)
            # Where text repeats itself, the same distance from either end is the likeliest place.
            for place in (span.new_start + before.start() - span.start, span.new_end + before.start() - span.end):
                if found >= 0 and place >= span.new_start and new.startswith(lines, place, span.new_end):
                    found = place
                    break
            if found >= 0:
                return before.end(), found + len(before[0])
    return None


def _joined(spans: Iterable[_Span]) -> Iterator[_Span]:
    """A split may have fallen inside one change."""
    last = None
    for span in spans:
        if last and last.end == span.start:
            last = last._replace(end=span.end, new_end=span.new_end)
            continue
        if last:
            yield last
        last = span
    if last:
        yield last
