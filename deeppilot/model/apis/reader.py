"""What all protocols share in reading a reply."""

from __future__ import annotations

from abc import ABC, abstractmethod

from deeppilot.core.ports import Stream
from deeppilot.core.values import Call, Json, Usage
from deeppilot.model.text.think_tags import Speech


class Reader(ABC):
    """Puts one reply together from its chunks, and passes each piece on as it comes."""

    def __init__(self, stream: Stream, output_limit: int) -> None:
        self.stream = stream
        self.output_limit = output_limit
        self.speech = Speech(stream)
        self.finish_reason = ""
        """In the server's own word. Empty until it is known that the reply was not broken off."""
        self.has_ended = False
        """The last chunk has come."""
        self.has_calls = False
        self.usage = Usage()
        self.cache_written = 0
        self.billed: float | None = None
        """In USD, where the server tells."""

    @abstractmethod
    def feed(self, chunk: Json) -> None: ...

    @abstractmethod
    def calls(self) -> list[Call]: ...

    def error_in(self, chunk: Json) -> object:
        """The failure that a chunk reports under status 200, if any."""
        is_error = chunk.get("error") or "error" in (chunk.get("type"), chunk.get("object"))
        return chunk if is_error else None

    def items(self) -> tuple[Json, ...]:
        """The reply's parts as they came, where the server wants them back so."""
        return ()

    def extra(self) -> Json:
        """Fields of the reply that the server wants back."""
        return {}

    def is_over(self) -> bool:
        return self.has_ended

    def is_talking(self) -> bool:
        """Whether all that is arriving is for the user to read, so that a moment's delay holds up no work."""
        return not self.has_calls and not self.finish_reason


def count(usage: Json, *paths: str) -> int:
    """The first of these figures that is there. A dot leads into an object."""
    for path in paths:
        outer, _, inner = path.partition(".")
        figure = (usage.get(outer) or {}).get(inner) if inner else usage.get(outer)
        if figure:
            return int(figure)
    return 0
