"""Verify before done: a turn that changed files ends only when the user's check passes."""

from __future__ import annotations

from collections.abc import Callable

from deeppilot.core.events import CallFinished, Event, Nested, Note, TurnEnded
from deeppilot.core.gate import Grant
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Tool
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Stop
from deeppilot.settings.schema import Settings


class Check(Supervisor):
    def __init__(self, settings: Callable[[], Settings], bash: Tool) -> None:
        self._settings = settings
        self._bash = bash
        self._turn = 0
        self._failures = 0

    async def before_end(self, agent: AgentView) -> Stop | None:
        command = self._settings().check
        if not (command and _changed_files(agent.journal.events)):
            return None
        if self._turn != agent.journal.turn:
            self._turn, self._failures = agent.journal.turn, 0
        observation = await agent.run_command(self._bash, command, Grant(Phrase("approved.check")))
        if observation.status == "ok":
            return None
        self._failures += 1
        agent.journal.record(
            Note(f"The work is not done: the user's check `{command}` fails. Mend the cause.\n{observation.text}")
        )
        if self._failures >= self._settings().check_attempts:
            return Stop("check_failed", f"`{command}` still fails after {self._failures} tries.")
        return None


def _changed_files(events: list[Event]) -> bool:
    """In this turn, or in those that it goes on from because a budget or the check stopped them.

    Where a checkpoint failed we cannot tell, and check all the same.
    """
    for outer in reversed(events):
        event = outer.event if isinstance(outer, Nested) else outer
        if isinstance(outer, TurnEnded) and not outer.reason.startswith(("max_", "check_")):
            break
        if isinstance(event, CallFinished) and (event.changes or (event.after and event.after.error)):
            return True
    return False
