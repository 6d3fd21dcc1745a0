"""Closes what a crash left open, so that a resumed session makes a valid request and runs nothing twice."""

from __future__ import annotations

from deeppilot.core.budget import Tally
from deeppilot.core.calls import NEVER_RAN
from deeppilot.core.events import CallFinished, Event, Nested, TurnEnded, TurnStarted
from deeppilot.core.journal import Journal
from deeppilot.core.ports import Checkpoints
from deeppilot.core.trajectory import ActionRecord, actions
from deeppilot.core.values import Observation

_MAY_HAVE_RUN = Observation(
    "DeepPilot was stopped during this call, so it may have run, wholly or in part. Check before you repeat it.",
    "may_have_run",
)


async def recover(journal: Journal, checkpoints: Checkpoints) -> None:
    turn = _unfinished_turn(journal.events)
    # A subagent's calls close before the call that started it.
    for action in sorted(actions(journal.events), key=lambda action: not action.parent):
        if not action.finished:
            result = await _close(action, checkpoints)
            journal.record(Nested(action.parent, result) if action.parent else result)
    if turn:
        tally = Tally()
        for event in turn:
            tally.add(event)
        seconds = round(turn[-1].at - turn[0].at, 3)
        detail = "DeepPilot was stopped during this turn."
        journal.record(
            TurnEnded(
                journal.turn, "interrupted", detail, "", tally.steps, seconds, tally.usage, tally.cost, (*tally.files,)
            )
        )


def _unfinished_turn(events: list[Event]) -> list[Event]:
    for index in range(len(events) - 1, -1, -1):
        if isinstance(events[index], TurnStarted | TurnEnded):
            return events[index:] if isinstance(events[index], TurnStarted) else []
    return []


async def _close(action: ActionRecord, checkpoints: Checkpoints) -> CallFinished:
    if not action.started:
        return CallFinished(action.key, NEVER_RAN)
    if not (action.started.before and action.intent):
        return CallFinished(action.key, _MAY_HAVE_RUN)
    async with checkpoints.exclusive():
        after = await checkpoints.take(action.intent)
    changes = await checkpoints.changes(action.started.before, after)
    return CallFinished(action.key, _MAY_HAVE_RUN, after=after, changes=changes)
