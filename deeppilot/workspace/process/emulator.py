"""What an xterm would show for a program's output: pyte, with the parts of xterm that it lacks."""

from __future__ import annotations

import codecs
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

import pyte
from pyte.screens import Margins
from wcwidth import wcwidth

from deeppilot.workspace.process.terminal import COLUMNS, ROWS

_SECOND_SCREEN = {47, 1047, 1049}
_CURSOR_KEYS = 1 << 5  # pyte keeps a private mode's number shifted.
_WRAPS = -1  # A cell before a row's first, which holds a backslash if the row goes on in the next.
_WHOLE_DISPLAY = 2
_LONGEST_CODE = 4096
_MISREAD = (TypeError, ValueError, AssertionError, UnboundLocalError)
# pyte would print these, or take them for other codes: control strings, and sequences with unusual characters.
_UNKNOWN = re.compile(
    r"\x1b[\]P^_X][^\a\x1b]*(?:\a|\x1b\\)|\x1b\[(?![?]?[\d;]*[@-~])[0-?]*[ -/]*[@-~]|\x1b\[\?[\d;]*[^hlJK\d;]"
    r"|\x1b%.|[\x80-\x9f]"
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]P^_X][^\a\x1b]*\x1b?|%)?\Z")


class _Parser(pyte.Stream):
    csi: ClassVar[dict[str, str]] = {  # type: ignore[misc]
        **pyte.Stream.csi,
        "S": "scroll_up",
        "T": "scroll_down",
        "b": "repeat_character",
        "s": "save_cursor",
        "u": "restore_cursor",
    }


class Emulator(pyte.Screen):
    def __init__(self, on_scrolled_off: Callable[[str], object], reply: Callable[[bytes], object]) -> None:
        """`reply` takes the terminal's answers to a program's questions, such as where the cursor is."""
        self._on_scrolled_off, self._reply = on_scrolled_off, reply
        self._first_screen: tuple[dict[int, Any], int, int] | None = None
        self._last_character = " "
        self._unfinished = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        super().__init__(COLUMNS, ROWS)
        self._parser = _Parser(self)
        self._parser.use_utf8 = False  # Else it ignores the character set in which curses draws its boxes.

    @property
    def is_full_screen(self) -> bool:
        return self._first_screen is not None

    def feed(self, data: bytes) -> None:
        text = self._unfinished + self._decoder.decode(data)
        unfinished = _UNFINISHED.search(text, max(0, len(text) - _LONGEST_CODE))
        end = unfinished.start() if unfinished else len(text)
        self._unfinished = text[end:]
        for piece in re.split("(?=\x1b)", _UNKNOWN.sub("", text[:end])):
            try:
                self._parser.feed(piece)
            except _MISREAD:  # A code with numbers that it does not take.
                with suppress(*_MISREAD):
                    self._parser.feed(re.sub(r"^\x1b\[[0-?]*.", "", piece))

    def row(self, number: int) -> str:
        """With its line end, unless the line goes on in the next row."""
        cells = self.buffer[number]
        text = "".join(cells[column].data for column in range(max(cells, default=0) + 1))
        return text if cells[_WRAPS].data == "\\" else text.rstrip(" ") + "\n"

    def highlighted(self) -> list[str]:
        """The text in reverse video, by row. Many menus have no other sign of the chosen item."""
        rows = (sorted(self.buffer[number].items()) for number in range(ROWS))
        texts = ("".join(cell.data for _, cell in row if cell.reverse).strip() for row in rows)
        return [text for text in texts if text]

    def keys_for(self, text: str) -> bytes:
        """What a keyboard would send: Enter is a carriage return, and the program chooses the arrows' codes."""
        text = re.sub(r"\r?\n", "\r", text)
        if _CURSOR_KEYS in self.mode:
            text = re.sub(r"\x1b\[([A-DFH])", "\x1bO\\1", text)
        return text.encode(errors="replace")

    def draw(self, data: str) -> None:
        if data.isascii() and data.isprintable() and 0 < len(data) <= self.columns - self.cursor.x:
            super().draw(data)  # The usual case, at once.
            self._last_character = data[-1]
            return
        for character in data:
            width = wcwidth(character)
            if width < 1 and not unicodedata.combining(character):
                continue
            if self.cursor.x + width > self.columns and pyte.modes.DECAWM in self.mode:
                self.buffer[self.cursor.y][_WRAPS] = self.default_char._replace(data="\\")
                self.carriage_return()
                self.index()
            super().draw(character)
            self._last_character = character

    def repeat_character(self, count: int = 1) -> None:
        self.draw(self._last_character * max(count, 1))

    def erase_in_line(self, how: int = 0, private: bool = False) -> None:
        self.buffer[self.cursor.y].pop(_WRAPS, None)
        super().erase_in_line(how, private)

    def erase_in_display(self, how: int = 0, *args: Any, **options: Any) -> None:
        if how == _WHOLE_DISPLAY and not self.is_full_screen:  # What `clear` wipes may not have been read yet.
            rows = [self.row(number) for number in range(self.lines)]
            while rows and not rows[-1].strip():
                rows.pop()
            for row in rows:
                self._on_scrolled_off(row)
        super().erase_in_display(how, *args, **options)

    def delete_lines(self, count: int | None = None) -> None:
        for number in range(self.lines):  # pyte moves only the rows that it has stored.
            self.buffer[number]
        super().delete_lines(count)

    def index(self) -> None:
        top, bottom = self.margins or Margins(0, self.lines - 1)
        if self.cursor.y == bottom and top == 0 and not self.is_full_screen:
            self._on_scrolled_off(self.row(0))
        super().index()

    def scroll_up(self, count: int = 1) -> None:
        self._scroll(self.margins.bottom if self.margins else self.lines - 1, self.index, count)

    def scroll_down(self, count: int = 1) -> None:
        self._scroll(self.margins.top if self.margins else 0, self.reverse_index, count)

    def _scroll(self, edge: int, step: Callable[[], None], count: int) -> None:
        row, self.cursor.y = self.cursor.y, edge
        for _ in range(min(max(count, 1), self.lines)):
            step()
        self.cursor.y = row

    def save_cursor(self, *_: int) -> None:
        self.savepoints.clear()  # A terminal keeps one place, and pyte would keep them all.
        super().save_cursor()

    def restore_cursor(self, *_: int) -> None:
        super().restore_cursor()
        self.save_cursor()

    def set_mode(self, *modes: int, **options: Any) -> None:
        if options.get("private") and _SECOND_SCREEN.intersection(modes) and not self._first_screen:
            self._first_screen = (dict(self.buffer), self.cursor.x, self.cursor.y)
            self.buffer.clear()
        super().set_mode(*modes, **options)

    def reset_mode(self, *modes: int, **options: Any) -> None:
        if options.get("private") and _SECOND_SCREEN.intersection(modes) and self._first_screen:
            rows, self.cursor.x, self.cursor.y = self._first_screen
            self._first_screen = None
            self.buffer.clear()
            self.buffer.update(rows)
        super().reset_mode(*modes, **options)

    def write_process_input(self, data: str) -> None:
        self._reply(data.encode())
