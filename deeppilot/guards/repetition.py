"""Catches a model that goes round in circles, in its stream or in its calls."""

from __future__ import annotations

import json
import re
from pathlib import Path

from deeppilot.core.events import CallFinished, Note, Reply, TurnStarted, UserMessage
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ModelError
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Call, Stop

_LOOP_LENGTH = 2000
_LOOP_REPEATS = 8
_PROBE = 48
_LONGEST_CYCLE = 3
_NUDGE_AT, _STUCK_AT = 4, 9
_WAITING_SECONDS = 10
_LOOPED = (
    "Your last reply repeated the same passage over and over, so it was cut and dropped. "
    "Do not go over it again: make your next call, or give your answer."
)
_NUDGE = (
    "You are repeating the same calls and getting the same results. Doing so again will not help. "
    "Try another way, or stop and tell the user what is in the way."
)


def loops(tail: str) -> bool:
    """Whether the text ends in one passage, said over and over for longer than any honest text does."""
    probe, end = tail[-_PROBE:], len(tail) - 1
    for _ in range(16):
        if (earlier := tail.rfind(probe, 0, end)) < 0:
            break
        period, end = len(tail) - len(probe) - earlier, earlier + len(probe) - 1
        length = max(_LOOP_LENGTH, period * _LOOP_REPEATS)
        if length <= len(tail) and tail[-length + period :] == tail[-length:-period]:
            return True
    return False


class RepetitionGuard(Supervisor):
    """Compares calls together with their results, so polling something that changes is left alone."""

    def __init__(self, outputs: Path) -> None:
        # A long result names the file that holds the rest, which is another each time.
        self._saved_file = re.compile(re.escape(str(outputs)) + r"\S*")

    def watch_stream(self, tail: str) -> None:
        if loops(tail):
            raise ModelError(Phrase("model.kept_repeating"), "passing", hint=_LOOPED)

    async def after_step(self, agent: AgentView, reply: Reply) -> Stop | None:
        steps = self._latest_steps(agent) if reply.calls else []
        for period in range(1, _LONGEST_CYCLE + 1):
            run = period + next(
                (n for n in range(len(steps) - period) if steps[n] != steps[n + period]), len(steps) - period
            )
            if run >= _STUCK_AT:
                return Stop("stuck", Phrase("guards.same_calls"))
            if run == max(_NUDGE_AT, 2 * period):
                agent.journal.record(Note(_NUDGE))
                break
        return None

    def _latest_steps(self, agent: AgentView) -> list[list[tuple[str, str]]]:
        """What each step since the user last spoke did and saw, newest first."""
        steps: list[list[tuple[str, str]]] = []
        results: dict[str, str] = {}
        for event in reversed(agent.journal.events):
            match event:
                case CallFinished() if event.observation.status == "ok" and event.seconds >= _WAITING_SECONDS:
                    # Waiting for a quiet build looks the same each time, and is honest work.
                    results[event.key] = event.key
                case CallFinished():
                    # What a command did to files is part of its result, though it may print nothing.
                    changes = "".join(change.diff for change in event.changes)
                    results[event.key] = self._saved_file.sub("", event.observation.text) + changes
                case Reply():
                    steps.append([(_essence(call), results.get(call.key, "")) for call in event.calls])
            if len(steps) >= _STUCK_AT or isinstance(event, UserMessage | TurnStarted):
                break
        return steps


def _essence(call: Call) -> str:
    """A model rewords its description of a command while it repeats the command."""
    return call.name + json.dumps(call.parse_or_empty() | {"description": ""}, sort_keys=True)
