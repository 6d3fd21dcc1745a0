"""The lines that match in the files that `finding` picked. One matcher decides, whichever program did the picking."""

from __future__ import annotations

import io
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from deeppilot.charsets import detect
from deeppilot.core.ports import ToolError
from deeppilot.workspace.files.matching import excerpt
from deeppilot.workspace.files.opening import open_regular, read_whole
from deeppilot.workspace.files.reading import sample
from deeppilot.workspace.files.textfile import BLOCK_BYTES, is_binary, text_blocks
from deeppilot.workspace.search.file_names import SEARCH_SECONDS

MOST_MATCHES = 200
_WIDTH = 300
_OVERLAP = 10_000


@dataclass
class Found:
    matches: list[tuple[Path, int, str]] = field(default_factory=list)
    withheld: int = 0
    unsearched: int = 0
    """Files after the one at which the search stopped."""
    timed_out: bool = False


class Search:
    """One search for one pattern. Its methods block, so they belong in a thread; `stop` ends them early."""

    def __init__(self, pattern: str) -> None:
        # Unlike `re`, this can be given a time limit, and lets the screen go on meanwhile.
        import regex

        try:
            self._pattern = regex.compile(pattern, regex.MULTILINE)
        except (regex.error, RecursionError, OverflowError, ValueError) as error:
            raise ToolError(f"The pattern is no valid regular expression: {error}. Escape ( [ {{ with \\.") from None
        self._deadline = float("inf")

    def stop(self) -> None:
        self._deadline = 0

    def file(self, path: Path) -> Found:
        return self._gather([str(path)], lambda _: False, named=True)

    def files(self, paths: list[str], withhold: Callable[[Path], bool]) -> Found:
        return self._gather(paths, withhold, named=False)

    def _gather(self, paths: list[str], withhold: Callable[[Path], bool], named: bool) -> Found:
        """Finds one match more than are shown, to know that there are more."""
        self._deadline = min(self._deadline, time.monotonic() + SEARCH_SECONDS)
        found = Found()
        for done, name in enumerate(paths, 1):
            try:
                lines = list(islice(self._in_file(name, named), MOST_MATCHES + 1 - len(found.matches)))
            except TimeoutError:
                found.timed_out, lines = True, []
            except (OSError, ToolError):
                if named:
                    raise
                continue
            if lines and withhold(path := Path(name)):
                found.withheld += 1
            elif lines:
                found.matches += ((path, number, text) for number, text in lines)
            if found.timed_out or len(found.matches) > MOST_MATCHES:
                found.unsearched = len(paths) - done
                break
        return found

    def _in_file(self, path: str, named: bool) -> Iterator[tuple[int, str]]:
        self._time_left()
        with open_regular(path) as file:
            if not named and _has_nul(os.pread(file.fileno(), 8000, 0)):
                return
            data = read_whole(file)
            head = sample(file) if data is None else data
            if not named and _has_nul(head):
                return
            charset = detect(head)
            if is_binary(head, charset) or (not named and charset.name.startswith("utf-32")):
                raise ToolError(f"{os.path.basename(path)} is a binary file, not text.")
            yield from self._in_text(text_blocks(file if data is None else io.BytesIO(data), charset))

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


def _has_nul(data: bytes) -> bool:
    """What makes a file binary to rg, and so to every search of a folder."""
    return b"\0" in data and not data.startswith((b"\xff\xfe", b"\xfe\xff"))


def _ended(blocks: Iterable[str]) -> Iterator[str]:
    block = "\n"
    for block in blocks:
        yield block
    if not block.endswith("\n"):
        yield "\n"
