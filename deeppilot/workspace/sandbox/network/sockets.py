"""What Linux tells of a network under /proc. Nothing here connects to anything."""

from __future__ import annotations

import ipaddress
import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_LISTEN = "0A"


@dataclass(frozen=True)
class ListeningSocket:
    address: str
    """At which it can be reached on loopback."""
    port: int
    inode: int


def listening_sockets(pid: int | str = "self") -> list[ListeningSocket]:
    """The TCP servers on loopback in the network of that process."""
    found = []
    for table in ("tcp", "tcp6"):
        with suppress(OSError), open(f"/proc/{pid}/net/{table}") as rows:
            next(rows, None)
            for row in rows:
                _, local, _, state, _, _, _, _, _, inode, *_ = row.split()
                if state != _LISTEN:
                    break  # Those that listen come first, and a busy machine has very many others.
                digits, _, port = local.partition(":")
                if address := _loopback_address(digits):
                    found.append(ListeningSocket(address, int(port, 16), int(inode)))
    return found


def _loopback_address(digits: str) -> str:
    words = (int(digits[start : start + 8], 16) for start in range(0, len(digits), 8))
    address = ipaddress.ip_address(b"".join(struct.pack("=I", word) for word in words))
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    if address.is_unspecified:
        return "127.0.0.1" if address.version == 4 else "::1"
    return str(address) if address.is_loopback else ""


def socket_inodes(pids: Iterable[int]) -> set[int]:
    inodes = set()
    for pid in pids:
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    target = os.readlink(f"/proc/{pid}/fd/{descriptor}")
                    if target.startswith("socket:["):
                        inodes.add(int(target[8:-1]))
    return inodes


def failed_sends(pid: int) -> int:
    """Counts the packets that found no route, and the datagrams, such as DNS queries, that found no server."""
    total = 0
    with suppress(OSError):
        rows = [row.split() for row in Path(f"/proc/{pid}/net/snmp").read_text().splitlines()]
        for names, values in zip(rows[::2], rows[1::2], strict=False):
            counters = dict(zip(names, values, strict=False))
            total += int(counters.get("OutNoRoutes", 0)) + int(counters.get("NoPorts", 0))
        rows = [row.split() for row in Path(f"/proc/{pid}/net/snmp6").read_text().splitlines()]
        total += sum(int(value) for name, value in rows if name in ("Ip6OutNoRoutes", "Udp6NoPorts"))
    return total
