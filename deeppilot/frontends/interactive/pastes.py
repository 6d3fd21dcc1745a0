"""Large pastes, folded into chips so that the draft stays small."""

from __future__ import annotations

import re

from deeppilot.core.plurals import count
from deeppilot.frontends.render.text import visible

_MOST_LINES = 12
_MOST_CHARACTERS = 1500
_CHIP = re.compile(r"\[paste \d+: [\d,]+ \w+\]")


class Pastes:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold(self, text: str) -> str:
        """What stands for `text` in the draft. Text with control codes is folded too, to keep them off the screen."""
        text = re.sub(r"\r\n?", "\n", text)
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= _MOST_LINES and len(text) <= _MOST_CHARACTERS and visible(text) == text:
            return text
        size = count(lines, "line") if lines > 1 else count(len(text), "character")
        self._texts[chip := f"[paste {len(self._texts) + 1}: {size}]"] = text
        return chip

    def unfold(self, draft: str) -> str:
        return _CHIP.sub(lambda chip: self._texts.get(chip[0], chip[0]), draft)

    def chip_at(self, line: str, column: int) -> tuple[int, int] | None:
        """The start and end of the chip that the cursor is in, or just after."""
        chips = (chip for chip in _CHIP.finditer(line) if chip[0] in self._texts)
        return next((chip.span() for chip in chips if chip.start() < column <= chip.end()), None)
