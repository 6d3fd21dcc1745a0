"""DeepPilot from Python. docs/python.md is its manual, and what it offers is kept working."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from os import PathLike
from pathlib import Path
from typing import Any, Self

from deeppilot.assemble import assemble
from deeppilot.core.events import Event, TurnEnded
from deeppilot.core.ports import Answer, Approval, Question, ToolError
from deeppilot.sessions.launch import Launch
from deeppilot.sessions.log import SessionError
from deeppilot.settings.schema import Settings, SettingsError

Approver = Callable[[Approval], bool | Answer | Awaitable[bool | Answer]]


class Session:
    """A session in the workspace of `cwd`. Use it with `async with`.

    `resume` is True for the latest session, or the start of an id. Other keywords are settings, such as `mode`.
    Without `approve`, whatever would ask is denied.
    """

    def __init__(
        self,
        cwd: str | PathLike[str] = ".",
        *,
        resume: bool | str = False,
        fork: bool = False,
        trust: bool = False,
        approve: Approver | None = None,
        functions: Sequence[Callable[..., object]] = (),
        **settings: Any,
    ) -> None:
        launch = Launch.at(Path(cwd), settings, trust)
        if launch.configuration.blocked:
            raise SettingsError(launch.configuration.warning)
        if resume or fork:
            launch = launch.resuming(resume if isinstance(resume, str) else None, fork)
        self._handle = assemble(launch, functions)
        self._handle.agent.gate.person = _Delegate(approve) if approve else None
        self._told = self._handle.journal.loaded

    async def __aenter__(self) -> Self:
        await self._handle.start(warm_up=False)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._handle.close()

    @property
    def id(self) -> str:
        return self._handle.id

    @property
    def events(self) -> Sequence[Event]:
        """All that the session's log holds."""
        return tuple(self._handle.journal.events)

    @property
    def settings(self) -> Settings:
        return self._handle.settings

    async def turn(self, prompt: str, *, data: str = "") -> AsyncGenerator[Event, None]:
        """Sends `prompt` and yields each event as it happens, up to its TurnEnded. Leaving early interrupts.

        `@path` in the prompt attaches a file. `data` is added to the prompt as it is. The first turn also yields what
        happened as the session opened, such as a warning.
        """
        handle, journal = self._handle, self._handle.journal
        await handle.agent.idle()
        try:
            attachments = await handle.attachments(prompt)
        except ToolError as error:
            raise SessionError(str(error)) from None
        queue: asyncio.Queue[Event] = asyncio.Queue()
        for event in journal.events[self._told :]:
            queue.put_nowait(event)
        journal.listeners.append(queue.put_nowait)
        turn, ended = journal.turn + 1, False
        try:
            handle.send("\n\n".join(filter(None, (prompt, data))), attachments)
            while not ended:
                event = await queue.get()
                ended = isinstance(event, TurnEnded) and event.turn == turn
                yield event
        finally:
            journal.listeners.remove(queue.put_nowait)
            if not ended:
                self.interrupt()
            await handle.agent.idle()
            self._told = len(journal.events)

    async def run(self, prompt: str) -> TurnEnded:
        """A whole turn, for a caller that wants only its end."""
        async with aclosing(self.turn(prompt)) as events:
            return [event async for event in events if isinstance(event, TurnEnded)][-1]

    def interrupt(self) -> None:
        self._handle.agent.cancel()


class _Delegate:
    def __init__(self, approver: Approver) -> None:
        self._approver = approver

    async def approve(self, approval: Approval) -> Answer:
        answer = self._approver(approval)
        answer = await answer if inspect.isawaitable(answer) else answer
        return answer if isinstance(answer, Answer) else Answer("once" if answer is True else "reject")

    async def ask(self, question: Question) -> tuple[str, ...]:
        return ()
