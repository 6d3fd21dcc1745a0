"""The job_kill tool."""

from __future__ import annotations

from dataclasses import replace

from deeppilot.core.ports import Action, CallContext
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.tools.job_report import report
from deeppilot.workspace.process.shell import Shell


class JobKillArguments(Arguments):
    job_id: str


class JobKillTool(TypedTool[JobKillArguments]):
    name = "job_kill"
    description = "End a job."
    arguments = JobKillArguments

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def plan(self, arguments: JobKillArguments, context: CallContext) -> Action:
        job = self._shell.job(arguments.job_id)

        async def run() -> Observation:
            await job.kill()
            return replace(report(self._shell, job), status="ok")

        return Action(Intent(self.name, "internal", job.id, detail=job.command), run)
