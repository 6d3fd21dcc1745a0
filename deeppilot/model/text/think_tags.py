"""Servers with no reasoning parser leave the thought in the text, between tags."""

from __future__ import annotations

from deeppilot.core.ports import Stream

_OPEN, _CLOSE = "<think>", "</think>"
_LONGEST_UNDECIDED = 64


class Speech:
    """Gathers a reply's thought and text, and passes each piece on as what it is."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._thoughts: list[str] = []
        self._texts: list[str] = []
        self._place = "start"
        self._undecided = ""

    @property
    def has_text(self) -> bool:
        return self._place != "start"

    @property
    def has_thought(self) -> bool:
        return bool(self._thoughts)

    def thought(self, text: str) -> None:
        if text:
            self._thoughts.append(text)
            self._stream.thought(text)

    def text(self, text: str) -> None:
        if self._place != "text":
            text = self._without_thought(text)
        if text:
            self._texts.append(text)
            self._stream.text(text)

    def result(self) -> tuple[str, str]:
        """The thought and the text."""
        thought = "".join(self._thoughts) + (self._undecided if self._place == "thought" else "")
        text = "".join(self._texts) + (self._undecided if self._place == "start" else "")
        before, closed, after = text.partition(_CLOSE)
        # Some templates open the tag themselves, so only its end arrives. One in a sentence or in code is text.
        mentioned = _OPEN in before or before.count("`") % 2 or before.endswith((" ", '"', "'"))
        if closed and not thought and not mentioned:
            return before.strip(), after.lstrip()
        return thought, text

    def _without_thought(self, text: str) -> str:
        text, self._undecided = self._undecided + text, ""
        if self._place == "start":
            if text.lstrip().startswith(_OPEN):
                self._place, text = "thought", text.lstrip().removeprefix(_OPEN)
            elif _OPEN.startswith(text.lstrip()) and len(text) < _LONGEST_UNDECIDED:
                self._undecided = text
                return ""
            else:
                self._place = "text"
        if self._place == "thought":
            thought, closed, text = text.partition(_CLOSE)
            if not closed:
                held = next((n for n in range(len(_CLOSE) - 1, 0, -1) if thought.endswith(_CLOSE[:n])), 0)
                thought, self._undecided = thought[: len(thought) - held], thought[len(thought) - held :]
            self.thought(thought)
            self._place = "after" if closed else "thought"
        if self._place == "after":
            text = text.lstrip()
            if text:
                self._place = "text"
        return text
