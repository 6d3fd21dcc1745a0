"""A window onto a list of blocks. Its place is a block and a line in it, so only what is in sight is ever drawn."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from deeppilot.frontends.render.blocks import FOLDED, LABELS, WHOLE, body, draw_block, inner_width, usual_rows
from deeppilot.frontends.render.lines import Line, wrap
from deeppilot.frontends.render.markdown import Markdown
from deeppilot.frontends.render.transcript import Block

OPEN_ROWS = 300
_MOST_DRAWINGS = 500


class Place(NamedTuple):
    block: int
    line: int


class Row(NamedTuple):
    place: Place
    line: Line


@dataclass
class _Drawing:
    key: tuple[int, int, int]
    lines: list[Line]
    markdown: Markdown | None


class Viewport:
    def __init__(self, blocks: list[Block], more: str = "", document: bool = False) -> None:
        """A `document` shows only its blocks' bodies, whole, from the top. `more` tells how to open a cut panel."""
        self.blocks = blocks
        self.width, self.height = 80, 24
        self.picked: Block | None = None
        self.all_open = False
        self.rows_wanted: dict[Block, int] = {}
        """For the blocks that the user has opened or closed."""
        self._more, self._document = more, document
        self._top: tuple[Block, Place] | None = (blocks[0], Place(0, 0)) if document and blocks else None
        self._drawings: dict[Block, _Drawing] = {}

    @property
    def following(self) -> bool:
        """It shows the end, and goes on doing so as that grows."""
        return self._top is None

    def rows(self) -> list[Row]:
        if self._top:
            rows = list(islice(self.forward(self._top_place()), self.height + 1))
            if len(rows) > self.height or (self._document and self._top[1] == (0, 0)):
                return rows[: self.height]
            self._top = None
        return list(islice(self.backward(Place(len(self.blocks), 0)), self.height))[::-1]

    def forward(self, start: Place) -> Iterator[Row]:
        for index in range(start.block, len(self.blocks)):
            lines = self.lines(self.blocks[index])
            for number in range(start.line if index == start.block else 0, len(lines)):
                yield Row(Place(index, number), lines[number])

    def backward(self, end: Place) -> Iterator[Row]:
        """The rows before `end`, nearest first."""
        for index in range(min(end.block, len(self.blocks) - 1), -1, -1):
            lines = self.lines(self.blocks[index])
            for number in range(min(end.line if index == end.block else WHOLE, len(lines)) - 1, -1, -1):
                yield Row(Place(index, number), lines[number])

    def scroll(self, distance: int) -> None:
        if rows := self.rows():
            top = rows[0].place
            passed = islice(self.backward(top), -distance) if distance < 0 else islice(self.forward(top), distance + 1)
            self.go_to([rows[0], *passed][-1].place)

    def go_to(self, top: Place | None) -> None:
        """None is the end."""
        self._top = (self.blocks[top.block], top) if top and self.blocks else None

    def reveal(self, place: Place, rows: int = 1) -> None:
        """Scrolls as little as will show that many rows from `place`."""
        wanted = [row.place for row in islice(self.forward(place), min(rows, self.height))]
        if (shown := self.rows()) and wanted and not (shown[0].place <= place and wanted[-1] <= shown[-1].place):
            self.go_to(place if place < shown[0].place else self._above(wanted[-1], self.height - 1))

    def pick(self, direction: int) -> None:
        """The panel before or after the picked one. After the last comes none, and the end."""
        if not (shown := self.rows()):
            return
        start = self.index(self.picked) + direction if self.picked else shown[min(direction, 0)].place.block
        indexes = range(start, len(self.blocks) if direction > 0 else -1, direction)
        index = next((n for n in indexes if self.blocks[n].kind in LABELS and self.is_drawn(self.blocks[n])), None)
        if index is not None:
            self.picked = self.blocks[index]
            self.reveal(Place(index, 0), 2)
        elif direction > 0:
            self.picked = self._top = None

    def toggle(self, block: Block) -> None:
        """An action and its observation open and close together."""
        if shown := self.rows():
            self.go_to(shown[0].place)
        panels = [block, block.partner] if block.partner else [block]
        is_open = any(self._rows_of(panel) > 0 for panel in panels)
        self.rows_wanted |= dict.fromkeys(panels, FOLDED if is_open else OPEN_ROWS)
        first = min(panels, key=self.index)
        if self.picked and not self.is_drawn(self.picked):
            self.picked = first
        self.reveal(Place(self.index(first), 0), sum(len(self.lines(panel)) for panel in panels))

    def toggle_all(self) -> None:
        self.all_open, self.rows_wanted = not self.all_open, {}

    def index(self, block: Block) -> int:
        return next(index for index in range(len(self.blocks) - 1, -1, -1) if self.blocks[index] is block)

    def lines(self, block: Block) -> list[Line]:
        key, old = (block.version, self.width, self._rows_of(block)), self._drawings.get(block)
        if old and old.key == key:
            return old.lines
        markdown = old.markdown if old and old.key[1] == self.width else None
        if block.kind == "answer" and not markdown:
            markdown = Markdown(inner_width(block, self.width))
        try:
            if self._document:
                lines = [line.indented((" ", "")) for line in body(block, self.width - 2)]
            else:
                lines = draw_block(block, self.width, key[2], self._more, markdown)
        except Exception:
            # Pygments and the Markdown parser meet whatever a model writes. No content may end the app.
            logging.getLogger(__name__).exception("A block could not be drawn")
            lines = list(wrap([(block.source(), "")], self.width))
        if len(self._drawings) >= _MOST_DRAWINGS:
            del self._drawings[next(iter(self._drawings))]
        self._drawings[block] = _Drawing(key, lines, markdown)
        return lines

    def _rows_of(self, block: Block) -> int:
        return self.rows_wanted.get(block, OPEN_ROWS if self.all_open else usual_rows(block))

    def is_drawn(self, block: Block) -> bool:
        return any(line.toggles for line in self.lines(block)[:2])

    def _above(self, place: Place, distance: int) -> Place:
        return [place, *(row.place for row in islice(self.backward(place), distance))][-1]

    def _top_place(self) -> Place:
        assert self._top
        block, (index, line) = self._top
        while self.blocks[index] is not block:  # A subagent's blocks have come in above it.
            index += 1
        self._top = block, Place(index, min(line, max(len(self.lines(block)) - 1, 0)))
        return self._top[1]
