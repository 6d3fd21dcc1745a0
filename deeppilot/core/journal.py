"""The one way in for events: to the log first, then to the conversation, then to whoever listens."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol

from deeppilot.core import codec
from deeppilot.core.conversation import Conversation
from deeppilot.core.events import Event, Prefix, Reply, Rewound, TurnStarted, is_live
from deeppilot.core.trajectory import surviving

MASK = "[key hidden by DeepPilot]"
_SHORTEST_SECRET = 8  # Local servers take placeholders such as "x" or "ollama", which would mask ordinary text.


class LogError(Exception):
    """The log cannot be written. The message is for the user."""


class Log(Protocol):
    def append(self, line: str) -> None:
        """Never raises: what cannot be written now is kept for `flush`."""

    def flush(self, durable: bool) -> None:
        """LogError unless every line is written; `durable` also waits for the disk."""

    def close(self) -> None: ...


class Journal:
    def __init__(self, log: Log, events: Iterable[Event] = (), secrets: Iterable[str] = ()) -> None:
        self.log = log
        self.events = list(events)
        self.loaded = len(self.events)
        """How many events were there when it was opened."""
        self.secrets = set(secrets)
        self.listeners: list[Callable[[Event], None]] = []
        self.turn = max((event.turn for event in self.events if isinstance(event, TurnStarted)), default=0)
        self.step = max((event.step for event in self.events if isinstance(event, Reply)), default=0)
        self.conversation = self._replay()

    def record(self, event: Event) -> None:
        if not is_live(event):
            event = self._write(event)
            if isinstance(event, Rewound):
                self.conversation = self._replay()
            else:
                self.conversation.apply(event)
            if isinstance(event, TurnStarted):
                self.turn = event.turn
            elif isinstance(event, Reply):
                self.step = event.step
        for listener in tuple(self.listeners):
            listener(event)

    def scrub(self, text: str) -> str:
        """Without our keys, and without lone surrogates, which neither the disk nor a server takes."""
        for secret in self.secrets:
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, MASK)
        return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _write(self, event: Event) -> Event:
        event = replace(event, seq=self.events[-1].seq + 1 if self.events else 1, at=round(time.time(), 3))
        line = codec.encode(event)
        if (clean := self.scrub(line)) != line:
            event = codec.decode(clean)
        self.log.append(clean)
        self.events.append(event)
        return event

    def _replay(self) -> Conversation:
        conversation = Conversation()
        for event in surviving(self.events):
            conversation.apply(event)
        # A rewind takes back what was said, not the choice of model.
        latest = next((event for event in reversed(self.events) if isinstance(event, Prefix)), None)
        if latest and latest is not conversation.prefix:
            conversation.apply(latest)
        return conversation
