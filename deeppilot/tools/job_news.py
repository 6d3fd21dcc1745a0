"""Tells the model at its next step that a job has ended, or what the sandbox did about one that runs."""

from __future__ import annotations

from deeppilot.core.events import Note
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Stop
from deeppilot.tools.bash_advice import advice
from deeppilot.tools.job_report import has_failed, state_of, with_notes
from deeppilot.workspace.process.job import Job
from deeppilot.workspace.process.shell import Shell

_LONGEST_COMMAND = 200


class JobNews(Supervisor):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def before_step(self, agent: AgentView) -> Stop | None:
        for job in self._ended(agent):
            self._tell(agent, job)
        for job in self._shell.running():
            # Such as the address that the user has to be given, or a host that the job is still trying to reach.
            if job.started_by.startswith(agent.key_prefix) and (notes := self._shell.sandbox_notes(job, "")):
                agent.journal.record(Note(f"About the job {job.id}: {' '.join(notes)}"))
        return None

    async def before_end(self, agent: AgentView) -> Stop | None:
        """A failure may make the answer untrue, so it is worth another step. Other ends can wait for the next turn."""
        for job in filter(has_failed, self._ended(agent)):
            self._tell(agent, job)
        return None

    def _ended(self, agent: AgentView) -> list[Job]:
        """A subagent hears only of the jobs that it started."""
        return [job for job in self._shell.untold_ends() if job.started_by.startswith(agent.key_prefix)]

    def _tell(self, agent: AgentView, job: Job) -> None:
        job.end_told = True
        command = job.command if len(job.command) <= _LONGEST_COMMAND else f"{job.command[:_LONGEST_COMMAND]}…"
        tail = job.output.glimpse()
        notes = [*self._shell.sandbox_notes(job, tail), *advice(job, tail)]
        heading = f"The job {job.id} (`{command}`) has ended: {state_of(job)}. The end of its output:"
        agent.journal.record(Note(f"{heading}\n{with_notes(tail, notes)}"))
