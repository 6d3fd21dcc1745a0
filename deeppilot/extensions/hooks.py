"""The user's own commands, run at named points with JSON on standard input. docs/hooks.md is their manual."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from deeppilot.core.conversation import digest
from deeppilot.core.events import Note, UserMessage
from deeppilot.core.gate import Grant
from deeppilot.core.journal import Journal
from deeppilot.core.ports import Action, CallContext
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Call, Intent, Json, Observation, Stop, ToolSpec
from deeppilot.extensions.external import ExternalContext
from deeppilot.settings.schema import Hook, HookEvent
from deeppilot.workspace.files.opening import fingerprint
from deeppilot.workspace.process import processes
from deeppilot.workspace.process.capture import readable

_LONGEST_OUTPUT = 16_000
_NOT_DONE = "exit 2"
_MOST_OBJECTIONS = 3


class Hooks(Supervisor):
    def __init__(self, hooks: Sequence[Hook], external: ExternalContext, log: Path) -> None:
        self._hooks = hooks
        self._external = external
        self._about = {"session_id": log.stem, "cwd": str(external.workspace.root), "log": str(log)}
        self._start_notes: list[Note] | None = None
        self._objections = 0

    async def before_prompt(self, agent: AgentView, message: UserMessage) -> Stop | None:
        if agent.is_subagent:
            return None
        self._objections = 0
        if self._start_notes is None:
            started = [await self._as_action(agent, hook, {}) for hook in self._matching("session_start")]
            texts = enumerate(agent.journal.scrub(result.text) for result in started)
            self._start_notes = [Note(f"From a hook:\n{text}", f"hook {number}") for number, text in texts if text]
        for note in self._start_notes:
            if agent.journal.conversation.facts.get(note.topic) != digest(note.text):  # New, or lost in a rewind.
                agent.journal.record(note)
        results = []
        for hook in self._matching("prompt"):
            results.append(await self._as_action(agent, hook, {"prompt": message.text}))
            if results[-1].status != "ok":
                return Stop("error", f"Your message was not sent. It was blocked by {results[-1].text}")
        for result in results:
            _pass_on(agent, result)
        return None

    async def before_call(self, agent: AgentView, call: Call, intent: Intent) -> str:
        # A guard that breaks or hangs must not let the call through, so any failure blocks.
        for hook in self._matching("before_tool", call.name):
            result = await self._run(agent, hook, _about_call(call, intent)).execute()
            if result.status != "ok":
                return f"blocked by {result.text}"
            _pass_on(agent, result)
        return ""

    async def after_result(self, agent: AgentView, call: Call, intent: Intent, observation: Observation) -> None:
        # An action of its own, since an edit's checkpoint covers one file, and a read has none.
        for hook in self._matching("after_tool", call.name):
            payload = _about_call(call, intent) | {"status": observation.status, "observation": observation.text}
            _pass_on(agent, await self._as_action(agent, hook, payload))

    async def before_end(self, agent: AgentView) -> Stop | None:
        if agent.is_subagent or agent.journal.conversation.owes_reply:
            return None
        for hook in self._matching("turn_end"):
            payload = {"answer": agent.answer, "files_changed": list(agent.meter.tally.files)}
            if (result := await self._as_action(agent, hook, payload)).summary == _NOT_DONE:
                self._objections += 1
                agent.journal.record(Note(f"The work is not done, says {result.text}"))
                if self._objections >= _MOST_OBJECTIONS:
                    return Stop("check_failed", f"The hook `{hook.command}` objected {self._objections} times.")
                break
        return None

    def _matching(self, event: HookEvent, tool: str = "") -> list[Hook]:
        return [
            hook
            for hook in self._hooks
            if hook.event == event and (not (tool and hook.tools) or any(fnmatchcase(tool, p) for p in hook.tools))
        ]

    def _run(self, agent: AgentView, hook: Hook, payload: Json) -> _Run:
        return _Run(hook, {"event": hook.event} | self._about | payload, self._external, agent.journal)

    async def _as_action(self, agent: AgentView, hook: Hook, payload: Json) -> Observation:
        grant = Grant(f"the settings, as a {hook.event} hook")
        return await agent.run_command(self._run(agent, hook, payload), hook.command, grant)


@dataclass(frozen=True)
class _Run:
    """One run of a hook. As a tool that the model never sees, it can be shown and checkpointed like any action."""

    hook: Hook
    payload: Json
    external: ExternalContext
    journal: Journal
    name = "hook"
    spec = ToolSpec(name, "", {})
    parallel = False

    async def prepare(self, arguments: Json, context: CallContext) -> Action:
        command, root = self.hook.command, str(self.external.workspace.root)
        intent = Intent(self.name, "command", command, command=command, workdir=root)
        return Action(intent, lambda: self._tracked(dict(context.seen)))

    async def _tracked(self, seen: dict[str, str]) -> Observation:
        """What a formatter does to the files that the model knows must not pass for a newer change by the user."""
        before = await _fingerprints(seen)
        result = await self.execute()
        after = await _fingerprints(path for path in seen if before[path] == seen[path])
        if not (rewritten := {path: now for path, now in after.items() if now and now != seen[path]}):
            return result
        names = ", ".join(self.external.workspace.display(Path(path)) for path in rewritten)
        remark = f"It rewrote {names}, so the text may differ from what you last saw."
        return replace(result, text=f"{result.text}\n{remark}".lstrip(), seen=rewritten)

    async def execute(self) -> Observation:
        hook = self.hook
        finished = await processes.run(
            ["sh", "-c", hook.command],
            timeout=hook.timeout,
            cwd=self.external.workspace.root,
            env=self.external.environment() | {"DEEPPILOT_FILE": next(iter(self.payload.get("paths", ())), "")},
            stdin=self.journal.scrub(json.dumps(self.payload, ensure_ascii=False)).encode() + b"\n",
            keep=_LONGEST_OUTPUT,
        )
        streams = (finished.output,) if finished.status == 0 else (finished.errors, finished.output)
        texts = (readable(data).strip() + " [cut]" * (len(data) >= _LONGEST_OUTPUT) for data in streams)
        text = "\n".join(filter(None, texts))
        if finished.status == 0:
            return Observation(text)
        how = f"over its {hook.timeout:g} s limit" if finished.status is None else f"exit {finished.status}"
        return Observation(f"the hook `{hook.command}` ({how}){text and ': '}{text}", "failed", how)


async def _fingerprints(paths: Iterable[str]) -> dict[str, str]:
    return await asyncio.to_thread(lambda: {path: fingerprint(path) for path in paths})


def _pass_on(agent: AgentView, result: Observation) -> None:
    if result.text:
        agent.journal.record(Note(f"From a hook:\n{result.text}"))


def _about_call(call: Call, intent: Intent) -> Json:
    return {"tool": call.name, "arguments": call.parse_or_empty(), "paths": intent.paths}
