"""The job_input tool."""

from __future__ import annotations

import json
import re
from dataclasses import replace

from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation, Typing
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.tools.job_report import report, state_of, with_notes
from deeppilot.tools.job_wait import watching
from deeppilot.workspace.process.job import Job
from deeppilot.workspace.process.keyboard import Keyboard
from deeppilot.workspace.process.shell import Shell

MAX_TEXT = 100_000
_SPELT_OUT_KEY = re.compile(r"\\(?:[nr]|u00[01][\da-f]|x[01][\da-f])\Z", re.IGNORECASE)


class JobInputArguments(Arguments):
    job_id: str
    text: str


class JobInputTool(TypedTool[JobInputArguments]):
    name = "job_input"
    description = r"Type into a job's terminal and get its screen. \n is Enter, \u0003 Ctrl-C."
    arguments = JobInputArguments

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def plan(self, arguments: JobInputArguments, context: CallContext) -> Action:
        job, text = self._shell.job(arguments.job_id), arguments.text
        keyboard = self._keyboard(job)
        if len(text) > MAX_TEXT:
            raise ToolError(f"The text has {len(text):,} characters, and the limit is {MAX_TEXT:,}. Use a file.")

        async def run() -> Observation:
            self._keyboard(job)  # It may have ended while the user was asked.
            with watching(job, context):
                await keyboard.type(text)
                await keyboard.settle()
            shown = report(self._shell, job)
            return replace(shown, text=with_notes(shown.text, _slips(text, shown.text) if job.process.alive else []))

        if not text:  # That only looks, as job_output does.
            return Action(Intent(self.name, "internal", job.id, detail=job.command), run)
        intent = Intent(
            self.name,
            "command",
            f"{json.dumps(text, ensure_ascii=False)} → {job.id}",
            command=text,
            workdir=str(job.workdir),
            detail=job.command,
            typing=Typing(job.id, job.sandboxed, keyboard.line),
        )
        return Action(intent, run)

    def _keyboard(self, job: Job) -> Keyboard:
        if not job.process.alive:
            raise ToolError(f"Nothing was typed, since the job has ended.\n{report(self._shell, job).text}")
        if not job.keyboard:
            raise ToolError(
                f"{job.id} ({state_of(job)}) has no terminal. End it, and start it again with terminal: true."
            )
        return job.keyboard


def _slips(typed: str, shown: str) -> list[str]:
    """The text is typed as it is, so a line that still stands at the prompt only looks like a silent program."""
    last_lines = [line for line in shown.split("\n") if not line.startswith("[")][-1:]
    unsent = typed.rpartition("\n")[2]
    if not (unsent.strip() and unsent.isprintable() and any(line.endswith(unsent.rstrip()) for line in last_lines)):
        return []
    if key := _SPELT_OUT_KEY.search(unsent):
        return [f"{key[0]} was typed as plain characters: write one backslash in the JSON. \\u0015 clears the line."]
    return ["The line has not been entered. To enter it, type \\n."]
