"""The named points at which compaction, guards and hooks attach to the loop."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from deeppilot.core.budget import Budget, Meter
from deeppilot.core.events import Reply, UserMessage
from deeppilot.core.gate import Grant
from deeppilot.core.journal import Journal
from deeppilot.core.ports import UNLIMITED, Repair, Request, Tool
from deeppilot.core.values import Call, Intent, Observation, Stop


class AgentView(Protocol):
    """What a supervisor may use of the agent that it watches, which may be a subagent."""

    journal: Journal
    budget: Budget
    meter: Meter
    tools: Mapping[str, Tool]
    unlisted_tools: Mapping[str, Tool]
    key_prefix: str
    answer: str

    @property
    def is_subagent(self) -> bool: ...

    async def run_command(self, tool: Tool, command: str, grant: Grant | None) -> Observation:
        """Shown and logged like a call, but none of the model's. Without a grant it has to pass the gate."""

    async def ask_aside(self, request: Request) -> Reply:
        """A request that is no step: retried and watched like one, but neither shown nor recorded."""


class Supervisor:
    """Override what you need. To speak to the model, record a Note; to end the turn, return a Stop."""

    async def before_prompt(self, agent: AgentView, message: UserMessage) -> Stop | None:
        """The user's message is about to be recorded. A Stop keeps it from the model."""
        return None

    async def revise_message(self, agent: AgentView, message: UserMessage) -> UserMessage:
        """No supervisor has stopped the message. What this returns is recorded in its place."""
        return message

    async def before_step(self, agent: AgentView) -> Stop | None:
        return None

    def watch_stream(self, tail: str) -> None:
        """Sees the end of the streaming thought or text now and then, and may raise ModelError."""

    async def on_overflow(self, agent: AgentView) -> bool:
        """The server found the request too long. True once room has been made."""
        return False

    def repair(self, call: Call, tools: Mapping[str, Tool]) -> Repair | None:
        """What the model meant by a call. All the points below get that, and not the call as it was written."""
        return None

    def room_for_observation(self, agent: AgentView) -> int:
        """The most bytes that `after_call` would leave whole, so that a tool can end its page there."""
        return UNLIMITED

    async def before_call(self, agent: AgentView, call: Call, intent: Intent) -> str:
        """A reason to refuse the call, or ""."""
        return ""

    async def after_call(self, agent: AgentView, call: Call, intent: Intent, observation: Observation) -> Observation:
        """The call has run, and its observation may still be changed."""
        return observation

    async def after_result(self, agent: AgentView, call: Call, intent: Intent, observation: Observation) -> None:
        """One of the model's calls has run and is on record. Its checkpoint is closed, so another action may run."""

    async def after_step(self, agent: AgentView, reply: Reply) -> Stop | None:
        return None

    async def before_end(self, agent: AgentView) -> Stop | None:
        """The model has answered. A Note recorded here keeps the turn going."""
        return None
