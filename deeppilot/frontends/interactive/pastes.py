"""Large pastes, folded into chips so that the draft stays small."""

from __future__ import annotations

import re

from deeppilot.frontends.language import tr
from deeppilot.frontends.render.text import visible

_MOST_LINES = 12
_MOST_CHARACTERS = 1500
_CHIP = re.compile(r"\[[^\[\]\n]{1,60}\]")


def would_start_command(pasted: str) -> bool:
    """Then it gets a space before it, so that pasted code is a message. One line with a slash is meant as a command."""
    return pasted.startswith(("!", "！")) or bool(re.match(r"[/／].*[\r\n]\s*\S", pasted))


class Pastes:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold(self, text: str) -> str:
        """What stands for `text` in the draft. Text with control codes is folded too, to keep them off the screen."""
        text = re.sub(r"\r\n?", "\n", text)
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= _MOST_LINES and len(text) <= _MOST_CHARACTERS and visible(text) == text:
            return text
        number = len(self._texts) + 1
        if lines > 1:
            chip = tr("[paste {number}: {count:,} lines]", number=number, count=lines)
        else:
            chip = tr("[paste {number}: {count:,} characters]", number=number, count=len(text))
        self._texts[chip] = text
        return chip

    def unfold(self, draft: str) -> str:
        return _CHIP.sub(lambda chip: self._texts.get(chip[0], chip[0]), draft)

    def chip_at(self, line: str, column: int) -> tuple[int, int] | None:
        """The start and end of the chip that the cursor is in, or just after."""
        chips = (chip for chip in _CHIP.finditer(line) if chip[0] in self._texts)
        return next((chip.span() for chip in chips if chip.start() < column <= chip.end()), None)
