"""A session's shell: commands, the jobs that go on after their call, and the sandbox that they share."""

from __future__ import annotations

import asyncio
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from deeppilot.core.events import Event, JobChanged, Notice
from deeppilot.core.masking import real_keys, without_keys
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ToolError
from deeppilot.workspace.git.environment import harmless_git
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process import environment, processes
from deeppilot.workspace.process.capture import Capture
from deeppilot.workspace.process.job import Job, JobInfo
from deeppilot.workspace.sandbox.owner import SandboxOwner
from deeppilot.workspace.view import PathView

if TYPE_CHECKING:
    from deeppilot.workspace.sandbox.launcher import Sandbox
    from deeppilot.workspace.sandbox.layout import Layout

MAX_JOBS = 64

# The command comes on standard input. As an argument it could not be longer than 128 kB, and `pgrep -f` would find
# the very shell that runs it.
_READ_AND_RUN = 'IFS= read -r -d "" || exit; exec {input}; eval "unset REPLY; $REPLY"'


class Shell:
    def __init__(
        self,
        workspace: Workspace,
        outputs: Path,
        hidden_variables: Collection[str],
        sandbox_write: Sequence[Path] = (),
        hidden: Sequence[Path] = (),
        secrets: Collection[str] = (),
        record: Callable[[Event], None] = lambda event: None,
        keep_jobs: bool = False,
    ) -> None:
        """`sandbox_write` are further paths that sandboxed commands may write, `hidden` those they may not read.

        `secrets` are our keys that came from elsewhere than `hidden_variables`; the collection may grow later.
        With `keep_jobs`, jobs outside the sandbox live on when the shell closes.
        """
        self.workspace = workspace
        self.sandbox_owner = SandboxOwner()
        """A session puts its own here, before the first command."""
        self._record, self._keep_jobs = record, keep_jobs
        self._closing = False
        self._outputs = outputs
        self._hidden_variables, self._secrets = hidden_variables, secrets
        self._sandbox_write, self._hidden = sandbox_write, hidden
        self._run = os.urandom(3).hex()  # A resumed conversation still names the jobs of earlier runs.
        self._count = 0
        self._started: list[Job] = []
        self._jobs: dict[str, Job] = {}
        self._clock_stops = 0
        self._stopped_at = self._stopped_seconds = 0.0

    async def start(
        self, command: str, workdir: Path, *, sandboxed: bool = False, read_only: bool = False, terminal: bool = False
    ) -> Job:
        sandboxed = sandboxed or self.workspace.copy_of is not None  # Outside, its paths lead to the user's files.
        self._started = self.running()
        if len(self._started) >= MAX_JOBS:
            raise ToolError(f"{MAX_JOBS} jobs are running, which is the limit. End one first. {self._known()}")
        self._count += 1
        job_id = f"job-{self._count}-{self._run}"
        keys = real_keys({*self._secrets, *(os.environ.get(name, "").strip() for name in self._hidden_variables)})
        inherited = without_keys({**os.environ, **self.workspace.variables}, self._hidden_variables, keys)
        variables = environment.for_command(inherited, terminal=terminal)
        variables["PWD"] = str(workdir)
        if read_only:
            variables = harmless_git(variables)
        launch = partial(self._sandbox.start, script=command, read_only=read_only) if sandboxed else _start_unconfined
        script = command.encode(errors="replace") + b"\0"
        capture = Capture(self._outputs / f"{job_id}.log", keys)
        if terminal:
            from deeppilot.workspace.process.keyboard import Keyboard
            from deeppilot.workspace.process.screen import Screen
            from deeppilot.workspace.process.terminal import Terminal, in_control

            device = Terminal()
            screen = Screen(capture, keys, device.send)
            argv = in_control(self._bash_reading("<&1"))
            try:
                process = await launch(argv, workdir, variables, processes.OnTerminal(script, device), screen.add)
            except BaseException:
                device.close()
                raise
            process.when_gone(device.close)
            job = Job(job_id, command, workdir, process, screen, sandboxed, Keyboard(device, screen, process))
        else:
            process = await launch(self._bash_reading("</dev/null"), workdir, variables, script, capture.add)
            job = Job(job_id, command, workdir, process, capture, sandboxed)
        if sandboxed:
            self._sandbox.attach(job)
        self._started.append(job)
        return job

    def running(self) -> list[Job]:
        """Every command of which a process still runs, also one whose call has not returned."""
        return [job for job in self._started if job.process.alive]

    def add_job(self, job: Job) -> None:
        """Lists a command that goes on after its call."""
        self._jobs[job.id] = job
        if job.sandboxed:
            self._sandbox.attach(job, in_background=True)
        job.outlives_session = self._keep_jobs and not job.sandboxed
        self._announce(job)
        if job.process.alive:
            job.process.when_gone(lambda: self._announce(job))

    def lifetime(self, job: Job) -> str:
        """For the model, which may mean to leave a server running."""
        if job.outlives_session:
            return "It goes on after DeepPilot exits."
        if self._keep_jobs:
            remedy = "With leave_sandbox it would go on." if self.sandbox_owner.can_ask() else "Tell the user so."
            return f"It runs in the sandbox, so it ends when DeepPilot exits. {remedy}"
        return "It ends when DeepPilot exits."

    def job(self, job_id: str) -> Job:
        if job := self._jobs.get(job_id.strip()):
            return job
        raise ToolError(f"There is no job {job_id[:80]!r} in this run of DeepPilot. {self._known()}")

    def jobs(self) -> list[JobInfo]:
        return [job.info() for job in self._jobs.values()]

    def untold_ends(self) -> list[Job]:
        """The jobs that have ended without the model knowing."""
        return [job for job in self._jobs.values() if not (job.process.alive or job.end_told)]

    async def kill(self, job_id: str) -> None:
        """For the user. ToolError if there is no such job."""
        job = self.job(job_id)
        job.killed_by_user |= job.process.alive
        await job.kill()

    def clock(self) -> float:
        """The seconds that time limits count."""
        return (self._stopped_at if self._clock_stops else time.monotonic()) - self._stopped_seconds

    @contextmanager
    def clocks_stopped(self) -> Iterator[None]:
        """No command's time limit comes nearer meanwhile. It is for a question that a command waits on."""
        if not self._clock_stops:
            self._stopped_at = time.monotonic()
        self._clock_stops += 1
        try:
            yield
        finally:
            self._clock_stops -= 1
            if not self._clock_stops:
                self._stopped_seconds += time.monotonic() - self._stopped_at

    def sandbox_notes(self, job: Job, output: str) -> list[str]:
        """What the sandbox has to tell the model of a job, given its new output."""
        return self._sandbox.notes(job, output) if job.sandboxed else []

    def sandbox_view(self) -> PathView:
        """How sandboxed commands see paths. Where none can run, that is as they are."""
        has_problem = "_sandbox" in vars(self) and self._sandbox.known_problem
        return self._layout.view if self._layout.may_confine and not has_problem else PathView()

    def sandbox_program(self, name: str) -> str:
        """Where the sandbox would find it."""
        return self._layout.program(name) or name

    async def sandbox_problem(self) -> str:
        """Why no sandbox can start, and how to mend that; empty when one can."""
        return await self._sandbox.problem()

    async def close(self) -> None:
        self._closing = True
        running, self._started = self.running(), []
        ending = [job for job in running if not (job.outlives_session and self._let_go(job))]
        await asyncio.gather(*(job.kill() for job in ending))
        if "_sandbox" in vars(self):
            await self._sandbox.close()
        if "_layout" in vars(self):
            await asyncio.to_thread(self._layout.remove_scratch)

    @cached_property
    def _layout(self) -> Layout:
        from deeppilot.workspace.sandbox.layout import Layout

        return Layout(self.workspace, self._sandbox_write, self._hidden)

    @cached_property
    def _sandbox(self) -> Sandbox:
        from deeppilot.workspace.sandbox.launcher import Sandbox

        return Sandbox(self._layout, self.sandbox_owner, self.clocks_stopped)

    def _let_go(self, job: Job) -> bool:
        from deeppilot.workspace.process import kept_jobs

        try:
            self._record(Notice(kept_jobs.keep(job)))
        except OSError as error:
            self._record(Notice(Phrase("jobs.not_kept", job=job.id, error=error), "warning"))
            return False
        return True

    def _announce(self, job: Job) -> None:
        if not self._closing:
            info = job.info()
            self._record(JobChanged(job.id, job.command, info.running, info.exit_status))

    @cached_property
    def _bash(self) -> str:
        return shutil.which("bash") or "/bin/bash"

    def _bash_reading(self, redirection: str) -> list[str]:
        return [self._bash, "-c", _READ_AND_RUN.format(input=redirection), "bash"]

    def _known(self) -> str:
        listed = ", ".join(f"{job.id} ({job.status})" for job in list(self._jobs.values())[-MAX_JOBS:])
        return f"The jobs are: {listed or 'none'}."


async def _start_unconfined(
    argv: Sequence[str], cwd: Path, env: dict[str, str], stdin: processes.Stdin, on_output: processes.Sink
) -> processes.Process:
    return processes.start(argv, cwd=cwd, env=env, stdin=stdin, on_output=on_output)
