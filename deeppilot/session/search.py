"""What was said in saved sessions, read from their logs without opening them."""

from __future__ import annotations

import json
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deeppilot.core.values import Json

_WANTED = tuple(b'{"type":"%s"' % name for name in (b"user_message", b"reply", b"turn_ended"))
_BEFORE_MATCH, _EXCERPT = 20, 160


@dataclass
class Said:
    messages: list[str] = field(default_factory=list)
    """The user's and the model's, without thoughts and observations."""
    last_request: str = ""
    last_answer: str = ""
    branch: str = ""
    files: dict[str, None] = field(default_factory=dict)
    searchable: str = ""

    def excerpt(self, text: str) -> str:
        """The words round the first place that holds `text`, or ""."""
        wanted = for_search(text)
        for message in self.messages:
            place = for_search(message).find(wanted)
            if place >= 0:
                start = max(place - _BEFORE_MATCH, 0)
                return ("…" if start else "") + " ".join(message.split())[start : start + _EXCERPT]
        return ""


def for_search(text: str) -> str:
    """Without differences of case, of width and of spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def read_said(log: Path) -> Said:
    """It passes over a damaged record. Opening the session reports that."""
    said = Said()
    with suppress(OSError), log.open("rb") as lines:
        for line in lines:
            if line.startswith(_WANTED):
                with suppress(ValueError, RecursionError):
                    _add(said, json.loads(line))
    said.searchable = "\n".join(map(for_search, said.messages))
    return said


def _add(said: Said, record: Json) -> None:
    text = _text(record.get("text"))
    if text:
        said.messages.append(text)
    if record["type"] == "user_message":
        said.last_request, said.last_answer, said.branch = text, "", _text(record.get("branch"))
    elif record["type"] == "reply":
        said.last_answer = text or said.last_answer
    elif isinstance(files := record.get("files_changed"), list):
        said.files |= dict.fromkeys(map(_text, files))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
