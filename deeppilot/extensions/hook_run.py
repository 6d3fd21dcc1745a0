"""One run of one hook, and what it answered."""

from __future__ import annotations

import asyncio
import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Action, CallContext
from deeppilot.core.values import Intent, Json, Observation, ToolSpec
from deeppilot.extensions.external import ExternalContext
from deeppilot.settings.other_agents import hook_contract
from deeppilot.settings.other_agents.hook_contract import HookAnswer
from deeppilot.settings.schema import Hook
from deeppilot.workspace.files.opening import fingerprint
from deeppilot.workspace.process import processes
from deeppilot.workspace.process.capture import readable

_LONGEST_TEXT = 16_000
_LONGEST_ANSWER = 1 << 20
_NOT_DONE = 2
_NOT_STARTED = 127


@dataclass
class HookRun:
    """As a tool that the model never sees, it can be shown and checkpointed like any action."""

    hook: Hook
    payload: Json
    file: str
    """The first path of the call that it is about."""
    external: ExternalContext
    journal: Journal
    answer: HookAnswer = field(default_factory=lambda: HookAnswer(objection=""))
    status: int | None = _NOT_STARTED
    """None after a timeout. One that could not be started objects, as a guard must."""
    said: str = ""
    remark: str = ""
    """For the model, on the files that the hook rewrote."""
    name = "hook"
    spec = ToolSpec(name, "", {})
    parallel = False

    async def prepare(self, arguments: Json, context: CallContext) -> Action:
        command, root = self.hook.command, str(self.external.workspace.root)
        intent = Intent(self.name, "command", command, command=command, workdir=root)
        return Action(intent, lambda: self._execute_and_track(dict(context.seen)))

    async def execute(self) -> Observation:
        hook, root = self.hook, self.external.workspace.root
        variables = {"DEEPPILOT_FILE": self.file} | hook_contract.environment(str(root))
        finished = await processes.run(
            [(hook.claude and shutil.which("bash")) or "sh", "-c", hook.command],
            timeout=hook.timeout,
            cwd=root,
            env=self.external.environment() | variables,
            stdin=self.journal.scrub(json.dumps(self.payload, ensure_ascii=False)).encode() + b"\n",
            keep=_LONGEST_ANSWER,
        )
        self.status = finished.status
        output, errors = readable(finished.output).strip(), readable(finished.errors).strip()
        streams = (output,) if self.status == 0 else (errors, output)
        self.said = "\n".join(_cut(text) for text in streams if text)
        if hook.claude:
            self.answer = _shortened(hook_contract.read_answer(hook.claude.event, self.status, output, errors))
        else:
            self.answer = self._own_answer(output)
        if self.status == 0:
            return Observation(self.said)
        return Observation(self.named(self.said), "failed", self._how())

    def named(self, reason: str) -> Phrase:
        """The hook, how it ended, and why."""
        if not reason:
            return Phrase("hook.named", command=self.hook.command, how=self._how())
        return Phrase("hook.named_with_reason", command=self.hook.command, how=self._how(), reason=reason)

    def _how(self) -> Phrase:
        if self.status is None:
            return Phrase("hook.timeout", seconds=self.hook.timeout)
        return Phrase("hook.exit", status=self.status) if self.status else Phrase("hook.answered")

    def _own_answer(self, output: str) -> HookAnswer:
        event = self.hook.event
        if event == "turn_end":
            return HookAnswer(objection=self.said if self.status == _NOT_DONE else None)
        if self.status != 0:
            # A guard that breaks or hangs must not let anything through, so any failure blocks.
            is_guard = event in ("prompt", "before_tool")
            return HookAnswer(objection=self.said) if is_guard else HookAnswer(for_model=self.named(self.said))
        if event == "before_tool":
            # A guard that was copied from Claude Code's settings may refuse in JSON, with exit 0.
            copied = hook_contract.read_answer("PreToolUse", 0, output, "")
            if copied.objection is not None or copied.question is not None:
                return _shortened(HookAnswer(objection=copied.objection, question=copied.question))
        return HookAnswer(for_model=self.said)

    async def _execute_and_track(self, seen: dict[str, str]) -> Observation:
        """What a formatter does to the files that the model knows must not pass for a newer change by the user."""
        before = await _fingerprints(seen)
        result = await self.execute()
        after = await _fingerprints(path for path in seen if before[path] == seen[path])
        rewritten = {path: now for path, now in after.items() if now and now != seen[path]}
        if not rewritten:
            return result
        names = ", ".join(self.external.workspace.display(Path(path)) for path in rewritten)
        self.remark = f"It rewrote {names}, so the text may differ from what you last saw."
        return replace(result, text=f"{result.text}\n{self.remark}".lstrip(), seen=rewritten)


def _shortened(answer: HookAnswer) -> HookAnswer:
    texts: dict[str, Any] = {name: _cut(value) for name, value in vars(answer).items() if isinstance(value, str)}
    return replace(answer, **texts)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]} [cut]"


async def _fingerprints(paths: Iterable[str]) -> dict[str, str]:
    return await asyncio.to_thread(lambda: {path: fingerprint(path) for path in paths})
