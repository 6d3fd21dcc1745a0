"""The bash tool."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.tools.bash_advice import advice
from deeppilot.tools.job_report import report, with_notes
from deeppilot.tools.job_wait import MAX_TIMEOUT_MS, wait_for, watching
from deeppilot.workspace.process.job import Job
from deeppilot.workspace.process.shell import Shell

DEFAULT_TIMEOUT_MS = 120_000
MAX_COMMAND = 1_000_000
_STRAGGLER_SECONDS = 0.2


class BashArguments(Arguments):
    command: str
    description: str = Field("", description="In a few words")
    timeout_ms: int = Field(DEFAULT_TIMEOUT_MS, alias="timeoutMs", description=f"Default {DEFAULT_TIMEOUT_MS}")
    workdir: str = ""
    run_in_background: bool = Field(False, description="As a job, with no time limit")
    terminal: bool = Field(False, description="Needed for job_input")
    leave_sandbox: bool = Field(False, description="Only after the sandbox blocked it; asks the user")


class BashTool(TypedTool[BashArguments]):
    name = "bash"
    description = "Run a command in a fresh bash with no input; cd and variables do not carry over."
    arguments = BashArguments

    def __init__(self, shell: Shell, job_tools: bool = True) -> None:
        """`job_tools` says whether the tools for jobs are offered too."""
        self._shell = shell
        self._job_tools = job_tools

    async def plan(self, arguments: BashArguments, context: CallContext) -> Action:
        command = arguments.command
        if not command.strip():
            raise ToolError("The command is empty.")
        if len(command) > MAX_COMMAND:
            raise ToolError(f"The command has {len(command):,} characters, and the limit is {MAX_COMMAND:,}.")
        if "\0" in command + arguments.workdir:
            raise ToolError("A command or workdir cannot hold a NUL character. To print one, use printf '\\0'.")
        if arguments.run_in_background and not self._job_tools:
            raise ToolError("There are no jobs here. End the command with `> FILE 2>&1 &`, and read that file later.")
        if arguments.timeout_ms <= 0 and not arguments.run_in_background:
            raise ToolError("timeoutMs must be above 0. For no time limit, use run_in_background.")
        workdir, moved = self._workdir(arguments.workdir)
        intent = Intent(
            self.name,
            "command",
            command,
            command=command,
            workdir=str(workdir),
            detail="\n".join(filter(None, (arguments.description, moved))),
            leaves_sandbox=arguments.leave_sandbox,
        )
        return Action(intent, lambda: self._run(arguments, workdir, [moved] if moved else [], context))

    def _workdir(self, given: str) -> tuple[Path, str]:
        """The folder to run in, and a sentence if it is not the one asked for."""
        workspace = self._shell.workspace
        if (folder := workspace.locate(given, to_read=True)).is_dir():
            return folder, ""
        if folder.exists():
            raise ToolError(f"The workdir {given} is not a folder.")
        if not workspace.root.is_dir():
            raise ToolError(f"The workspace {workspace.root} has been deleted. Give a workdir that exists.")
        if not workspace.contains(folder):
            raise ToolError(f"The workdir {given} does not exist.")
        return workspace.root, f"The folder {given} does not exist, so the workspace root is used: {workspace.root}"

    async def _run(
        self, arguments: BashArguments, workdir: Path, notes: list[str], context: CallContext
    ) -> Observation:
        if not workdir.is_dir():  # Permission was given for this folder, and holds for no other.
            raise ToolError(f"The folder {workdir} was deleted just now, so the command did not run.")
        job = await self._shell.start(
            arguments.command,
            workdir,
            sandboxed=context.sandboxed,
            read_only=context.read_only,
            terminal=arguments.terminal,
        )
        job.started_by = context.key
        seconds = min(arguments.timeout_ms, MAX_TIMEOUT_MS) / 1000
        try:
            with watching(job, context):
                if arguments.run_in_background:
                    return await self._start_job(job, notes)
                in_time = await self._follow(job, seconds)
        except BaseException:
            try:
                await job.kill()
            finally:
                context.partial = job.output.take()
            raise
        return self._result(job, notes, timed_out_after=None if in_time else seconds)

    async def _start_job(self, job: Job, notes: list[str]) -> Observation:
        if job.keyboard:
            await job.keyboard.settle()
        self._shell.add_job(job)
        if not job.keyboard:
            started = (
                f"Started {job.id} in the background. Read it with job_output, and end it with job_kill. "
                f"You will be told if it stops. {self._shell.lifetime(job)}"
            )
            return Observation(with_notes(started, notes), summary=job.id)
        shown = report(self._shell, job)
        if job.process.alive:
            notes.append(self._shell.lifetime(job))
        return Observation(with_notes(shown.text, notes), shown.status, job.id)

    async def _follow(self, job: Job, seconds: float) -> bool:
        """False once a command that ran too long has been ended."""
        in_time = await wait_for(self._shell, job, seconds) or job.process.status is not None
        if job.process.status is None and not (in_time and self._job_tools):
            await job.kill()
        elif job.process.status is not None and job.process.alive:  # Perhaps only a `tee` that is about to finish.
            with suppress(TimeoutError):
                await asyncio.wait_for(job.process.wait_for_family(), _STRAGGLER_SECONDS)
        return in_time

    def _result(self, job: Job, notes: list[str], timed_out_after: float | None) -> Observation:
        text = job.output.take(more_to_come=job.process.alive)
        summary = (
            Phrase("tools.lines", count=text.removesuffix("\n").count("\n") + 1) if text else Phrase("tools.no_output")
        )
        status = None if job.killed else job.process.status
        if timed_out_after is not None:
            summary = Phrase("tools.timed_out", seconds=timed_out_after)
            background = ", or use run_in_background" if self._job_tools else ""
            notes.append(f"The command {summary}, and was ended. Raise timeoutMs{background}.")
        elif job.killed:
            summary = Phrase("tools.waited_for_input")
            notes.append("It waited for input, which cannot be typed here, and was ended. Pipe the answers in.")
        elif job.process.alive:
            self._shell.add_job(job)
            summary = Phrase("tools.still_running", result=summary, job=job.id)
            if status is None:
                notes.append(f"It waits for input, and goes on as {job.id}. Type into it with job_input.")
            else:
                notes.append(f"It left processes running in the background, as {job.id}. {self._shell.lifetime(job)}")
        notes += [*self._shell.sandbox_notes(job, text), *advice(job, text)]
        if status:
            summary = Phrase("tools.exit", status=status)
            notes.append(f"exit status {status}")
        return Observation(with_notes(text, notes), "failed" if status or job.killed else "ok", summary)
