"""DeepPilot from Python. docs/scripts.md is its manual, and what it offers is kept working."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Self

from deeppilot.core.events import Event, TurnEnded
from deeppilot.core.phrases import without_phrases
from deeppilot.core.ports import Answer, Approval, Question, ToolError
from deeppilot.session.launch import Launch
from deeppilot.session.live import LiveSession
from deeppilot.session.log import SessionError
from deeppilot.session.wiring import open_session
from deeppilot.settings.schema import Settings, SettingsError

Approver = Callable[[Approval], bool | Answer | Awaitable[bool | Answer]]
Answerer = Callable[[Question], str | Sequence[str] | Awaitable[str | Sequence[str]]]


class Session:
    """A session in the workspace of `cwd`. Use it with `async with`.

    `resume` is True for the latest session, or the start of an id. Other keywords are settings, such as `mode`.
    Without `approve`, whatever would ask is denied. `answer` takes the model's questions and plans.
    With `worktree`, it works in the git worktree of that name, which is made if need be.
    """

    def __init__(
        self,
        cwd: str | PathLike[str] = ".",
        *,
        resume: bool | str = False,
        fork: bool = False,
        trust: bool = False,
        worktree: str | None = None,
        approve: Approver | None = None,
        answer: Answerer | None = None,
        functions: Sequence[Callable[..., object]] = (),
        **settings: Any,
    ) -> None:
        if answer and not approve:
            raise ValueError("`answer` goes with `approve`: without that, nobody is there to ask.")
        with self._errors_for_caller():
            launch = Launch.at(Path(cwd), settings, trust)
            if launch.configuration.blocked:
                raise SettingsError(launch.configuration.warning)
            if worktree is not None:
                from deeppilot.session.worktrees import in_worktree

                launch = in_worktree(launch, worktree)
            if resume or fork:
                launch = launch.resuming(resume if isinstance(resume, str) else None, fork)
            self._live = open_session(launch, functions)
        if approve:
            self._live.answer_with(_CallersFunctions(self._live, approve, answer))
        self._open = False
        self._events: list[Event] = []
        self._told = self._live.resumed_events

    async def __aenter__(self) -> Self:
        try:
            with self._errors_for_caller():
                await self._live.start(warm_up=False)
                count = self.settings.attempts
                if count > 1 and (problem := await self._live.attempts_problem(count)):
                    raise SettingsError(problem)
        except BaseException:
            await self._live.close()
            raise
        self._open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open = False
        await self._live.close()

    @property
    def id(self) -> str:
        return self._live.id

    @property
    def events(self) -> Sequence[Event]:
        """All that the session's log holds."""
        self._events += map(self._for_caller, self._live.events[len(self._events) :])
        return tuple(self._events)

    @property
    def settings(self) -> Settings:
        return self._live.settings

    async def turn(self, prompt: str, *, data: str = "") -> AsyncGenerator[Event, None]:
        """Sends `prompt` and yields each event as it happens, up to its TurnEnded. Leaving early interrupts.

        `@path` in the prompt attaches a file, and `/name` runs a custom command. `data` is added to the prompt as it
        is. The first turn also yields what happened as the session opened, such as a warning.
        """
        live = self._live
        if not self._open:
            raise SessionError("The session is not open. Use it within `async with`.")
        if not (prompt + data).strip():
            raise ValueError("The prompt is empty.")
        try:
            prompt, attachments = await live.compose(prompt)
        except ToolError as error:
            raise SessionError(self._for_caller(str(error))) from None
        await live.idle()
        queue: asyncio.Queue[Event] = asyncio.Queue()
        for event in live.events[self._told :]:
            queue.put_nowait(event)

        running = True

        def listen(event: Event) -> None:
            nonlocal running
            queue.put_nowait(event)
            if isinstance(event, TurnEnded):
                running = False
                self._told = len(live.events)
                live.unsubscribe(listen)
                live.take_back()  # A prompt that was stopped unread must not join the next one.

        live.subscribe(listen)
        turn, ended = live.turn + 1, False
        try:
            live.send("\n\n".join(filter(None, (prompt, data))), attachments)
            while not ended:
                event = await queue.get()
                ended = isinstance(event, TurnEnded) and event.turn == turn
                yield self._for_caller(event)
        finally:
            # Python may close a dropped iterator only when a later turn has begun.
            if running:
                self.interrupt()
                await live.idle()

    async def run(self, prompt: str) -> TurnEnded:
        """A whole turn, for a caller that wants only its end."""
        async with aclosing(self.turn(prompt)) as events:
            return [event async for event in events if isinstance(event, TurnEnded)][-1]

    def interrupt(self) -> None:
        self._live.interrupt()

    def _for_caller(self, value: Any) -> Any:
        """Text is a plain `str`, since some libraries, such as PyYAML, refuse a subclass."""
        return without_phrases(value)

    @contextmanager
    def _errors_for_caller(self) -> Iterator[None]:
        try:
            yield
        except (SessionError, SettingsError) as error:
            error.args = self._for_caller(error.args)
            raise


class SessionWithPhrases(Session):
    """For `deeppilot -p`, which translates what it is told, and prints each phrase's code with `jsonl`."""

    def _for_caller(self, value: Any) -> Any:
        return value


class _CallersFunctions:
    """The caller's functions, as the person who is asked."""

    def __init__(self, live: LiveSession, approver: Approver, answerer: Answerer | None) -> None:
        self._live, self._approver, self._answerer = live, approver, answerer

    async def approve(self, approval: Approval) -> Answer:
        answer = await self._call(self._approver, approval)
        return answer if isinstance(answer, Answer) else Answer("once" if answer is True else "reject")

    async def ask(self, question: Question) -> tuple[str, ...]:
        answer = await self._call(self._answerer, question) if self._answerer else None
        return tuple(filter(None, [answer] if isinstance(answer, str) else answer or ()))

    async def _call(self, function: Callable[[Any], Any], asked: object) -> Any:
        try:
            answer = function(without_phrases(asked))
            return await answer if inspect.isawaitable(answer) else answer
        except Exception as error:
            logging.getLogger(__name__).error("The caller's function failed", exc_info=error)
            self._live.interrupt(error=f"Your `approve` or `answer` function raised {error!r}.")
            await asyncio.Future()  # Until that cancellation arrives.
