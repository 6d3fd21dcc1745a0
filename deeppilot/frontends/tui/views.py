"""The two widgets that show lines. Each repaints only the rows that differ from its last frame."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from deeppilot.frontends.interactive.dialogs.hints import choice_at
from deeppilot.frontends.render.lines import Line, cells, cut, mark, reach, source_of, text_of
from deeppilot.frontends.render.theme import Theme, style
from deeppilot.frontends.render.transcript import Block
from deeppilot.frontends.tui.viewport import Place, Row, Viewport

Caret = tuple[Place, int]
_WHEEL_ROWS = 3


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.colours: Theme = "dark"
        self.lines: list[Line] = []
        self.shade = ""
        """The role that its lines are drawn on, where they have none of their own."""
        self.clicked: Callable[[str], None] = lambda choice: None
        """Told of a click on a span that is marked `clickable`."""
        self._rendered: tuple[object, list[Strip]] | None = None

    def show(self, lines: list[Line]) -> None:
        """As high as its lines."""
        self.set_height(len(lines))
        self.paint(lines)

    def set_height(self, rows: int) -> None:
        if not self.styles.height or self.styles.height.cells != rows:
            self.styles.height = rows

    def set_width(self, columns: int) -> None:
        if not self.styles.width or self.styles.width.cells != columns:
            self.styles.width = columns

    def on_click(self, event: events.Click) -> None:
        choice = choice_at(self.lines[event.y], event.x) if 0 <= event.y < len(self.lines) else ""
        if choice and event.button == 1:
            self.clicked(choice)

    def paint(self, lines: list[Line]) -> None:
        old, self.lines = self.lines, lines
        changed = [y for y in range(max(len(old), len(lines))) if old[y : y + 1] != lines[y : y + 1]]
        if changed:
            self._rendered = None
            self.refresh(Region(0, changed[0], self.size.width, changed[-1] - changed[0] + 1))

    def render_lines(self, crop: Region) -> list[Strip]:
        # No border, padding or tint is ever set, so Textual's own pass for those can be skipped.
        width = self.size.width  # Read once, as Textual computes it on each access.
        # The rows are kept, since Textual asks for them all whenever a neighbour, such as the prompt, changes.
        key = crop, width, self.colours, self.shade
        if not self._rendered or self._rendered[0] != key:
            self._rendered = key, [self._row(y, width).crop(crop.x, crop.right) for y in crop.line_range]
        return self._rendered[1]

    def render_line(self, y: int) -> Strip:
        return self._row(y, self.size.width)

    def _row(self, y: int, width: int) -> Strip:
        line = self.lines[y] if y < len(self.lines) else Line()
        return _strip(line.shaded(self.shade) if self.shade else line, width, self.colours)


@lru_cache(1024)
def _strip(line: Line, width: int, theme: Theme) -> Strip:
    segments = [Segment(text, style(roles, theme)) for text, roles in line.margin]
    segments += [Segment(text, style(f"{line.fill} {roles}", theme)) for text, roles in line.spans]
    return Strip(segments).adjust_cell_length(width, style(line.fill, theme)).simplify()


class ViewportWidget(Canvas):
    """Adds the mouse: the wheel scrolls, a click opens or closes a panel, and a drag copies."""

    def __init__(self, viewport: Viewport, id: str) -> None:
        super().__init__(id)
        self.viewport = viewport
        self.found: re.Pattern[str] | None = None
        self.when_empty: Callable[[int], list[Line]] = lambda width: []
        self.copy: Callable[[str], None] = lambda text: None
        self.open_whole: Callable[[Block], None] = lambda block: None
        self.changed: Callable[[], None] = self.draw
        self._rows: list[Row] = []
        self._pressed: Caret | None = None
        self._selection: tuple[Caret, Caret] | None = None

    def draw(self, *size: int) -> None:
        """`size` is for a caller that has just set another, which Textual has yet to lay out."""
        viewport, (width, height) = self.viewport, size or self.size
        if width and height:
            viewport.width, viewport.height = width, height
            self._rows = viewport.rows()
            self.paint([self._decorated(row) for row in self._rows] or self.when_empty(width))

    def on_resize(self) -> None:
        self._selection = None
        self.changed()

    def on_mouse_scroll_up(self) -> None:
        self.viewport.scroll(-_WHEEL_ROWS)
        self.changed()

    def on_mouse_scroll_down(self) -> None:
        self.viewport.scroll(_WHEEL_ROWS)
        self.changed()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1 and event.y < len(self._rows):
            self._pressed, self._selection = self._caret(event), None
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._pressed and self._rows:
            if event.y <= 0 or event.y >= self.size.height:
                self.viewport.scroll(1 if event.y > 0 else -1)
            caret = self._caret(event)
            if self._selection or caret != self._pressed:
                first, (place, offset) = sorted((self._pressed, caret))
                self._selection = first, (place, offset + 1)
            self.changed()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.on_mouse_move(events.MouseMove.from_event(self, event))
        pressed, self._pressed = self._pressed, None
        self.release_mouse()
        if self._selection:
            self.copy(self._selected_text(*self._selection))
        elif pressed and (row := next(self.viewport.forward(pressed[0]), None)):
            block = self.viewport.blocks[row.place.block]
            if any("more" in roles.split() for _, roles in row.line.spans):
                self.open_whole(block)
            elif row.line.toggles:
                self.viewport.toggle(block)
        self.changed()

    def clear_selection(self) -> None:
        self._selection = None

    def _caret(self, event: events.MouseEvent) -> Caret:
        place, line = self._rows[max(min(event.y, len(self._rows) - 1), 0)]
        return place, reach(line.text, 0, max(event.x - cells(text_of(line.margin)), 0))

    def _selected_text(self, start: Caret, end: Caret) -> str:
        """As it was written: without margins and padding, and with wrapped lines joined."""
        pieces = []
        for place, line in self.viewport.forward(start[0]):
            if place > end[0]:
                break
            _, inside = cut(line.spans, _range(place, line, start, end))
            pieces += ["" if line.wrapped else "\n", source_of(span for span in inside if "aside" not in span[1])]
        return "".join(pieces[1:])

    def _decorated(self, row: Row) -> Line:
        place, line = row
        if self.viewport.blocks[place.block] is self.viewport.picked and line.toggles:
            margin = [(text, f"{roles} picked") for text, roles in line.margin]
            margin[0] = (">" + margin[0][0][1:], margin[0][1])
            line = line._replace(margin=tuple(margin), fill="picked")
        if self.found:
            line = line._replace(
                spans=mark(line.spans, [hit.span() for hit in self.found.finditer(line.text)], "found")
            )
        if self._selection and self._selection[0][0] <= place <= self._selection[1][0]:
            line = line._replace(spans=mark(line.spans, [_range(place, line, *self._selection)], "selected"))
        return line


def _range(place: Place, line: Line, start: Caret, end: Caret) -> tuple[int, int]:
    return start[1] if place == start[0] else 0, end[1] if place == end[0] else len(line.text)
