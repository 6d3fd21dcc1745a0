"""The ReAct loop: think, act, observe, and think again, until nothing is owed.

A step is one request to the model and the calls that it makes. A turn is the steps from one input to its end.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from deeppilot.core.budget import Budget, Meter
from deeppilot.core.calls import run_calls
from deeppilot.core.events import Activity, InboxChanged, Notice, TurnStarted, UserMessage
from deeppilot.core.faults import report_unexpected
from deeppilot.core.gate import Gate
from deeppilot.core.journal import Journal, LogError
from deeppilot.core.ports import Checkpoints, Model, ModelError, Tool
from deeppilot.core.request import Retries, ask_model
from deeppilot.core.supervisor import Supervisor
from deeppilot.core.values import Stop

_INTERRUPTED = Stop("interrupted")


@dataclass(eq=False)
class Agent:
    journal: Journal
    model: Model
    tools: Mapping[str, Tool]
    gate: Gate
    checkpoints: Checkpoints
    supervisors: Sequence[Supervisor]
    budget: Budget = field(default_factory=Budget)
    retries: Retries = field(default_factory=Retries)
    key_prefix: str = ""
    """Keeps a subagent's call keys apart from its parent's."""

    def __post_init__(self) -> None:
        self.meter = Meter(self.budget)
        self.inbox: list[UserMessage] = []
        self.answer = ""
        self._task: asyncio.Task[None] | None = None
        self._stop: Stop | None = None

    async def take_steps(self) -> Stop:
        """The loop itself."""
        journal, supervisors = self.journal, self.supervisors
        self.answer, cut = "", False
        while True:
            if stop := await self._read_inbox() or self.meter.exhausted():
                return stop
            journal.log.flush(durable=False)
            if stop := await _first(supervisor.before_step(self) for supervisor in supervisors):
                return stop

            reply = await ask_model(self)
            self.answer, cut = (self.answer if cut else "") + reply.text, reply.finish == "cut"
            await run_calls(self, reply.calls)

            if stop := await _first(supervisor.after_step(self, reply) for supervisor in supervisors):
                return stop
            if not self._owes() and (stop := await _first(supervisor.before_end(self) for supervisor in supervisors)):
                return stop
            if not self._owes():
                return Stop("completed")

    @property
    def busy(self) -> bool:
        return self._task is not None

    @property
    def stopping(self) -> bool:
        return self.busy and self._stop is not None

    @property
    def is_subagent(self) -> bool:
        return bool(self.key_prefix)

    @property
    def offered(self) -> dict[str, Tool]:
        """The tools that the model was told of."""
        prefix = self.journal.conversation.prefix
        return {spec.name: self.tools[spec.name] for spec in prefix.tools if spec.name in self.tools} if prefix else {}

    def send(self, message: UserMessage) -> None:
        """Starts a turn or, during one, steers its next step."""
        self.inbox.append(message)
        if self.busy:
            self._show_inbox()
        else:
            self.start("working", self._turn)

    def take_back(self) -> list[UserMessage]:
        """Empties the inbox of the messages that the model has not seen."""
        messages, self.inbox = self.inbox, []
        self._show_inbox()
        return messages

    def start(self, activity: str, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """Runs a turn, or other work that must not overlap with one, as the agent's one task."""
        assert not self.busy
        self._stop = None
        self._task = asyncio.create_task(self._guarded(work))
        self._task.add_done_callback(self._on_idle)
        self.journal.record(Activity(activity))

    def cancel(self, stop: Stop = _INTERRUPTED) -> None:
        # Only once, so that the cleaning up is not itself cancelled; and soon, so that a new task has begun.
        if self._task and not self._stop:
            self._stop = stop
            asyncio.get_running_loop().call_soon(self._task.cancel)

    async def idle(self) -> None:
        while self._task:
            await asyncio.wait([self._task])

    def _owes(self) -> bool:
        return bool(self.inbox) or self.journal.conversation.owes_reply

    async def _read_inbox(self) -> Stop | None:
        while self.inbox:
            message = self.inbox[0]
            stop = await _first(supervisor.before_prompt(self, message) for supervisor in self.supervisors)
            if self.inbox and self.inbox[0] is message:  # It may have been taken back meanwhile.
                del self.inbox[0]
                self._show_inbox()
                if stop:
                    return stop
                self.journal.record(message)
        return None

    def _show_inbox(self) -> None:
        self.journal.record(InboxChanged(tuple(message.text for message in self.inbox)))

    async def _turn(self) -> None:
        journal = self.journal
        self.meter = meter = Meter(self.budget)
        tally = meter.tally
        journal.listeners.append(tally.add)
        journal.record(TurnStarted(journal.turn + 1))
        clock = asyncio.create_task(self._watch_clock())
        try:
            stop = await self.take_steps()
        except asyncio.CancelledError:
            stop = self._stop or _INTERRUPTED
        except Exception as error:
            stop = Stop("error", _describe(error))
        clock.cancel()
        journal.listeners.remove(tally.add)
        if stop.reason != "completed":
            self._stop = stop
        journal.record(tally.ending(journal.turn, stop, meter.seconds, self.answer))
        if stop.reason != "error":
            journal.log.flush(durable=True)

    async def _watch_clock(self) -> None:
        if (limit := self.budget.seconds) is not None:
            while (left := limit - self.meter.seconds) > 0:
                await asyncio.sleep(max(left, 0.05))
            self.cancel(Stop("max_time", f"Stopped at this turn's budget of {limit:g} seconds."))

    async def _guarded(self, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        try:
            await work()
        except Exception as error:
            self.journal.record(Notice(_describe(error), "error"))

    def _on_idle(self, _: asyncio.Task[None]) -> None:
        self._task = None
        if self.inbox and not self._stop:
            self.start("working", self._turn)
        else:
            self.journal.record(Activity(""))


async def _first(checks: Iterable[Awaitable[Stop | None]]) -> Stop | None:
    for check in checks:
        if stop := await check:
            return stop
    return None


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, ModelError | LogError) else report_unexpected(error)
