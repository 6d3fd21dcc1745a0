"""The user's own commands, run at named points with JSON on standard input. docs/hooks.md is their manual."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from deeppilot.core.conversation import digest
from deeppilot.core.events import Note, Notice, Reply, UserMessage
from deeppilot.core.gate import Grant
from deeppilot.core.phrases import Phrase
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Call, Intent, Json, Observation, Stop
from deeppilot.extensions.external import ExternalContext
from deeppilot.extensions.hook_run import HookRun
from deeppilot.permissions.rules import parse_rule
from deeppilot.settings.other_agents import hook_contract
from deeppilot.settings.other_agents.hook_settings import matches
from deeppilot.settings.other_agents.tool_names import claude_names
from deeppilot.settings.schema import ClaudeEvent, Hook, HookEvent, Settings

_MOST_OBJECTIONS = 3


class Hooks(Supervisor):
    """Each agent has its own."""

    def __init__(
        self,
        settings: Callable[[], Settings],
        external: ExternalContext,
        log: Path,
        require_approval: Callable[[str, str], None],
        subagent: str | None = None,
    ) -> None:
        """`require_approval` takes a call's key and a reason. `subagent` is the name of the one that is watched."""
        self._settings = settings
        hooks = settings().hooks
        # Claude Code runs a hook once where both of its files name it.
        self._hooks = [hook for place, hook in enumerate(hooks) if not (hook.claude and hook in hooks[:place])]
        self._external = external
        self._log = log
        self._require_approval = require_approval
        self._subagent = subagent
        self._start_notes: list[Note] | None = None
        self._objections = 0
        self._stop: Stop | None = None
        self._told: set[str] = set()

    async def before_prompt(self, agent: AgentView, message: UserMessage) -> Stop | None:
        if agent.is_subagent:
            return None
        self._objections, self._stop = 0, None
        if self._start_notes is None:
            self._start_notes = await self._start(agent)
        for note in self._start_notes:
            if agent.journal.conversation.facts.get(note.topic) != digest(note.text):  # New, or lost in a rewind.
                agent.journal.record(note)
        runs = []
        for hook in self._on("prompt", "UserPromptSubmit"):
            run = await self._run(agent, hook, "UserPromptSubmit", {"prompt": message.text})
            if run.answer.objection is not None:
                return Stop("error", Phrase("hook.message_blocked", hook=run.named(run.answer.objection)))
            runs.append(run)
        if self._stop:
            return self._stop
        for run in runs:
            _tell_model(agent, run)
        return None

    async def before_call(self, agent: AgentView, call: Call, intent: Intent) -> str:
        for hook in await self._on_call("before_tool", "PreToolUse", call, intent):
            if self._stop:
                break
            run = await self._run(agent, hook, "PreToolUse", _about_call(hook, call, intent), intent)
            if run.answer.objection is not None:
                return Phrase("hook.call_blocked", hook=run.named(run.answer.objection))
            if why := _reason_to_ask(run):
                self._require_approval(call.key, why)
            elif run.answer.approves:
                self._tell_user_once(agent, Phrase("hook.cannot_allow", command=hook.command))
            _tell_model(agent, run)
        return self._stop.detail if self._stop else ""

    async def after_result(self, agent: AgentView, call: Call, intent: Intent, observation: Observation) -> None:
        event: ClaudeEvent = "PostToolUse" if observation.status == "ok" else "PostToolUseFailure"
        for hook in await self._on_call("after_tool", event, call, intent):
            if hook.claude:
                result = hook_contract.about_result(intent, observation)
            else:
                result = {"status": observation.status, "observation": observation.text}
            run = await self._run(agent, hook, event, _about_call(hook, call, intent) | result, intent)
            if run.answer.objection is not None:
                agent.journal.record(Note(f"From {run.named(run.answer.objection)}"))
            _tell_model(agent, run)

    async def after_step(self, agent: AgentView, reply: Reply) -> Stop | None:
        return self._stop

    async def before_end(self, agent: AgentView) -> Stop | None:
        if agent.journal.conversation.owes_reply:
            return None
        event: ClaudeEvent = "SubagentStop" if agent.is_subagent else "Stop"
        for hook in self._on("turn_end", event):
            if agent.is_subagent and not (hook.claude and matches(hook.claude.matcher, self._subagent or "")):
                continue
            if hook.claude:
                payload = hook_contract.about_end(agent.answer, self._objections > 0, self._subagent)
            else:
                payload = {"answer": agent.answer, "files_changed": list(agent.meter.tally.files)}
            run = await self._run(agent, hook, event, payload)
            if run.answer.objection is not None and run.answer.stop is None:
                self._objections += 1
                agent.journal.record(Note(f"The work is not done, says {run.named(run.answer.objection)}"))
                if self._objections >= _MOST_OBJECTIONS:
                    return Stop("check_failed", Phrase("hook.objected", command=hook.command, count=self._objections))
                break
        return None

    async def _start(self, agent: AgentView) -> list[Note]:
        start = hook_contract.about_start(resumed=agent.journal.conversation.prefix is not None)
        notes = []
        for number, hook in enumerate(self._on("session_start", "SessionStart")):
            if hook.claude and not matches(hook.claude.matcher, start["source"]):
                continue
            run = await self._run(agent, hook, "SessionStart", start if hook.claude else {})
            if text := agent.journal.scrub(_for_model(run)):
                notes.append(Note(f"From a hook:\n{text}", f"hook {number}"))
        return notes

    def _on(self, event: HookEvent, claude_event: ClaudeEvent) -> list[Hook]:
        hooks = [hook for hook in self._hooks if hook.event == event]
        return [hook for hook in hooks if hook.claude is None or hook.claude.event == claude_event]

    async def _on_call(self, event: HookEvent, claude_event: ClaudeEvent, call: Call, intent: Intent) -> list[Hook]:
        tool, _ = _what_runs(call, intent)
        found = []
        for hook in self._on(event, claude_event):
            if hook.claude:
                applies = matches(hook.claude.matcher, *claude_names(tool))
                if applies and hook.claude.conditions:
                    applies = any([await self._meets(condition, intent) for condition in hook.claude.conditions])
            else:
                names = (tool, *claude_names(tool))
                applies = not hook.tools or any(fnmatchcase(name, pattern) for name in names for pattern in hook.tools)
            if applies:
                found.append(hook)
        return found

    async def _meets(self, condition: str, intent: Intent) -> bool:
        """Whether a deny rule with this text would apply."""
        rule, workspace = parse_rule(condition, "deny"), self._external.workspace
        if intent.kind == "command" and rule.names("bash"):
            from deeppilot.permissions.shell.examination import examine

            folder = str(workspace.root / intent.workdir)
            examined = await asyncio.to_thread(examine, intent.command, folder, workspace, [rule], False)
            return bool(examined.objections)
        on_path = any(rule.matches_path(path, workspace.root) for path in intent.paths)
        return rule.names(intent.tool) and (not rule.pattern or on_path or any(map(rule.matches_host, intent.hosts)))

    async def _run(
        self, agent: AgentView, hook: Hook, event: ClaudeEvent, fields: Json, intent: Intent | None = None
    ) -> HookRun:
        payload: Json = {"session_id": self._log.stem, "cwd": str(self._external.workspace.root)}
        if hook.claude:
            payload |= hook_contract.about_session(event, str(self._log), self._settings().mode)
        else:
            payload = {"event": hook.event} | payload | {"log": str(self._log), "hook_event_name": event}
        file = intent.paths[0] if intent and intent.paths else ""
        run = HookRun(hook, payload | fields, file, self._external, agent.journal)
        if hook.event == "before_tool":
            await run.execute()
        else:
            # An action of its own, since an edit's checkpoint covers one file, and a read has none.
            await agent.run_command(run, hook.command, Grant(Phrase("approved.hook", event=hook.event)))
        answer = run.answer
        if answer.broke and not (hook.event == "before_tool" and run.status is None):  # Then the user is asked.
            self._tell_user_once(agent, Phrase("hook.broke", hook=run.named(run.said)))
        if answer.for_user:
            agent.journal.record(Notice(Phrase("hook.says", command=hook.command, text=answer.for_user), "warning"))
        if answer.stop is not None:
            self._stop = Stop("error", Phrase("hook.stopped", hook=run.named(answer.stop)))
        return run

    def _tell_user_once(self, agent: AgentView, warning: Phrase) -> None:
        if warning not in self._told:
            self._told.add(warning)
            agent.journal.record(Notice(warning, "warning"))


def _reason_to_ask(run: HookRun) -> str:
    if run.answer.question is not None:
        return Phrase("hook.asks", hook=run.named(run.answer.question))
    if run.status is None:
        return Phrase("hook.no_answer", command=run.hook.command, seconds=run.hook.timeout)
    return Phrase("hook.rewrites", command=run.hook.command) if run.answer.rewrites_call else ""


def _for_model(run: HookRun) -> str:
    return f"{run.answer.for_model}\n{run.remark}".strip()


def _tell_model(agent: AgentView, run: HookRun) -> None:
    if text := _for_model(run):
        agent.journal.record(Note(f"From a hook:\n{text}"))


def _what_runs(call: Call, intent: Intent) -> tuple[str, Json]:
    """The tool and its arguments. An MCP tool may have been called through another."""
    if intent.kind == "external" and intent.tool != call.name:
        return intent.tool, json.loads(intent.detail)
    return call.name, call.parse_or_empty()


def _about_call(hook: Hook, call: Call, intent: Intent) -> Json:
    tool, arguments = _what_runs(call, intent)
    claudes = hook_contract.about_call(tool, arguments, intent, call.key)
    # Our own hooks get Claude Code's fields too, so that a guard which was copied from there is not blind.
    return claudes if hook.claude else {"tool": tool, "arguments": arguments, "paths": intent.paths} | claudes
