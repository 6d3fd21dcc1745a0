"""A page of numbered lines. It ends where the room does, and its last line says how to go on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from deeppilot.core.phrases import Phrase
from deeppilot.core.plurals import count
from deeppilot.core.ports import ToolError

PAGE_BYTES = 50_000
PAGE_LINES = 2_000
LINE_CHARACTERS = 2_000
_NOTE_BYTES = 400
_LEAST_BYTES = 100


@dataclass(frozen=True)
class Window:
    """Lines and columns count from 1. With a column, only that one line is shown, from there on."""

    offset: int = 1
    limit: int = PAGE_LINES
    column: int | None = None
    room: int = PAGE_BYTES
    """The bytes that the rows may take."""
    pages: str = ""
    """Of a PDF."""


class Page(NamedTuple):
    text: str
    summary: str
    is_whole: bool


def room_for_rows(room: int) -> int:
    """What is left of `CallContext.room` once the notes that follow the rows have theirs."""
    return max(_LEAST_BYTES, min(PAGE_BYTES, room - _NOTE_BYTES))


def page(blocks: Iterable[str], window: Window, whole: str) -> Page:
    """`whole` completes "Lines 1-20 of …"."""
    skip = (window.column or 1) - 1
    limit = 1 if window.column else min(window.limit, PAGE_LINES)
    rows: list[str] = []
    room, is_whole = window.room, window.offset == 1 and not skip and not window.pages
    for number, text, length in lines_of(blocks, window.offset, skip, room if limit == 1 else LINE_CHARACTERS):
        text = text.encode()[: window.room].decode(errors="ignore")
        row, reached = f"{number}\t{text}", skip + len(text)
        if reached < length:
            row += f"… [{length - reached:,} more characters: read with offset={number}, column={reached + 1}]"
            is_whole = False
        elif skip and not text and not rows:
            raise ToolError(f"Line {number} has only {count(length, 'character')}.")
        room -= len(row.encode()) + 1
        if rows and (room < 0 or len(rows) == limit):
            same_pages = f', pages="{window.pages}"' if window.pages else ""
            note = f"[Lines {window.offset}-{number - 1} of {whole}. Continue with offset={number}{same_pages}.]"
            return Page(
                "\n".join((*rows, note)),
                Phrase("tools.line_range", first=window.offset, last=number - 1),
                is_whole=False,
            )
        rows.append(row)
    return Page("\n".join(rows) or "[The file is empty.]", Phrase("tools.lines", count=len(rows)), is_whole)


def fitting(rows: Iterable[str], room: int) -> list[str]:
    """The first rows, as many as fit, and at least one."""
    kept: list[str] = []
    for row in rows:
        room -= len(row.encode(errors="replace")) + 1
        if kept and room < 0:
            break
        kept.append(row)
    return kept


def one_line(name: str) -> str:
    """A file's name, such that it cannot pass for two."""
    return name.replace("\n", "\\n").replace("\r", "\\r")


def lines_of(blocks: Iterable[str], first: int, skip: int, width: int) -> Iterator[tuple[int, str, int]]:
    """From line `first` on: its number, `width` characters after the first `skip`, and its full length."""
    number, kept, length, unended = 1, "", 0, False
    for block in blocks:
        unended = not block.endswith("\n")
        if number < first and number + (ends := block.count("\n")) < first:
            number += ends
            continue
        for index, piece in enumerate(block.split("\n")):
            if index:
                if number >= first:
                    yield number, kept, length
                number, kept, length = number + 1, "", 0
            if number >= first:
                kept += piece[max(0, skip - length) : max(0, skip + width - length)]
                length += len(piece)
    total = number - 1 + unended
    if first > max(total, 1):
        raise ToolError(f"Line {first} is past the end: the file has {count(total, 'line')}.")
    if unended:
        yield number, kept, length
