"""A session's sandbox: it starts commands confined, with temporary files and a network that they share."""

from __future__ import annotations

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from deeppilot.settings.places import private_folder
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process import processes
from deeppilot.workspace.process.descendants import watchdog
from deeppilot.workspace.sandbox.access import AccessRules, SandboxError
from deeppilot.workspace.sandbox.linux import Bubblewrap
from deeppilot.workspace.sandbox.macos import Seatbelt

_CANNOT_WRITE = 77


class Sandbox:
    def __init__(self, workspace: Workspace, writable: Sequence[Path], hidden: Sequence[Path]) -> None:
        self._workspace = workspace
        self._rules = AccessRules(workspace, writable, hidden)
        self._walls = Seatbelt() if sys.platform == "darwin" else Bubblewrap(self._rules.program)
        self._scratch: Path | None = None
        self._problem: str | None = None
        self._probing, self._starting = asyncio.Lock(), asyncio.Lock()
        self._running: list[processes.Process] = []
        self._watchers: set[asyncio.Task[None]] = set()
        self._taken_back: list[str] = []

    async def problem(self) -> str:
        async with self._probing:
            if self._problem is None:
                self._problem = await self._probe()
        return self._problem

    async def start(
        self, argv: Sequence[str], cwd: Path, env: dict[str, str], stdin: processes.Stdin, on_output: processes.Sink
    ) -> processes.Process:
        if problem := await self.problem():
            raise SandboxError(f"The command did not run, since no sandbox can start. {problem}")
        return await self._start(argv, cwd, env, stdin, on_output)

    def settle(self) -> list[str]:
        """Tidies the workspace. Returns a sentence for each change that was taken back since the last call."""
        self._tidy()
        taken_back, self._taken_back = self._taken_back, []
        return taken_back

    async def close(self) -> None:
        await asyncio.gather(*(process.end() for process in self._running))
        await asyncio.gather(*self._watchers)
        await self._walls.close()
        self._tidy()
        if scratch := self._scratch:
            self._scratch = None
            await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)
            watchdog.scratch_folders.discard(str(scratch))

    async def _probe(self) -> str:
        """Runs a command as any other would be run."""
        root, said = self._workspace.root, bytearray()
        # In the sandbox root has no special rights, so it cannot write to another user's folder.
        script = f"test -w . || exit {_CANNOT_WRITE}"
        argv = ["/bin/sh", "-c", script if os.access(root, os.W_OK) else ":"]
        try:
            process = await self._start(argv, root, {}, b"", said.extend, probing=True)
            try:
                status = await asyncio.wait_for(process.wait(), 30)
            finally:
                await process.end()
                self._tidy()
        except SandboxError as error:
            return str(error)
        except OSError as error:
            return f"The sandbox could not be set up: {str(error) or 'it did not answer'}."
        if status == _CANNOT_WRITE:
            return f"The sandbox cannot write to {root}, which another user owns. Run DeepPilot as that user."
        return self._walls.explain(said.decode(errors="replace").strip()) if status else ""

    async def _start(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: dict[str, str],
        stdin: processes.Stdin,
        on_output: processes.Sink,
        probing: bool = False,
    ) -> processes.Process:
        async with self._starting:
            await self._walls.open()
            private_folder(self._workspace.outputs)
            access = await asyncio.to_thread(self._rules.access)
            if probing:  # No placeholders then: it runs while the settings are being read.
                access = replace(access, frozen=())
            # A proxy cannot be reached from inside, and would only get in the way of loopback.
            env = {name: value for name, value in env.items() if not name.upper().endswith("_PROXY")}
            try:
                with self._walls.wrap(access, self._scratch_folder(), cwd) as wrapping:
                    process = processes.start(
                        [*wrapping.argv, *argv],
                        cwd=cwd,
                        env=env | wrapping.variables,
                        stdin=stdin,
                        on_output=on_output,
                        pass_fds=wrapping.descriptors,
                    )
            except BaseException:
                self._tidy()
                raise
        process.is_wrapper = self._walls.forks
        self._running.append(process)
        self._watchers.add(watcher := asyncio.create_task(self._tidy_after(process)))
        watcher.add_done_callback(self._watchers.discard)
        return process

    async def _tidy_after(self, process: processes.Process) -> None:
        await process.wait_for_family()
        self._tidy()

    def _tidy(self) -> None:
        self._running = [process for process in self._running if process.alive]
        self._taken_back += self._walls.tidy(idle=not self._running)

    def _scratch_folder(self) -> Path:
        if not self._scratch:
            self._scratch = Path(tempfile.mkdtemp(prefix="deeppilot-sandbox-")).resolve()
            watchdog.scratch_folders.add(str(self._scratch))
        for name in ("tmp", "cache"):
            private_folder(self._scratch / name)
        return self._scratch
