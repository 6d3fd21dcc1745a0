"""The HTTP proxy that sandboxed commands talk to. It reads where a connection should go, and never opens TLS."""

from __future__ import annotations

import asyncio
import ipaddress
import re
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from deeppilot.workspace.sandbox.network.outside import Destination, Route
from deeppilot.workspace.sandbox.network.streams import CHUNK, Stream, copy, join

_AUTHORITY = rb"(?P<host>[\w.-]{1,253}|\[[\da-fA-F:.]{2,45}\])(?::(?P<port>\d{1,5}))?"
_TUNNEL = re.compile(rb"CONNECT " + _AUTHORITY + rb" HTTP/1\.[01]")
_PLAIN = re.compile(
    rb"(?P<method>[A-Z-]+) (?i:http)://(?:[^\s/?#@]*@)?(?P<authority>" + _AUTHORITY + rb")"
    rb"(?P<path>[/?]\S*)? (?P<version>HTTP/1\.[01])"
)
_HEADER = re.compile(rb"([\w!#$%&'*+.^`|~-]+):[ \t]*([^\r\n\0]*)")
_FOR_ONE_HOP = (b"connection", b"proxy-connection", b"keep-alive", b"proxy-authorization")


class RefusedError(Exception):
    """No rule and no approval lets the connection through."""


class UnreachableError(Exception):
    """The connection was allowed, and could not be made."""


@dataclass(frozen=True)
class _Request:
    line: re.Match[bytes]
    headers: list[tuple[bytes, bytes]]
    destination: Destination
    body_length: int | None
    """None for a body that comes in chunks."""


async def serve(client: Stream, connect: Callable[[Destination, bool], Awaitable[Route]]) -> None:
    """Serves one tunnel, or one plain request. `connect` is told which of the two it is."""
    reader, writer = client
    try:
        request = _parse(await reader.readuntil(b"\r\n\r\n"))
    except (ValueError, asyncio.LimitOverrunError):
        await _reply(client, "400 Bad Request", "This proxy takes CONNECT, and HTTP/1 requests for an http:// URL.")
        return
    is_tunnel = request.line.re is _TUNNEL
    try:
        route = await connect(request.destination, is_tunnel)
    except RefusedError as error:
        await _reply(client, "403 Forbidden by the sandbox", str(error))
        return
    except UnreachableError as error:
        await _reply(client, "502 Bad Gateway", str(error))
        return
    if is_tunnel:
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await join(client, route.stream)
    else:
        await _forward(client, request, route)


def _parse(head: bytes) -> _Request:
    first, *rest = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    line = _TUNNEL.fullmatch(first) or _PLAIN.fullmatch(first)
    headers = [(found[1], found[2].strip()) for row in rest if (found := _HEADER.fullmatch(row))]
    if not line or len(headers) < len(rest):
        raise ValueError("malformed request")
    port = int(line["port"] or (443 if line.re is _TUNNEL else 80))
    if not 0 < port < 65536:
        raise ValueError("no such port")
    return _Request(line, headers, Destination(usual_spelling(line["host"].decode()), port), _body_length(headers))


def usual_spelling(host: str) -> str:
    """So that one rule covers `Example.org.` and `example.org`, and 0x7f.1 cannot pass for a name."""
    if host.startswith("["):
        address = ipaddress.IPv6Address(host[1:-1])
        return str(address.ipv4_mapped or address)
    host = host.lower().removesuffix(".")
    if not all(0 < len(label) < 64 for label in host.split(".")):
        raise ValueError("malformed name")
    with suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(host))
    return host


def _body_length(headers: list[tuple[bytes, bytes]]) -> int | None:
    framing = [(name.lower(), value.lower()) for name, value in headers]
    match [header for header in framing if header[0] in (b"content-length", b"transfer-encoding")]:
        case []:
            return 0
        case [(b"transfer-encoding", b"chunked")]:
            return None
        case [(b"content-length", length)] if length.isdigit():
            return int(length)
    raise ValueError("the body's length is ambiguous")


async def _forward(client: Stream, request: _Request, route: Route) -> None:
    """Only this request is passed on. A second one on the same connection might be for another host."""
    line, (server_reader, server_writer) = request.line, route.stream
    target = b"/" + (line["path"] or b"").removeprefix(b"/")
    if route.proxy_headers is not None:
        target = b"http://" + line["authority"] + target
    dropped = (*_FOR_ONE_HOP, b"host")
    rows = [b" ".join((line["method"], target, line["version"])), b"Host: " + line["authority"]]
    rows += [name + b": " + value for name, value in request.headers if name.lower() not in dropped]
    server_writer.write(b"\r\n".join(rows) + b"\r\n" + (route.proxy_headers or b"") + b"Connection: close\r\n\r\n")
    sending = asyncio.ensure_future(_send_body(client[0], server_writer, request.body_length))
    try:
        with suppress(asyncio.LimitOverrunError):
            await _return_response(server_reader, client[1])
    finally:
        sending.cancel()
        server_writer.close()


async def _send_body(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, length: int | None) -> None:
    try:
        if length is not None:
            await _send_exactly(reader, writer, length)
            return
        while size := int((await reader.readline()).partition(b";")[0], 16):
            if size < 0:
                raise ValueError("a chunk's size is negative")
            writer.write(b"%x\r\n" % size)
            await _send_exactly(reader, writer, size + 2)
        writer.write(b"0\r\n\r\n")
    except (OSError, EOFError, ValueError):
        writer.close()


async def _send_exactly(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, length: int) -> None:
    while length:
        data = await reader.readexactly(min(length, CHUNK))
        writer.write(data)
        await writer.drain()
        length -= len(data)


async def _return_response(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while re.match(rb"HTTP/1\.1 1\d\d", head := await reader.readuntil(b"\r\n\r\n")):
        writer.write(head)
    rows = [row for row in head.split(b"\r\n") if row and row.partition(b":")[0].lower() not in _FOR_ONE_HOP]
    writer.write(b"\r\n".join((*rows, b"Connection: close", b"", b"")))
    await copy(reader, writer)


async def _reply(client: Stream, status: str, text: str) -> None:
    reader, writer = client
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    writer.write(head.encode() + body)
    writer.write_eof()
    with suppress(TimeoutError):  # To close with a body unread would reset the connection, and lose the reply.
        async with asyncio.timeout(5):
            while await reader.read(CHUNK):
                pass
