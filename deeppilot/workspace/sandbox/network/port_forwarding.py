"""Ports in both directions on Linux, where the sandbox has a loopback of its own."""

from __future__ import annotations

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from deeppilot.core.events import Notice
from deeppilot.core.phrases import Phrase
from deeppilot.workspace.sandbox.command import SandboxedCommand
from deeppilot.workspace.sandbox.linux import Bubblewrap
from deeppilot.workspace.sandbox.network.host_approval import Hosts
from deeppilot.workspace.sandbox.network.sockets import ListeningSocket, listening_sockets, socket_inodes
from deeppilot.workspace.sandbox.network.streams import Listener, Stream, connect_loopback, join
from deeppilot.workspace.sandbox.owner import SandboxOwner

_MOST_OPENED = 32
_opened_by_any_session: set[int] = set()
"""A port of the machine that leads into a sandbox is never led into one again, which could close a loop."""


class MachinePorts:
    """Leads the ports that rules name from the sandbox's loopback to the machine's."""

    def __init__(
        self, outer: Bubblewrap, owner: SandboxOwner, hosts: Hosts, running: Callable[[], Sequence[SandboxedCommand]]
    ) -> None:
        self._outer, self._owner, self._hosts, self._running = outer, owner, hosts, running
        self._listeners: dict[int, Listener] = {}

    def follow_rules(self) -> None:
        wanted = set(self._owner.local_ports())
        if self._owner.allows_all_local_ports():
            wanted |= {server.port for server in listening_sockets()} - _opened_by_any_session
        for port in self._listeners.keys() - wanted:
            self._listeners.pop(port).close()
        for port in wanted - self._listeners.keys():
            with suppress(OSError):  # A job in the sandbox has the port, and keeps it.
                self._listeners[port] = Listener(self._outer.new_socket, port, partial(self._lead_out, port))

    def close(self) -> None:
        while self._listeners:
            self._listeners.popitem()[1].close()

    async def _lead_out(self, port: int, client: Stream) -> None:
        """The connection does not say whose it is, so it counts as the newest command's."""
        running = self._running()
        if running and (server := await self._hosts.connect_to_machine(running[-1], port)):
            await join(client, server)


class JobPorts:
    """Opens, on the machine's loopback, each port on which a background job listens."""

    def __init__(self, outer: Bubblewrap, owner: SandboxOwner) -> None:
        self._outer, self._owner = outer, owner
        self._listeners: dict[int, Listener] = {}
        """By the port in the sandbox."""
        self._announced: set[tuple[str, int, int]] = set()
        self._not_jobs: set[int] = set()
        self._job_count = 0

    def follow(self, commands: Sequence[SandboxedCommand]) -> None:
        jobs = [command for command in commands if command.in_background]
        servers = listening_sockets(self._outer.first_pid) if jobs and self._owner.opens_ports() else []
        for port in self._listeners.keys() - {server.port for server in servers}:
            self._close(port)
        if len(jobs) != self._job_count:  # A command has become a job, so its sockets count now.
            self._job_count = len(jobs)
            self._not_jobs.clear()
        fresh = [one for one in servers if one.port not in self._listeners and one.inode not in self._not_jobs]
        for command in jobs if fresh else ():
            inodes = socket_inodes(command.process.members()) if command.process else set()
            for server in fresh:
                if server.inode in inodes and server.port not in self._listeners:
                    self._open(command, server)
        self._not_jobs |= {server.inode for server in fresh if server.port not in self._listeners}

    def close(self) -> None:
        for port in tuple(self._listeners):
            self._close(port)

    def _open(self, command: SandboxedCommand, server: ListeningSocket) -> None:
        job, port = command.job, server.port
        if job is None or len(self._listeners) >= _MOST_OPENED:
            return
        is_reserved = port in self._owner.reserved_ports() or port in self._owner.local_ports()
        is_free = not is_reserved and all(other.port != port for other in listening_sockets())
        listener = self._listen(server, (port, 0) if is_free else (0,))
        if listener is None:
            return
        self._listeners[port] = listener
        _opened_by_any_session.add(listener.port)
        address = f"http://localhost:{port}" if listener.port == port else f"http://127.0.0.1:{listener.port}"
        job.addresses[port] = address
        if (job.id, port, listener.port) not in self._announced:  # A server that reloads would repeat it.
            self._announced.add((job.id, port, listener.port))
            code = "sandbox.port_opened" if listener.port == port else "sandbox.port_opened_elsewhere"
            self._owner.record(Notice(Phrase(code, job=job.id, port=port, address=address)))
            command.news.append(f"The user can open its port {port} at {address}.")

    def _listen(self, server: ListeningSocket, choices: Sequence[int]) -> Listener | None:
        for port in choices:
            with suppress(OSError):
                return Listener(socket.socket, port, partial(self._lead_in, server))
        return None

    def _close(self, port: int) -> None:
        listener = self._listeners.pop(port)
        _opened_by_any_session.discard(listener.port)
        listener.close()

    async def _lead_in(self, server: ListeningSocket, client: Stream) -> None:
        addresses = tuple(dict.fromkeys((server.address, "127.0.0.1", "::1")))
        await join(client, await connect_loopback(self._outer.new_socket, server.port, addresses))
