"""A subagent is the same loop in a fresh context. Its events nest in its parent's log; only its report returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from deeppilot.core.agent import Agent
from deeppilot.core.events import InboxChanged, Nested, UserMessage
from deeppilot.core.journal import Journal, Log
from deeppilot.core.ports import Action, CallContext, ModelError, ToolError
from deeppilot.core.supervisor import Supervisor
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool

_PARENTS_OWN = ("subagent", "todo_write", "ask_user_question", "exit_plan_mode")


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

    async def plan(self, arguments: SubagentArguments, context: CallContext) -> Action:
        async def run() -> Observation:
            child = self._child(context)
            child.inbox.append(UserMessage(arguments.prompt))
            try:
                stop = await child.take_steps()
            except ModelError as error:
                raise ToolError(f"The subagent failed: {error}") from error
            steps = f"{child.journal.step} step{'' if child.journal.step == 1 else 's'}"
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
        child = replace(
            parent, journal=journal, tools=tools, supervisors=self._supervisors(), key_prefix=f"{context.key}/"
        )
        child.meter = parent.meter
        return child
