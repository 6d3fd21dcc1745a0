"""The ReAct loop: think, act, observe, and think again, until the model has no more calls and no message waits.

A step is one request to the model and the calls that it makes. A turn is the steps from one input to its end.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from deeppilot.core.budget import Budget, Meter
from deeppilot.core.calls import CallRunner
from deeppilot.core.events import WORKING, Activity, InboxChanged, Notice, Reply, TurnStarted, UserMessage
from deeppilot.core.faults import report_unexpected
from deeppilot.core.gate import Gate, Grant
from deeppilot.core.journal import Journal, LogError
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Checkpoints, Model, ModelError, Request, Tool
from deeppilot.core.request import Requester, Retries
from deeppilot.core.supervisor import Supervisor
from deeppilot.core.values import Observation, Snapshot, Stop

Steps = Callable[[], Awaitable[Stop]]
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
    unlisted_tools: Mapping[str, Tool] = field(default_factory=dict)
    """These can be called too, though their schemas are not in the prefix."""

    def __post_init__(self) -> None:
        self.meter = Meter(self.budget)
        self.inbox: list[UserMessage] = []
        self.answer = ""
        self._requester = Requester(self, self.model, self.supervisors, self.retries)
        self._runner = CallRunner(self, self.gate, self.checkpoints, self.supervisors)
        self._answer_was_cut = False
        self._task: asyncio.Task[None] | None = None
        self._stop: Stop | None = None

    async def take_steps(self) -> Stop:
        """The loop itself."""
        self.answer = ""
        while True:
            stop = await self.before_step()
            if stop:
                return stop

            reply = await self._requester.next_reply()  # Think.
            self._keep_answer(reply)
            await self._runner.run_calls(reply.calls)  # Act, and observe.

            stop = await self._after_step(reply)
            if stop:
                return stop
            if not self._needs_another_step():
                return Stop("completed")

    async def run_command(self, tool: Tool, command: str, grant: Grant | None) -> Observation:
        return await self._runner.run_command(tool, command, grant)

    async def ask_aside(self, request: Request) -> Reply:
        return await self._requester.aside(request)

    @property
    def busy(self) -> bool:
        return self._task is not None

    @property
    def stopping(self) -> bool:
        return self.busy and self._stop is not None

    @property
    def is_subagent(self) -> bool:
        return bool(self.key_prefix)

    def send(self, message: UserMessage, steps: Steps | None = None) -> None:
        """Starts a turn or, during one, steers its next step. A new turn takes `steps` in place of the loop's own."""
        self.inbox.append(message)
        if self.busy:
            self._show_inbox()
        else:
            self.start(WORKING, lambda: self._turn(steps))

    def take_back(self) -> list[UserMessage]:
        """Empties the inbox of the messages that the model has not seen."""
        messages, self.inbox = self.inbox, []
        self._show_inbox()
        return messages

    def start(self, activity: str, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """Runs a turn, or other work that must not overlap with one, as the agent's one task."""
        assert not self.busy
        self._stop = None
        self._task = asyncio.create_task(self._reporting_errors(work))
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

    async def before_step(self) -> Stop | None:
        stop = await self._read_inbox() or self.meter.exhausted()
        if stop:
            return stop
        self.journal.log.flush(durable=False)
        return await _first_stop(supervisor.before_step(self) for supervisor in self.supervisors)

    def _keep_answer(self, reply: Reply) -> None:
        """A reply that the output limit cut goes on in the next one."""
        self.answer = self.answer + reply.text if self._answer_was_cut else reply.text
        self._answer_was_cut = reply.finish == "cut"

    async def _after_step(self, reply: Reply) -> Stop | None:
        stop = await _first_stop(supervisor.after_step(self, reply) for supervisor in self.supervisors)
        if stop or self._needs_another_step():
            return stop
        return await _first_stop(supervisor.before_end(self) for supervisor in self.supervisors)

    def _needs_another_step(self) -> bool:
        return bool(self.inbox) or self.journal.conversation.owes_reply

    async def _read_inbox(self) -> Stop | None:
        while self.inbox:
            message = self.inbox[0]
            stop = await _first_stop(supervisor.before_prompt(self, message) for supervisor in self.supervisors)
            revised = message if stop else await self._revised(message)
            if self.inbox and self.inbox[0] is message:  # It may have been taken back meanwhile.
                del self.inbox[0]
                self._show_inbox()
                if stop:
                    return stop
                self.journal.record(revised)
        return None

    async def _revised(self, message: UserMessage) -> UserMessage:
        for supervisor in self.supervisors:
            message = await supervisor.revise_message(self, message)
        return message

    def _show_inbox(self) -> None:
        self.journal.record(InboxChanged(tuple(message.text for message in self.inbox)))

    async def _turn(self, steps: Steps | None = None) -> None:
        journal = self.journal
        self.meter = meter = Meter(self.budget)
        tally = meter.tally
        journal.listeners.append(tally.add)
        journal.record(TurnStarted(journal.turn + 1))
        self.checkpoints.start_turn()
        clock = asyncio.create_task(self._watch_clock())
        try:
            stop = await (steps or self.take_steps)()
        except asyncio.CancelledError:
            stop = self._stop or _INTERRUPTED
        except Exception as error:
            stop = Stop("error", _describe(error))
        clock.cancel()
        journal.listeners.remove(tally.add)
        if stop.reason != "completed":
            self._stop = stop
        after = await self._end_checkpoints()
        journal.record(replace(tally.ending(journal.turn, stop, meter.seconds, self.answer), after=after))
        if stop.reason != "error":
            journal.log.flush(durable=True)

    async def _end_checkpoints(self) -> Snapshot | None:
        ending = asyncio.ensure_future(self.checkpoints.end_turn())
        with suppress(asyncio.CancelledError):  # The turn is over anyway, and its end must be on record.
            await asyncio.shield(ending)
        after, warnings = await ending
        for warning in warnings:
            self.journal.record(Notice(warning, "warning"))
        return after

    async def _watch_clock(self) -> None:
        if (limit := self.budget.seconds) is not None:
            while (left := limit - self.meter.seconds) > 0:
                await asyncio.sleep(max(left, 0.05))
            self.cancel(Stop("max_time", Phrase("loop.max_time", limit=limit)))

    async def _reporting_errors(self, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        try:
            await work()
        except Exception as error:
            self.journal.record(Notice(_describe(error), "error"))

    def _on_idle(self, _: asyncio.Task[None]) -> None:
        self._task = None
        if self.inbox and not self._stop:
            self.start(WORKING, self._turn)
        else:
            self.journal.record(Activity(""))


async def _first_stop(checks: Iterable[Awaitable[Stop | None]]) -> Stop | None:
    for check in checks:
        if stop := await check:
            return stop
    return None


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, ModelError | LogError) else report_unexpected(error)
