"""`net(…)` rules: which hosts a sandboxed command may connect to."""

from __future__ import annotations

import re
from collections.abc import Iterable

from deeppilot.permissions.rules import Rule
from deeppilot.settings.private_hosts import THIS_MACHINE, is_this_machine


def covers(rule: Rule, address: str, private: bool) -> bool:
    """`address` is a host with its port. No wildcard allows a private one, but any forbids it."""
    if not rule.names("net"):
        return False
    host, _, port = address.rpartition(":")
    if private and rule.effect == "allow" and not _names_one_host(rule):
        return False
    spellings = THIS_MACHINE if is_this_machine(host) else (host,)
    return any(rule.matches_host(f"{spelling}:{port}") for spelling in spellings)


def local_ports(rules: Iterable[Rule]) -> set[int | None]:
    """The ports of this machine that the rules name. None stands for all of them."""
    ports: set[int | None] = set()
    for rule in rules:
        host, port = _host_and_port(rule)
        if rule.tool == "net" and is_this_machine(host):
            ports.add(int(port) if port.isdecimal() else None)
    return {port for port in ports if port is None or 0 < port < 65536}


def _names_one_host(rule: Rule) -> bool:
    host, _ = _host_and_port(rule)
    return bool(host) and "*" not in host


def _host_and_port(rule: Rule) -> tuple[str, str]:
    written = rule.pattern.lower().split("://")[-1].removeprefix("domain:").rstrip("/.")
    found = re.fullmatch(r"(\[.*\]|[^:]*):(\d+|\*)", written)
    return (found[1], found[2]) if found else (written, "")
