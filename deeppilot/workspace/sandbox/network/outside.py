"""Opening a connection to an allowed host: directly, or through the user's own proxy."""

from __future__ import annotations

import asyncio
import base64
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit

from deeppilot.settings.network import Proxy, tls_context
from deeppilot.workspace.sandbox.network.streams import Stream

_CONNECT_SECONDS = 30
_SECONDS_BEFORE_NEXT_ADDRESS = 4


@dataclass(frozen=True)
class Destination:
    host: str
    """A name in lower case, or an address without brackets."""
    port: int

    def __str__(self) -> str:
        return f"{self.bracketed_host}:{self.port}"

    @property
    def bracketed_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host


@dataclass(frozen=True)
class Route:
    stream: Stream
    proxy_headers: bytes | None = None
    """Set when the stream leads to an HTTP proxy, which wants the whole URL and these headers in the request."""


async def connect_directly(addresses: Sequence[str], port: int) -> Route:
    """To an address that has been judged, so that a second look-up cannot lead elsewhere."""
    for address in addresses[:-1]:
        try:
            return Route(await asyncio.wait_for(asyncio.open_connection(address, port), _SECONDS_BEFORE_NEXT_ADDRESS))
        except OSError:
            continue
    return Route(await asyncio.wait_for(asyncio.open_connection(addresses[-1], port), _CONNECT_SECONDS))


async def connect_through(proxy: Proxy, destination: Destination, tunnel: bool) -> Route:
    """The proxy resolves the name."""
    url = urlsplit(proxy.url)
    port = url.port or {"http": 80, "https": 443}.get(url.scheme, 1080)
    tls = tls_context() if url.scheme == "https" else None
    async with asyncio.timeout(_CONNECT_SECONDS):
        stream = await asyncio.open_connection(url.hostname, port, ssl=tls)
        try:
            if url.scheme.startswith("socks"):
                await _socks_handshake(stream, url, destination)
            elif tunnel:
                await _http_handshake(stream, url, destination)
            else:
                return Route(stream, _authorization(url))
        except BaseException:
            stream[1].close()
            raise
    return Route(stream)


def _credentials(url: SplitResult) -> tuple[bytes, bytes]:
    return unquote(url.username or "").encode(), unquote(url.password or "").encode()


def _authorization(url: SplitResult) -> bytes:
    if not url.username:
        return b""
    return b"Proxy-Authorization: Basic " + base64.b64encode(b":".join(_credentials(url))) + b"\r\n"


async def _http_handshake(stream: Stream, url: SplitResult, destination: Destination) -> None:
    reader, writer = stream
    writer.write(f"CONNECT {destination} HTTP/1.1\r\nHost: {destination}\r\n".encode() + _authorization(url) + b"\r\n")
    status = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")[0].partition(b" ")[2]
    if not status.startswith(b"2"):
        raise OSError(f"it answered {status[:80].decode('ascii', 'replace')}")


async def _socks_handshake(stream: Stream, url: SplitResult, destination: Destination) -> None:
    """SOCKS 5 (RFC 1928), with a name and password (RFC 1929) if the proxy's address holds them."""
    reader, writer = stream
    writer.write(b"\5\2\0\2" if url.username else b"\5\1\0")
    method = (await reader.readexactly(2))[1]
    if method == 2:
        writer.write(b"\1" + b"".join(bytes([len(part)]) + part for part in _credentials(url)))
        method = (await reader.readexactly(2))[1]
    if method != 0:
        raise OSError("it did not accept the name and password")
    try:
        address = ipaddress.ip_address(destination.host)
        target = (b"\1" if address.version == 4 else b"\4") + address.packed
    except ValueError:
        target = bytes([3, len(destination.host)]) + destination.host.encode()
    writer.write(b"\5\1\0" + target + destination.port.to_bytes(2))
    _, failure, _, kind = await reader.readexactly(4)
    if failure:
        raise OSError(f"it answered with SOCKS error {failure}")
    length = {1: 4, 4: 16}.get(kind) or (await reader.readexactly(1))[0]
    await reader.readexactly(length + 2)
