"""A session's shell: commands, the jobs that go on after their call, and the sandbox that they share."""

from __future__ import annotations

import asyncio
import os
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from deeppilot.core.masking import real_keys, without_keys
from deeppilot.core.ports import ToolError
from deeppilot.workspace.git.environment import harmless_git
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process import processes
from deeppilot.workspace.process.capture import Capture

if TYPE_CHECKING:
    from deeppilot.workspace.sandbox.launcher import Sandbox

MAX_JOBS = 64

# The command comes on standard input. As an argument it could not be longer than 128 kB, and `pgrep -f` would find
# the very shell that runs it.
_READ_AND_RUN = 'IFS= read -r -d "" || exit; exec </dev/null; eval "unset REPLY; $REPLY"'
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER"), "cat"),
    **dict.fromkeys(("GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),  # Git goes on with the text that it proposed.
    **dict.fromkeys(("EDITOR", "VISUAL"), "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
}
# GPG_TTY names our terminal. With CDPATH, `cd src` could go elsewhere than where it was judged to go.
_DROPPED = ("GPG_TTY", "CDPATH", "OLDPWD")


@dataclass(frozen=True)
class JobInfo:
    id: str
    command: str
    status: str
    """`running`, `killed`, or `exit` and a number."""


@dataclass
class Job:
    """One command, and all that it started."""

    id: str
    command: str
    process: processes.Process
    output: Capture
    sandboxed: bool
    killed: bool = False

    @property
    def status(self) -> str:
        return "running" if self.process.alive else "killed" if self.killed else f"exit {self.process.status}"

    async def kill(self) -> None:
        self.killed |= self.process.alive
        await self.process.end()


class Shell:
    def __init__(
        self,
        workspace: Workspace,
        outputs: Path,
        hidden_variables: Collection[str],
        sandbox_write: Sequence[Path] = (),
        hidden: Sequence[Path] = (),
        secrets: Collection[str] = (),
    ) -> None:
        """`sandbox_write` are further paths that sandboxed commands may write, `hidden` those they may not read.

        `secrets` are our keys that came from elsewhere than `hidden_variables`; the collection may grow later.
        """
        self.workspace = workspace
        self._outputs = outputs
        self._hidden_variables, self._secrets = hidden_variables, secrets
        self._sandbox_write, self._hidden = sandbox_write, hidden
        self._run = os.urandom(3).hex()  # A resumed conversation still names the jobs of earlier runs.
        self._count = 0
        self._started: list[Job] = []
        self._jobs: dict[str, Job] = {}

    async def start(self, command: str, workdir: Path, *, sandboxed: bool = False, read_only: bool = False) -> Job:
        self._started = [job for job in self._started if job.process.alive]
        if len(self._started) >= MAX_JOBS:
            raise ToolError(f"{MAX_JOBS} jobs are running, which is the limit. End one first. {self._known()}")
        self._count += 1
        job_id = f"job-{self._count}-{self._run}"
        keys = real_keys({*self._secrets, *(os.environ.get(name, "").strip() for name in self._hidden_variables)})
        output = Capture(self._outputs / f"{job_id}.log", keys)
        environment = self._environment(keys) | {"PWD": str(workdir)}
        launch = self._sandbox.start if sandboxed else _start_unconfined
        process = await launch(
            [self._bash, "-c", _READ_AND_RUN, "bash"],
            workdir,
            harmless_git(environment) if read_only else environment,
            command.encode(errors="replace") + b"\0",
            output.add,
        )
        self._started.append(job := Job(job_id, command, process, output, sandboxed))
        return job

    def keep(self, job: Job) -> None:
        """Lists a job that goes on after its call."""
        self._jobs[job.id] = job

    def job(self, job_id: str) -> Job:
        if job := self._jobs.get(job_id.strip()):
            return job
        raise ToolError(f"There is no job {job_id[:80]!r}. Jobs end when DeepPilot exits. {self._known()}")

    def jobs(self) -> list[JobInfo]:
        return [JobInfo(job.id, job.command, job.status) for job in self._jobs.values()]

    async def kill(self, job_id: str) -> None:
        """ToolError if there is no such job."""
        await self.job(job_id).kill()

    def settle(self, job: Job) -> list[str]:
        """Tidies up after a job, as far as it has run. Returns what the sandbox had to take back."""
        return self._sandbox.settle() if job.sandboxed else []

    async def sandbox_problem(self) -> str:
        """Why no sandbox can start, and how to mend that; empty when one can."""
        return await self._sandbox.problem()

    async def close(self) -> None:
        await asyncio.gather(*(job.kill() for job in self._started))
        if "_sandbox" in vars(self):
            await self._sandbox.close()

    @cached_property
    def _sandbox(self) -> Sandbox:
        from deeppilot.workspace.sandbox.launcher import Sandbox

        return Sandbox(self.workspace, self._sandbox_write, self._hidden)

    @cached_property
    def _bash(self) -> str:
        return shutil.which("bash") or "/bin/bash"

    def _environment(self, keys: Sequence[str]) -> dict[str, str]:
        return without_keys(os.environ, {*self._hidden_variables, *_DROPPED}, keys) | _UNATTENDED

    def _known(self) -> str:
        listed = ", ".join(f"{job.id} ({job.status})" for job in self.jobs()[-MAX_JOBS:])
        return f"The jobs are: {listed or 'none'}."


async def _start_unconfined(
    argv: Sequence[str], cwd: Path, env: dict[str, str], stdin: bytes, on_output: processes.Sink
) -> processes.Process:
    return processes.start(argv, cwd=cwd, env=env, stdin=stdin, on_output=on_output)
