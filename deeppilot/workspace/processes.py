"""Processes that end when DeepPilot does. What is specific to POSIX about them is all here.

Each process starts in a session of its own, and bears a mark that its descendants inherit. Its *family* is whatever
is in that session, bears that mark, or descends from either. One idle `sh` waits on a pipe from us. When the pipe
closes, even by `kill -9`, it runs this file as a script to end every family: so import only the standard library.
"""

from __future__ import annotations

import asyncio
import atexit
import errno
import fcntl
import itertools
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

Sink = Callable[[bytes], object]

_GRACE = 1.0  # Seconds between SIGTERM and SIGKILL.
_MARKS = 1 << 24
_FIRST_MARK = (int.from_bytes(os.urandom(4)) | 1 << 32) * _MARKS
_next_mark = itertools.count(_FIRST_MARK).__next__
# Linux ignores the limit on file locks, which makes it a mark that survives setsid, `env -i` and a new process title.
_RLIMIT_LOCKS = 10


class Process:
    """Made by `start`."""

    def __init__(self, child: subprocess.Popen[bytes], mark: int, taps: Sequence[_Tap]) -> None:
        self.pid = child.pid
        self.status: int | None = None
        """The first process's exit status; 128 plus the number of a signal that ended it."""
        self._marks, self._taps = range(mark, mark + 1), taps
        self._exited, self._gone = asyncio.Event(), asyncio.Event()
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._await_exit, args=(child,), daemon=True).start()

    async def wait(self) -> int:
        """Until the first process exits and its output is delivered. What it left running is not waited for."""
        await self._exited.wait()
        assert self.status is not None
        return self.status

    async def wait_for_family(self) -> None:
        await self._gone.wait()

    @property
    def alive(self) -> bool:
        """Whether any of the family still runs."""
        return not self._gone.is_set()

    async def end(self) -> None:
        """Ends the whole family. That goes on even if the caller is cancelled."""
        if self.alive:
            await asyncio.shield(self._loop.run_in_executor(None, _end_families, self._marks, {self.pid}))
            with suppress(TimeoutError):  # A process stuck in the kernel, or another user's, cannot be ended.
                await asyncio.wait_for(self._exited.wait(), 5)
            self._release()

    def _await_exit(self, child: subprocess.Popen[bytes]) -> None:
        code = child.wait()
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._on_exit, code if code >= 0 else 128 - code)

    def _on_exit(self, status: int) -> None:
        self.status = status
        for tap in self._taps:
            tap.read()
        self._watch_family(0.01)
        self._exited.set()

    def _watch_family(self, pause: float) -> None:
        if self.alive and _family(self._marks, {self.pid}):
            self._loop.call_later(pause, self._watch_family, min(pause * 2, 1.0))
        else:
            self._release()

    def _release(self) -> None:
        if self.alive:
            self._gone.set()
            for tap in self._taps:
                tap.close()
            watchdog.sessions.discard(self.pid)  # The number may now go to a stranger.
            watchdog.update()


def start(
    argv: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes | int = b"",
    on_output: Sink | None = None,
    on_errors: Sink | None = None,
) -> Process:
    """Starts a program with no terminal, from a running event loop. OSError if it cannot be started.

    `stdin` is its whole input, or a file descriptor. Standard error goes to `on_errors`, else to `on_output`.
    """
    program = os.path.join(cwd or "", argv[0]) if os.sep in argv[0] else argv[0]
    if not shutil.which(program, path=os.pathsep.join(os.get_exec_path(env))):
        raise FileNotFoundError(errno.ENOENT, "No such program, or it is not executable", argv[0])
    watchdog.update()
    mark = _next_mark()
    taps = [_Tap(sink) for sink in (on_output or (lambda data: None), on_errors) if sink]
    try:
        child = subprocess.Popen(
            _marked(argv, mark),
            cwd=cwd,
            env=env,
            stdin=stdin if isinstance(stdin, int) else subprocess.PIPE,
            stdout=taps[0].inlet,
            stderr=taps[-1].inlet,
            start_new_session=True,
        )
    except BaseException:
        for tap in taps:
            tap.close()
        raise
    finally:
        for tap in taps:
            os.close(tap.inlet)
    watchdog.sessions.add(child.pid)
    watchdog.update()
    if isinstance(stdin, bytes):
        threading.Thread(target=_feed, args=(child, stdin), daemon=True).start()
    return Process(child, mark, taps)


@dataclass(frozen=True)
class Finished:
    status: int | None
    """None when the time ran out."""
    output: bytes
    errors: bytes


async def run(
    argv: Sequence[str],
    *,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    keep: int = 1 << 20,
) -> Finished:
    """Runs a program to its end, and ends what it left running. The first `keep` bytes of each stream are kept."""
    output, errors = bytearray(), bytearray()

    def into(kept: bytearray) -> Sink:
        return lambda data: kept.extend(data[: keep - len(kept)])

    process = start(argv, cwd=cwd, env=env, stdin=stdin, on_output=into(output), on_errors=into(errors))
    try:
        status = await asyncio.wait_for(process.wait(), timeout)
    except TimeoutError:
        status = None
    finally:
        await process.end()
    return Finished(status, bytes(output), bytes(errors))


def tie(argv: Sequence[str]) -> list[str]:
    """`argv`, changed so that it ends with DeepPilot although a library starts it."""
    watchdog.update()
    return _marked(argv, _next_mark())


def hold_folder(folder: Path) -> int:
    """A descriptor that keeps `remove_unheld`, in any process, from removing `folder`."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    with suppress(OSError):  # Some network file systems cannot lock.
        fcntl.flock(descriptor, fcntl.LOCK_SH)
    return descriptor


def remove_unheld(folder: str | Path) -> None:
    """Removes a folder if it is empty and nobody holds it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                if isinstance(error, BlockingIOError):
                    return
            os.rmdir(folder)
        finally:
            os.close(descriptor)


class _Tap:
    """A pipe whose bytes go to a sink as they come."""

    def __init__(self, sink: Sink) -> None:
        self._sink, self._open = sink, True
        self._outlet, self.inlet = os.pipe()
        os.set_blocking(self._outlet, False)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._outlet, self.read)

    def read(self) -> None:
        """One read takes all that a pipe can hold, so an endless writer cannot keep us here."""
        with suppress(BlockingIOError):
            if self._open and (data := os.read(self._outlet, 1 << 20)):
                self._sink(data)
            elif self._open:
                self._loop.remove_reader(self._outlet)

    def close(self) -> None:
        self.read()
        self._open = False
        self._loop.remove_reader(self._outlet)
        os.close(self._outlet)


def _feed(child: subprocess.Popen[bytes], data: bytes) -> None:
    assert child.stdin
    with suppress(BrokenPipeError), child.stdin:
        child.stdin.write(data)


class _Watchdog:
    """Knows, as one line of JSON, what to clear away once we are gone."""

    _SCRIPT = 'trap "" HUP INT TERM; while IFS= read -r line; do last=$line; done; exec "$@" "$last"'

    def __init__(self) -> None:
        self.sessions: set[int] = set()
        self.empty_folders: set[str] = set()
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
        return json.dumps([_FIRST_MARK, [*self.sessions], [*self.empty_folders], [*self.scratch_folders]])

    def _at_exit(self) -> None:
        _clear_away(self._orders())
        if self._child:
            with self._child:
                self._child.kill()


watchdog = _Watchdog()


def _clear_away(orders: str) -> None:
    first_mark, sessions, empty_folders, scratch_folders = json.loads(orders)
    _end_families(range(first_mark, first_mark + _MARKS), set(sessions))
    for folder in empty_folders:
        remove_unheld(folder)
    for folder in scratch_folders:
        shutil.rmtree(folder, ignore_errors=True)


def _end_families(marks: range, sessions: Collection[int]) -> None:
    began, warned = time.monotonic(), set[int]()
    members: set[int] = set()
    while (members := _family(marks, sessions, members)) and (waited := time.monotonic() - began) < _GRACE + 3:
        for pid in sorted(members):
            with suppress(OSError):
                if waited > _GRACE:
                    os.kill(pid, signal.SIGKILL)
                elif pid not in warned:
                    os.kill(pid, signal.SIGTERM)
                    os.kill(pid, signal.SIGCONT)
        warned |= members
        time.sleep(0.01)


def _marked(argv: Sequence[str], mark: int) -> list[str]:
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


def _family(marks: range, sessions: Collection[int], known: Collection[int] = ()) -> set[int]:
    """The living members. `known` were members a moment ago, and may have lost their parents since."""
    if sys.platform == "linux":
        pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
        members = {pid for pid in pids if pid in known or _belongs(pid, marks, sessions)}
        parents = {pid: parent for pid in pids if (parent := _parent(pid)) is not None} if members else {}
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


def _belongs(pid: int, marks: range, sessions: Collection[int]) -> bool:
    try:
        return os.getsid(pid) in sessions or (
            sys.platform == "linux" and resource.prlimit(pid, _RLIMIT_LOCKS)[0] in marks
        )
    except OSError:
        return False


def _parent(pid: int) -> int | None:
    """None for a process that has ended."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            state, parent, _ = file.read(512).rpartition(b")")[2].split(None, 2)
    except (OSError, ValueError):
        return None
    return None if state == b"Z" else int(parent)


if __name__ == "__main__":
    _clear_away(sys.argv[1])
