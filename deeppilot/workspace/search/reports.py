"""What `grep` tells the model: the lines, files or counts that fit a page, and a true account of the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from deeppilot.core.plurals import count
from deeppilot.workspace.files.pages import fitting
from deeppilot.workspace.search.file_contents import Found, lines_at

MOST_FILES = 500
_FILES_IN_A_NOTE = 30


@dataclass(frozen=True)
class Report:
    found: Found
    name: Callable[[Path], str]
    room: int

    def total(self) -> str:
        """Such as "369 matches in 12 files"."""
        matches = count(sum(self.found.counts.values()), "match", "matches")
        total = f"{matches} in {count(len(self.found.counts), 'file')}"
        return f"at least {total}" if self.found.unsearched or self.found.timed_out else total

    def files(self, with_counts: bool, skip: int, most: int) -> list[str]:
        listed = list(self.found.counts.items())[skip : skip + min(most, MOST_FILES)]
        rows = fitting((f"{self.name(path)}:{n}" if with_counts else self.name(path) for path, n in listed), self.room)
        if (end := skip + len(rows)) < len(self.found.counts):
            rows.append(f"[Files {skip + 1}-{end} of {len(self.found.counts):,}. Continue with offset={end}.]")
        return [*rows, f"[{self.total()}.]"] if with_counts or not rows else rows

    def lines(self, before: int, after: int, skip: int) -> list[str]:
        """`skip` is how many matches came before those that were kept."""
        total = sum(self.found.counts.values())
        pieces = fitting(self._pieces(before, after), self.room)
        if not skip and len(pieces) == total:
            return pieces
        by_file = self._counts_by_file()
        pieces = fitting(pieces, self.room - len(by_file.encode(errors="replace")))
        end = skip + len(pieces)
        shown = f"Matches {skip + 1}-{end} are shown" if pieces else "None is that far on"
        go_on = f" Narrow pattern or path, or continue with offset={end}." if end < total else ""
        return [*pieces, f"[{self.total()}. {shown}.{go_on} By file: {by_file}]"]

    def _counts_by_file(self) -> str:
        largest = self.found.counts.most_common(_FILES_IN_A_NOTE)
        entries = fitting((f"{self.name(path)}: {number:,}" for path, number in largest), self.room // 4)
        others = len(self.found.counts) - len(entries)
        return ", ".join(entries) + (f", and {count(others, 'more file')}" if others else "")

    def _pieces(self, before: int, after: int) -> Iterator[str]:
        """One for each match, with the lines round it that no other piece has. They are marked as grep marks them."""
        separator = ""
        for path, in_file in groupby(self.found.matches, lambda match: match.path):
            name, matches = self.name(path), list(in_file)
            if not (before or after):
                yield from (f"{name}:{match.number}:{match.text}" for match in matches)
                continue
            wanted = {n for match in matches for n in range(max(1, match.number - before), match.number + after + 1)}
            lines, done = lines_at(path, wanted), -1
            for match, following in zip(matches, [*matches[1:], None], strict=True):
                first = max(1, match.number - before, done + 1)
                last = min(match.number + after, following.number - 1) if following else match.number + after
                rows = [
                    f"{name}:{n}:{match.text}" if n == match.number else f"{name}-{n}-{lines[n]}"
                    for n in range(first, last + 1)
                    if n == match.number or n in lines
                ]
                yield (separator if first > done + 1 else "") + "\n".join(rows)
                separator, done = "--\n", last
