"""What the terminal sends, put right before a library turns it into keys."""

from __future__ import annotations

import re
import time
from collections.abc import Callable

ASK_BACKGROUND = "\x1b]11;?\x1b\\"
_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_BACKGROUND = re.compile(r"\x1b\]11;(?:rgba?:(\w+)/(\w+)/(\w+))?[^\x07\x1b]*(?:\x07|\x1b\\)")
_UNFINISHED_BACKGROUND = re.compile(r"\x1b\](?:1|11|11;[\w:/]{0,30}\x1b?)\Z")
_CONTROL_KEY = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_SEVERAL_LINES = re.compile(r"[\r\n]\s*\S")
_ONE_FINISHED_LINE = re.compile(r"[^\r\n]+\n")
_SAME_PASTE_SECONDS = 0.05


class RawInput:
    """Marks a paste that the terminal did not mark, and takes out the answer to `ASK_BACKGROUND`."""

    def __init__(self, on_background: Callable[[bool], object] = lambda is_light: None) -> None:
        self._on_background = on_background
        self._is_first_read = True
        self._unfinished = ""
        self._last_codes = ""
        self._in_marked_paste = False
        self._pasted_at = float("-inf")

    def __call__(self, text: str) -> str:
        """`text` is what one read gave."""
        if not self._in_marked_paste:
            text = self._without_background(self._unfinished + text)
        if self._is_first_read and text:
            self._is_first_read = False
            if _ONE_FINISHED_LINE.fullmatch(text) and not _CONTROL_KEY.search(text):
                # Until we have the terminal, it turns Enter into a line feed, which would count as Ctrl+J.
                text = f"{text[:-1]}\r"
        was_in_marked_paste = self._in_marked_paste
        codes = self._last_codes + text  # A mark can be split between two reads.
        self._last_codes = codes[-len(_PASTE_END) :]
        if _PASTE_START in codes or _PASTE_END in codes:
            self._in_marked_paste = codes.rfind(_PASTE_START) > codes.rfind(_PASTE_END)
        if was_in_marked_paste or self._in_marked_paste or not text or _CONTROL_KEY.search(text):
            return text
        # Nobody types Enter and more text within one read.
        if not (_SEVERAL_LINES.search(text) or time.monotonic() < self._pasted_at + _SAME_PASTE_SECONDS):
            return text
        if text.endswith("\r") and "\r" not in text[:-1] and "\n" in text:
            return f"{_PASTE_START}{text[:-1]}{_PASTE_END}\r"  # Its lines end otherwise, so this one is Enter.
        self._pasted_at = time.monotonic() if len(text.encode()) >= 1000 else float("-inf")
        return f"{_PASTE_START}{text}{_PASTE_END}"

    def _without_background(self, text: str) -> str:
        for answer in _BACKGROUND.finditer(text):
            if answer[1] and re.fullmatch("[0-9a-fA-F]+", "".join(answer.groups())):
                red, green, blue = (int(part, 16) / (16 ** len(part) - 1) for part in answer.groups())
                self._on_background(0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.5)
        text = _BACKGROUND.sub("", text)
        unfinished = _UNFINISHED_BACKGROUND.search(text)
        self._unfinished = unfinished[0] if unfinished else ""
        return text.removesuffix(self._unfinished)
