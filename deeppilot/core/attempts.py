"""What the log says of a turn's attempts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from deeppilot.core.events import (
    AttemptChosen,
    AttemptEnded,
    AttemptsStarted,
    Event,
    InAttempt,
    TurnStarted,
    UserMessage,
)
from deeppilot.core.trajectory import surviving


@dataclass
class Round:
    """The attempts of one turn."""

    turn: int
    ended: dict[int, AttemptEnded] = field(default_factory=dict)
    chosen: int = 0
    """The one that the conversation goes on from, or 0."""


def last_round(events: Sequence[Event]) -> Round | None:
    """None once another message has been sent, as that was said in answer to the chosen attempt."""
    found, turn = None, 0
    for event in surviving(events):
        match event:
            case TurnStarted():
                turn = event.turn
            case UserMessage():
                found = None
            case AttemptsStarted():
                found = Round(turn)
            case AttemptEnded() if found:
                found.ended[event.number] = event
            case AttemptChosen() if found:
                found.chosen = event.number
    return found


def events_of_attempt(events: Iterable[Event], turn: int, number: int) -> Iterator[Event]:
    """That turn, as if the attempt had been made in the session itself."""
    current = 0
    for event in events:
        current = event.turn if isinstance(event, TurnStarted) else current
        if current == turn and isinstance(event, TurnStarted | UserMessage):
            yield event
        elif current == turn and isinstance(event, InAttempt) and event.number == number:
            yield event.event
