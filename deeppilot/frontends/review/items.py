"""The things that a review goes through: each hunk, or a whole file where it has no hunks to show."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from deeppilot.undo.standing import Hunk, StandingFile

_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@.*\n")


@dataclass(frozen=True, eq=False)
class ReviewItem:
    file: StandingFile
    hunk: Hunk | None

    @property
    def calls(self) -> tuple[str, ...]:
        """The keys of the calls that made it, newest first."""
        return self.hunk.calls if self.hunk else self.file.calls

    @cached_property
    def parsed(self) -> tuple[int, int, str]:
        """The number of the hunk's first line before and now, and its lines with their signs."""
        header = _HEADER.match(self.hunk.diff) if self.hunk else None
        if not (self.hunk and header):
            return 0, 0, ""
        return int(header[1]), int(header[2]), self.hunk.diff[header.end() :].removesuffix("\n")

    @cached_property
    def line(self) -> int:
        """The first changed line in the file as it is now."""
        _, new, body = self.parsed
        unchanged = next((n for n, line in enumerate(body.split("\n")) if not line.startswith(" ")), 0)
        return max(new + unchanged, 1)

    @property
    def growth(self) -> int:
        signs = [line[:1] for line in self.parsed[2].split("\n")]
        return signs.count("+") - signs.count("-")


def items_of(file: StandingFile) -> list[ReviewItem]:
    return [ReviewItem(file, hunk) for hunk in file.hunks] or [ReviewItem(file, None)]
