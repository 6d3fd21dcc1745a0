"""One attempt: the same loop and conversation, in a copy of the workspace, with its events wrapped in the session's."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from deeppilot.core.agent import Agent
from deeppilot.core.budget import Tally
from deeppilot.core.events import (
    AttemptEnded,
    CallFinished,
    CallPrepared,
    Event,
    InAttempt,
    ModeChanged,
    Nested,
)
from deeppilot.core.faults import report_unexpected
from deeppilot.core.gate import Grant
from deeppilot.core.journal import Journal, LogError, ParentsLog
from deeppilot.core.phrases import Phrase, code_of
from deeppilot.core.ports import ModelError, Tool
from deeppilot.core.trajectory import actions
from deeppilot.core.values import FileChange, Intent, Observation, Snapshot, Stop
from deeppilot.guards.weakened_tests import weakened_tests
from deeppilot.permissions.in_attempt import as_in_original
from deeppilot.settings.live import LiveSettings
from deeppilot.settings.load import Configuration
from deeppilot.settings.schema import Settings
from deeppilot.workspace.checkpoints import CheckpointError, Store
from deeppilot.workspace.checkpoints.describing import describe_briefly
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.scan import Survey
from deeppilot.workspace.copies.changes import work_between
from deeppilot.workspace.copies.mounted_copy import changed_since
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process.shell import Shell

_WHOLE_WORKSPACE = Intent("", "command", "")


@dataclass(frozen=True)
class AttemptParts:
    agent: Agent
    shell: Shell
    store: Store
    bash: Tool


Wire = Callable[[Workspace, Journal], AttemptParts]
"""Builds an agent like the session's that works in this copy, and records to this journal."""


def confined(configuration: Configuration, settings: Settings, journal: Journal) -> LiveSettings:
    """The session's settings, without what would act outside the copy. The hooks that guard a call still hold."""
    settings = replace(
        settings,
        mode="auto",
        check_outside_sandbox=False,
        open_job_ports=False,
        keep_jobs=False,
        hooks=tuple(hook for hook in settings.hooks if hook.event == "before_tool"),
    )
    return LiveSettings(replace(configuration, settings=settings, options=frozenset(vars(settings))), journal, {})


class Attempt:
    def __init__(self, number: int, parent: Agent, copy: Workspace, wire: Wire, check: str) -> None:
        self.number = number
        self.check_output = ""
        self._record, self._copy, self._check = parent.journal.record, copy, check
        self._journal = journal = _JournalInCopy(copy, parent.journal)
        journal.listeners.append(self._pass_on)
        self._parts = wire(copy, journal)
        self.agent = self._parts.agent
        self.agent.meter = parent.meter
        self._start = Snapshot()
        self._starting: list[asyncio.Task[None]] = []
        self._began = 0.0
        self._at_start = Survey()

    async def prepare(self, one_at_a_time: asyncio.Lock) -> str:
        """Why it cannot run, or "". Its first snapshot is taken while the model thinks, and its actions wait for it."""
        if problem := await self._parts.shell.sandbox_problem():
            return Phrase("attempts.no_sandbox", problem=problem)
        store, held = self._parts.store, AsyncExitStack()
        await held.enter_async_context(store.exclusive())

        async def take_start() -> None:
            async with held, one_at_a_time:
                self._start = await store.take(_WHOLE_WORKSPACE)
                self._at_start = store.survey

        self._starting.append(asyncio.create_task(take_start()))
        return ""

    async def run(self) -> AttemptEnded:
        """Its end is recorded also when it is cancelled."""
        stop, self._began = Stop("interrupted"), time.time()
        try:
            stop = await self.agent.take_steps()
            if stop.reason == "completed" and self._check and not self._last_check():
                stop = await self._check_unchanged_files()
        except Exception as error:
            stop = Stop("error", str(error) if isinstance(error, ModelError | LogError) else report_unexpected(error))
        finally:
            ending = asyncio.ensure_future(self._end(stop))
            try:
                await asyncio.shield(ending)
            finally:
                await ending
        return ending.result()

    async def close(self) -> None:
        await self._stop_starting()
        await self._parts.shell.close()
        await self._parts.store.close()

    async def _stop_starting(self) -> None:
        for task in self._starting:
            task.cancel()
        await asyncio.gather(*self._starting, return_exceptions=True)

    async def _check_unchanged_files(self) -> Stop:
        """The loop checks only a turn that changed files, and doing nothing must not pass for that."""
        grant = Grant(Phrase("approved.check"), sandboxed=True)
        observation = await self.agent.run_command(self._parts.bash, self._check, grant)
        if observation.status == "ok":
            return Stop("completed")
        return Stop("check_failed", Phrase("attempts.check_failed", command=self._check))

    def _last_check(self) -> Observation | None:
        for action in reversed(actions(self._own_events())):
            if action.started and action.finished and code_of(action.started.approved_by) == "approved.check":
                return action.finished.observation
        return None

    def _own_events(self) -> list[Event]:
        return self._journal.events[self._journal.loaded :]

    async def _end(self, stop: Stop) -> AttemptEnded:
        store, check = self._parts.store, self._last_check()
        had_jobs = bool(self._parts.shell.running())
        await self._parts.shell.close()  # So that no job writes any more.
        await (self._stop_starting() if stop.reason == "interrupted" else asyncio.wait(self._starting))
        end = await store.take(_WHOLE_WORKSPACE) if self._start.id else self._start
        changes: tuple[FileChange, ...] = ()
        try:
            changes = await store.use(lambda objects: self._changes(objects, end)) if end.id else ()
        except CheckpointError as error:
            end = Snapshot(error=str(error))
        if end.error:
            stop = Stop("error", Phrase("attempts.not_saved", cause=end.error))
        self.check_output = check.text if check else ""
        ended = AttemptEnded(
            number=self.number,
            reason=stop.reason,
            detail=stop.detail,
            answer=self.agent.answer,
            steps=Tally.of(self._own_events()).steps,
            seconds=round(time.time() - self._began, 3),
            checked=bool(check),
            start=self._start,
            end=end,
            changes=changes,
            weakened=weakened_tests(changes),
            left=await asyncio.to_thread(self._left_behind),
            had_jobs=had_jobs,
        )
        self._record(ended)
        return ended

    def _left_behind(self) -> tuple[str, ...]:
        """What it wrote to and no checkpoint has: folders that can be rebuilt, and repositories that it made."""
        start, end = self._at_start, self._parts.store.survey
        made = {f"{folder}/.git" for folder in end.repositories if folder not in start.repositories}
        return tuple(changed_since(self._copy, start.closed_folders | end.closed_folders | made, self._began))

    def _changes(self, objects: Objects, end: Snapshot) -> tuple[FileChange, ...]:
        work = work_between(objects, self._start.id, end.id, self._copy.shown_root)
        shown = [delta for delta in work if delta.undoable and not delta.ignored]
        return describe_briefly(objects, shown, self._parts.store.secrets.load(objects))

    def _pass_on(self, event: Event) -> None:
        if not isinstance(event, ModeChanged):
            self._record(InAttempt(self.number, self._with_users_paths(event)))

    def _with_users_paths(self, event: Event) -> Event:
        """The copy will be gone, and the conversation may go on from here in the user's own files."""
        match event:
            case Nested():
                return replace(event, event=self._with_users_paths(event.event))
            case CallPrepared():
                return replace(event, intent=as_in_original(event.intent, self._copy))
            case CallFinished():
                seen = {str(self._copy.in_original(Path(path))): mark for path, mark in event.observation.seen.items()}
                return replace(event, observation=replace(event.observation, seen=seen))
        return event


class _JournalInCopy(Journal):
    def __init__(self, copy: Workspace, parent: Journal) -> None:
        super().__init__(ParentsLog(parent.log), parent.events, parent.secrets)
        self._copy, conversation = copy, self.conversation
        conversation.seen = {str(copy.in_copy(Path(path))): mark for path, mark in conversation.seen.items()}
        # A copy of the prefix gets an encoder of its own, which the other attempts do not use meanwhile.
        conversation.prefix = conversation.prefix and replace(conversation.prefix)

    def record(self, event: Event) -> None:
        """An error may name the copy's real path, which no command can reach."""
        real = str(self._copy.root)
        if isinstance(event, CallFinished) and real in event.observation.text:
            text, summary = (
                each.replace(real, str(self._copy.shown_root)) if real in each else each
                for each in (event.observation.text, event.observation.summary)
            )
            event = replace(event, observation=replace(event.observation, text=text, summary=summary))
        super().record(event)
