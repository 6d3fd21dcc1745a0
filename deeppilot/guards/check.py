"""Verify before done: a turn that changed files ends only when the user's check passes."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from deeppilot.core.events import CallFinished, Event, Nested, Note, Notice, SandboxBlocked, TurnEnded
from deeppilot.core.gate import Grant
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Tool
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Stop
from deeppilot.settings.schema import Settings


class Check(Supervisor):
    def __init__(
        self, settings: Callable[[], Settings], bash: Tool, sandbox_problem: Callable[[], Awaitable[str]]
    ) -> None:
        self._settings = settings
        self._bash = bash
        self._sandbox_problem = sandbox_problem
        self._turn = 0
        self._failures = 0

    async def before_end(self, agent: AgentView) -> Stop | None:
        command = self._settings().check
        if not (command and _changed_files(agent.journal.events)):
            return None
        if self._turn != agent.journal.turn:
            self._turn, self._failures = agent.journal.turn, 0
        grant = Grant(Phrase("approved.check"), sandboxed=await self._is_sandboxed(agent))
        earlier_events = len(agent.journal.events)
        observation = await agent.run_command(self._bash, command, grant)
        if observation.status == "ok":
            return None
        self._failures += 1
        told = f"The work is not done: the user's check `{command}` fails. Mend the cause.\n{observation.text}"
        was_blocked = any(isinstance(event, SandboxBlocked) for event in agent.journal.events[earlier_events:])
        if was_blocked:
            agent.journal.record(Notice(Phrase("sandbox.check_blocked"), "warning"))
            told += "\n[Only the user can let the check out of the sandbox, with check_outside_sandbox = true.]"
        agent.journal.record(Note(told))
        if self._failures >= self._settings().check_attempts:
            code = "sandbox.check_failed_blocked" if was_blocked else "sandbox.check_failed"
            return Stop("check_failed", Phrase(code, command=command, count=self._failures))
        return None

    async def _is_sandboxed(self, agent: AgentView) -> bool:
        """In `auto` nobody has seen the code that the check runs."""
        settings = self._settings()
        if settings.mode != "auto" or settings.check_outside_sandbox:
            return False
        problem = await self._sandbox_problem()
        if problem and not self._failures:
            agent.journal.record(Notice(Phrase("sandbox.check_unconfined", problem=problem), "warning"))
        return not problem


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
