"""The named points at which compaction, guards and hooks attach to the loop."""

from __future__ import annotations

from typing import TYPE_CHECKING

from deeppilot.core.events import Reply, UserMessage
from deeppilot.core.values import Call, Intent, Observation, Stop

if TYPE_CHECKING:
    from deeppilot.core.agent import Agent


class Supervisor:
    """Override what you need. To speak to the model, record a Note; to end the turn, return a Stop."""

    async def before_prompt(self, agent: Agent, message: UserMessage) -> Stop | None:
        """The user's message is about to be recorded. A Stop keeps it from the model."""
        return None

    async def before_step(self, agent: Agent) -> Stop | None:
        return None

    def watch_stream(self, tail: str) -> None:
        """Sees the end of the streaming thought or text now and then, and may raise ModelError."""

    async def on_overflow(self, agent: Agent) -> bool:
        """The server found the request too long. True once room has been made."""
        return False

    async def before_call(self, agent: Agent, call: Call, intent: Intent) -> str:
        """A reason to refuse the call, or ""."""
        return ""

    async def after_call(self, agent: Agent, call: Call, intent: Intent, observation: Observation) -> Observation:
        """The call has run, and its observation may still be changed."""
        return observation

    async def after_result(self, agent: Agent, call: Call, intent: Intent, observation: Observation) -> None:
        """One of the model's calls has run and is on record. Its checkpoint is closed, so another action may run."""

    async def after_step(self, agent: Agent, reply: Reply) -> Stop | None:
        return None

    async def before_end(self, agent: Agent) -> Stop | None:
        """The model has answered. A Note recorded here keeps the turn going."""
        return None
