"""What the model is told of a command or a job, besides its output."""

from __future__ import annotations

from deeppilot.core.values import Observation
from deeppilot.tools.bash_advice import advice
from deeppilot.workspace.process.job import Job
from deeppilot.workspace.process.shell import Shell


def report(shell: Shell, job: Job) -> Observation:
    """A job's new output, and its state."""
    text = job.output.take(more_to_come=job.process.alive)
    job.end_told = not job.process.alive
    notes = [*shell.sandbox_notes(job, text), *advice(job, text), f"{job.id}: {state_of(job)}"]
    return Observation(with_notes(text or "(no new output)", notes), "failed" if has_failed(job) else "ok", job.status)


def has_failed(job: Job) -> bool:
    return bool(job.process.status) and not job.killed


def state_of(job: Job) -> str:
    if job.killed:
        return "killed by the user" if job.killed_by_user else "killed"
    if job.process.status is None:
        return "running, and waiting for job_input" if job.keyboard and job.keyboard.is_awaited else "running"
    rest = ", but processes that it started are still running" if job.process.alive else ""
    return f"exit status {job.process.status}{rest}"


def with_notes(text: str, notes: list[str]) -> str:
    return "\n".join([text.removesuffix("\n") or "(no output)", *(f"[{note}]" for note in notes)])
