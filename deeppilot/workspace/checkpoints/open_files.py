"""Which files some other program holds open, as a server does its database."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress

from deeppilot.workspace.process.descendants import watchdog

_COMPANION = re.compile(r"-(wal|shm|journal)$")
_LSOF_SECONDS = 10


def database_of(path: str) -> str:
    """SQLite keeps other files beside a database. They belong together, though only some of them may be open."""
    return _COMPANION.sub("", path)


def held_open(paths: Collection[str]) -> set[str]:
    """Those of the absolute `paths` that a process has open which is neither we nor one that we started."""
    if not paths:
        return set()
    wanted = {database_of(path) for path in paths}
    holders: dict[str, set[int]] = {}
    for pid, path in _open_on_linux() if sys.platform == "linux" else _open_elsewhere():
        if (name := database_of(path)) in wanted:
            holders.setdefault(name, set()).add(pid)
    held = {name for name, pids in holders.items() if not all(map(_is_ours, pids))}
    return {path for path in paths if database_of(path) in held}


def _open_on_linux() -> Iterator[tuple[int, str]]:
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):  # It has ended, or is another user's.
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    yield int(pid), os.readlink(f"/proc/{pid}/fd/{descriptor}")


def _open_elsewhere() -> Iterator[tuple[int, str]]:
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["lsof", "-n", "-P", "-w", "-Fpn", "-u", str(os.getuid())]
        listed = subprocess.run(command, capture_output=True, timeout=_LSOF_SECONDS).stdout
        pid = 0
        for line in os.fsdecode(listed).split("\n"):
            if line.startswith("p"):
                pid = int(line[1:])
            elif line.startswith("n"):
                yield pid, line[1:]


def _is_ours(pid: int) -> bool:
    if pid == os.getpid():
        return True
    with suppress(OSError, ValueError):
        while pid > 1:
            if os.getsid(pid) in watchdog.sessions:
                return True
            with open(f"/proc/{pid}/stat", "rb") as file:
                pid = int(file.read().rpartition(b")")[2].split()[1])
    return False
