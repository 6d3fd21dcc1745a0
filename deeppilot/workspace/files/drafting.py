"""Works out what an edit or a write would make of a file, and what the model is told of it. Nothing is written."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from deeppilot.charsets import Charset, detect
from deeppilot.core.masking import MASK, masked
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import CallContext, ToolError
from deeppilot.core.values import FileChange, Observation
from deeppilot.workspace.files import notebooks, opening
from deeppilot.workspace.files.diffs import changed_ranges, file_change
from deeppilot.workspace.files.matching import SHOWN_LINES, SHOWN_WIDTH, NotFoundError, excerpt
from deeppilot.workspace.files.notebooks import NotebookFile
from deeppilot.workspace.files.replacing import Document, Revision
from deeppilot.workspace.files.seen import Knowledge, in_part
from deeppilot.workspace.files.syntax_check import syntax_warning
from deeppilot.workspace.files.textfile import TextFile, is_binary


@dataclass(frozen=True)
class Wanted:
    """What a call asks to be done to a file."""

    revise: Callable[[Document], Revision]
    may_create: bool
    content: str | None = None
    """The whole new text, if it replaces all that was there."""


@dataclass(frozen=True)
class Draft:
    old: bytes | None
    new: bytes
    change: FileChange
    observation: Observation


def load(path: Path, name: str) -> bytes | None:
    """None if there is no such file."""
    try:
        with opening.open_regular(path) as file:
            data = opening.read_whole(file)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError(f"{name} cannot be opened: {error.strerror}.") from None
    if data is None:
        raise _too_large(name)
    return data


def draft(path: Path, name: str, data: bytes | None, wanted: Wanted, context: CallContext) -> Draft:
    """Its messages quote the file, so the model must be one that may read it."""
    file = TextFile(b"", Charset()) if data is None else _changeable(data, path, name)
    is_notebook = notebooks.is_notebook_name(path)
    old, revision = _revise_notebook(file, wanted, name) if is_notebook else (file, wanted.revise(file))
    new = revision.document
    if len(new.data) > opening.WHOLE_BYTES:
        raise _too_large(name)
    before, after = masked(old.text, context.keys), masked(new.text, context.keys)
    only_speaks_of_masks = MASK in old.text and before == old.text
    if new.text.count(MASK) > old.text.count(MASK) and not only_speaks_of_masks:
        raise ToolError(f"{MASK} only stands for a key, and would be written in its place. Edit around that text.")

    known = Knowledge(path, context.seen.get(str(path)), opening.digest(file.data), before, context.messages)
    if wanted.content is not None and data:
        _refuse_blind_write(known, after, name)
    change = file_change(name, None if data is None else before, after)
    if not change.diff:  # Only line ends differ, or what a notebook holds beside its cells' text.
        raw = [masked(each.decode(file.charset.name, "replace"), context.keys) for each in (file.data, new.data)]
        change = file_change(name, None if data is None else raw[0], raw[1])

    counts = f"+{change.added} −{change.removed}"
    warning = syntax_warning(path.suffix, None if data is None else before, after)
    outdated = bool(data) and known.is_outdated
    shows = new.data != data and (revision.surprising or outdated or (bool(warning) and wanted.content is None))
    done = f"{'Created' if data is None else 'Changed'} {name} ({counts})."
    lines = [
        f"{name} already has this content." if new.data == data else done,
        "The file had also changed since you read it." if outdated else "",
        revision.remark,
        "Outputs are still those of the last run." if isinstance(old, NotebookFile) and "\nout|" in after else "",
        warning,
        _new_lines(change.diff, context.room) if shows else "",
    ]
    fingerprint = opening.digest(new.data)
    knows_all = wanted.content is not None or not data or known.is_complete
    observation = Observation(
        "\n".join(filter(None, lines)),
        summary=Phrase("tools.syntax_error", counts=counts) if warning else counts,
        seen={str(path): fingerprint if knows_all else in_part(fingerprint)},
    )
    return Draft(data, new.data, change, observation)


def _too_large(name: str) -> ToolError:
    return ToolError(f"{name} is too large to change: the limit is {opening.WHOLE_BYTES:,} bytes. Use a command.")


def _changeable(data: bytes, path: Path, name: str) -> TextFile:
    if not (os.access(path, os.W_OK) and path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)):
        raise ToolError(f"{name} is read-only.")
    charset = detect(data)
    if is_binary(data, charset):
        raise ToolError(f"{name} is a binary file, not text.")
    if data.startswith(b"%PDF-"):
        raise ToolError(f"{name} is a PDF. Its text can be read, but not changed.")
    return TextFile(data, charset)


def _revise_notebook(file: TextFile, wanted: Wanted, name: str) -> tuple[Document, Revision]:
    """By its cells where that fits, and otherwise as JSON. Gives the form that was revised too."""
    as_cells = wanted.content is None or bool(notebooks.CELL_HEADER.match(wanted.content))
    start = TextFile(notebooks.EMPTY.encode(), Charset()) if as_cells and wanted.content and not file.data else file
    try:
        cells = NotebookFile(start)
    except ValueError:
        cells = None
    if cells and as_cells:
        try:
            return cells, wanted.revise(cells)
        except NotFoundError as not_in_cells:
            try:
                revision = wanted.revise(file)
            except NotFoundError:
                raise not_in_cells from None
    else:
        revision = wanted.revise(file)
    try:
        notebooks.parse_notebook(revision.document.text)
    except ValueError as error:
        # One that is broken already may be mended step by step.
        if not file.data or notebooks.cells_as_text(file.text) is not None:
            raise ToolError(f"Nothing was changed, since {name} would be no valid notebook: {error}.") from None
    if cells and not as_cells:
        # What a write drops is judged, and shown, by the cells.
        assert isinstance(revision.document, TextFile)
        try:
            return cells, revision._replace(document=NotebookFile(revision.document))
        except ValueError:
            pass
    return file, revision


def _refuse_blind_write(known: Knowledge, new_text: str, name: str) -> None:
    if known.text == new_text:
        return
    if known.is_outdated:
        raise ToolError(f"{name} has changed since you read it. Read it again.")
    if not known.unseen_lines:
        return
    lines = known.text.split("\n")
    ranges = changed_ranges(lines, new_text.split("\n"))
    dropped = [number for each in ranges for number in range(each.start, each.end) if number in known.unseen_lines]
    if not dropped:
        return
    which = (
        f"line {dropped[0] + 1}"
        if len(dropped) == 1
        else f"{len(dropped):,} lines, {dropped[0] + 1} to {dropped[-1] + 1},"
    )
    refusal = f"Nothing was written: it would drop {which} of {name}, which you have not seen."
    if len(dropped) > SHOWN_LINES or any(len(lines[number]) > SHOWN_WIDTH for number in dropped):
        raise ToolError(f"{refusal} Read it first, from offset={dropped[0] + 1}, or change a part with edit.")
    rows = "\n".join(f"{number + 1}\t{lines[number]}" for number in dropped)
    raise ToolError(f"{refusal} Read this first, and write again if it should go:\n{rows}")


def _new_lines(diff: str, room: int) -> str:
    rows: list[str] = []
    room -= 500  # For the sentences round them.
    for row in _numbered(diff.split("\n")):
        room -= len(row.encode(errors="replace")) + 1
        if len(rows) == 2 * SHOWN_LINES or (rows and room < 0):
            rows.append("[There are more changes below.]")
            break
        rows.append(row)
    return "\n".join(("It now reads:", *rows)) if rows else ""


def _numbered(diff: Iterable[str]) -> Iterable[str]:
    """A diff's new side, as `read` would show it."""
    number = 0
    for line in diff:
        if line.startswith("@@"):
            yield from ["…"] if number else []
            number = int(line.split("+")[1].split()[0].split(",")[0])
        elif line.startswith((" ", "+")):
            yield f"{number}\t{excerpt(line[1:], 0, SHOWN_WIDTH)}"
            number += 1
