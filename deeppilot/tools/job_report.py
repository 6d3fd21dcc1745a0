"""What the model is told of a command or a job, besides its output."""

from __future__ import annotations

import re

from deeppilot.core.values import Observation
from deeppilot.tools.bash_advice import advice
from deeppilot.workspace.process.job import Job
from deeppilot.workspace.process.shell import Shell

_SIGNS_OF_BLOCKING = re.compile(
    "read-only file system|permission denied|not permitted|resource busy|json: is a directory"
    "|network is unreachable|could not resolve|name resolution|connection refused|can only add regular files"
    "|unsupported file type|只读文件系统|权限不够|网络不可达",
    re.IGNORECASE,
)
_LEAVING = "call bash again with leave_sandbox: true, which asks the user."
_BLOCKED = (
    "This ran in the sandbox: no outside network, writes only to the workspace and a private /tmp, no secret files "
    "(if git trips on one, add the other files by name), no changes to git's or DeepPilot's settings. "
    f"To go beyond, {_LEAVING}"
)


def sandbox_notes(shell: Shell, job: Job, text: str) -> list[str]:
    taken_back = shell.settle(job)
    if job.sandboxed and (taken_back or _SIGNS_OF_BLOCKING.search(text)):
        return [*taken_back, _BLOCKED]
    if job.sandboxed and job.process.status and not job.killed:
        return [f"If the sandbox caused this failure, {_LEAVING}"]
    return []


def report(shell: Shell, job: Job) -> Observation:
    """A job's new output, and its state."""
    text = job.output.take(more_to_come=job.process.alive)
    job.end_told = not job.process.alive
    notes = [*sandbox_notes(shell, job, text), *advice(job, text), f"{job.id}: {state_of(job)}"]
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
