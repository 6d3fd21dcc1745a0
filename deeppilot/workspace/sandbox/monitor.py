"""What Linux needs while commands run: the covers kept in place, absent settings watched, and ports led through."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from deeppilot.core.events import Notice
from deeppilot.core.phrases import Phrase
from deeppilot.workspace.sandbox.command import SandboxedCommand
from deeppilot.workspace.sandbox.layout import Layout, real_path
from deeppilot.workspace.sandbox.linux import Bubblewrap
from deeppilot.workspace.sandbox.network.host_approval import Hosts
from deeppilot.workspace.sandbox.network.port_forwarding import JobPorts, MachinePorts
from deeppilot.workspace.sandbox.network.sockets import failed_sends, listening_sockets
from deeppilot.workspace.sandbox.owner import SandboxOwner
from deeppilot.workspace.sandbox.settings_watch import Findings, SettingsWatch

_LOOK_SECONDS = 0.2


class Monitor:
    def __init__(
        self, layout: Layout, owner: SandboxOwner, hosts: Hosts, running: Callable[[], Sequence[SandboxedCommand]]
    ) -> None:
        self._layout, self._owner, self._running = layout, owner, running
        self._settings = SettingsWatch(layout)
        self.outer = Bubblewrap(layout, self._settings.record.path, self._tell_of_lost_cover)
        self._machine_ports = MachinePorts(self.outer, owner, hosts, running)
        self._job_ports = JobPorts(self.outer, owner)
        self._timer: asyncio.TimerHandle | None = None
        self._activity: object | None = None
        self._obstacles: list[str] = []

    async def open(self) -> None:
        if not self.outer.is_open:
            self._close_ports()
            await self.outer.open()
            await asyncio.to_thread(self._settings.learn_commits)

    def before_mounting(self, command: SandboxedCommand) -> None:
        """What a job has just made must be set aside now, or the new command would take it for the user's."""
        self._handle(self._settings.look(self._settings.changed()))
        self._settings.watch(command.access.settings)
        self._machine_ports.follow_rules()

    def before_start(self, command: SandboxedCommand) -> None:
        self._activity = None
        self.outer.keep_covers({*self._covers(), *command.covers})
        command.failed_sends_before = failed_sends(self.outer.first_pid)
        self._look_later()

    def settle(self) -> None:
        """Brings all up to date, as when a command has ended."""
        self._handle(self._settings.look(self._settings.changed()))
        running = self._running()
        self._job_ports.follow(running)
        if not running:
            self._settings.stop()
        with suppress(OSError):
            self.outer.keep_covers(self._covers())

    def take_obstacles(self) -> list[str]:
        """What happened to settings and covers since the last call. It is not known which command it concerns."""
        taken, self._obstacles = self._obstacles, []
        return taken

    def has_failed_to_send(self, command: SandboxedCommand) -> bool:
        return failed_sends(self.outer.first_pid) > command.failed_sends_before

    def sandbox_ports(self) -> set[int]:
        return {server.port for server in listening_sockets(self.outer.first_pid)}

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._close_ports()
        self.settle()
        await self.outer.close()

    def _look_later(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look)

    def _look(self) -> None:
        self._timer = None
        running = self._running()
        if not running:
            return
        self._look_later()
        # The settings are looked at between two readings, so that no command can have run unnoticed.
        earlier, now = self._activity, self.outer.activity()
        changed = self._settings.changed()
        self._activity = None if changed else now
        commands_slept = bool(changed) and earlier is not None and earlier == self.outer.activity()
        with suppress(OSError):
            self._handle(self._settings.look(changed, commands_slept=commands_slept, patient=True))
            for command in running:  # One that the user has deleted has lost its mount.
                self._settings.watch(command.access.settings)
        self._job_ports.follow(running)

    def _handle(self, findings: Findings) -> None:
        for phrase in findings.set_aside:
            self._owner.record(Notice(phrase, "warning"))
            self._obstacles.append(phrase)
        added = tuple(self._read_only_cover(path) for path in findings.users)
        if added and self._running():
            for command in self._running():
                command.covers += added
            with suppress(OSError):
                self.outer.keep_covers(self._covers(), added)

    def _read_only_cover(self, path: Path) -> tuple[str, str, str]:
        real = real_path(path)
        return str(real), str(self._layout.view.seen(real)), "read_only"

    def _covers(self) -> set[tuple[str, ...]]:
        return {cover for command in self._running() for cover in command.covers}

    def _tell_of_lost_cover(self, path: str) -> None:
        phrase = Phrase("sandbox.cover_lost", path=path)
        self._owner.record(Notice(phrase, "warning"))
        self._obstacles.append(phrase)

    def _close_ports(self) -> None:
        self._machine_ports.close()
        self._job_ports.close()
