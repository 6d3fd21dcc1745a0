"""The files that a message names: as `@path` or `@path:10-20`, or by a path that was dragged into the terminal."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from deeppilot.workspace.files.lookalikes import StoredNames

# Only ASCII white space ends a word: macOS puts U+202F into a screenshot's name, and no terminal escapes it.
_WORD = re.compile(r"(?:\\[^\n]|[^ \t\r\n\"\\]){1,1000}")
_QUOTED = re.compile(r"""\"[^"\n]{1,1000}"|“[^”\n]{1,1000}”|'(?:'\\''|'"'"'|[^'\n]){1,1000}'""")
_MEDIA = r"\.(?i:png|jpe?g|gif|webp|pdf)"
_MEDIA_WITH_SPACES = re.compile(rf"[^\n@＠]{{1,400}}?{_MEDIA}(?![A-Za-z0-9])")
_AT = re.compile(r"(?<![A-Za-z0-9_.@-])[@＠]")
_ABSOLUTE = re.compile(r"""(?<![A-Za-z0-9_./~:@＠'"\\=-])(?=['"]?(?:file://|~?/)[^\s])""")
_RANGE = re.compile(r"(?::|#L?)(\d{1,9})(?:-L?(\d{1,9}))?")
_LONGEST_NAME = 300  # In bytes, with room for escapes.
_SIGNS_OF_DRAGGING = re.compile(rf"""['"]|file://|[^\n]{{0,400}}?(?:{_MEDIA}|\\)""")
_GOES_ON = re.compile(r"[\w/-]|\.\w", re.ASCII)
_NAME = re.compile(r"[\w./~](?:\\ |[\w./~-]){0,200}")
_CODE = re.compile(r"(?s)```.*?(?:```|\Z)|`[^`\n]+`")
_NO_FILE = re.compile(
    r"""
      [\w.]+\(                                          # a decorator with arguments
    | [\w.]+[ \t]*\n\s*(?:def|class|async|public)\b     # one without
    | [\w.-]+\.(?:com|cn|org|net|edu|io)(?![A-Za-z0-9./])  # the end of an address
    """,
    re.VERBOSE,
)


class Mention(NamedTuple):
    path: Path
    first: int | None = None
    last: int | None = None


@dataclass
class Named:
    """What one message names."""

    mentions: list[Mention] = field(default_factory=list)
    dragged: list[Path] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """Each `@word` that names no file, unless it is plainly code."""


def named_files(text: str, root: Path, cwd: Path) -> Named:
    """A relative path counts from `root` or else from `cwd`; after `./` or `../`, from `cwd` alone."""
    finder, named = _Finder(root, cwd), Named()
    without_code = _CODE.sub(lambda code: " " * len(code[0]), text)
    position = 0
    while at := _AT.search(text, position):
        position = at.end()
        if found := finder.path_at(text, position):
            path, position = found
            lines = _RANGE.match(text, position)
            named.mentions.append(Mention(path, int(lines[1]), int(lines[2] or lines[1])) if lines else Mention(path))
        elif word := _missing_word(without_code, at):
            named.missing.append(word)
    named.dragged = list(_dragged(without_code, finder))
    return named


def _missing_word(text: str, at: re.Match[str]) -> str:
    word = _QUOTED.match(text, at.end()) or _NAME.match(text, at.end())
    if text[at.start()] != at[0] or not word or _NO_FILE.match(text, at.end()):
        return ""
    return at[0] + word[0].rstrip(".")


def _dragged(text: str, finder: _Finder) -> Iterator[Path]:
    """People also just speak of paths and paste logs, so only what a terminal would write for a dropped file counts."""
    end, first = 0, len(text) - len(text.lstrip())
    for start in (found.start() for found in _ABSOLUTE.finditer(text)):
        if start < end or not (start == first or _SIGNS_OF_DRAGGING.match(text, start)):
            continue
        if (found := finder.path_at(text, start)) and found[0].is_file():
            path, end = found
            written = text[start:end]
            is_quoted = written[0] in "'\"" and " " in written and not text.endswith("File ", 0, start)
            is_alone = len(written) == len(text.strip())
            if re.search(rf"{_MEDIA}$", path.name) or "\\" in written or "file://" in written or is_quoted or is_alone:
                yield path


class _Finder:
    def __init__(self, root: Path, cwd: Path) -> None:
        self._root, self._cwd, self._names = root, cwd, StoredNames()

    def path_at(self, text: str, start: int) -> tuple[Path, int] | None:
        """The longest path that exists and is written from `start` on, and where in `text` it ends."""
        if quoted := _QUOTED.match(text, start):
            inside = quoted[0][1:-1].replace("'\\''", "'").replace("'\"'\"'", "'")
            lines = re.search(rf"{_RANGE.pattern}$", inside)
            if path := self._existing(inside):
                return path, quoted.end()
            path = self._existing(inside[: lines.start()]) if lines else None
            return (path, quoted.end() - len(lines[0]) - 1) if path and lines else None
        if (media := _MEDIA_WITH_SPACES.match(text, start)) and (path := self._existing(media[0])):
            return path, media.end()
        word = _WORD.match(text, start)
        limit = start + self._reach(word[0]) if word else start
        # Chinese puts no space after a path, and English puts a comma.
        for end in range(limit, start, -1):
            cut_short = word and end < word.end() and (_GOES_ON.match(text, end) or text[end - 1] in "/.\\")
            if not cut_short and (path := self._existing(text[start:end])):
                return path, end
        return None

    def _reach(self, word: str) -> int:
        """How much of it can be a path: the folders that exist, and one name more."""
        if word.startswith("file://"):
            return len(word)
        start = 0
        while (end := word.find("/", start) + 1) and self._existing(word[:end]):
            start = end
        name = word[start:].partition("/")[0].encode(errors="replace")[:_LONGEST_NAME]
        return start + len(name.decode(errors="ignore"))

    def _existing(self, written: str) -> Path | None:
        if written.startswith("file://"):
            spellings = [unquote(written.removeprefix("file://").removeprefix("localhost"))]
        else:
            spellings = list(dict.fromkeys((written, re.sub(r"\\(.)", r"\1", written))))
        from_here = written.partition("/")[0] in (".", "..") and written != "."
        for folder in (self._cwd,) if from_here else dict.fromkeys((self._root, self._cwd)):
            for spelling in spellings:
                try:
                    path = self._names.spelling(folder / os.path.expanduser(spelling))
                    if path.exists():
                        return path.resolve()
                except (OSError, ValueError, RuntimeError):
                    continue
        return None
