"""Listening for connections, and joining two of them."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]
NewSocket = Callable[[socket.AddressFamily], socket.socket]
"""Makes a socket in one network: the machine's or the sandbox's."""

CHUNK = 1 << 16
_LOOPBACKS = ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"))


class Listener:
    """Serves each connection to a loopback port in a task of its own, until it is closed."""

    def __init__(self, new_socket: NewSocket, port: int, serve: Callable[[Stream], Awaitable[None]]) -> None:
        """Port 0 picks a free one. OSError if the port is taken."""
        self._serve = serve
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._sockets = [_listen(new_socket, *_LOOPBACKS[0], port)]
        self.port: int = self._sockets[0].getsockname()[1]
        if port:  # `localhost` may be tried as ::1 alone.
            with suppress(OSError):
                self._sockets.append(_listen(new_socket, *_LOOPBACKS[1], port))
        for listening in self._sockets:
            self._wait_on(listening)

    def close(self) -> None:
        while self._sockets:
            listening = self._sockets.pop()
            self._loop.remove_reader(listening)
            listening.close()
        for task in self._tasks:
            task.cancel()

    def _wait_on(self, listening: socket.socket) -> None:
        if listening in self._sockets:
            self._loop.add_reader(listening, self._accept, listening)

    def _accept(self, listening: socket.socket) -> None:
        try:
            connection, _ = listening.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError:  # Out of descriptors. The connection waits in the queue.
            self._loop.remove_reader(listening)
            self._loop.call_later(0.2, self._wait_on, listening)
            return
        task = self._loop.create_task(self._run(connection))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _run(self, connection: socket.socket) -> None:
        with suppress(OSError, EOFError):  # Either side may go away at any moment.
            reader, writer = await asyncio.open_connection(sock=connection)
            try:
                await self._serve((reader, writer))
            finally:
                writer.close()


def _listen(new_socket: NewSocket, family: socket.AddressFamily, address: str, port: int) -> socket.socket:
    listening = new_socket(family)
    try:
        listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listening.bind((address, port))
        listening.listen(512)
        listening.setblocking(False)
    except OSError:
        listening.close()
        raise
    return listening


async def connect_loopback(new_socket: NewSocket, port: int, addresses: Sequence[str] = ("127.0.0.1", "::1")) -> Stream:
    failures: list[OSError] = []
    for address in addresses:
        try:
            return await _connect(new_socket(socket.AF_INET6 if ":" in address else socket.AF_INET), address, port)
        except OSError as error:
            failures.append(error)
    raise failures[0]


async def _connect(connection: socket.socket, address: str, port: int) -> Stream:
    try:
        connection.setblocking(False)
        await asyncio.get_running_loop().sock_connect(connection, (address, port))
        return await asyncio.open_connection(sock=connection)
    except BaseException:
        connection.close()
        raise


async def join(one: Stream, other: Stream) -> None:
    """Copies both ways until both sides have finished or one breaks off, and then closes both."""
    copies = [asyncio.ensure_future(copy(one[0], other[1])), asyncio.ensure_future(copy(other[0], one[1]))]
    try:
        await asyncio.gather(*copies)
    finally:
        for task in copies:
            task.cancel()
        one[1].close()
        other[1].close()


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(CHUNK):
        writer.write(data)
        await writer.drain()
    if writer.can_write_eof():
        writer.write_eof()
    else:  # TLS cannot close one direction alone.
        writer.close()
