"""A Jupyter notebook as text: each cell's source under a line that names it, and then its output in short."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from deeppilot.core.ports import ToolError
from deeppilot.core.values import Json
from deeppilot.workspace.files.diffs import split_lines
from deeppilot.workspace.files.textfile import STRAY, Change, TextFile

HOW_TO_EDIT = (
    "edit works on this text, but not on the out| lines. A line <cell: code> or <cell: markdown> starts a cell."
)
EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
CELL_HEADER = re.compile(r"(?m)^<cell(?: (\d{1,9}))?: (code|markdown|raw)>$")
_OUTPUT_LINE = re.compile(r"(?m)^out\|.*")
_OUTPUT_LEFT_OUT = "out| …"
_OUTPUT_LINES, _OUTPUT_WIDTH = 40, 300
_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


def is_notebook_name(path: str | Path) -> bool:
    return str(path).lower().endswith(".ipynb")


def parse_notebook(text: str) -> Json:
    """ValueError, saying why, unless it is a notebook of format 4."""
    try:
        notebook = json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not (isinstance(notebook, dict) and isinstance(notebook.get("cells"), list)):
        raise ValueError("it has no list of cells")
    for number, cell in enumerate(notebook["cells"], 1):
        if not (isinstance(cell, dict) and cell.get("cell_type") in ("code", "markdown", "raw")):
            raise ValueError(f"cell {number} has no valid cell_type")
        source = cell.get("source")
        if not (isinstance(source, str | list) and all(isinstance(part, str) for part in source)):
            raise ValueError(f"cell {number} has no text as its source")
    return notebook


def cells_as_text(text: str) -> str | None:
    """None if it is no notebook."""
    try:
        return _view(parse_notebook(text))
    except ValueError:
        return None


def _view(notebook: Json) -> str:
    lines = []
    for number, cell in enumerate(notebook["cells"], 1):
        lines += [f"<cell {number}: {cell['cell_type']}>", _joined(cell["source"])]
        outputs = cell.get("outputs")
        shown = [line for output in (outputs if isinstance(outputs, list) else []) for line in _output(output)]
        if (surplus := len(shown) - _OUTPUT_LINES) > 1:
            shown[_OUTPUT_LINES // 2 : -_OUTPUT_LINES // 2] = [f"[{surplus:,} lines left out]"]
        lines += (f"out| {line}" for line in shown)
    return "".join(f"{line}\n" for line in lines)


def _joined(text: Any) -> str:
    joined = "".join(map(str, text)) if isinstance(text, list) else str(text)
    return re.sub("[\ud800-\udfff]", STRAY, joined).replace("\r\n", "\n")


def _output(output: Any) -> Iterator[str]:
    if not isinstance(output, dict):
        return
    data = output["data"] if isinstance(output.get("data"), dict) else {}
    if isinstance(output.get("traceback"), list):
        text = "\n".join(map(_joined, output["traceback"])) or f"{output.get('ename')}: {output.get('evalue')}"
    else:
        text = _joined(output.get("text") or data.get("text/plain") or "")
    for line in _COLOURS.sub("", text).splitlines():
        yield line if len(line) <= _OUTPUT_WIDTH else f"{line[:_OUTPUT_WIDTH]}…"
    if others := [kind for kind in data if kind != "text/plain"]:
        yield f"[{', '.join(others)}: not shown]"


class NotebookFile:
    """Stands in for a `TextFile` in an edit. `text` has the lines that `read` shows, with the outputs blanked."""

    def __init__(self, file: TextFile) -> None:
        """ValueError if it is no notebook, or one whose sources could be taken for our own marks."""
        self._file, self._notebook = file, parse_notebook(file.text)
        self.data, self.charset = file.data, file.charset
        sources = "\n".join(_joined(cell["source"]) for cell in self._notebook["cells"])
        if CELL_HEADER.search(sources) or _OUTPUT_LINE.search(sources):
            raise ValueError("a cell holds a line that marks cells or outputs")
        self.text = self.plain(_view(self._notebook))

    def plain(self, given: str) -> str:
        return _OUTPUT_LINE.sub(_OUTPUT_LEFT_OUT, given.replace("\r\n", "\n"))

    def after(self, changes: Iterable[Change]) -> NotebookFile:
        pieces: list[str] = []
        position = 0
        for start, end, new in changes:
            pieces += self.text[position:start], new
            position = end
        notebook = self._notebook | {"cells": self._cells("".join((*pieces, self.text[position:])))}
        if notebook == self._notebook:
            return self
        changed = self._file.after([Change(0, len(self._file.text), _written_like(self._file.text, notebook))])
        try:
            return NotebookFile(changed)
        except ValueError as error:
            raise ToolError(f"Nothing was changed, since {error}.") from None

    def _cells(self, text: str) -> list[Json]:
        before, *parts = CELL_HEADER.split(text.replace(f"\n{_OUTPUT_LEFT_OUT}", ""))
        if before.strip():
            raise ToolError(f"That would leave text outside any cell. {HOW_TO_EDIT}")
        sources = [source.removeprefix("\n").removesuffix("\n") for source in parts[2::3]]
        unused = dict(enumerate(self._notebook["cells"], 1))
        # A cell keeps its id, metadata and output: by its number and source, else by its source, else by its number.
        origins: dict[int, Json] = {}
        for same_number, same_source in ((True, True), (False, True), (True, False)):
            for place, (label, source) in enumerate(zip(parts[::3], sources, strict=True)):
                if label and place not in origins:
                    for number in [int(label)] if same_number else list(unused):
                        if number in unused and (not same_source or _joined(unused[number]["source"]) == source):
                            origins[place] = unused.pop(number)
                            break
        return [
            self._cell(origins.get(place), *cell) for place, cell in enumerate(zip(parts[1::3], sources, strict=True))
        ]

    def _cell(self, origin: Json | None, kind: str, source: str) -> Json:
        if origin is None or origin["cell_type"] != kind:
            cell: Json = {"cell_type": kind, "metadata": {}, "source": split_lines(source)}
            if kind == "code":
                cell |= {"execution_count": None, "outputs": []}
            if self._notebook.get("nbformat_minor") not in (None, 0, 1, 2, 3, 4):  # Older formats allow no id.
                cell["id"] = os.urandom(4).hex()
            cell |= {name: value for name, value in (origin or {}).items() if name in ("id", "metadata")}
            return dict(sorted(cell.items()))
        if _joined(origin["source"]) == source:
            return origin
        return origin | {"source": source if isinstance(origin["source"], str) else split_lines(source)}


def _written_like(old: str, notebook: Json) -> str:
    """With the old text's indentation and escapes, so that git shows only the cells that changed."""
    indented = re.match(r"\s*\{\n([ \t]*)", old)
    compact = not indented and '"cells":[' in old
    text = json.dumps(
        notebook,
        indent=indented[1] if indented else None,
        separators=(",", ":") if compact else None,
        ensure_ascii=old.isascii() and bool(re.search(r"(?<!\\)\\u(?!00[0-7])", old)),
    )
    return text + old[len(old.rstrip()) :]
