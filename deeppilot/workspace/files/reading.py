"""A page of a file, a folder's listing or an image: what `read` returns and `@path` attaches."""

from __future__ import annotations

import base64
import io
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from deeppilot.charsets import Charset, detect
from deeppilot.core.plurals import count
from deeppilot.core.ports import ToolError
from deeppilot.core.values import Attachment, Observation
from deeppilot.workspace.files.opening import digest, open_regular, read_whole, stamp
from deeppilot.workspace.files.textfile import BLOCK_BYTES, is_binary, text_blocks
from deeppilot.workspace.paths import Workspace

PAGE_BYTES = 50_000
PAGE_LINES = 2_000
LINE_CHARACTERS = 2_000
IMAGE_BYTES = 5_000_000
_IMAGE = re.compile(
    rb"(?s)(?P<png>\x89PNG\r\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a.{0,9}\0)|(?P<webp>RIFF....WEBP)"
)


@dataclass(frozen=True)
class Window:
    """Lines and columns count from 1. With a column, only that one line is shown, from there on."""

    offset: int = 1
    limit: int = PAGE_LINES
    column: int | None = None


def attach(workspace: Workspace, path: Path, first: int | None = None, last: int | None = None) -> Attachment:
    """Lines `first` to `last`, both included, as far as they fit a page."""
    start, name = max(first or 1, 1), workspace.display(path)
    if last is not None and last < start:
        raise ToolError(f"{name}: the range {start}-{last} ends before it starts.")
    shown = read(workspace, workspace.resolve(str(path)), Window(start, last - start + 1 if last else PAGE_LINES))
    if first or last:
        name += f":{start}-{last or ''}"
    return shown.images[0] if shown.images else Attachment(name, shown.text)


def read(workspace: Workspace, path: Path, window: Window) -> Observation:
    name = workspace.display(path)
    try:
        if path.is_dir():
            return _listing(path, name, window)
        with open_regular(path) as file:
            return _content(file, path, name, window)
    except FileNotFoundError:
        raise ToolError(f"{name} does not exist.{_similar(workspace, path)}") from None
    except OSError as error:
        raise ToolError(f"{name} cannot be read: {error.strerror}.") from None


def sample(file: BinaryIO) -> bytes:
    """The start of a file too large to judge whole, not ending in half a character."""
    file.seek(0)
    head = file.read(BLOCK_BYTES)
    return head if b"\0" in head[:512] else head[: head.rfind(b"\n") + 1] or head


def _content(file: BinaryIO, path: Path, name: str, window: Window) -> Observation:
    data = read_whole(file)
    head, size = (sample(file), os.fstat(file.fileno()).st_size) if data is None else (data, len(data))
    if image := _IMAGE.match(head):
        if size > IMAGE_BYTES:
            raise ToolError(f"{name} is an image of {size:,} bytes, and the limit is {IMAGE_BYTES:,}. Scale it down.")
        url = f"data:image/{image.lastgroup};base64,{base64.b64encode(head).decode()}"
        return Observation(f"The image {name} is attached.", summary="image", images=(Attachment(name, image=url),))
    if is_binary(head, detect(head[:8000])):
        line = head.count(b"\n", 0, head.find(b"\0")) + 1
        cause = f"line {line} holds a NUL byte" if b"\0" in head else "it is full of control codes"
        raise ToolError(f"{name} is a binary file of {size:,} bytes, not text: {cause}.")
    charset = detect(head)
    if data is None:
        seen = stamp(file)
        page = _page(text_blocks(file, charset), window, f"a file of {size:,} bytes")
    else:
        seen, blocks = digest(data), list(text_blocks(io.BytesIO(data), charset))
        total = sum(block.count("\n") for block in blocks) + bool(blocks and not blocks[-1].endswith("\n"))
        page = _page(blocks, window, f"{total:,}")
    summary = page.summary if charset.name == Charset().name else f"{page.summary}, {charset.name}"
    return replace(page, summary=summary, seen={str(path): seen})


def _page(blocks: Iterable[str], window: Window, whole: str) -> Observation:
    skip = (window.column or 1) - 1
    limit = 1 if window.column else min(window.limit, PAGE_LINES)
    rows: list[str] = []
    room = PAGE_BYTES
    for number, text, length in _lines(blocks, window.offset, skip, PAGE_BYTES if limit == 1 else LINE_CHARACTERS):
        text = text.encode()[:PAGE_BYTES].decode(errors="ignore")
        row, reached = f"{number}\t{text}", skip + len(text)
        if reached < length:
            row += f"… [{length - reached:,} more characters: read with offset={number}, column={reached + 1}]"
        elif skip and not text and not rows:
            raise ToolError(f"Line {number} has only {count(length, 'character')}.")
        room -= len(row.encode()) + 1
        if rows and (room < 0 or len(rows) == limit):
            note = f"[Lines {window.offset}-{number - 1} of {whole}. Continue with offset={number}.]"
            return Observation("\n".join((*rows, note)), summary=f"lines {window.offset}–{number - 1}")
        rows.append(row)
    return Observation("\n".join(rows) or "[The file is empty.]", summary=count(len(rows), "line"))


def _lines(blocks: Iterable[str], first: int, skip: int, width: int) -> Iterator[tuple[int, str, int]]:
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


def _listing(folder: Path, name: str, window: Window) -> Observation:
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    start = window.offset - 1
    if start and start >= len(entries):
        raise ToolError(f"Entry {window.offset} is past the end: {name} has {len(entries):,}.")
    rows = fitting(map(_entry, entries[start : start + min(window.limit, PAGE_LINES)]))
    if (end := start + len(rows)) < len(entries):
        rows.append(f"[Entries {window.offset}-{end} of {len(entries):,}. Continue with offset={end + 1}.]")
    return Observation("\n".join(rows) or "[The folder is empty.]", summary=count(len(entries), "entry", "entries"))


def fitting(rows: Iterable[str]) -> list[str]:
    """The first rows, as many as fit a page."""
    kept, room = [], PAGE_BYTES
    for row in rows:
        room -= len(row.encode(errors="replace")) + 1
        if room < 0:
            break
        kept.append(row)
    return kept


def one_line(name: str) -> str:
    """A file's name, such that it cannot pass for two."""
    return name.replace("\n", "\\n").replace("\r", "\\r")


def _entry(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return one_line(f"{entry.name} -> {os.readlink(entry)}")
    return one_line(entry.name) + "/" * entry.is_dir()


def _similar(workspace: Workspace, path: Path) -> str:
    """Only inside the workspace: leave to read one file elsewhere is no leave to list its folder."""
    import difflib

    if not workspace.contains(path.parent):
        return ""
    try:
        with os.scandir(path.parent) as entries:
            names = difflib.get_close_matches(path.name, [entry.name for entry in islice(entries, 2000)], cutoff=0.7)
    except OSError:
        return ""
    return f" Similar names in its folder: {', '.join(names)}" if names else ""
