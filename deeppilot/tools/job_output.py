"""The job_output tool."""

from __future__ import annotations

from pydantic import Field

from deeppilot.core.ports import Action, CallContext
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.tools.job_report import report
from deeppilot.tools.job_wait import MAX_TIMEOUT_MS, wait_for, watching
from deeppilot.workspace.process.shell import Shell

DEFAULT_WAIT_MS = 30_000


class JobOutputArguments(Arguments):
    job_id: str
    wait: bool = Field(False, description="For its end")
    timeout_ms: int = Field(DEFAULT_WAIT_MS, description=f"Default {DEFAULT_WAIT_MS}")


class JobOutputTool(TypedTool[JobOutputArguments]):
    name = "job_output"
    description = "Get a job's status and new output."
    arguments = JobOutputArguments

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def plan(self, arguments: JobOutputArguments, context: CallContext) -> Action:
        job = self._shell.job(arguments.job_id)

        async def run() -> Observation:
            if arguments.wait:
                seconds = max(0, min(arguments.timeout_ms, MAX_TIMEOUT_MS)) / 1000
                with watching(job, context):
                    await wait_for(self._shell, job, seconds, whole_family=True)
            return report(self._shell, job)

        return Action(Intent(self.name, "internal", job.id, detail=job.command), run)
