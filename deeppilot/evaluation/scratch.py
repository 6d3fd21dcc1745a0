"""A throwaway copy of a task's files, and the check that judges what became of them."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from deeppilot.core.ports import ToolError
from deeppilot.evaluation.tasks import CHECK_PROGRAMS, Task
from deeppilot.frontends.language import tr
from deeppilot.settings.api_keys import Keys
from deeppilot.settings.files import read_small
from deeppilot.settings.places import Home
from deeppilot.workspace.copies.tree import temporary_folder
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process.shell import Shell


class EvaluationError(Exception):
    """Nothing can be measured. The message is for the user."""


@dataclass(frozen=True)
class Judgement:
    passed: bool
    output: str


@dataclass(frozen=True)
class Scratch:
    """Holds every copy of one run. The sandbox hides it, so that each sees only its own workspace."""

    folder: Path
    hidden: Sequence[Path]
    keys: Keys
    check_time: float

    @asynccontextmanager
    async def copy_of(self, task: Task) -> AsyncIterator[Workspace]:
        """Its home is its own too, so the user's instructions, skills and saved rules play no part."""
        with temporary_folder("task-", self.folder) as folder:
            workspace = Workspace(folder / "work", Home(folder / "home", folder / "home"))
            task.copy_start(workspace.root)
            yield workspace

    async def require_sandbox(self) -> None:
        (root := self.folder / "probe").mkdir()
        async with self._shell(Workspace(root, Home(self.folder, self.folder))) as shell:
            if problem := await shell.sandbox_problem():
                raise EvaluationError(
                    tr("Tasks run only in the sandbox, and it cannot start. {problem}", problem=problem)
                )

    async def judge(self, task: Task, workspace: Workspace) -> Judgement:
        """Call it once the agent and its jobs have ended. The check runs their code, so it is sandboxed as well."""
        folder = workspace.outputs / "check"  # The sandbox shows this folder, and lets nothing change it.
        task.lay_over("check", folder)
        script = folder / task.check
        if script.suffix == ".sh":  # Bash takes neither a byte order mark nor CRLF.
            script.write_text(read_small(script).replace("\r\n", "\n"), "utf-8")
        async with self._shell(workspace) as shell:
            command = shlex.join([CHECK_PROGRAMS[task.check], str(script)])
            try:
                job = await shell.start(command, workspace.root, sandboxed=True)
            except (ToolError, OSError) as error:  # The agent may have wrecked its folder, with `chmod 0 .` say.
                return Judgement(False, f"{error}\n")
            try:
                status = await asyncio.wait_for(job.process.wait(), self.check_time)
                ending = f"[exit status {status}]"
            except TimeoutError:
                status, ending = None, f"[stopped after {self.check_time:g} seconds]"
            await job.kill()
            return Judgement(status == 0, f"{job.output.take().rstrip()}\n{ending}\n".lstrip())

    async def fault_in(self, task: Task) -> str:
        """Why the task measures nothing; empty if its check fails at the start and passes on its solution."""
        async with self.copy_of(task) as workspace:
            if (await self.judge(task, workspace)).passed:
                return tr("its check passes on the starting files")
        if not (task.folder / "solution").is_dir():
            return tr("it has no solution/")
        async with self.copy_of(task) as workspace:
            task.lay_over("solution", workspace.root)
            judgement = await self.judge(task, workspace)
        return (
            ""
            if judgement.passed
            else tr("its check fails on the solution:\n{output}", output=judgement.output.rstrip())
        )

    @asynccontextmanager
    async def _shell(self, workspace: Workspace) -> AsyncIterator[Shell]:
        shell = Shell(workspace, workspace.outputs, self.keys.variables, hidden=self.hidden, secrets=self.keys.known())
        try:
            yield shell
        finally:
            await shell.close()


@contextmanager
def open_scratch(hidden: Collection[Path], keys: Keys, check_time: float) -> Iterator[Scratch]:
    with temporary_folder("deeppilot-eval-") as folder:
        yield Scratch(folder, (folder, *hidden), keys, check_time)
