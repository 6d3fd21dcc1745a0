"""The text arguments of a call that is still being written, read as its JSON arrives."""

from __future__ import annotations

import json
import re

_TEXT = re.compile(r'(?:[^"\\]+|\\u[dD][89abAB]..\\u....|\\u(?![dD][89abAB])....|\\[^u])*+', re.DOTALL)
_LONGEST_ESCAPE = 12
_KEPT_CHARACTERS = 4000
_SUBJECTS = ("file_path", "path", "command", "pattern", "url", "description")
_CONTENTS = ("content", "new_string", "plan", "patch")


class StreamedCall:
    """Each piece costs only its own length, and of a long text only the end is kept."""

    def __init__(self, name: str, root: str = "") -> None:
        """A path inside `root` is shown from there, as it will be once the call is whole."""
        self.name = name
        self._root_prefix = f"{root}/" if root else ""
        self._texts: dict[str, str] = {}
        self._dropped_lines: dict[str, int] = {}
        self._unread = ""
        self._key = ""
        self._in_string = self._is_value = False

    @property
    def subject(self) -> str:
        """The file or command, as far as it is known."""
        key = next((key for key in _SUBJECTS if key in self._texts), "")
        text = self._texts.get(key, "")
        return text.removeprefix(self._root_prefix) if key.endswith("path") else text

    @property
    def content(self) -> tuple[int, str]:
        """The end of what is being written, and the number of its first line."""
        key = next((key for key in _CONTENTS if key in self._texts), "")
        return self._dropped_lines.get(key, 0) + 1, self._texts.get(key, "")

    def feed(self, piece: str) -> None:
        rest, position = self._unread + piece, 0
        while position < len(rest):
            if not self._in_string:
                self._read_sign(rest[position])
                position += 1
                continue
            text = _TEXT.match(rest, position)
            assert text
            self._add(text[0])
            position = text.end()
            if rest[position : position + 1] == '"':
                self._in_string = False
            elif len(rest) - position < _LONGEST_ESCAPE:
                break  # The next piece completes the escape.
            position += 1
        self._unread = rest[position:]

    def _read_sign(self, sign: str) -> None:
        if sign == '"':
            self._in_string = True
            if not self._is_value:
                self._key = ""
        elif sign in ":,{":
            self._is_value = sign == ":"

    def _add(self, escaped: str) -> None:
        try:
            text = json.loads(f'"{escaped}"', strict=False)
        except ValueError:
            text = escaped
        if not self._is_value:
            self._key += text
            return
        whole = self._texts.get(self._key, "") + text
        if len(whole) > 2 * _KEPT_CHARACTERS:
            self._dropped_lines[self._key] = self._dropped_lines.get(self._key, 0) + whole.count(
                "\n", 0, -_KEPT_CHARACTERS
            )
            whole = whole[-_KEPT_CHARACTERS:]
        self._texts[self._key] = whole
