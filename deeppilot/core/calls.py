"""From a call to its one observation: repair, prepare, get permission, checkpoint, run."""

from __future__ import annotations

import asyncio
import json
import logging
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import groupby

from deeppilot.core.events import CallFinished, CallPrepared, CallStarted, Note, Notice
from deeppilot.core.gate import Edited, Gate, Grant
from deeppilot.core.journal import LogError
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import UNLIMITED, Action, CallContext, Checkpoints, Repair, Tool, ToolError
from deeppilot.core.split_calls import SplitRun, with_note
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Call, Intent, Observation, Snapshot

NEVER_RAN = Observation("This call never ran: the turn was stopped first.", "never_ran")
_SKIPPED = Observation(
    "This call never ran: the user rejected another call of this step. See their reason.", "never_ran"
)
_USER_COMMAND_TIMEOUT_MS = 600_000


@dataclass(frozen=True)
class CallRunner:
    agent: AgentView
    gate: Gate
    checkpoints: Checkpoints
    supervisors: Sequence[Supervisor]

    @property
    def offered(self) -> dict[str, Tool]:
        """The tools that the model was told of."""
        prefix, tools = self.agent.journal.conversation.prefix, self.agent.tools
        return {spec.name: tools[spec.name] for spec in prefix.tools if spec.name in tools} if prefix else {}

    async def run_calls(self, calls: Sequence[Call]) -> None:
        """Runs neighbouring reads side by side and all else in order. Every call gets a result, even if this raises."""
        runs = [self._run_of(call) for call in calls]
        try:
            for parallel, neighbours in groupby(runs, lambda run: run.is_parallel()):
                group = list(neighbours)
                if parallel and len(group) > 1:
                    await _side_by_side(group, runs)
                else:
                    for run in group:
                        await _perform(run, runs)
        finally:
            for run in runs:
                run.finish(NEVER_RAN)

    async def run_command(self, tool: Tool, command: str, grant: Grant | None) -> Observation:
        journal = self.agent.journal
        arguments = json.dumps({"command": command, "timeoutMs": _USER_COMMAND_TIMEOUT_MS})
        call = Call("", tool.name, arguments, key=f"{self.agent.key_prefix}{journal.step}.u{len(journal.events)}")
        run = CallRun(self, call, tool, grant)
        try:
            return await run.perform()
        finally:
            run.finish(NEVER_RAN)

    def _run_of(self, call: Call) -> CallRun | SplitRun:
        offered = self.offered
        if call.name in self.agent.unlisted_tools:
            offered[call.name] = self.agent.unlisted_tools[call.name]
        try:
            repairs = (supervisor.repair(call, offered) for supervisor in self.supervisors)
            repair = next(filter(None, repairs), Repair((call,)))
        except Exception as error:  # Even so the call must get its one result.
            repair = Repair((replace(call, fault=_failure(error).text),))
        if len(repair.calls) == 1:
            meant = repair.calls[0]
            return CallRun(self, meant, offered.get(meant.name), is_repaired=meant != call, note=repair.note)
        parts = [
            CallRun(self, replace(part, key=f"{call.key}.{number}"), offered.get(part.name), is_repaired=True)
            for number, part in enumerate(repair.calls, 1)
        ]
        return SplitRun(call.key, parts, repair, self.agent.journal.record)


async def _perform(run: CallRun | SplitRun, batch: Sequence[CallRun | SplitRun]) -> None:
    """The user's reason for a rejection may bear on the rest of the batch, so the model hears it first."""
    await run.perform()
    if run.was_rejected_with_reason():
        for other in batch:
            other.skip(_SKIPPED)


async def _side_by_side(runs: Sequence[CallRun | SplitRun], batch: Sequence[CallRun | SplitRun]) -> None:
    # Unlike a bare gather, this waits for all, so that none finishes after the step has.
    for outcome in await asyncio.gather(*(_perform(run, batch) for run in runs), return_exceptions=True):
        if isinstance(outcome, Exception):
            raise outcome


class CallRun:
    def __init__(
        self,
        runner: CallRunner,
        call: Call,
        tool: Tool | None,
        grant: Grant | None = None,
        is_repaired: bool = False,
        note: str = "",
    ) -> None:
        """`note` is added to whatever the model is told of the call."""
        self._is_repaired, self._note = is_repaired, note
        self._runner = runner
        self._agent = agent = runner.agent
        self._call = call
        self._tool = tool
        self._grant = grant
        self._record = agent.journal.record
        self._started: Intent | None = None
        self._result: CallFinished | None = None
        self._finished: Observation | None = None
        self._is_decided = False
        self._granted_early: tuple[Intent, Grant] | None = None
        self._implied_objections: dict[tuple[str, str], str] = {}
        self._performing: asyncio.Task[object] | None = None
        self._context = CallContext(
            key=call.key,
            seen=agent.journal.conversation.seen,
            record=self._record,
            permit=self._permit,
            ask=lambda question: runner.gate.ask(question, agent.meter),
            objection=self._objection_to_implied,
            messages=agent.journal.conversation.messages,
            keys=agent.journal.secrets,
            room=min((each.room_for_observation(agent) for each in runner.supervisors), default=UNLIMITED),
        )

    def is_parallel(self) -> bool:
        return self._tool is not None and self._tool.parallel

    def was_rejected_with_reason(self) -> bool:
        return bool(self._finished and self._finished.status == "rejected" and self._finished.summary)

    def skip(self, observation: Observation) -> None:
        """Unless it has been allowed already. One that waits for its own approval stops waiting."""
        if not (self._is_decided or self._finished):
            self.finish(observation)
            if self._performing:
                self._performing.cancel()

    async def perform(self) -> Observation:
        if self._finished:
            return self._finished
        self._performing = asyncio.current_task()
        try:
            permitted = await self._prepare_and_permit()
            self._is_decided = True
            observation = permitted if isinstance(permitted, Observation) else await self._run(*permitted)
        except LogError:
            raise
        except Exception as error:
            observation = _failure(error)
        self.finish(observation)
        if self._started and not self._grant:
            for supervisor in self._runner.supervisors:
                await supervisor.after_result(self._agent, self._call, self._started, observation)
        return observation

    def finish(self, observation: Observation) -> None:
        """Records the result, once. What a run has already found wins over `observation`."""
        if not self._finished:
            self._finished = observation
            result = self._result or CallFinished(self._call.key, observation)
            self._record(replace(result, observation=with_note(result.observation, self._note)))

    def share_room(self, among: int) -> None:
        self._context.room //= among

    async def obstacle(self) -> Observation | None:
        """What preparing the call now would fail with. Nothing is recorded."""
        assert self._tool
        try:
            await self._tool.prepare(self._call.parse(), self._context)
        except Exception as error:
            return _failure(error)
        return None

    async def seek_permission(self) -> Observation | None:
        """Ahead of `perform`, which asks again only if the intent has changed by then. A refusal ends the call."""
        try:
            permitted = await self._prepare_and_permit()
        except LogError:
            raise
        except Exception as error:
            permitted = _failure(error)
        if isinstance(permitted, Observation):
            self.finish(permitted)
            return permitted
        action, grant = permitted
        self._granted_early = action.intent, grant
        return None

    async def _prepare_and_permit(self) -> tuple[Action, Grant] | Observation:
        agent, given_by = self._agent, ""
        if self._call.fault:
            return Observation(self._call.fault, "invalid")
        if self._tool is None:
            names = ", ".join(self._runner.offered) or "none"
            return Observation(f"There is no tool named {self._call.name!r}. The tools are: {names}.", "invalid")
        while True:
            try:
                arguments = self._call.parse()
            except ValueError as error:
                sent = self._call.arguments[:300]
                return Observation(f"The arguments must be one JSON object ({error}). You sent: {sent}", "invalid")
            action = await self._tool.prepare(arguments, self._context)
            if self._granted_early and self._granted_early[0] == action.intent:
                return action, self._granted_early[1]
            self._record(CallPrepared(self._call.key, action.intent, self._call if self._is_repaired else None))
            if self._grant:
                return action, self._grant
            if refusal := await self._objection(self._call, action.intent):
                return Observation(f"Denied: {refusal}", "denied", refusal)
            decision = await self._runner.gate.decide(self._call.key, action.intent, agent.meter, given_by)
            if not isinstance(decision, Edited):
                return decision if isinstance(decision, Observation) else (action, decision)
            self._call = replace(self._call, arguments=json.dumps(arguments | {"command": decision.command}))
            self._record(Note(f"The user changed your command before it ran, to: {decision.command}"))
            given_by = Phrase("approved.user_edited")

    async def _permit(self, intent: Intent) -> bool:
        return isinstance(await self._runner.gate.decide(self._call.key, intent, self._agent.meter), Grant)

    async def _objection(self, call: Call, intent: Intent) -> str:
        for supervisor in self._runner.supervisors:
            if refusal := await supervisor.before_call(self._agent, call, intent):
                return refusal
        return ""

    async def _objection_to_implied(self, call: Call, intent: Intent) -> str:
        """Nobody is asked about a call that is only implied, so a hook that wants to ask objects too."""
        asked = (call.name, call.arguments)
        if asked not in self._implied_objections:
            refusal = await self._objection(call, intent)
            question = self._runner.gate.take_required_approval(call.key)
            self._implied_objections[asked] = refusal or question
        return self._implied_objections[asked]

    async def _run(self, action: Action, grant: Grant) -> Observation:
        agent, intent, key = self._agent, action.intent, self._call.key
        changing = intent.kind in ("edit", "command", "external") and grant.checkpointed and not grant.read_only
        self._context.sandboxed, self._context.read_only = grant.sandboxed, grant.read_only
        async with self._runner.checkpoints.exclusive() if changing else nullcontext():
            before = await self._runner.checkpoints.take(intent) if changing else None
            if before and before.error:
                why = Phrase("checkpoints.failed", cause=before.error)
                decision = await self._runner.gate.without_checkpoint(key, intent, grant, why, agent.meter)
                if isinstance(decision, Observation):
                    self._record(Notice(Phrase("checkpoints.failed_and_refused", cause=before.error), "warning"))
                    return decision
                if decision != grant:  # The person may have made room meanwhile.
                    grant, before = decision, await self._runner.checkpoints.take(intent)
                if before.error:
                    self._record(Notice(why, "warning"))
            agent.journal.log.flush(durable=False)
            self._record(CallStarted(key, grant.by, before, grant.sandboxed))
            agent.journal.log.flush(durable=changing)
            self._started, start = intent, time.monotonic()
            observation: Observation | None = None
            try:
                observation = await _observe(action)
                for supervisor in self._runner.supervisors:
                    observation = await supervisor.after_call(agent, self._call, intent, observation)
                return observation
            finally:
                # Also when cancelled: what the call did until then must be on record, to be undone.
                text = f"{self._context.partial}\n[Interrupted while it ran.]".lstrip("\n")
                seconds = round(time.monotonic() - start, 3)
                self._result = CallFinished(key, observation or Observation(text, "interrupted"), seconds)
                if before:
                    closing = asyncio.ensure_future(self._close_checkpoint(intent, self._result, before))
                    try:
                        await asyncio.shield(closing)
                    finally:
                        await closing

    async def _close_checkpoint(self, intent: Intent, result: CallFinished, before: Snapshot) -> None:
        after = await self._runner.checkpoints.take(intent)
        if after.error and not before.error:
            self._record(Notice(Phrase("checkpoints.failed_after", cause=after.error), "warning"))
        self._result = replace(result, after=after, changes=await self._runner.checkpoints.changes(before, after))


async def _observe(action: Action) -> Observation:
    try:
        return await action.run()
    except LogError:
        raise
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Observation:
    if isinstance(error, ToolError | OSError):
        return Observation(f"Error: {error}", "failed", str(error).partition("\n")[0])
    logging.getLogger(__name__).error("A tool failed unexpectedly", exc_info=error)
    return Observation(f"Error: the tool failed unexpectedly: {error!r}", "failed", repr(error))
