"""One hunk as rows: unified, or side by side where there is room."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, zip_longest

from deeppilot.frontends.language import tr
from deeppilot.frontends.render.diff import DiffLine, draw_line, hunk_lines
from deeppilot.frontends.render.lines import Line, Span, cells, reach, wrap
from deeppilot.frontends.review.items import ReviewItem

SIDE_BY_SIDE_WIDTH = 116


def draw_hunk(item: ReviewItem, width: int) -> Iterator[Line]:
    """Lazily, since a hunk can be a whole generated file."""
    old, new, body = item.parsed
    if not body:
        yield from wrap([(_without_lines(item), "dim")], width)
        return
    digits = max(len(str(max(old, new) + body.count("\n"))), 3)
    lines = hunk_lines(old, new, body, item.file.path)
    if width >= SIDE_BY_SIDE_WIDTH and item.file.change.status == "modified":
        yield from _side_by_side(lines, digits, width)
    else:
        for line in lines:
            number = line.old if line.sign == "-" else line.new
            yield from draw_line(line, number, digits, width, shaded=item.file.change.status != "added")


def as_column(line: Line, width: int) -> list[Span]:
    """Exactly `width` cells, so that another column can follow."""
    spans, room = [], width
    for text, roles in (*line.margin, *((text, f"{line.fill} {roles}") for text, roles in line.spans)):
        shown = text[: reach(text, 0, room)]
        spans.append((shown, roles))
        room -= cells(shown)
    return [*spans, (" " * room, line.fill)]


def _side_by_side(lines: Iterable[DiffLine], digits: int, width: int) -> Iterator[Line]:
    left_width = (width - 1) // 2
    right_width = width - 1 - left_width
    for old, new in _pairs(lines):
        left = draw_line(old, old.old, digits, left_width) if old else ()
        right = draw_line(new, new.new, digits, right_width) if new else ()
        for left_row, right_row in zip_longest(left, right, fillvalue=Line()):
            yield Line((*as_column(left_row, left_width), ("│", "rule"), *as_column(right_row, right_width)))


def _pairs(lines: Iterable[DiffLine]) -> Iterator[tuple[DiffLine | None, DiffLine | None]]:
    """Each removed line beside the added line that took its place."""
    for unchanged, run in groupby(lines, lambda line: line.sign == " "):
        if unchanged:
            yield from ((line, line) for line in run)
            continue
        removed: list[DiffLine] = []
        added: Iterable[DiffLine] = ()
        for line in run:
            if line.sign == "+":
                added = chain([line], run)  # noqa: B031 - it goes on from where the loop stopped
                break
            removed.append(line)
        yield from zip_longest(removed, added)


def _without_lines(item: ReviewItem) -> str:
    if item.file.secret:
        return tr("This file is secret, so its content is not shown.")
    return item.file.change.diff.strip() or tr("There are no lines to show.")
