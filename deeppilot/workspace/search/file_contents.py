"""The lines that match in the files that `find_files` picked. One matcher decides, whichever program picked."""

from __future__ import annotations

import io
import os
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from deeppilot.charsets import detect
from deeppilot.core.ports import ToolError
from deeppilot.workspace.files.matching import excerpt
from deeppilot.workspace.files.notebooks import cells_as_text, is_notebook_name
from deeppilot.workspace.files.opening import open_regular, read_whole
from deeppilot.workspace.files.pages import lines_of
from deeppilot.workspace.files.pdfs import Pdf, is_pdf
from deeppilot.workspace.files.reading import sample
from deeppilot.workspace.files.textfile import BLOCK_BYTES, is_binary, text_blocks
from deeppilot.workspace.search.file_names import SEARCH_SECONDS

MOST_MATCHES = 200
MOST_COUNTED = 20_000
_WIDTH = 300
_OVERLAP = 10_000


class Line(NamedTuple):
    path: Path
    number: int
    text: str


@dataclass
class Found:
    matches: list[Line] = field(default_factory=list)
    """Only those that were asked for."""
    counts: Counter[Path] = field(default_factory=Counter)
    withheld: int = 0
    unsearched: int = 0
    """Files from the one at which the search stopped."""
    timed_out: bool = False


@dataclass(frozen=True)
class Extent:
    """How much of what matches is wanted."""

    kept: range = range(MOST_MATCHES)
    """The matches whose text is needed, counted from 0."""
    most_counted: int = MOST_COUNTED
    first_only: bool = False
    """One match in a file is enough."""


class Search:
    """One search for one pattern. Its methods block, so they belong in a thread; `stop` ends them early."""

    def __init__(self, pattern: str, extent: Extent) -> None:
        # Unlike `re`, this can be given a time limit, and lets the screen go on meanwhile.
        import regex

        try:
            self._pattern = regex.compile(pattern, regex.MULTILINE)
        except (regex.error, RecursionError, OverflowError, ValueError) as error:
            raise ToolError(f"The pattern is no valid regular expression: {error}. Escape ( [ {{ with \\.") from None
        self._extent = extent
        self._deadline = float("inf")

    def stop(self) -> None:
        self._deadline = 0

    def file(self, path: Path) -> Found:
        return self._gather([str(path)], lambda _: False, named=True)

    def files(self, paths: list[str], withhold: Callable[[Path], bool]) -> Found:
        return self._gather(paths, withhold, named=False)

    def _gather(self, paths: list[str], withhold: Callable[[Path], bool], named: bool) -> Found:
        self._deadline = min(self._deadline, time.monotonic() + SEARCH_SECONDS)
        found, extent, total = Found(), self._extent, 0
        for done, name in enumerate(paths):
            path = Path(name)
            try:
                self._time_left()
                for number, text in self._in_text(_text_of(name, named)):
                    if path not in found.counts and withhold(path):
                        found.withheld += 1
                        break
                    if total >= extent.most_counted:
                        found.unsearched = len(paths) - done
                        return found
                    if total in extent.kept:
                        found.matches.append(Line(path, number, text))
                    found.counts[path] += 1
                    total += 1
                    if extent.first_only:
                        break
            except TimeoutError:
                found.timed_out, found.unsearched = True, len(paths) - done
                break
            except (OSError, ToolError):
                if named:
                    raise
        return found

    def _in_text(self, blocks: Iterable[str]) -> Iterator[tuple[int, str]]:
        number, rest, before, reported = 1, "", 0, 0
        for block in _ended(blocks):
            text = rest + block
            end = text.rfind("\n") + 1
            # A line that outgrows memory's share is searched in overlapping parts.
            endless = not end and len(text) > 4 * BLOCK_BYTES
            end = len(text) if endless else end
            position = counted = 0
            while position < end and (hit := self._pattern.search(text, position, end, timeout=self._time_left())):
                if hit.start() >= end:
                    break
                start = text.rfind("\n", 0, hit.start()) + 1
                position = text.find("\n", hit.start()) + 1 or end + 1
                number, counted = number + text.count("\n", counted, start), start
                line = text[start : position - 1]
                # What was found may run over several lines, and then does not count.
                if number > reported and (hit := self._pattern.search(line, timeout=self._time_left())):
                    reported = number
                    yield number, excerpt(line, hit.start(), _WIDTH, 0 if start else before)
            number += text.count("\n", counted, end)
            if endless:
                rest, before = text[-_OVERLAP:], before + end - _OVERLAP
            else:
                rest, before = text[end:], 0 if end else before

    def _time_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return min(left, 5)  # One block never takes this long, unless the pattern backtracks without end.


def lines_at(path: Path, numbers: Collection[int]) -> dict[int, str]:
    """Those of them that the file has."""
    lines = {}
    with suppress(OSError, ToolError):  # It has changed since it was searched.
        last = max(numbers)
        for number, text, length in lines_of(_text_of(str(path), named=True), min(numbers), 0, _WIDTH):
            if number > last:
                break
            if number in numbers:
                lines[number] = text if length <= _WIDTH else f"{text}…"
    return lines


def _text_of(path: str, named: bool) -> Iterator[str]:
    """The lines that `read` shows, in blocks. `named` is for a file that the model picked out."""
    with open_regular(path) as file:
        start = os.pread(file.fileno(), 8000, 0)
        if is_pdf(start):
            yield from Pdf(file, os.path.basename(path)).text() if named else ()
            return
        if not named and _has_nul(start):
            return
        data = read_whole(file)
        head = sample(file) if data is None else data
        if not named and _has_nul(head):
            return
        charset = detect(head)
        if is_binary(head, charset) or (not named and charset.name.startswith("utf-32")):
            raise ToolError(f"{os.path.basename(path)} is a binary file, not text.")
        blocks = text_blocks(file if data is None else io.BytesIO(data), charset)
        if data is not None and is_notebook_name(path):
            text = "".join(blocks)
            yield cells_as_text(text) or text
        else:
            yield from blocks


def _has_nul(data: bytes) -> bool:
    """What makes a file binary to rg, and so to every search of a folder."""
    return b"\0" in data and not data.startswith((b"\xff\xfe", b"\xfe\xff"))


def _ended(blocks: Iterable[str]) -> Iterator[str]:
    block = "\n"
    for block in blocks:
        yield block
    if not block.endswith("\n"):
        yield "\n"
