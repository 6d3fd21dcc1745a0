"""A text file as the model sees it, and the way back from a change in that view to the file's bytes."""

from __future__ import annotations

import codecs
import re
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import BinaryIO, NamedTuple

from deeppilot.charsets import Charset
from deeppilot.core.ports import ToolError
from deeppilot.workspace.files.diffs import changed_ranges, shared_ends, split_lines

BLOCK_BYTES = 1 << 20
STRAY = "\ufffd"
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROLS = bytes([*range(7), *range(14, 26), *range(28, 32)])


class Change(NamedTuple):
    """`text[start:end]` becomes `new`."""

    start: int
    end: int
    new: str


def is_binary(data: bytes, charset: Charset) -> bool:
    head = data[:8000]
    if charset.wide:
        head = head.decode(charset.name, "replace").encode()
    return b"\0" in head or len(head) - len(head.translate(None, _CONTROLS)) > 4 + len(head) // 16


def text_blocks(file: BinaryIO, charset: Charset) -> Iterator[str]:
    """The same text as `TextFile.text`, a piece at a time."""
    file.seek(len(charset.bom))
    decoder = codecs.getincrementaldecoder(charset.name)("replace" if charset.wide else "surrogateescape")
    held, only_cr = "", None
    while True:
        data = file.read(BLOCK_BYTES)
        text = held + decoder.decode(data, final=not data)
        if only_cr is None:
            only_cr = _only_cr(text)
        held = "\r" if data and text.endswith("\r") and not only_cr else ""
        if text := text.removesuffix(held):
            yield _view(text, only_cr)
        if not data:
            return


def _only_cr(text: str) -> bool:
    """Among other line ends a lone CR is a character, as it is to compilers and to git."""
    return "\n" not in text and "\r" in text


def _view(text: str, only_cr: bool) -> str:
    if "\r" in text:
        text = text.replace("\r" if only_cr else "\r\n", "\n")
    return text if text.isascii() else _SURROGATE.sub(STRAY, text)


class TextFile:
    """`text` has no BOM, `\\n` for every line end, and U+FFFD for each byte that is no character."""

    def __init__(self, data: bytes, charset: Charset) -> None:
        self.data, self.charset = data, charset
        self._errors = "surrogatepass" if charset.wide else "surrogateescape"
        body = data[len(charset.bom) :]
        if charset.wide:
            body = body[: len(body) - len(body) % self._size(" ")]
        try:
            self._raw = body.decode(charset.name, self._errors)
            exact = self._size(self._raw) == len(body)
        except UnicodeError:
            exact = False
        if not exact:
            raise ToolError(f"The file is not regular {charset.name}, so changing it could damage it.")
        self._only_cr = _only_cr(self._raw)
        self.text = _view(self._raw, self._only_cr)
        self._crlfs = array("L", (found.start() - n for n, found in enumerate(re.finditer("\r\n", self._raw))))

    def plain(self, given: str) -> str:
        """The model's text in the terms of `text`. A CRLF meant for a file that has none stays."""
        return given.replace("\r\n", "\n") if self._crlfs or self._only_cr else given

    def after(self, changes: Iterable[Change]) -> TextFile:
        return TextFile(self.changed(changes), self.charset)

    def changed(self, changes: Iterable[Change]) -> bytes:
        """The bytes after changes that are in order. All that reads the same is copied, never encoded again."""
        pieces: list[bytes] = []
        position, copied, offset = 0, 0, len(self.charset.bom)
        line_end, ending = -1, "\n"
        for change in changes:
            for start, end, new in _narrowed(self.text, change):
                if start > line_end:  # Once a line, however many changes it has.
                    line_end, ending = self._line_end(start)
                start, end = (index + bisect_left(self._crlfs, index) for index in (start, end))
                offset += self._size(self._raw[position:start])
                old = self._raw[start:end]
                pieces += self.data[copied:offset], self._encode(new.replace("\n", ending), old)
                copied = offset = offset + self._size(old)
                position = end
        return b"".join((*pieces, self.data[copied:]))

    def _size(self, raw: str) -> int:
        return len(raw.encode(self.charset.name, self._errors))

    def _line_end(self, index: int) -> tuple[int, str]:
        """Where the line at `index` ends, and with what. A last line with no ending has that of the one before."""
        end = self.text.find("\n", index)
        model = end if end >= 0 else self.text.rfind("\n")
        place = bisect_left(self._crlfs, model)
        ending = "\r\n" if model in self._crlfs[place : place + 1] else "\r" if self._only_cr else "\n"
        return end if end >= 0 else len(self.text), ending

    def _encode(self, new: str, old: str) -> bytes:
        name = self.charset.name
        if half := _SURROGATE.search(new):
            raise _unfit(half[0], name)
        if STRAY in new and _SURROGATE.search(old):
            # The model can only repeat a stray byte as it was shown.
            strays = re.findall(f"[\ud800-\udfff{STRAY}]", old)
            if len(strays) != new.count(STRAY):
                raise ToolError(
                    f"{STRAY} stands for bytes that are not {name}. Keep all of them or none, or edit less."
                )
            new = "".join(part + stray for part, stray in zip(new.split(STRAY), [*strays, ""], strict=True))
        if not name.startswith("utf"):
            for char in dict.fromkeys(new):
                # Some codecs would quietly write ¥ as a backslash.
                if not char.isascii() and char.encode(name, "ignore").isascii() and not _SURROGATE.match(char):
                    raise _unfit(char, name)
        return new.encode(name, self._errors)


def _unfit(char: str, name: str) -> ToolError:
    named = f"U+{ord(char):04X} {unicodedata.name(char, '')}".strip()
    return ToolError(
        f"The file's encoding, {name}, cannot hold {char!r} ({named}). Use an escape or another character."
    )


def _narrowed(text: str, change: Change) -> Iterator[Change]:
    """The parts of a change that really differ, so that what it only repeats keeps its line ends and bytes."""
    old, new = split_lines(text[change.start : change.end]), split_lines(change.new)
    starts = list(accumulate(map(len, old), initial=change.start))
    for first, last, new_first, new_last in changed_ranges(old, new):
        if last - first == new_last - new_first:
            for line in range(first, last):
                yield _trimmed(starts[line], old[line], new[new_first + line - first])
        else:
            yield _trimmed(starts[first], "".join(old[first:last]), "".join(new[new_first:new_last]))


def _trimmed(start: int, old: str, new: str) -> Change:
    head, tail = shared_ends(old, new)
    return Change(start + head, start + len(old) - tail, new[head : len(new) - tail])
