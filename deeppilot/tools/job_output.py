"""The job_output tool."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from pydantic import Field

from deeppilot.core.ports import Action, CallContext
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.tools.bash import MAX_TIMEOUT_MS, sandbox_notes, with_notes
from deeppilot.workspace.process.shell import Job, Shell

DEFAULT_WAIT_MS = 30_000


class JobOutputArguments(Arguments):
    job_id: str
    wait: bool = Field(False, description="First wait for it to end")
    timeout_ms: int = Field(DEFAULT_WAIT_MS, description=f"Longest wait; default {DEFAULT_WAIT_MS}")


class JobOutputTool(TypedTool[JobOutputArguments]):
    name = "job_output"
    description = "Get a background job's status, and its output since you last asked."
    arguments = JobOutputArguments

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def plan(self, arguments: JobOutputArguments, context: CallContext) -> Action:
        job = self._shell.job(arguments.job_id)

        async def run() -> Observation:
            if arguments.wait:
                seconds = max(0, min(arguments.timeout_ms, MAX_TIMEOUT_MS)) / 1000
                with suppress(TimeoutError):
                    await asyncio.wait_for(job.process.wait_for_family(), seconds)
            return report(self._shell, job)

        return Action(Intent(self.name, "internal", job.id, detail=job.command), run)


def report(shell: Shell, job: Job) -> Observation:
    text = job.output.take(more_to_come=job.process.alive)
    code = None if job.killed else job.process.status
    state = job.status if code is None else f"exit status {code}"
    if code is not None and job.process.alive:
        state += ", but processes that it started are still running"
    notes = [*sandbox_notes(shell, job, text), f"{job.id}: {state}"]
    return Observation(with_notes(text or "(no new output)", notes), "failed" if code else "ok", job.status)
