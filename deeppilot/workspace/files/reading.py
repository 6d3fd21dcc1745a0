"""A page of a file, a folder's listing or an image: what `read` returns and `@path` attaches."""

from __future__ import annotations

import base64
import io
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from deeppilot.charsets import Charset, detect
from deeppilot.core.phrases import Phrase
from deeppilot.core.plurals import count
from deeppilot.core.ports import ToolError
from deeppilot.core.values import Attachment, Observation
from deeppilot.workspace.files.notebooks import HOW_TO_EDIT, cells_as_text, is_notebook_name
from deeppilot.workspace.files.opening import WHOLE_BYTES, digest, open_regular, read_whole, stamp
from deeppilot.workspace.files.pages import PAGE_LINES, Window, fitting, one_line, page
from deeppilot.workspace.files.pdfs import Pdf, is_pdf
from deeppilot.workspace.files.seen import in_part
from deeppilot.workspace.files.textfile import BLOCK_BYTES, is_binary, text_blocks
from deeppilot.workspace.paths import Workspace

IMAGE_BYTES = WHOLE_BYTES
_IMAGE = re.compile(
    rb"(?s)(?P<png>\x89PNG\r\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a.{0,9}\0)|(?P<webp>RIFF....WEBP)"
)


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
        raise ToolError(missing(workspace, path)) from None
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
        return Observation(
            f"The image {name} is attached.", summary=Phrase("tools.image"), images=(Attachment(name, image=url),)
        )
    if is_pdf(head):
        if window.offset < 0:
            raise ToolError('For the end of a PDF, give its pages, such as pages="9-".')
        pdf = Pdf(file if data is None else io.BytesIO(data), name)
        shown = page(pdf.text(window.pages), window, f"a PDF with {count(pdf.page_count, 'page')}")
        return Observation(shown.text, summary=Phrase("tools.in_format", part=shown.summary, format="PDF"))
    if window.pages:
        raise ToolError(f"{name} is no PDF, so it has no pages. Give offset and limit in lines.")
    if is_binary(head, detect(head[:8000])):
        line = head.count(b"\n", 0, head.find(b"\0")) + 1
        cause = f"line {line} holds a NUL byte" if b"\0" in head else "it is full of control codes"
        raise ToolError(f"{name} is a binary file of {size:,} bytes, not text: {cause}.")
    charset, note = detect(head), ""
    if data is None:
        fingerprint, whole = stamp(file), f"a file of {size:,} bytes"
        blocks: Iterable[str] = text_blocks(file, charset)
    else:
        fingerprint, text = digest(data), "".join(text_blocks(io.BytesIO(data), charset))
        if is_notebook_name(path) and (cells := cells_as_text(text)):
            text, note = cells, f"[A notebook, shown as its cells. {HOW_TO_EDIT}]\n"
        total = text.count("\n") + (0 if text.endswith("\n") or not text else 1)
        blocks, whole = (text[at : at + BLOCK_BYTES] for at in range(0, len(text), BLOCK_BYTES)), f"{total:,}"
    if window.offset < 0:
        if data is None:
            raise ToolError(f"{name} is too large to count lines from its end. Use tail.")
        window = replace(window, offset=max(1, total + window.offset + 1))
    shown = page(blocks, window, whole)
    summary = shown.summary
    if charset.name != Charset().name:
        summary = Phrase("tools.in_format", part=summary, format=charset.name)
    seen = fingerprint if shown.is_whole else in_part(fingerprint)
    return Observation(note + shown.text, summary=summary, seen={str(path): seen})


def _listing(folder: Path, name: str, window: Window) -> Observation:
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    start = window.offset - 1 if window.offset > 0 else max(0, len(entries) + window.offset)
    if start and start >= len(entries):
        raise ToolError(f"Entry {window.offset} is past the end: {name} has {len(entries):,}.")
    rows = fitting(map(_entry, entries[start : start + min(window.limit, PAGE_LINES)]), window.room)
    if (end := start + len(rows)) < len(entries):
        rows.append(f"[Entries {start + 1}-{end} of {len(entries):,}. Continue with offset={end + 1}.]")
    return Observation("\n".join(rows) or "[The folder is empty.]", summary=Phrase("tools.entries", count=len(entries)))


def _entry(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return one_line(f"{entry.name} -> {os.readlink(entry)}")
    return one_line(f"{entry.name}/" if entry.is_dir() else entry.name)


def missing(workspace: Workspace, path: Path) -> str:
    return f"{workspace.display(path)} does not exist.{_similar(workspace, path)}"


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
    return f" Similar names in its folder: {', '.join(names)}." if names else ""
