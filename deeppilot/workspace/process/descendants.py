"""The inside of `processes`: finding and ending all that a process has started, even after we are gone.

Each process starts in a session of its own, and bears a mark that its descendants inherit. Its *family* is whatever
is in that session, bears that mark, or descends from either. One idle `sh` waits on a pipe from us. When the pipe
closes, even by `kill -9`, it runs this file as a script to end every family: so import only the standard library.
"""

from __future__ import annotations

import atexit
import itertools
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Container, Mapping, Sequence
from contextlib import suppress
from functools import cache

_GRACE = 1.0  # Seconds between SIGTERM and SIGKILL.
_MARKS = 1 << 24
_FIRST_MARK = (int.from_bytes(os.urandom(4)) | 1 << 32) * _MARKS
next_mark = itertools.count(_FIRST_MARK).__next__
# Linux ignores the limit on file locks, which makes it a mark that survives setsid, `env -i` and a new process title.
_RLIMIT_LOCKS = 10


class _Watchdog:
    """Knows, as one line of JSON, what to clear away once we are gone."""

    _SCRIPT = 'trap "" HUP INT TERM; while IFS= read -r line; do last=$line; done; exec "$@" "$last"'

    def __init__(self) -> None:
        self.sessions: set[int] = set()
        self.spared: dict[int, int] = {}
        """The mark and session of each family that a normal exit leaves running."""
        self.scratch_folders: set[str] = set()
        self._child: subprocess.Popen[bytes] | None = None
        self._told = ""

    def update(self) -> None:
        if not self._child or self._child.poll() is not None:
            if not self._child:
                atexit.register(self._at_exit)
            self._told = ""
            self._child = subprocess.Popen(
                ["/bin/sh", "-c", self._SCRIPT, "deeppilot-watchdog", sys.executable, "-I", "-S", __file__],
                bufsize=0,
                cwd="/",
                env={name: value for name, value in os.environ.items() if name.endswith("LD_LIBRARY_PATH")},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        if self._child.stdin and (orders := self._orders()) != self._told:
            self._told = orders
            with suppress(BrokenPipeError):
                self._child.stdin.write(f"{orders}\n".encode())

    def _orders(self) -> str:
        return json.dumps([_FIRST_MARK, [*self.sessions], [*self.scratch_folders]])

    def _at_exit(self) -> None:
        if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):  # An exception has ended the program.
            self.spared.clear()
        _clear_away(self._orders(), self.spared)
        if self._child:
            with self._child:
                self._child.kill()


watchdog = _Watchdog()


class _AllBut:
    def __init__(self, marks: Container[int], excepted: Container[int]) -> None:
        self._marks, self._excepted = marks, excepted

    def __contains__(self, mark: object) -> bool:
        return mark in self._marks and mark not in self._excepted


def _clear_away(orders: str, spared: Mapping[int, int]) -> None:
    first_mark, sessions, scratch_folders = json.loads(orders)
    marks = _AllBut(range(first_mark, first_mark + _MARKS), spared)
    end_families(marks, set(sessions) - set(spared.values()))
    for folder in scratch_folders:
        shutil.rmtree(folder, ignore_errors=True)


def end_families(marks: Container[int], sessions: Collection[int], unwarned: Collection[int] = ()) -> None:
    """SIGTERM to all but `unwarned`, and then SIGKILL to whatever is left."""
    began, warned = time.monotonic(), set(unwarned)
    members: set[int] = set()
    while (members := family(marks, sessions, members)) and (waited := time.monotonic() - began) < _GRACE + 3:
        for pid in sorted(members):
            with suppress(OSError):
                if waited > _GRACE:
                    os.kill(pid, signal.SIGKILL)
                elif pid not in warned:
                    os.kill(pid, signal.SIGTERM)
                    os.kill(pid, signal.SIGCONT)
        warned |= members
        time.sleep(0.01)


def marked(argv: Sequence[str], mark: int) -> list[str]:
    if prlimit := _prlimit():
        return [prlimit, f"--locks={mark}:", "--", *argv]
    return ["/bin/sh", "-c", f'export DP_FAMILY={mark}; exec "$@"', "sh", *argv]


@cache
def _prlimit() -> str | None:
    """The program that sets the mark, where a limit can carry it."""
    with suppress(OSError, ValueError):
        if sys.platform == "linux" and (limits := resource.getrlimit(_RLIMIT_LOCKS))[1] == resource.RLIM_INFINITY:
            resource.setrlimit(_RLIMIT_LOCKS, limits)
            return shutil.which("prlimit", path="/usr/bin:/bin:/run/current-system/sw/bin")
    return None


def family(marks: Container[int], sessions: Collection[int], known: Collection[int] = ()) -> set[int]:
    """The living members. `known` were members a moment ago, and may have lost their parents since."""
    if sys.platform == "linux":
        pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
        members = {pid for pid in pids if pid in known or _belongs(pid, marks, sessions)}
        parents = {pid: parent for pid in pids if (parent := parent_of(pid)) is not None} if members else {}
    else:
        listing = subprocess.run(["/bin/ps", "-axEww", "-o", "pid=,ppid=,stat=,command="], capture_output=True).stdout
        rows = re.findall(rb"(?m)^ *(\d+) +(\d+) +[^Z ](?:.* DP_FAMILY=(\d+))?", listing)
        parents = {int(pid): int(parent) for pid, parent, _ in rows}
        members = {int(pid) for pid, _, mark in rows if int(mark or 0) in marks}
        members |= {pid for pid in parents if pid in known or _belongs(pid, marks, sessions)}
    members &= parents.keys()
    while children := {pid for pid, parent in parents.items() if parent in members} - members:
        members |= children
    return members


def _belongs(pid: int, marks: Container[int], sessions: Collection[int]) -> bool:
    try:
        return os.getsid(pid) in sessions or (
            sys.platform == "linux" and resource.prlimit(pid, _RLIMIT_LOCKS)[0] in marks
        )
    except OSError:
        return False


def is_computing(pid: int) -> bool:
    """Whether it uses a processor or waits for a disk, and so does not wait for a person. Only Linux tells."""
    return _state_and_parent(pid)[0] in (b"R", b"D")


def parent_of(pid: int) -> int | None:
    """None for a process that has ended."""
    state, parent = _state_and_parent(pid)
    return None if state == b"Z" else parent


def _state_and_parent(pid: int) -> tuple[bytes, int]:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            state, parent, _ = file.read(512).rpartition(b")")[2].split(None, 2)
    except (OSError, ValueError):
        return b"Z", 0
    return state, int(parent)


if __name__ == "__main__":
    _clear_away(sys.argv[1], {})
