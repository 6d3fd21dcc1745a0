"""A subagent is the same loop in a fresh context. Its events nest in its parent's log; only its report returns."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from deeppilot.core.agent import Agent
from deeppilot.core.events import InboxChanged, Nested, UserMessage
from deeppilot.core.journal import Journal, Log
from deeppilot.core.plurals import count
from deeppilot.core.ports import Action, CallContext, ModelError, ToolError
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Intent, Observation, Stop
from deeppilot.tools.base import Arguments, TypedTool

_PARENTS_OWN = ("subagent", "todo_write", "ask_user_question", "exit_plan_mode")
_MOST_AT_ONCE = 8


class SubagentArguments(Arguments):
    description: str
    prompt: str


class _ParentsLog:
    """The parent writes each event, nested. Only the wish to flush has to be passed up."""

    def __init__(self, log: Log) -> None:
        self.flush = log.flush

    def append(self, line: str) -> None:
        pass

    def close(self) -> None:
        pass


class _SharedSteps(Supervisor):
    """The meter counts a step once it is answered, so siblings that ask at once could overdraw the budget."""

    def __init__(self) -> None:
        self.asking: dict[AgentView, int] = {}
        """The step that each subagent asked for last."""

    async def before_step(self, agent: AgentView) -> Stop | None:
        unanswered = sum(child.journal.step < step for child, step in self.asking.items())
        if (limit := agent.budget.steps) is not None and agent.meter.tally.steps + unanswered >= limit:
            return Stop("max_steps", f"The turn's budget of {count(limit, 'step')} is spent.")
        self.asking[agent] = agent.journal.step + 1
        return None


class SubagentTool(TypedTool[SubagentArguments]):
    name = "subagent"
    description = (
        "Give a self-contained task, such as a wide search, to an agent with a fresh context, and get its report. "
        "It sees only your prompt. Several can run side by side."
    )
    arguments = SubagentArguments
    parallel = True

    def __init__(self, parent: Agent, supervisors: Callable[[], Sequence[Supervisor]]) -> None:
        self._parent = parent
        self._supervisors = supervisors
        self._steps = _SharedSteps()
        self._room = asyncio.Semaphore(_MOST_AT_ONCE)

    async def plan(self, arguments: SubagentArguments, context: CallContext) -> Action:
        if not arguments.prompt.strip():
            raise ToolError("The prompt is empty, and it is all that the subagent gets.")

        async def run() -> Observation:
            child = self._child(context)
            child.inbox.append(UserMessage(arguments.prompt))
            try:
                async with self._room:
                    stop = await child.take_steps()
            except ModelError as error:
                raise ToolError(f"The subagent failed: {error}") from error
            finally:
                self._steps.asking.pop(child, None)
            steps = count(child.journal.step, "step")
            if stop.reason == "completed":
                return Observation(child.answer, summary=steps)
            text = f"The subagent stopped before it was done ({stop.reason}). {stop.detail}\n{child.answer}"
            return Observation(text.strip(), "failed", f"{steps}, {stop.reason}")

        return Action(Intent(self.name, "internal", arguments.description, detail=arguments.prompt), run)

    def _child(self, context: CallContext) -> Agent:
        """It shares the parent's model, gate, checkpoints and meter, so it has no right or budget of its own."""
        parent = self._parent
        journal = Journal(_ParentsLog(parent.journal.log), secrets=parent.journal.secrets)
        journal.listeners.append(
            lambda event: None if isinstance(event, InboxChanged) else context.record(Nested(context.key, event))
        )
        tools = {name: tool for name, tool in parent.tools.items() if name not in _PARENTS_OWN}
        supervisors = [*self._supervisors(), self._steps]
        child = replace(parent, journal=journal, tools=tools, supervisors=supervisors, key_prefix=f"{context.key}/")
        child.meter = parent.meter
        return child
