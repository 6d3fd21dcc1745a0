"""The one way in for events: to the log first, then to the conversation, then to whoever listens."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol

from deeppilot.core import codec
from deeppilot.core.conversation import Conversation
from deeppilot.core.events import (
    CallPrepared,
    Event,
    InAttempt,
    Prefix,
    Reply,
    Rewound,
    TurnEnded,
    TurnStarted,
    is_live,
)
from deeppilot.core.masking import masked, real_keys
from deeppilot.core.trajectory import surviving

_SURROGATE = re.compile(r"\\ud[89a-f]")


class LogError(Exception):
    """The log cannot be written. The message is for the user."""


class Log(Protocol):
    def append(self, line: str) -> None:
        """Never raises: what cannot be written now is kept for `flush`."""

    def flush(self, durable: bool) -> None:
        """LogError unless every line is written; `durable` also waits for the disk."""

    def close(self) -> None: ...


class ParentsLog:
    """For a subagent or an attempt. The parent writes each event, wrapped, so only a flush has to be passed up."""

    def __init__(self, log: Log) -> None:
        self.flush = log.flush

    def append(self, line: str) -> None:
        pass

    def close(self) -> None:
        pass


class Journal:
    def __init__(self, log: Log, events: Iterable[Event] = (), secrets: Iterable[str] = ()) -> None:
        self.log = log
        self.events = list(events)
        self.loaded = len(self.events)
        """How many events were there when it was opened."""
        self.secrets = set(secrets)
        self.listeners: list[Callable[[Event], None]] = []
        self.seq = self.events[-1].seq if self.events else 0
        self.turn = max((event.turn for event in self.events if isinstance(event, TurnStarted | TurnEnded)), default=0)
        self.step = max(map(_step_of, self.events), default=0)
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
            elif isinstance(event, InAttempt):
                self.step = max(self.step, _step_of(event))
        for listener in tuple(self.listeners):
            listener(event)

    def scrub(self, text: str) -> str:
        """Without our keys, and without lone surrogates, which neither the disk nor a server takes."""
        text = masked(text, self.secrets)
        return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _write(self, event: Event) -> Event:
        self.seq += 1
        event = replace(event, seq=self.seq, at=round(time.time(), 3))
        line = codec.encode(event)
        # Scrubbing the line itself would break it, where a placeholder key is also a word or a number of the format.
        if _SURROGATE.search(line) or any(codec.encode(secret)[1:-1] in line for secret in real_keys(self.secrets)):
            event = codec.map_text(event, self.scrub)
            line = codec.encode(event)
        self.log.append(line)
        self.events.append(event)
        return event

    def _replay(self) -> Conversation:
        conversation = Conversation()
        kept = set(map(id, surviving(self.events)))
        for event in self.events:
            if id(event) in kept:
                conversation.apply(event)
            elif isinstance(event, Prefix):
                # A rewind takes back what was said, not the choice of model. The notes that stay have the last word.
                noted = {message.topic for message in conversation.messages}
                conversation.apply(replace(event, facts={t: fact for t, fact in event.facts.items() if t not in noted}))
        return conversation


def _step_of(event: Event) -> int:
    """A call's key starts with its step, so no key is used twice even where damage has taken a reply."""
    if isinstance(event, InAttempt):
        return _step_of(event.event)
    if isinstance(event, CallPrepared) and (step := event.key.partition(".")[0]).isdecimal():
        return int(step)
    return event.step if isinstance(event, Reply) else 0
