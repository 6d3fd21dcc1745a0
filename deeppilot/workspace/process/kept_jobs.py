"""Jobs that outlive their session, under `--keep-jobs`. Only a normal exit leaves them running."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.process.capture import FILE_BYTES
from deeppilot.workspace.process.descendants import watchdog
from deeppilot.workspace.process.job import Job

_LONGEST_COMMAND = 100
_kept: dict[Job, Path] = {}  # They belong to the process, since their sessions have closed.


def keep(job: Job) -> Phrase:
    """Returns what to tell the user."""
    _kept[job] = log = job.output.save()
    job.process.let_go(log, FILE_BYTES)
    return _described(job)


def still_running() -> list[Phrase]:
    return [_described(job) for job in _kept if job.process.members()]


def end_at_exit() -> None:
    """For an exit that is not a normal one."""
    _kept.clear()
    watchdog.spared.clear()


def _described(job: Job) -> Phrase:
    command = " ".join(job.command.split())
    if len(command) > _LONGEST_COMMAND:
        command = f"{command[:_LONGEST_COMMAND]}…"
    # Process groups, since they also hold what the job starts later.
    groups = set()
    for pid in job.process.members():
        with suppress(OSError):
            groups.add(os.getpgid(pid))
    targets = " ".join(f"-{group}" for group in sorted(groups))
    return Phrase("jobs.kept", command=command, log=_kept[job], targets=targets)
