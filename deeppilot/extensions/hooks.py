"""The user's own commands, run at named points with JSON on standard input. docs/hooks.md is their manual."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from deeppilot import charsets
from deeppilot.core.agent import Agent
from deeppilot.core.calls import run_command
from deeppilot.core.events import Note, Notice, UserMessage
from deeppilot.core.gate import Grant
from deeppilot.core.ports import Action, CallContext
from deeppilot.core.supervisor import Supervisor
from deeppilot.core.values import Call, Intent, Json, Observation, Stop, ToolSpec
from deeppilot.settings.schema import Hook, HookEvent
from deeppilot.workspace import processes
from deeppilot.workspace.files import fingerprint
from deeppilot.workspace.paths import Workspace

_LONGEST_OUTPUT = 16_000
_NOT_DONE = "exit 2"
_MOST_OBJECTIONS = 3


@dataclass(frozen=True)
class _Run:
    """One run of a hook. As a tool that the model never sees, it is shown and checkpointed like any action."""

    hook: Hook
    payload: Json
    root: Path
    hidden_variables: Collection[str]
    name = "hook"
    spec = ToolSpec(name, "", {})
    parallel = False

    async def prepare(self, arguments: Json, context: CallContext) -> Action:
        command = self.hook.command
        return Action(Intent(self.name, "command", command, command=command, workdir=str(self.root)), self.execute)

    async def execute(self) -> Observation:
        environment = {name: value for name, value in os.environ.items() if name not in self.hidden_variables}
        environment["DEEPPILOT_FILE"] = next(iter(self.payload.get("paths", ())), "")
        finished = await processes.run(
            ["sh", "-c", self.hook.command],
            timeout=self.hook.timeout,
            cwd=self.root,
            env=environment,
            stdin=json.dumps(self.payload).encode() + b"\n",
            keep=_LONGEST_OUTPUT,
        )
        streams = (finished.output,) if finished.status == 0 else (finished.errors, finished.output)
        texts = [charsets.decode(data).strip() + (" [cut]" if len(data) >= _LONGEST_OUTPUT else "") for data in streams]
        text = "\n".join(filter(None, texts))
        if finished.status == 0:
            return Observation(text)
        how = f"over its {self.hook.timeout:g} s limit" if finished.status is None else f"exit {finished.status}"
        return Observation(f"the hook `{self.hook.command}` ({how}){text and ': '}{text}", "failed", how)


class Hooks(Supervisor):
    def __init__(
        self, hooks: Sequence[Hook], workspace: Workspace, log: Path, hidden_variables: Collection[str]
    ) -> None:
        self._hooks = hooks
        self._root = workspace.root
        self._about = {"session_id": log.stem, "cwd": str(workspace.root), "log": str(log)}
        self._hidden_variables = hidden_variables
        self._started = False
        self._objections = 0

    async def before_prompt(self, agent: Agent, message: UserMessage) -> Stop | None:
        if agent.is_subagent:
            return None
        runs = [] if self._started else self._runs("session_start", {})
        self._started, self._objections = True, 0
        for run in (*runs, *self._runs("prompt", {"prompt": message.text})):
            result = await self._as_action(agent, run)
            if result.status != "ok" and run.hook.event == "prompt":
                return Stop("error", f"Your message was not sent. It was blocked by {result.text}")
            if result.status == "ok" and result.text:
                agent.journal.record(Note(f"From a hook:\n{result.text}"))
        return None

    async def before_call(self, agent: Agent, call: Call, intent: Intent) -> str:
        # A guard that breaks or hangs must not let the call through, so any failure blocks.
        for run in self._runs("before_tool", _about_call(call, intent) if self._hooks else {}):
            if (result := await run.execute()).status != "ok":
                return f"blocked by {result.text}"
            if result.text:
                agent.journal.record(Note(f"From a hook:\n{result.text}"))
        return ""

    async def after_call(self, agent: Agent, call: Call, intent: Intent, observation: Observation) -> Observation:
        if not (self._hooks and call.id):
            return observation
        payload = _about_call(call, intent) | {"status": observation.status, "observation": observation.text}
        for run in self._runs("after_tool", payload):
            result = await run.execute()
            additions = [f"From a hook: {result.text}"] if result.text else []
            if result.status != "ok":
                agent.journal.record(Notice(f"After {call.name}, {result.text}", "warning"))
            # What a formatter did is part of this call, and must not pass for a newer change by the user.
            seen = {path: fingerprint(Path(path)) for path in observation.seen}
            if seen != observation.seen:
                additions.append("A hook then rewrote the file, so its text may differ from what you wrote.")
            observation = replace(observation, text="\n".join((observation.text, *additions)), seen=seen)
        return observation

    async def before_end(self, agent: Agent) -> Stop | None:
        if agent.is_subagent or agent.journal.conversation.owes_reply:
            return None
        for run in self._runs("turn_end", {"answer": agent.answer, "files_changed": list(agent.meter.tally.files)}):
            if (result := await self._as_action(agent, run)).summary == _NOT_DONE:
                self._objections += 1
                agent.journal.record(Note(f"The work is not done, says {result.text}"))
                if self._objections >= _MOST_OBJECTIONS:
                    return Stop("check_failed", f"The hook `{run.hook.command}` objected {self._objections} times.")
                break
        return None

    def _runs(self, event: HookEvent, payload: Json) -> list[_Run]:
        tool = payload.get("tool", "")
        return [
            _Run(hook, {"event": event} | self._about | payload, self._root, self._hidden_variables)
            for hook in self._hooks
            if hook.event == event and (not hook.tools or any(fnmatchcase(tool, pattern) for pattern in hook.tools))
        ]

    @staticmethod
    async def _as_action(agent: Agent, run: _Run) -> Observation:
        return await run_command(agent, run, run.hook.command, Grant(f"the settings, as a {run.hook.event} hook"))


def _about_call(call: Call, intent: Intent) -> Json:
    return {"tool": call.name, "arguments": call.parse_or_empty(), "paths": intent.paths}
