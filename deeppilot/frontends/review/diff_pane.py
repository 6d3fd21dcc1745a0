"""The hunks of the file in hand. Its place is a hunk and a row in it, so only what is in sight is ever drawn."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from deeppilot.frontends.interactive.dialogs.hints import clickable
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.lines import Line, Span, hang, wrap
from deeppilot.frontends.review.hunks import draw_hunk
from deeppilot.frontends.review.items import ReviewItem
from deeppilot.frontends.review.state import Review

_MOST_DRAWINGS = 200


class _Place(NamedTuple):
    item: int
    row: int


class _Drawing:
    """A hunk's rows, drawn as far as they have been asked for."""

    def __init__(self, rows: Iterator[Line]) -> None:
        self._rows, self._rest = list[Line](), rows

    def rows_from(self, start: int) -> Iterator[Line]:
        index = start
        while True:
            self._rows += islice(self._rest, max(index + 1 - len(self._rows), 0))
            if index >= len(self._rows):
                return
            yield self._rows[index]
            index += 1


class DiffPane:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._width, self._height = 80, 10
        self._top = _Place(0, 0)
        self._shown: ReviewItem | None = None
        """The item that the place was last fitted to."""
        self._drawings: dict[ReviewItem, _Drawing] = {}
        self.has_more = False

    def rows(self, width: int, height: int) -> list[Line]:
        if width != self._width:
            self._drawings, self._shown = {}, None
        self._width, self._height = width, height
        if self._shown is not self._review.item:
            self._bring_into_sight()
        rows = list(islice(self._forward(self._top), height + 1))
        self.has_more = len(rows) > height
        return [line for _, line in rows[:height]]

    def scroll(self, distance: int) -> None:
        """The hunk in hand stays one that is in sight, so that `d` never marks what the user cannot see."""
        if distance > 0:
            ahead = [place for place, _ in islice(self._forward(self._top), distance + self._height)]
            self._top = ahead[max(len(ahead) - self._height, 0)]
        else:
            self._top = self._before(self._top, -distance)
        in_sight = [place.item for place, _ in islice(self._forward(self._top), self._height)]
        self._review.item_index = min(max(self._review.item_index, in_sight[0]), in_sight[-1])
        self._shown = self._review.item

    def _bring_into_sight(self) -> None:
        review = self._review
        if not (self._shown and self._shown.file is review.item.file):
            self._top = _Place(0, 0)
        self._shown, start = review.item, _Place(review.item_index, 0)
        in_sight = [place for place, _ in islice(self._forward(self._top), self._height + 1)]
        ends_in_sight = len(in_sight) <= self._height or in_sight[-1].item > start.item
        if start < self._top or not ends_in_sight:
            self._top = start

    def _before(self, place: _Place, distance: int) -> _Place:
        item, row = place.item, place.row - distance
        while row < 0 and item > 0:
            item -= 1
            row += sum(1 for _ in self._item_rows(item, 0))
        return _Place(item, max(row, 0))

    def _forward(self, start: _Place) -> Iterator[tuple[_Place, Line]]:
        for index in range(start.item, len(self._review.file_items)):
            first = start.row if index == start.item else 0
            for row, line in enumerate(self._item_rows(index, first), first):
                yield _Place(index, row), line

    def _item_rows(self, index: int, first: int) -> Iterator[Line]:
        review = self._review
        item = review.file_items[index]
        if item not in self._drawings:
            if len(self._drawings) >= _MOST_DRAWINGS:
                del self._drawings[next(iter(self._drawings))]
            self._drawings[item] = _Drawing(draw_hunk(item, self._width - 2))
        heading = self._heading(index, item)
        bar = ("▌ " if index == review.item_index else "  ", "accent")
        click = clickable(f"hunk:{index}")
        for line in heading[first:]:
            yield line.indented(bar)._replace(fill=f"{line.fill} {click}")
        for line in self._drawings[item].rows_from(max(first - len(heading), 0)):
            shown = _struck(line) if item in review.dropped else line
            yield shown.indented(bar)._replace(fill=f"{shown.fill} {click}")

    def _heading(self, index: int, item: ReviewItem) -> list[Line]:
        review, origin = self._review, self._review.origin(item)
        facts = [tr("Hunk {number} of {total}", number=index + 1, total=len(review.file_items))] if item.hunk else []
        facts += [tr("turn {turn}, step {step}", turn=origin.turn, step=origin.step)] if origin else []
        if item.hunk.overlapped if item.hunk else item.file.overlapped:
            facts.append(tr("mixed with a later edit of yours"))
        elif origin and origin.intent and origin.intent.kind != "edit" and origin.key in review.calls:
            facts.append(tr("by a command, or by you meanwhile"))
        spans: list[Span] = [(f"✗ {tr('will be dropped')}  ", "bad bold")] if item in review.dropped else []
        spans.append((" · ".join(facts), "bold" if index == review.item_index else "dim"))
        lines = list(wrap(spans, self._width - 2, "code"))
        if item in review.comments:
            lines += hang(wrap([(review.comments[item], "warning")], self._width - 4, "code"), ("✎ ", "code warning"))
        return lines


def _struck(line: Line) -> Line:
    spans = tuple((text, "dim strike" if text.strip() else "") for text, _ in line.spans)
    return Line(spans, tuple((text, "dim") for text, _ in line.margin))
