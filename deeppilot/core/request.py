"""From a request to one whole reply: streaming, retries, and what is kept of an interrupted one."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from deeppilot.core.events import Notice, Reply, StepStarted, TextDelta, ThoughtDelta
from deeppilot.core.ports import ModelError, Request

if TYPE_CHECKING:
    from deeppilot.core.agent import Agent

_WATCH_EVERY = 256
_WATCHED_TAIL = 16_384


@dataclass(frozen=True)
class Retries:
    times: int = 5
    first_delay: float = 0.5
    longest_delay: float = 30.0


async def ask_model(agent: Agent) -> Reply:
    """Records and returns the next step's reply."""
    journal = agent.journal
    step = journal.step + 1
    stream = _Streamed(agent)

    async def attempt() -> Reply:
        nonlocal stream
        stream = _Streamed(agent)
        conversation = journal.conversation
        assert conversation.prefix, "a supervisor records the prefix before the first step"
        journal.record(StepStarted(step))
        try:
            return await agent.model.reply(
                Request(conversation.prefix, conversation.messages, conversation.tokens), stream
            )
        except ModelError:
            stream = _Streamed(agent)
            journal.record(StepStarted(step))
            raise

    try:
        while True:
            try:
                reply = await _with_retries(agent, attempt)
                break
            except ModelError as error:
                if error.kind != "overflow" or not await _make_room(agent):
                    raise
    except asyncio.CancelledError:
        if stream.thoughts or stream.texts:
            partial = Reply(step, "".join(stream.thoughts), "".join(stream.texts), finish="interrupted")
            journal.record(stream.timed(partial))
        raise
    calls = tuple(replace(call, key=f"{agent.key_prefix}{step}.{index}") for index, call in enumerate(reply.calls))
    journal.record(stream.timed(replace(reply, step=step, calls=calls)))
    # The recorded one has been scrubbed, and is the one that the model will see again.
    return next(event for event in reversed(journal.events) if isinstance(event, Reply))


async def ask_aside(agent: Agent, request: Request) -> Reply:
    """A request that is no step: retried and watched like one, but neither shown nor recorded."""
    return await _with_retries(agent, lambda: agent.model.reply(request, _Streamed(agent, shown=False)))


async def _with_retries(agent: Agent, attempt: Callable[[], Awaitable[Reply]]) -> Reply:
    retries, failures = agent.retries, 0
    while True:
        try:
            return await attempt()
        except ModelError as error:
            if error.kind != "passing":
                raise
            failures += 1
            if failures > retries.times:
                raise ModelError(f"{error} Gave up after {failures} tries; send a message to try again.") from error
            delay = max(error.retry_after, min(retries.first_delay * 2 ** (failures - 1), retries.longest_delay))
            agent.journal.record(Notice(f"{error} Retry {failures} of {retries.times} in {delay:g} s.", "warning"))
            await asyncio.sleep(delay)


async def _make_room(agent: Agent) -> bool:
    for supervisor in agent.supervisors:
        if await supervisor.on_overflow(agent):
            return True
    return False


class _Streamed:
    """One attempt's pieces, passed on to the screen as they come."""

    def __init__(self, agent: Agent, shown: bool = True) -> None:
        self._agent = agent
        self._shown = shown
        self.thoughts: list[str] = []
        self.texts: list[str] = []
        self._start = self._thought_end = time.monotonic()
        self._tail = ""
        self._unwatched = ""

    def thought(self, text: str) -> None:
        self.thoughts.append(text)
        self._thought_end = time.monotonic()
        self._pass_on(ThoughtDelta(text))

    def text(self, text: str) -> None:
        self.texts.append(text)
        self._pass_on(TextDelta(text))

    def timed(self, reply: Reply) -> Reply:
        seconds, thought_seconds = time.monotonic() - self._start, self._thought_end - self._start
        return replace(reply, seconds=round(seconds, 3), thought_seconds=round(thought_seconds, 3))

    def _pass_on(self, delta: ThoughtDelta | TextDelta) -> None:
        if self._shown:
            self._agent.journal.record(delta)
        self._unwatched += delta.text
        if len(self._unwatched) >= _WATCH_EVERY:
            self._tail, self._unwatched = (self._tail + self._unwatched)[-_WATCHED_TAIL:], ""
            for supervisor in self._agent.supervisors:
                supervisor.watch_stream(self._tail)
