"""A turn that is run several times side by side. Until one attempt is applied, the user's files are only read."""

from __future__ import annotations

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

from deeppilot.core.agent import Agent
from deeppilot.core.events import (
    WORKING,
    Activity,
    AttemptEnded,
    AttemptsStarted,
    CallDelta,
    Event,
    Note,
    Notice,
    Reply,
    TextDelta,
    ThoughtDelta,
    UserMessage,
)
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ToolError
from deeppilot.core.supervisor import Supervisor
from deeppilot.core.values import Stop
from deeppilot.extensions.subagent import SharedSteps
from deeppilot.permissions.in_attempt import allows_hosts
from deeppilot.permissions.rules import Rule
from deeppilot.session.attempts.judging import Judge
from deeppilot.session.attempts.running import Attempt, Wire
from deeppilot.session.attempts.taking import take
from deeppilot.settings.schema import MOST_ATTEMPTS, Settings
from deeppilot.undo.plans import UndoError
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.describing import some
from deeppilot.workspace.copies.mounted_copy import folder_for_copies, make_mounted_copies
from deeppilot.workspace.copies.tree import CopyError
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process.shell import Shell

T = TypeVar("T")
_HEAD_START_SECONDS = 2.0
_NOT_APPLIED = "That request was tried {count} times, in copies of the workspace. None was applied, so no file changed."


@dataclass(frozen=True)
class Attempts:
    agent: Agent
    store: Store
    shell: Shell
    settings: Callable[[], Settings]
    rules: Callable[[], Sequence[Rule]]
    window: Callable[[], int]
    wire: Wire
    briefed_as_attempt: Callable[[], AbstractContextManager[None]]
    """Meanwhile the session's own briefing describes an attempt, so that each can send its request as it stands."""
    closing: Sequence[Supervisor]
    """They see the end of the turn once, in the user's workspace."""

    async def problem(self, count: int) -> str:
        """Why that many cannot be made, or ""."""
        if not 2 <= count <= MOST_ATTEMPTS:
            return Phrase("attempts.bad_count", most=MOST_ATTEMPTS)
        if self.settings().mode == "plan":
            return Phrase("attempts.plan_mode")
        if sys.platform != "linux":
            return Phrase("attempts.needs_linux")
        problem = await self.shell.sandbox_problem()
        return problem and Phrase("attempts.no_sandbox", problem=problem)

    async def take_steps(self, count: int) -> Stop:
        """In place of the loop's own `take_steps`."""
        agent, journal = self.agent, self.agent.journal
        agent.answer, first = "", len(journal.events)
        if problem := await self.problem(count):
            return Stop("error", problem)
        with self.briefed_as_attempt():
            if stop := await agent.before_step():
                return stop
        request = "\n".join(event.text for event in journal.events[first:] if isinstance(event, UserMessage))
        try:
            best = await self._best_of(count, request)
            notes = [] if isinstance(best, Stop) else await _to_its_end(take(journal, self.store, best.number))
        except (CopyError, UndoError) as error:
            best = Stop("error", str(error))
        if isinstance(best, Stop):
            journal.record(Note(_NOT_APPLIED.format(count=count)))
            return best
        agent.answer = best.answer
        return await self._close(notes)

    async def _best_of(self, count: int, request: str) -> AttemptEnded | Stop:
        record = self.agent.journal.record
        async with self._in_copies(count) as attempts:
            record(AttemptsStarted(count))
            record(Activity(Phrase("attempts.running", count=count)))
            ended = await _side_by_side(attempts)
        passed = [each for each in ended if each.reason == "completed"]
        if not passed:
            return _why_none_passed(ended)
        if len(passed) > 1:
            record(Activity(Phrase("attempts.comparing")))
        outputs = {attempt.number: attempt.check_output for attempt in attempts}
        best = await Judge(self.agent, request, outputs, self.window()).best(passed)
        record(Activity(WORKING))
        return best

    @asynccontextmanager
    async def _in_copies(self, count: int) -> AsyncIterator[list[Attempt]]:
        record, settings, workspace = self.agent.journal.record, self.settings(), self.store.workspace
        record(Activity(Phrase("attempts.copying")))
        on_disk, stop, bwrap = ExitStack(), threading.Event(), self.shell.sandbox_program("bwrap")
        running = AsyncExitStack()
        running.push_async_callback(asyncio.to_thread, on_disk.close)

        def copy() -> tuple[list[Workspace], list[str]]:
            try:
                folder = on_disk.enter_context(folder_for_copies(workspace))
                return make_mounted_copies(workspace, folder, count, settings.rebuildable, bwrap, stop)
            except (OSError, ToolError) as error:
                raise CopyError(Phrase("attempts.copy_failed", cause=error)) from error

        try:
            copies, unreadable = await _to_its_end(asyncio.to_thread(copy), on_cancel=stop.set)
            for warning in self._what_attempts_lack(unreadable):
                record(Notice(warning, "warning"))
            attempts, steps = [], SharedSteps()
            for number, each in enumerate(copies, 1):
                attempts.append(attempt := Attempt(number, self.agent, each, self.wire, settings.check))
                attempt.agent.supervisors = [*attempt.agent.supervisors, steps]
                running.push_async_callback(attempt.close)
            one_at_a_time = asyncio.Lock()  # The first puts the files in the store, and the rest find them there.
            for attempt in attempts:
                if problem := await attempt.prepare(one_at_a_time):
                    raise CopyError(problem)
            yield attempts
        finally:
            await _to_its_end(running.aclose())

    def _what_attempts_lack(self, unreadable: Sequence[str]) -> Iterator[str]:
        settings = self.settings()
        if unreadable:
            yield Phrase("copies.unreadable", paths=some(unreadable))
        if any(hook.event == "after_tool" for hook in settings.hooks):
            yield Phrase("attempts.hooks_off")
        if not settings.attempt_hosts and (rules := [rule.text for rule in self.rules() if allows_hosts(rule)]):
            yield Phrase("attempts.net_rules_off", rules=some(rules))

    async def _close(self, notes: Sequence[Note]) -> Stop:
        agent, stop = self.agent, None
        for supervisor in self.closing:
            stop = stop or await supervisor.before_end(agent)
        was_objected_to = agent.journal.conversation.owes_reply
        for note in notes:
            agent.journal.record(note)
        return stop or (await agent.take_steps() if was_objected_to else Stop("completed"))


async def _side_by_side(attempts: Sequence[Attempt]) -> list[AttemptEnded]:
    """A server caches a request once it has read it, so the first gets a head start: until its reply begins."""
    answering = asyncio.Event()

    def listen(event: Event) -> None:
        if isinstance(event, ThoughtDelta | TextDelta | CallDelta | Reply):
            answering.set()

    attempts[0].agent.journal.listeners.append(listen)
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(attempts[0].run())]
        tasks[0].add_done_callback(lambda _: answering.set())
        with suppress(TimeoutError):
            await asyncio.wait_for(answering.wait(), _HEAD_START_SECONDS)
        tasks += [group.create_task(attempt.run()) for attempt in attempts[1:]]
    return [task.result() for task in tasks]


def _why_none_passed(ended: Sequence[AttemptEnded]) -> Stop:
    """A budget, or an error that all met, is the cause to name."""
    out_of_budget = [each for each in ended if each.reason.startswith("max_")]
    reasons = {each.reason for each in ended}
    if out_of_budget or (len(reasons) == 1 and "check_failed" not in reasons):
        cause = (out_of_budget or ended)[0]
        return Stop(cause.reason, Phrase("attempts.none_passed_because", count=len(ended), cause=cause.detail))
    return Stop("check_failed", Phrase("attempts.none_passed", count=len(ended)))


async def _to_its_end(work: Awaitable[T], on_cancel: Callable[[], None] = lambda: None) -> T:
    """A cancellation is passed on only once the work is over."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        on_cancel()
        await asyncio.gather(task, return_exceptions=True)
        raise
