"""How much of a file the model has seen, which decides whether it may replace that text.

`Observation.seen` holds a file's fingerprint once the model knows all of it, and a marked one if it knows a part.
For anything less than all, the conversation itself is the evidence, so `cat`, `grep` and attachments count too.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from deeppilot.core.conversation import Message

_IN_PART = " in part"
_NUMBERED = re.compile(r"(?:\s*|.{1,300}?[:-])(\d{1,9})[\t:-](.*)")


def in_part(fingerprint: str) -> str:
    return fingerprint + _IN_PART


@dataclass
class Knowledge:
    """What the model knows of one file."""

    path: Path
    recorded: str | None
    """From `CallContext.seen`."""
    fingerprint: str
    text: str
    """The file's present text, with keys masked as the model would see them."""
    messages: Sequence[Message]

    @property
    def was_read(self) -> bool:
        """At least in part, and as it is now."""
        return self.recorded in (self.fingerprint, in_part(self.fingerprint))

    @cached_property
    def is_outdated(self) -> bool:
        """It has changed since it was read, and no command has printed the whole of it since."""
        if self.recorded is None or self.was_read or not self.text.strip():
            return False
        # The start of an older text is no evidence, so only our own notes in brackets may follow.
        whole = self.text.strip("\n")
        for message in reversed(self.messages):
            if message.kind == "observation":
                before, found, after = message.text.partition(whole)
                if found and not before.strip() and (not after.strip() or after.lstrip("\n").startswith("[")):
                    return False
                if self._names_file(message) and message.call and message.call.name != "bash":
                    break
        return True

    @property
    def is_complete(self) -> bool:
        if self.recorded == self.fingerprint:
            return True
        # The first test spares splitting a large file into lines.
        could_have_seen = len(self.text) <= sum(4 * message.tokens for message in self.messages)
        return could_have_seen and not self.is_outdated and not self.unseen_lines

    @cached_property
    def unseen_lines(self) -> set[int]:
        """Counted from 0. Blank lines need no seeing. A line that occurs often must have been seen as often."""
        if self.recorded == self.fingerprint:
            return set()
        whole = self.text.strip("\n")
        if "\n" in whole and any(whole in message.text for message in self.messages):
            return set()
        lines = [line.rstrip() for line in self.text.split("\n")]
        missing = Counter(lines) - self._shown_lines()
        return {number for number, line in enumerate(lines) if line and line in missing}

    def _shown_lines(self) -> Counter[str]:
        shown: Counter[str] = Counter()
        numbered: set[tuple[str, ...]] = set()
        for text in self._texts():
            lines = [line.rstrip() for line in text.split("\n")]
            shown |= Counter(lines)
            numbered.update(found.groups() for found in map(_NUMBERED.fullmatch, lines) if found)
        return shown | Counter(line for _, line in numbered)

    def _texts(self) -> Iterator[str]:
        """All that the model read or wrote where the file was named."""
        for message in self.messages:
            yield from (each.text for each in message.attachments if self.path.name in each.name)
            if self._names_file(message):
                yield message.text
                yield from _strings(message.call.portable_arguments()) if message.call else ()

    def _names_file(self, message: Message) -> bool:
        arguments = _strings(message.call.parse_or_empty()) if message.call else ()
        return any(self.path.name in text for text in (message.text, *arguments))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
