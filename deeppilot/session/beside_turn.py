"""What the user can do beside a running turn without disturbing it: ask a side question, or run a command."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace

from deeppilot.core.agent import Agent
from deeppilot.core.conversation import Message
from deeppilot.core.events import Aside, Note, UserMessage
from deeppilot.core.gate import Grant
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Request, Tool
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.session.log import SessionError

SIDE_REQUEST = "This is a side request from the user."
_ASIDE = (
    SIDE_REQUEST + " Answer it in text, from what you know already: call no tool, and do not go "
    "on with the work. Neither it nor your answer will stay in the conversation.\n\n{text}"
)


async def ask_aside(agent: Agent, text: str) -> str:
    """Asked as the conversation plus one message, so that it hits the cache. Only its cost is logged."""
    journal = agent.journal
    conversation = journal.conversation
    if not conversation.prefix:
        raise SessionError(Phrase("session.nothing_to_ask_about"))
    messages = list(conversation.messages)
    if messages and messages[-1].reply and messages[-1].reply.calls:
        del messages[-1]  # Its calls still run, and servers refuse a call without its result.
    question = Message("note", _ASIDE.format(text=journal.scrub(text)))
    # A copy of the prefix gets an encoder of its own, which the turn's requests do not use meanwhile.
    request = Request(replace(conversation.prefix), [*messages, question], conversation.tokens + question.tokens)
    reply = await agent.ask_aside(request)
    journal.record(Aside(reply.usage, reply.cost))
    if not reply.text.strip():
        raise SessionError(Phrase("session.no_side_answer"))
    return journal.scrub(reply.text.strip())


class UserCommands(Supervisor):
    """`!command`. It is the user's own work, so it takes no checkpoint and undo leaves it alone."""

    def __init__(self, bash: Tool, wait_until_ready: Callable[[], None]) -> None:
        self._bash, self._wait_until_ready = bash, wait_until_ready
        self._tasks: set[asyncio.Task[None]] = set()
        self._untold: list[Note] = []

    def start(self, agent: Agent, command: str) -> None:
        if agent.busy:
            task = asyncio.create_task(self._run_beside(agent, command))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        else:
            agent.start(Phrase("session.running"), lambda: self._run_alone(agent, command))

    def interrupt(self) -> None:
        for task in self._tasks:
            if not task.cancelling():  # Or its cleaning up would be cancelled too.
                asyncio.get_running_loop().call_soon(task.cancel)

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def before_prompt(self, agent: AgentView, message: UserMessage) -> None:
        self._tell_model(agent)

    async def before_step(self, agent: AgentView) -> None:
        self._tell_model(agent)

    async def _run_alone(self, agent: Agent, command: str) -> None:
        await self._run(agent, command)
        self._tell_model(agent)

    async def _run_beside(self, agent: Agent, command: str) -> None:
        """Its output waits for the next step. A reply that is on its way was written without it."""
        await self._run(agent, command)
        try:
            await agent.idle()
        finally:
            self._tell_model(agent)

    async def _run(self, agent: Agent, command: str) -> None:
        await asyncio.to_thread(self._wait_until_ready)
        grant = Grant(Phrase("approved.user_typed"), checkpointed=False)
        observation = await agent.run_command(self._bash, command, grant)
        self._untold.append(Note(f"The user ran `{command}`:\n{observation.text}"))

    def _tell_model(self, agent: AgentView) -> None:
        while self._untold:
            agent.journal.record(self._untold.pop(0))
