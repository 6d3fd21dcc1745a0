"""The moments that a conversation can be rewound to, or forked from: before each prompt, and before each step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from deeppilot.core.budget import Tally
from deeppilot.core.events import (
    CallFinished,
    Event,
    InAttempt,
    Nested,
    Reply,
    Restored,
    Rewound,
    TurnEnded,
    TurnStarted,
    UserMessage,
)
from deeppilot.core.trajectory import is_redo, surviving
from deeppilot.core.values import Stop


@dataclass
class Point:
    seq: int
    """The last record before it."""
    step: int
    """The first step after it."""
    first: Reply | UserMessage
    events: list[Event] = field(default_factory=list)
    """Up to the next point."""


def points(events: Sequence[Event]) -> list[Point]:
    """Oldest first, without those that a rewind has taken back."""
    kept = {event.seq for event in surviving(events)}
    found: list[Point] = []
    step, turn_start = 0, 0
    for event in events:
        reply = event.event if isinstance(event, InAttempt) else event
        step = max(step, reply.step) if isinstance(reply, Reply) else step
        if event.seq not in kept:
            continue
        if isinstance(event, TurnStarted):
            turn_start = event.seq
        elif isinstance(event, UserMessage):
            found.append(Point((turn_start or event.seq) - 1, step + 1, event))
            turn_start = 0
        elif isinstance(event, Reply):
            found.append(Point(event.seq - 1, step, event))
        if found and not isinstance(event, Restored):
            found[-1].events.append(event)
    return found


def closed(events: Sequence[Event]) -> list[Event]:
    """With an end for a turn that a fork has cut, which would else look like a crash."""
    starts = [event for event in events if isinstance(event, TurnStarted | TurnEnded)]
    if not starts or not isinstance(start := starts[-1], TurnStarted):
        return list(events)
    tally, last = Tally.of(event for event in events if event.seq > start.seq), events[-1]
    end = tally.ending(start.turn, Stop("interrupted"), last.at - start.at)
    return [*events, replace(end, seq=last.seq + 1, at=last.at)]


def changed_since(events: Sequence[Event], seq: int) -> list[str]:
    """The files that the agent, an undo or a redo has changed after that record."""
    later = (event.event if isinstance(event, Nested) else event for event in events if event.seq > seq)
    changes = (change for event in later if isinstance(event, CallFinished | Restored) for change in event.changes)
    return list(dict.fromkeys(change.path for change in changes))


def redoable_rewind(events: Sequence[Event]) -> tuple[Rewound, bool] | None:
    """The rewind of the conversation that nothing has followed yet, and whether files went back with it."""
    marks = [event for event in events if isinstance(event, Rewound | Restored | TurnStarted)]
    if not marks or not isinstance(last := marks[-1], Rewound):
        return None
    if is_redo(last, marks[:-1]):
        return None
    before = marks[-2] if len(marks) > 1 else None
    if not isinstance(before, Restored) or before.before.id == before.after.id:
        return last, False
    return last, before.action == "rewind" and before.seq >= last.seq - 2
