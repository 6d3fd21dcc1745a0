"""Questions about the past, answered from a list of events."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from deeppilot.core.events import (
    CallFinished,
    CallPrepared,
    CallStarted,
    Event,
    InAttempt,
    Nested,
    Reply,
    Rewound,
    TurnStarted,
    UserMessage,
)
from deeppilot.core.values import Call, Intent


def surviving(events: Sequence[Event]) -> list[Event]:
    """The events that no rewind has taken out of the conversation."""
    kept: list[Event] = []
    limit = float("inf")
    for event in reversed(events):
        if event.seq <= limit:
            kept.append(event)
            if isinstance(event, Rewound):
                limit = event.to
    return kept[::-1]


def is_redo(rewind: Rewound, earlier: Sequence[Event]) -> bool:
    """It goes back to just before another rewind."""
    return any(isinstance(event, Rewound) and event.seq == rewind.to + 1 for event in earlier)


@dataclass
class ActionRecord:
    """One call with all that is known about it. A subagent's calls count under the step that started it."""

    key: str
    turn: int
    step: int
    request: str
    reply: Reply | None = None
    call: Call | None = None
    """As it ran, after any repair. None for a command that DeepPilot ran for the user, such as the check."""
    parent: str = ""
    """The key of the call whose subagent made this one."""
    intent: Intent | None = None
    started: CallStarted | None = None
    finished: CallFinished | None = None


def actions(events: Iterable[Event]) -> list[ActionRecord]:
    """Every call in the order it was made, subagents' included."""
    records: dict[str, ActionRecord] = {}
    turn, step, request = 0, 0, ""
    for outer in events:
        parent, event = (outer.key, outer.event) if isinstance(outer, Nested) else ("", outer)
        match event:
            case TurnStarted() if not parent:
                turn, request = event.turn, ""
            case UserMessage() if not parent:
                request = f"{request}\n{event.text}" if request else event.text
            case InAttempt(event=Reply(step=reached)):  # The call that applies an attempt comes after its steps.
                step = max(step, reached)
            case Reply():
                step = step if parent else event.step
                for call in event.calls:
                    records[call.key] = ActionRecord(call.key, turn, step, request, event, call, parent)
            case CallPrepared():
                record = records.setdefault(event.key, ActionRecord(event.key, turn, step, request, parent=parent))
                record.intent = event.intent
                if event.repaired:
                    whole = records.get(event.key.rpartition(".")[0])
                    record.call, record.reply = event.repaired, record.reply or (whole.reply if whole else None)
            case CallStarted() if event.key in records:
                records[event.key].started = event
            case CallFinished() if event.key in records:
                records[event.key].finished = event
    return list(records.values())
