"""A subagent is the same loop in a fresh context. Its events nest in its parent's log; only its report returns."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import cached_property

from pydantic.json_schema import SkipJsonSchema

from deeppilot.core.agent import Agent
from deeppilot.core.events import InboxChanged, Nested, UserMessage
from deeppilot.core.journal import Journal, ParentsLog
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Action, CallContext, Model, ModelError, Tool, ToolError
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Intent, Observation, Stop, ToolSpec
from deeppilot.extensions.library import Document
from deeppilot.extensions.mcp.on_demand import CATALOG_TOOLS
from deeppilot.tools.base import Arguments, TypedTool

_PARENTS_OWN = ("subagent", "todo_write", "ask_user_question", "exit_plan_mode")
_MOST_AT_ONCE = 8
# Models that know Claude Code ask for its built-in subagents.
_GENERAL = ("", "general-purpose", "general", "explore", "plan")

SubagentParts = Callable[[Document | None], AbstractAsyncContextManager[tuple[Model, Sequence[Supervisor]]]]
"""Lends a subagent, named or not, its model and its supervisors."""


def listing(named: Mapping[str, Document]) -> str:
    lines = "\n".join(f"- {name}: {document.description}" for name, document in named.items())
    return f"Named subagents. When one fits a task, give its name to the subagent tool as subagent_type:\n{lines}"


class SubagentArguments(Arguments):
    description: str
    prompt: str
    # It is in the schema only where there are named subagents.
    subagent_type: SkipJsonSchema[str] = ""


class SharedSteps(Supervisor):
    """The meter counts a step once it is answered, so siblings that ask at once could overdraw the budget."""

    def __init__(self) -> None:
        self.asking: dict[AgentView, int] = {}
        """The step that each of them asked for last."""

    async def before_step(self, agent: AgentView) -> Stop | None:
        unanswered = sum(child.journal.step < step for child, step in self.asking.items())
        if (limit := agent.budget.steps) is not None and agent.meter.tally.steps + unanswered >= limit:
            return Stop("max_steps", Phrase("subagent.no_steps_left", count=limit))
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

    def __init__(self, parent: Agent, parts: SubagentParts, named: Mapping[str, Document]) -> None:
        self._parent = parent
        self._parts = parts
        self._named = named
        self._steps = SharedSteps()
        self._room = asyncio.Semaphore(_MOST_AT_ONCE)

    @cached_property
    def spec(self) -> ToolSpec:
        spec = super().spec
        if not self._named:
            return spec
        properties = spec.parameters["properties"] | {"subagent_type": {"type": "string", "enum": list(self._named)}}
        return replace(spec, parameters=spec.parameters | {"properties": properties})

    async def plan(self, arguments: SubagentArguments, context: CallContext) -> Action:
        if not arguments.prompt.strip():
            raise ToolError("The prompt is empty, and it is all that the subagent gets.")
        wanted = arguments.subagent_type
        named = self._named.get(wanted)
        if named is None and wanted.lower() not in _GENERAL:
            names = ", ".join(self._named) or "none"
            raise ToolError(f"There is no subagent {wanted!r}. Leave out subagent_type, or use one of: {names}.")
        title = f"{named.name}: {arguments.description}" if named else arguments.description
        intent = Intent(self.name, "internal", title, detail=arguments.prompt)
        return Action(intent, lambda: self._run(arguments.prompt, named, context))

    async def _run(self, prompt: str, named: Document | None, context: CallContext) -> Observation:
        async with self._room, self._parts(named) as (model, supervisors):
            child = self._child(context, named, model, supervisors)
            child.inbox.append(UserMessage(prompt))
            try:
                stop = await child.take_steps()
            except ModelError as error:
                raise ToolError(Phrase("subagent.failed", cause=str(error))) from error
            finally:
                self._steps.asking.pop(child, None)
        steps = child.journal.step
        if stop.reason == "completed":
            return Observation(child.answer, summary=Phrase("subagent.steps", count=steps))
        text = f"The subagent stopped before it was done ({stop.reason}). {stop.detail}\n{child.answer}"
        return Observation(text.strip(), "failed", Phrase("subagent.stopped", count=steps, reason=stop.reason))

    def _child(
        self, context: CallContext, named: Document | None, model: Model, supervisors: Sequence[Supervisor]
    ) -> Agent:
        """It shares the parent's gate, checkpoints and meter, so it has no right or budget of its own."""
        parent = self._parent
        journal = Journal(ParentsLog(parent.journal.log), secrets=parent.journal.secrets)
        journal.listeners.append(
            lambda event: None if isinstance(event, InboxChanged) else context.record(Nested(context.key, event))
        )
        tools, unlisted = self._tools_for(named)
        child = replace(
            parent,
            journal=journal,
            model=model,
            tools=tools,
            unlisted_tools=unlisted,
            supervisors=[*supervisors, self._steps],
            key_prefix=f"{context.key}/",
        )
        child.meter = parent.meter
        return child

    def _tools_for(self, named: Document | None) -> tuple[Mapping[str, Tool], Mapping[str, Tool]]:
        """Those that it is told of, and those that it may look up."""
        tools = {name: tool for name, tool in self._parent.tools.items() if name not in _PARENTS_OWN}
        unlisted = self._parent.unlisted_tools
        if named is None:
            return tools, unlisted
        if all(map(named.tools.includes, unlisted)):
            kept = [name for name in tools if name in CATALOG_TOOLS or named.tools.includes(name)]
            return {name: tools[name] for name in kept}, unlisted
        # The catalog would reach every MCP tool, so it is told of its own in full.
        candidates = {name: tool for name, tool in tools.items() if name not in CATALOG_TOOLS} | dict(unlisted)
        return {name: tool for name, tool in candidates.items() if named.tools.includes(name)}, {}
