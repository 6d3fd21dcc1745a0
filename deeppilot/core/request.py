"""From a request to one whole reply: streaming, retries, refusals, and what is kept of an interrupted one."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from deeppilot.core import refused
from deeppilot.core.events import (
    CallDelta,
    Event,
    Note,
    Notice,
    Reply,
    SetAside,
    StepStarted,
    TextDelta,
    ThoughtDelta,
    Waiting,
)
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Model, ModelError, Request
from deeppilot.core.supervisor import AgentView, Supervisor

_WATCH_EVERY = 256
_WATCHED_TAIL = 16_384
_USUAL_RETRIES = 5
_RATE_LIMIT_RETRIES = 9
_RATE_LIMIT_SECONDS = 120
"""What that many retries take at the usual delays. Most rate limits count by the minute."""


@dataclass(frozen=True)
class Retries:
    times: int = _USUAL_RETRIES
    first_delay: float = 0.5
    longest_delay: float = 30.0

    def most(self, error: ModelError, waited: float) -> int:
        """A rate limit gets more, unless the user has asked for fewer than usual."""
        if error.kind == "rate_limit" and self.times >= _USUAL_RETRIES and waited < _RATE_LIMIT_SECONDS:
            return max(self.times, _RATE_LIMIT_RETRIES)
        return self.times

    def delay(self, error: ModelError, failures: int) -> float:
        doubled: float = self.first_delay * 2 ** min(failures - 1, 32)
        return max(error.retry_after, min(doubled, self.longest_delay))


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
        reply = await self._accepted_reply(step)
        prefix = self.agent.key_prefix
        calls = tuple(replace(call, key=f"{prefix}{step}.{index}") for index, call in enumerate(reply.calls))
        journal.record(replace(reply, step=step, calls=calls))
        # The recorded one has been scrubbed, and is the one that the model will see again.
        return next(event for event in reversed(journal.events) if isinstance(event, Reply))

    async def aside(self, request: Request) -> Reply:
        messages, question = list(request.messages), request.messages[-1]
        request = replace(request, messages=messages)

        def tell_model(hint: str) -> None:
            messages[-1] = replace(question, text=f"{hint}\n\n{question.text}")  # The question keeps the last word.

        record = self.agent.journal.record
        return await self._with_retries(
            lambda: self.model.reply(request, _Streamed(self.supervisors, record, shown=False)), tell_model
        )

    async def _accepted_reply(self, step: int) -> Reply:
        while True:
            try:
                return await self._reply(step)
            except ModelError as error:
                if error.kind == "overflow" and await self._make_room():
                    continue
                if error.about_content and (reply := await self._reply_without_something(step, error)):
                    return reply
                raise

    async def _reply_without_something(self, step: int, refusal: ModelError) -> Reply | None:
        """An item stays out only if the request passes without it."""
        journal = self.agent.journal
        for trial in refused.trials(journal.conversation.messages):
            try:
                reply = await self._reply(step, without=trial)
            except ModelError as error:
                if error.about_content:
                    continue
                raise
            items = refused.described(trial, journal.conversation.messages)
            journal.record(trial)
            journal.record(Notice(Phrase("model.set_aside", cause=refusal, items=items), "warning"))
            return reply
        return None

    async def _reply(self, step: int, without: SetAside | None = None) -> Reply:
        return await self._with_retries(
            lambda: self._attempt(step, without), tell_model=lambda hint: self.agent.journal.record(Note(hint))
        )

    async def _attempt(self, step: int, without: SetAside | None) -> Reply:
        journal = self.agent.journal
        conversation = journal.conversation
        assert conversation.prefix, "a supervisor records the prefix before the first step"
        request = Request(conversation.prefix, conversation.messages, conversation.tokens)
        if without:
            messages = [message.without(without) for message in conversation.messages]
            saved = sum(old.tokens - new.tokens for old, new in zip(conversation.messages, messages, strict=True))
            request = Request(conversation.prefix, messages, max(conversation.tokens - saved, 0))
        stream = _Streamed(self.supervisors, journal.record, shown=True)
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

    async def _with_retries(self, attempt: Callable[[], Awaitable[Reply]], tell_model: Callable[[str], None]) -> Reply:
        failures, waited, told = 0, 0.0, ""
        while True:
            try:
                return await attempt()
            except ModelError as error:
                if error.kind not in ("passing", "rate_limit"):
                    raise
                failures += 1
                most, delay = self.retries.most(error, waited), self.retries.delay(error, failures)
                if failures > most:
                    raise ModelError(Phrase("loop.gave_up", cause=error, tries=failures)) from error
                if error.hint and error.hint != told:
                    told = error.hint
                    tell_model(told)
                text = Phrase("loop.retry", cause=error, number=failures, most=most, seconds=delay)
                self.agent.journal.record(Notice(text, "warning"))
                await self._count_down(delay)
                waited += delay

    async def _count_down(self, delay: float) -> None:
        journal, end = self.agent.journal, time.monotonic() + delay
        try:
            for seconds in range(math.ceil(delay), 0, -1):
                journal.record(Waiting(seconds))
                await asyncio.sleep(end - (seconds - 1) - time.monotonic())
        finally:
            journal.record(Waiting(0))

    async def _make_room(self) -> bool:
        for supervisor in self.supervisors:
            if await supervisor.on_overflow(self.agent):
                return True
        return False


class _Streamed:
    """One attempt's pieces, passed on to the screen as they come."""

    def __init__(self, supervisors: Sequence[Supervisor], record: Callable[[Event], None], shown: bool) -> None:
        self._supervisors = supervisors
        self._record = record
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

    def call(self, index: int, name: str, arguments: str) -> None:
        if self._shown:
            self._record(CallDelta(index, name, arguments))

    def notice(self, text: str) -> None:
        self._record(Notice(text, "warning"))

    def timed(self, reply: Reply) -> Reply:
        seconds, thought_seconds = time.monotonic() - self._start, self._thought_end - self._start
        return replace(reply, seconds=round(seconds, 3), thought_seconds=round(thought_seconds, 3))

    def _pass_on(self, delta: ThoughtDelta | TextDelta) -> None:
        if self._shown:
            self._record(delta)
        self._unwatched += delta.text
        if len(self._unwatched) >= _WATCH_EVERY:
            self._tail, self._unwatched = (self._tail + self._unwatched)[-_WATCHED_TAIL:], ""
            for supervisor in self._supervisors:
                supervisor.watch_stream(self._tail)
