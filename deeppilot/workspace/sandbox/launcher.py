"""A session's sandbox: it starts commands confined, and tells the model what stood in their way."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from deeppilot.core.events import SandboxBlocked
from deeppilot.core.phrases import Phrase
from deeppilot.settings.places import private_folder
from deeppilot.settings.private_hosts import is_this_machine
from deeppilot.workspace.process import processes
from deeppilot.workspace.process.job import Job
from deeppilot.workspace.sandbox.access import AccessRules
from deeppilot.workspace.sandbox.command import SandboxedCommand
from deeppilot.workspace.sandbox.environment import PREPARE_CARGO_HOME, Environment
from deeppilot.workspace.sandbox.finding_secrets import SandboxError
from deeppilot.workspace.sandbox.layout import Layout
from deeppilot.workspace.sandbox.macos import Seatbelt
from deeppilot.workspace.sandbox.monitor import Monitor
from deeppilot.workspace.sandbox.network import proxy
from deeppilot.workspace.sandbox.network.host_approval import Hosts
from deeppilot.workspace.sandbox.network.outside import Destination, Route
from deeppilot.workspace.sandbox.network.streams import Listener, Stream, connect_loopback
from deeppilot.workspace.sandbox.notes import notes_on, obstacles_in
from deeppilot.workspace.sandbox.owner import SandboxOwner, Survey

_CANNOT_WRITE = 77
_OWN_COMMAND_SECONDS = 60


class Sandbox:
    def __init__(
        self, layout: Layout, owner: SandboxOwner, clocks_stopped: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self.known_problem: str | None = None
        """Why no sandbox can start; empty when one can, and None until that has been tried."""
        self._layout, self._owner = layout, owner
        self._rules, self._environment = AccessRules(layout), Environment(layout)
        self._hosts = Hosts(owner, clocks_stopped)
        self._monitor = None if sys.platform == "darwin" else Monitor(layout, owner, self._hosts, self._running)
        self._system = self._monitor.outer if self._monitor else Seatbelt(layout)
        self._probing, self._starting = asyncio.Lock(), asyncio.Lock()
        self._commands: list[SandboxedCommand] = []

    async def problem(self) -> str:
        async with self._probing:
            if self.known_problem is None:
                self.known_problem = await self._probe()
        return self.known_problem

    async def start(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: dict[str, str],
        stdin: processes.Stdin,
        on_output: processes.Sink,
        *,
        script: str,
        read_only: bool,
    ) -> processes.Process:
        """`script` is the text of the command. Pass the process's job to `attach` before it has a chance to run."""
        if problem := await self.problem():
            raise SandboxError(Phrase("sandbox.not_started", problem=problem))
        if homes := self._environment.cargo_homes(script, cwd):
            await self._run_own(PREPARE_CARGO_HOME, *map(str, homes))
        # A command that only reads has had no checkpoint, so what the latest one found may be out of date.
        survey = Survey() if read_only else self._owner.survey()
        return await self._start(argv, cwd, env, stdin, on_output, survey=survey, read_only=read_only)

    def attach(self, job: Job, *, in_background: bool = False) -> None:
        for command in self._commands:
            if command.process is job.process:
                command.job, command.in_background = job, in_background

    def notes(self, job: Job, output: str) -> list[str]:
        """What the model should know of the job, as far as it has run. `output` is what is new."""
        command = next((command for command in self._commands if command.job is job), None)
        if command is None:
            return []
        if not command.is_running:
            self._hosts.withdraw_questions(command)
            self._commands.remove(command)
        obstacles = obstacles_in(self._layout, self._monitor, command, job, output)
        if obstacles:
            self._owner.record(SandboxBlocked(command.key, tuple(obstacles)))
        return notes_on(command, obstacles, can_ask=self._owner.can_ask())

    async def close(self) -> None:
        await asyncio.gather(*(command.process.end() for command in self._running() if command.process))
        if self._monitor:
            await self._monitor.close()

    def _running(self) -> list[SandboxedCommand]:
        return [command for command in self._commands if command.is_running]

    async def _probe(self) -> str:
        root = self._layout.workspace.root
        try:
            # In the sandbox root has no special rights, so it cannot write to another user's folder.
            script = f"test -w . || exit {_CANNOT_WRITE}" if os.access(root, os.W_OK) else ":"
            status, said = await self._run_own(script)
        except SandboxError as error:
            return str(error)
        except OSError as error:
            return Phrase("sandbox.setup_failed", error=str(error) or Phrase("sandbox.no_answer"))
        if status == _CANNOT_WRITE:
            return Phrase("sandbox.foreign_workspace", root=root)
        return self._system.explain(said) if status else ""

    async def _run_own(self, script: str, *arguments: str) -> tuple[int, str]:
        """Runs a script of ours as any command would be run."""
        said, argv = bytearray(), ["/bin/sh", "-c", script, "sh", *arguments]
        root, env = self._layout.workspace.root, {"PATH": os.defpath}
        process = await self._start(argv, root, env, b"", said.extend, survey=Survey(), is_own=True)
        try:
            status = await asyncio.wait_for(process.wait(), _OWN_COMMAND_SECONDS)
        finally:
            await process.end()
            self._commands = [command for command in self._commands if command.process is not process]
        return status, said.decode(errors="replace").strip()

    async def _start(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: dict[str, str],
        stdin: processes.Stdin,
        on_output: processes.Sink,
        *,
        survey: Survey,
        read_only: bool = False,
        is_own: bool = False,
    ) -> processes.Process:
        async with self._starting:
            if self._monitor:
                await self._monitor.open()
            private_folder(self._layout.workspace.outputs)
            private_folder(self._layout.cache)
            access = await asyncio.to_thread(self._rules.access, survey)
            if is_own:  # It writes no settings, and a session that starts meanwhile must not find them withheld.
                access = replace(access, settings=())
            command = SandboxedCommand(self._layout.view.seen(cwd), access, read_only)
            process = self._launch(command, argv, env | {"PWD": str(command.cwd)}, stdin, on_output)
        self._commands.append(command)
        return process

    def _launch(
        self,
        command: SandboxedCommand,
        argv: Sequence[str],
        env: dict[str, str],
        stdin: processes.Stdin,
        on_output: processes.Sink,
    ) -> processes.Process:
        if self._monitor:
            self._monitor.before_mounting(command)
        # Each command has a port of its own at the proxy, which tells whose a connection is.
        listener = Listener(self._system.new_socket, 0, partial(self._serve, command))
        try:
            with self._system.wrap(command.access, command.cwd) as wrapping:
                command.covers = wrapping.covers
                if self._monitor:
                    self._monitor.before_start(command)
                command.process = process = processes.start(
                    [*wrapping.argv, *argv],
                    cwd=Path("/") if self._monitor else command.cwd,
                    env=self._environment.for_command(env, listener.port),
                    stdin=stdin,
                    on_output=on_output,
                    pass_fds=wrapping.descriptors,
                )
        except BaseException:
            self._finish(command, listener)
            raise
        process.is_wrapper = self._monitor is not None
        process.when_gone(partial(self._finish, command, listener))
        return process

    def _finish(self, command: SandboxedCommand, listener: Listener) -> None:
        self._hosts.withdraw_questions(command)
        listener.close()
        if self._monitor:
            self._monitor.settle()

    async def _serve(self, command: SandboxedCommand, client: Stream) -> None:
        await proxy.serve(client, partial(self._connect, command))

    async def _connect(self, command: SandboxedCommand, destination: Destination, tunnel: bool) -> Route:
        """A program that ignores NO_PROXY still means the sandbox's own loopback."""
        if is_this_machine(destination.host) or destination.host.endswith(".localhost"):
            with suppress(OSError):
                return Route(await connect_loopback(self._system.new_socket, destination.port))
        return await self._hosts.connect(command, destination, tunnel)
