"""The bash tool."""

from __future__ import annotations

import asyncio
import re
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from deeppilot.core.events import OutputDelta
from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.process.shell import Job, Shell

DEFAULT_TIMEOUT_MS = 120_000
MAX_TIMEOUT_MS = 86_400_000
MAX_COMMAND = 1_000_000
_LIVE_SECONDS = 0.1
_STRAGGLER_SECONDS = 0.2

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


class BashArguments(Arguments):
    command: str
    description: str = Field("", description="What it does, in a few words")
    timeout_ms: int = Field(DEFAULT_TIMEOUT_MS, alias="timeoutMs", description=f"Default {DEFAULT_TIMEOUT_MS}")
    workdir: str = Field("", description="Default: the workspace root")
    run_in_background: bool = Field(False, description="Return a job id at once; no time limit")
    leave_sandbox: bool = Field(False, description="Only after the sandbox blocked it; asks the user")


class BashTool(TypedTool[BashArguments]):
    name = "bash"
    description = (
        "Run a command in a fresh bash shell, with no terminal or input, and get its output. "
        "cd and variables do not carry over. Long output keeps its head and tail, and the whole goes to a file."
    )
    arguments = BashArguments

    def __init__(self, shell: Shell, job_tools: bool = True) -> None:
        """`job_tools` says whether job_output and job_kill are offered too."""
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
        if (folder := workspace.resolve(given)).is_dir():
            return folder, ""
        if folder.exists():
            raise ToolError(f"The workdir {given} is not a folder.")
        if not workspace.root.is_dir():
            raise ToolError(f"The workspace {workspace.root} has been deleted. Give a workdir that exists.")
        if not workspace.contains(folder):
            raise ToolError(f"The workdir {given} does not exist. For a folder in the sandbox's own /tmp, use cd.")
        return workspace.root, f"The folder {given} does not exist, so the workspace root is used: {workspace.root}"

    async def _run(
        self, arguments: BashArguments, workdir: Path, notes: list[str], context: CallContext
    ) -> Observation:
        if not workdir.is_dir():  # Permission was given for this folder, and holds for no other.
            raise ToolError(f"The folder {workdir} was deleted just now, so the command did not run.")
        job = await self._shell.start(
            arguments.command, workdir, sandboxed=context.sandboxed, read_only=context.read_only
        )
        if arguments.run_in_background:
            self._shell.keep(job)
            started = f"Started {job.id} in the background. Read it with job_output, and end it with job_kill."
            return Observation(with_notes(started, notes), summary=job.id)
        seconds = min(arguments.timeout_ms, MAX_TIMEOUT_MS) / 1000
        try:
            status = await _follow(job, seconds, context)
        except BaseException:
            try:
                await job.kill()
            finally:
                context.partial = job.output.take()
                self._shell.settle(job)
            raise
        text = job.output.take(more_to_come=job.process.alive)
        lines = text.count("\n") + (not text.endswith("\n"))
        summary = f"{lines} line{'s' * (lines != 1)}" if text else "no output"
        if status is None:
            summary = f"timed out after {seconds:g} s"
            background = ", or use run_in_background" if self._job_tools else ""
            notes.append(f"The command {summary}, and was ended. Raise timeoutMs{background}.")
        elif job.process.alive:
            self._shell.keep(job)
            summary += f", {job.id} still running"
            until = "job_kill or DeepPilot ends" if self._job_tools else "DeepPilot ends"
            notes.append(f"It left processes running in the background, as {job.id}, until {until}.")
        notes += sandbox_notes(self._shell, job, text)
        if status:
            summary = f"exit {status}"
            notes.append(f"exit status {status}")
        return Observation(with_notes(text, notes), "ok" if status == 0 else "failed", summary)


async def _follow(job: Job, seconds: float, context: CallContext) -> int | None:
    """Shows the output as it comes. Returns the exit status, or None once a command that ran too long is ended."""
    exited, shown = asyncio.ensure_future(job.process.wait()), 0
    try:
        async with asyncio.timeout(seconds):
            while not (await asyncio.wait([exited], timeout=_LIVE_SECONDS))[0]:
                if job.output.total > shown:
                    shown = job.output.total
                    context.record(OutputDelta(context.key, job.output.glimpse()))
    except TimeoutError:
        if job.process.status is None:
            await job.kill()
            return None
    finally:
        exited.cancel()
    if job.process.alive:  # Perhaps only a `tee` that is about to finish.
        with suppress(TimeoutError):
            await asyncio.wait_for(job.process.wait_for_family(), _STRAGGLER_SECONDS)
    return job.process.status


def sandbox_notes(shell: Shell, job: Job, text: str) -> list[str]:
    taken_back = shell.settle(job)
    if job.sandboxed and (taken_back or _SIGNS_OF_BLOCKING.search(text)):
        return [*taken_back, _BLOCKED]
    if job.sandboxed and job.process.status and not job.killed:
        return [f"If the sandbox caused this failure, {_LEAVING}"]
    return []


def with_notes(text: str, notes: list[str]) -> str:
    return "\n".join([text.removesuffix("\n") or "(no output)", *(f"[{note}]" for note in notes)])
