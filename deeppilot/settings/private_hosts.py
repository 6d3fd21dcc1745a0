"""Which hosts are private, and which mean this machine."""

from __future__ import annotations

import asyncio
import ipaddress
import socket
from contextlib import suppress

from deeppilot.settings.network import is_loopback

THIS_MACHINE = ("localhost", "127.0.0.1", "[::1]", "::1")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Tunnelling proxies such as Clash answer every name with an address from this range.
_TUNNEL = ipaddress.ip_network("198.18.0.0/15")


def is_this_machine(host: str) -> bool:
    return host in THIS_MACHINE


def is_private(host: str, resolved: bool = False) -> bool:
    """For an address, in any spelling that the system takes, or a name that says so itself. It asks no server."""
    host = host.lower().rstrip(".")
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return is_loopback(host) or "." not in host or host.endswith((".local", ".internal", ".lan", ".home.arpa"))
    if isinstance(address, ipaddress.IPv6Address):
        inside = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or inside or address
    return (not address.is_global or address.is_multicast) and not (resolved and address in _TUNNEL)


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def net_rule_for(address: str) -> str:
    """The rule that lets sandboxed commands reach a host and port. For the web's two ports it names the host alone."""
    host, _, port = address.rpartition(":")
    if is_this_machine(host):
        return f"net(localhost:{port})"
    return f"net({host})" if port in ("80", "443") else f"net({address})"
