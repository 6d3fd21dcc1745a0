"""JSON: the totals, then every event exactly as the log holds it."""

from __future__ import annotations

from collections.abc import Sequence

from deeppilot.core import codec
from deeppilot.core.events import FORMAT, Event
from deeppilot.frontends.export.outline import overview


def render(events: Sequence[Event], currency: str) -> str:
    session = overview(events)
    head = {
        "format": FORMAT,
        "session_id": session.id,
        "title": session.title,
        "cwd": session.cwd,
        "steps": session.tally.steps,
        "seconds": round(session.seconds, 3),
        "usage": session.tally.usage,
        "cost": session.tally.cost.get(currency),
        "currency": currency,
        "files_changed": list(session.tally.files),
    }
    # One event a line, for grep and diff.
    lines = ",\n".join(map(codec.encode, events))
    return f'{codec.encode(head).removesuffix("}")},"events":[\n{lines}\n]}}\n'
