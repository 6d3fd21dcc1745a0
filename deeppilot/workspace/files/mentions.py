"""The files that a message names as `@path` or `@path:10-20`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_MENTION = re.compile(r'(?<![A-Za-z0-9_.@-])@(?:"([^"\n]{1,400})"|([^\s"]{1,400}))')
_RANGE = re.compile(r"(?::|#L?)(\d{1,9})(?:-L?(\d{1,9}))?")


class Mention(NamedTuple):
    path: Path
    first: int | None
    last: int | None


def mentions(text: str, folders: Sequence[Path]) -> Iterator[Mention]:
    """Those that exist, from the first of `folders` that has them. Any other `@word` is just text."""
    for match in _MENTION.finditer(text):
        if found := _longest_path(match[1] or match[2], folders):
            path, rest = found
            lines = _RANGE.match(rest) if rest else _RANGE.match(text, match.end())
            yield Mention(path, int(lines[1]), int(lines[2] or lines[1])) if lines else Mention(path, None, None)


def _longest_path(word: str, folders: Sequence[Path]) -> tuple[Path, str] | None:
    """The path that `word` starts with, and the rest: Chinese puts no space after one, and English a comma."""
    for end in range(len(word), 0, -1):
        rest = word[end:]
        if not re.match(r"[\w/-]|\.\w", rest, re.ASCII) and not (rest and word[end - 1] in "/."):
            for folder in folders:
                try:
                    if (path := (folder / Path(word[:end]).expanduser()).resolve()).exists():
                        return path, rest
                except (OSError, ValueError, RuntimeError):
                    continue
    return None
