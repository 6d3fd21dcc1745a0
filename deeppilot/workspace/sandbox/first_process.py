"""Process 1 of the sandbox on Linux. It runs as a script, so import only the standard library.

It lasts for the session, and no command can signal or inspect it. It does what has to be done from inside:

- It makes sockets in the sandbox's network, and hands them to DeepPilot.
- It keeps the covers in place. A cover is a mount that hides a path, or keeps it from being changed or moved. The
  kernel drops a mount when a process outside replaces the file beneath it, as an editor does when it saves.
- When DeepPilot is gone, even by `kill -9`, it ends every command and notes the time.

Requests are lines of JSON on standard input, which is a socket. Each is answered with one byte.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import re
import select
import signal
import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

Cover = tuple[str, str, str]
"""The real path, the path as commands see it, and one of `hidden`, `read_only` and `immovable`."""

_IN_MOVED_TO, _IN_CREATE, _IN_OVERFLOW = 0x80, 0x100, 0x4000
_MS_RDONLY, _MS_NOSUID, _MS_NODEV, _MS_NOEXEC, _MS_REMOUNT, _MS_BIND, _MS_REC = 1, 2, 4, 8, 32, 4096, 16384
_NS_GET_USERNS = 0xB701
_LOOK_SECONDS = 0.2
_libc = ctypes.CDLL(None, use_errno=True)


class Covers:
    """Learns from inotify that a covered path was replaced. It also looks for itself, since inotify may run out."""

    def __init__(self) -> None:
        self.events = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.inodes: dict[Cover, int] = {}
        self._folders: dict[int, str] = {}
        self._on_the_way: set[str] = set()
        self._look_again: set[Cover] = set()

    def keep(self, covers: list[Cover]) -> None:
        self._on_the_way = {path for real, _, _ in covers for path in _way_to(real)}
        self._watch_folders()
        self.inodes = {cover: self.inodes.get(cover) or _inode(cover[0]) for cover in covers}

    def handle_events(self) -> None:
        data, position, replaced = os.read(self.events, 1 << 16), 0, set()
        while position < len(data):
            watch, mask, _, length = struct.unpack_from("iIII", data, position)
            name = os.fsdecode(data[position + 16 : position + 16 + length].rstrip(b"\0"))
            position += 16 + length
            path = os.path.join(self._folders.get(watch, ""), name)
            if mask & _IN_OVERFLOW:
                replaced |= set(self.inodes)
            elif path in self._on_the_way:
                replaced |= {cover for cover in self.inodes if f"{cover[0]}/".startswith(f"{path}/")}
        self.restore(replaced)

    def look(self) -> None:
        again, self._look_again = self._look_again & self.inodes.keys(), set()
        if again:  # A command that was just starting may have covered the old file.
            _cover_everywhere(again)
        self.restore({cover for cover, inode in self.inodes.items() if _inode(cover[0]) not in (inode, 0)})

    def restore(self, covers: set[Cover]) -> None:
        if covers:
            with _commands_stopped():
                self._watch_folders()
                self.inodes |= {cover: _inode(cover[0]) for cover in covers}
                _cover_everywhere(covers)
            self._look_again |= covers

    def _watch_folders(self) -> None:
        for folder in {os.path.dirname(path) for path in self._on_the_way}:
            watch = _libc.inotify_add_watch(self.events, os.fsencode(folder), _IN_MOVED_TO | _IN_CREATE)
            if watch >= 0:
                self._folders[watch] = folder


def _way_to(path: str) -> Iterator[str]:
    while path != "/":
        yield path
        path = os.path.dirname(path)


def _inode(path: str) -> int:
    try:
        return os.lstat(path).st_ino
    except OSError:
        return 0


def _processes() -> list[int]:
    return sorted(int(name) for name in os.listdir("/proc") if name.isdecimal() and name != "1")


@contextmanager
def _commands_stopped() -> Iterator[None]:
    """Parents stop first and go on last, so that no shell sees its child stopped."""
    known: set[int] = set()
    stopped = []
    while fresh := [pid for pid in _processes() if pid not in known]:
        known.update(fresh)
        for pid in fresh:
            with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
                state, parent, _ = file.read(512).rpartition(b")")[2].split(None, 2)
                # Parent 0 is nsenter, which would stop with its child. That child is bubblewrap, and only waits.
                if state != b"T" and parent != b"0":
                    os.kill(pid, signal.SIGSTOP)
                    stopped.append(pid)
    try:
        yield
    finally:
        for pid in reversed(stopped):
            with suppress(OSError):
                os.kill(pid, signal.SIGCONT)


def _cover_everywhere(covers: set[Cover]) -> None:
    """In the mounts of each command. One in which that fails is ended."""
    commands: dict[str, list[int]] = {}
    for pid in _processes():
        with suppress(OSError):
            commands.setdefault(os.readlink(f"/proc/{pid}/ns/mnt"), []).append(pid)
    commands.pop(os.readlink("/proc/self/ns/mnt"), None)
    for pids in commands.values():
        if not _cover_for(pids, sorted(covers)):
            print(json.dumps({"cover-lost": min(covers)[1]}), flush=True)
            for pid in pids:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)


def _cover_for(pids: list[int], covers: list[Cover]) -> bool:
    """A child does the work, since there is no way back from a command's user namespace."""
    for pid in pids:
        try:
            mounts = os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY)
        except (FileNotFoundError, ProcessLookupError):
            continue
        except OSError:
            return not any(os.path.exists(f"/proc/{one}") for one in pids)
        outcome, report = os.pipe()
        if not os.fork():
            try:
                _call(_libc.setns, fcntl.ioctl(mounts, _NS_GET_USERNS), 0)
                _call(_libc.setns, mounts, 0)
                _mount_missing(covers)
                os.write(report, b"+")
            finally:
                os._exit(0)
        os.close(mounts)
        os.close(report)
        with open(outcome, "rb") as file:
            return file.read() == b"+"
    return True


def _mount_missing(covers: list[Cover]) -> None:
    if not os.path.exists("/proc/self"):  # Bubblewrap is still building this one.
        return
    with open("/proc/self/mountinfo", "rb") as file:
        mounted = {re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), line.split()[4]) for line in file}
    for _, seen, how in covers:
        path = os.fsencode(os.path.realpath(seen))
        if path in mounted or not os.path.exists(path):
            continue
        if how == "hidden" and os.path.isdir(path):
            _call(_libc.mount, b"tmpfs", path, b"tmpfs", ctypes.c_ulong(_MS_RDONLY), None)
            continue
        source = b"/dev/null" if how == "hidden" else path
        _call(_libc.mount, source, path, None, ctypes.c_ulong(_MS_BIND | _MS_REC), None)
        if how != "immovable":
            flags = _MS_BIND | _MS_REMOUNT | _MS_RDONLY | _MS_NOSUID | _MS_NODEV | os.statvfs(path).f_flag & _MS_NOEXEC
            _call(_libc.mount, None, path, None, ctypes.c_ulong(flags), None)


def _call(function: ctypes._NamedFuncPointer, *arguments: object) -> None:
    if function(*arguments) != 0:
        raise OSError(ctypes.get_errno(), function.__name__)


def _answer(channel: socket.socket, line: bytes, covers: Covers) -> None:
    match json.loads(line):
        case {"socket": family}:
            try:
                made = socket.socket(family)
            except OSError:
                channel.send(b"-")
                return
            with made:
                socket.send_fds(channel, [b"+"], [made.fileno()])
        case {"keep": kept, "add": added}:
            covers.keep([*map(tuple, kept), *map(tuple, added)])
            covers.restore(set(map(tuple, added)))
            channel.send(b"+")


def _serve(channel: socket.socket) -> None:
    covers, requests, next_look = Covers(), channel.makefile("rb"), 0.0
    sources = [channel.fileno(), covers.events] if covers.events >= 0 else [channel.fileno()]
    print("ready", flush=True)
    while True:
        ready = select.select(sources, [], [], _LOOK_SECONDS if covers.inodes else None)[0]
        if covers.events in ready:
            covers.handle_events()
        if channel.fileno() in ready:
            if not (line := requests.readline()):
                return
            _answer(channel, line, covers)
        if time.monotonic() >= next_look:
            covers.look()
            next_look = time.monotonic() + _LOOK_SECONDS


def main(watch_record: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Process 1 gets only the signals that it has a handler for.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Orphans become our children, and the kernel then reaps them.
    try:
        _serve(socket.socket(fileno=0))
    finally:
        if os.getpid() == 1:
            with suppress(OSError):
                os.kill(-1, signal.SIGKILL)
            with suppress(ChildProcessError):
                os.wait()  # With SIGCHLD ignored, this waits for all of them.
        if os.path.exists(watch_record):
            open(f"{watch_record}.ended", "w").close()


if __name__ == "__main__":
    main(sys.argv[1])
