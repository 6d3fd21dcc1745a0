"""Follows a line that was applied from a copy of the workspace back to the step that wrote it there."""

from __future__ import annotations

from dataclasses import replace

from deeppilot.core.attempts import events_of_attempt
from deeppilot.core.events import Merged
from deeppilot.session.log import read_events
from deeppilot.undo.why.record import Record
from deeppilot.undo.why.tracing import Origin, Place, Tracer
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.objects import open_objects


def behind_merge(record: Record, origin: Origin, place: Place) -> Origin | None:
    """None unless `origin` is such a merge, and a step wrote the line. The copy itself may be long gone."""
    events = read_events(origin.session.path)
    merged = next((each for each in events if isinstance(each, Merged) and each.key == origin.action.key), None)
    if merged is None:
        return None
    if merged.attempt:
        own = [events[0], *events_of_attempt(events, merged.turn, merged.attempt)]
        found = Tracer(Record(record.store, record.objects, [(origin.session, own)]), place).trace()
        return found and replace(found, merged=merged)
    workspace = record.store.workspace
    state = workspace.home.state / "projects" / merged.state
    if not (state / "checkpoints").is_dir():
        return None
    with open_objects(state / "checkpoints") as objects:
        there = Record(Store(replace(workspace, saved_in=state), ""), objects, until=origin.at)
        found = Tracer(there, place).trace()
        if found and found.action.call is None:  # The worktree's session may have applied an attempt.
            found = behind_merge(there, found, place) or found
    record.warnings += there.warnings
    return found and replace(found, merged=merged)
