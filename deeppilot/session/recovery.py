"""Closes what a crash left open, so that a resumed session makes a valid request and runs nothing twice."""

from __future__ import annotations

import asyncio
from contextlib import AsyncExitStack, suppress
from itertools import pairwise
from pathlib import Path

from deeppilot.core.budget import Tally
from deeppilot.core.calls import NEVER_RAN
from deeppilot.core.events import CallFinished, CallStarted, Event, Nested, Reply, TurnEnded, TurnStarted
from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Checkpoints
from deeppilot.core.trajectory import ActionRecord, actions
from deeppilot.core.values import Observation, Stop
from deeppilot.workspace.files.writing import remove_drafts

_MAY_HAVE_RUN = Observation(
    "DeepPilot was stopped during this call, so it may have run, wholly or in part. Check before you repeat it.",
    "may_have_run",
)
_STOPPED = Phrase("session.stopped_during_turn")
_PATIENCE_SECONDS = 0.5


async def recover(journal: Journal, checkpoints: Checkpoints) -> None:
    """It can itself be killed at any point, and run again."""
    turn, doubtful = _unfinished_turn(journal.events), _before_damage(journal.events)
    calls = actions(journal.events)
    # A patch to several files has no start of its own. Each part has, under the patch's key and a number.
    doubtful |= {action.key.rpartition(".")[0] for action in calls if action.started}
    # A subagent's calls close before the call that started it.
    for action in sorted(calls, key=lambda action: not action.parent):
        if not action.finished:
            never_ran = not action.started and action.key not in doubtful
            result = CallFinished(action.key, NEVER_RAN) if never_ran else await _close(action, checkpoints)
            event = Nested(action.parent, result) if action.parent else result
            journal.record(event)
            turn += [event] if turn else []
    if turn:
        journal.record(_ending(journal.turn, turn))


def _ending(number: int, turn: list[Event]) -> TurnEnded:
    # Until its last step, and not until whatever was added once the session was opened again.
    worked = [event.at for event in turn if isinstance(event, TurnStarted | Reply | CallStarted | CallFinished)]
    return Tally.of(turn).ending(number, Stop("interrupted", _STOPPED), max(worked) - turn[0].at)


def _before_damage(events: list[Event]) -> set[str]:
    """The keys of the calls made before the last lost record, which may have been the start of any of them."""
    lost = max((event.seq for before, event in pairwise(events) if event.seq > before.seq + 1), default=0)
    return {action.key for action in actions(event for event in events if event.seq < lost)} if lost else set()


def _unfinished_turn(events: list[Event]) -> list[Event]:
    for index in range(len(events) - 1, -1, -1):
        if isinstance(events[index], TurnStarted | TurnEnded):
            return events[index:] if isinstance(events[index], TurnStarted) else []
    return []


async def _close(action: ActionRecord, checkpoints: Checkpoints) -> CallFinished:
    if not (action.started and action.started.before and action.intent):
        return CallFinished(action.key, _MAY_HAVE_RUN)
    async with AsyncExitStack() as held:
        # Another session's command may run for hours. In a fork, it may be this very call.
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await held.enter_async_context(checkpoints.exclusive())
            for path in action.intent.paths if action.intent.kind == "edit" else ():
                remove_drafts(Path(path).parent)
        after = await checkpoints.take(action.intent)
    changes = await checkpoints.changes(action.started.before, after)
    return CallFinished(action.key, _MAY_HAVE_RUN, after=after, changes=changes)
