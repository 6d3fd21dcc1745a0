"""From a request to one whole reply: streaming, retries, and what is kept of an interrupted one."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from deeppilot.core.events import Event, Notice, Reply, StepStarted, TextDelta, ThoughtDelta
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Model, ModelError, Request
from deeppilot.core.supervisor import AgentView, Supervisor

_WATCH_EVERY = 256
_WATCHED_TAIL = 16_384


@dataclass(frozen=True)
class Retries:
    times: int = 5
    first_delay: float = 0.5
    longest_delay: float = 30.0


@dataclass(frozen=True)
class Requester:
    agent: AgentView
    model: Model
    supervisors: Sequence[Supervisor]
    retries: Retries

    async def next_reply(self) -> Reply:
        """Records and returns the next step's reply."""
        journal = self.agent.journal
        step = journal.step + 1
        while True:
            try:
                reply = await self._with_retries(lambda: self._attempt(step))
                break
            except ModelError as error:
                if error.kind != "overflow" or not await self._make_room():
                    raise
        prefix = self.agent.key_prefix
        calls = tuple(replace(call, key=f"{prefix}{step}.{index}") for index, call in enumerate(reply.calls))
        journal.record(replace(reply, step=step, calls=calls))
        # The recorded one has been scrubbed, and is the one that the model will see again.
        return next(event for event in reversed(journal.events) if isinstance(event, Reply))

    async def aside(self, request: Request) -> Reply:
        return await self._with_retries(lambda: self.model.reply(request, _Streamed(self.supervisors, show=None)))

    async def _attempt(self, step: int) -> Reply:
        journal = self.agent.journal
        conversation = journal.conversation
        assert conversation.prefix, "a supervisor records the prefix before the first step"
        request = Request(conversation.prefix, conversation.messages, conversation.tokens)
        stream = _Streamed(self.supervisors, show=journal.record)
        journal.record(StepStarted(step))
        try:
            return stream.timed(await self.model.reply(request, stream))
        except ModelError:
            journal.record(StepStarted(step))  # It takes what has streamed off the screen.
            raise
        except asyncio.CancelledError:
            if stream.thoughts or stream.texts:
                partial = Reply(step, "".join(stream.thoughts), "".join(stream.texts), finish="interrupted")
                journal.record(stream.timed(partial))
            raise

    async def _with_retries(self, attempt: Callable[[], Awaitable[Reply]]) -> Reply:
        retries, failures = self.retries, 0
        while True:
            try:
                return await attempt()
            except ModelError as error:
                if error.kind != "passing":
                    raise
                failures += 1
                if failures > retries.times:
                    raise ModelError(Phrase("loop.gave_up", cause=error, tries=failures)) from error
                delay = max(error.retry_after, min(retries.first_delay * 2 ** (failures - 1), retries.longest_delay))
                text = Phrase("loop.retry", cause=error, number=failures, most=retries.times, seconds=delay)
                self.agent.journal.record(Notice(text, "warning"))
                await asyncio.sleep(delay)

    async def _make_room(self) -> bool:
        for supervisor in self.supervisors:
            if await supervisor.on_overflow(self.agent):
                return True
        return False


class _Streamed:
    """One attempt's pieces, passed on to the screen as they come."""

    def __init__(self, supervisors: Sequence[Supervisor], show: Callable[[Event], None] | None) -> None:
        self._supervisors = supervisors
        self._show = show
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
        if self._show:
            self._show(delta)
        self._unwatched += delta.text
        if len(self._unwatched) >= _WATCH_EVERY:
            self._tail, self._unwatched = (self._tail + self._unwatched)[-_WATCHED_TAIL:], ""
            for supervisor in self._supervisors:
                supervisor.watch_stream(self._tail)
