"""Learns from Linux's inotify in which folders something has happened.

The kernel queues an event before the call that caused it returns. So once the queue is empty, every change that was
made through a watched folder is known. blind_spots.py is about those that are made in other ways.
"""

from __future__ import annotations

import ctypes
import os
import re
import struct
import weakref
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

NO_WATCH = 0

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
_DELETE_SELF, _MOVE_SELF, _UNMOUNT, _OVERFLOW, _ONLY_FOLDER = 0x400, 0x800, 0x2000, 0x4000, 0x1000000
# A write through `mmap` raises no event, but closing the file afterwards does.
_EVENTS = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _DELETE_SELF | _MOVE_SELF
_EVENT = struct.Struct("iIII")
_LOCAL_DISKS = frozenset(("ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs", "tmpfs", "overlay"))
"""On any other, such as NFS, FUSE or a Windows drive in WSL, files can change without this kernel knowing."""
_MOST_READS = 64
_MOUNTS = Path("/proc/self/mountinfo")
_USERS_WATCHES = Path("/proc/sys/fs/inotify/max_user_watches")
_OUR_SHARE = 4  # The user's editor and build tools need watches too.


class Watcher:
    """A watch is a number that stands for a folder itself, under whatever path it was reached."""

    def __init__(self) -> None:
        """OSError where the system has no inotify, or none to spare."""
        self._most = int(_USERS_WATCHES.read_text()) // _OUR_SHARE
        self._mounts = _Mounts()
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._queue = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._queue < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.close = weakref.finalize(self, os.close, self._queue)
        self._watches: set[int] = set()

    def watch(self, folder: str) -> int:
        """NO_WATCH where events cannot be had, or cannot be relied on. The folder is absolute, and ends in `/`."""
        if not self._mounts.is_local(folder):
            return NO_WATCH
        watch: int = self._libc.inotify_add_watch(self._queue, os.fsencode(folder), _EVENTS | _ONLY_FOLDER)
        if watch < 0:
            return NO_WATCH
        if watch not in self._watches and len(self._watches) >= self._most:
            self._libc.inotify_rm_watch(self._queue, watch)
            return NO_WATCH
        self._watches.add(watch)
        return watch

    def keep_only(self, watches: Collection[int]) -> None:
        for watch in self._watches.difference(watches):
            self._libc.inotify_rm_watch(self._queue, watch)
            self._watches.remove(watch)

    def take_changes(self) -> set[int] | None:
        """The watches with an event since the last call. None when anything at all may have changed."""
        changed, is_sure = set(), True
        for watch, mask in self._events():
            changed.add(watch)
            # A folder that moves takes all the watches below it to other paths.
            is_sure &= not mask & (_OVERFLOW | _UNMOUNT | _MOVE_SELF)
        earlier, self._mounts = self._mounts, _Mounts()
        return changed if is_sure and earlier.text == self._mounts.text else None

    def _events(self) -> Iterator[tuple[int, int]]:
        for _ in range(_MOST_READS):
            try:
                data, place = os.read(self._queue, 1 << 16), 0
            except BlockingIOError:
                return
            while place < len(data):
                watch, mask, _, name_length = _EVENT.unpack_from(data, place)
                place += _EVENT.size + name_length
                yield watch, mask
        yield NO_WATCH, _OVERFLOW  # Something writes faster than we read.


class _Mounts:
    def __init__(self) -> None:
        self.text = b""
        with suppress(OSError):
            self.text = _MOUNTS.read_bytes()
        self._kinds: dict[str, str] | None = None
        self._holders: set[str] = set()

    def is_local(self, folder: str) -> bool:
        """False too for a folder that holds a mount point, since that may be one file from elsewhere."""
        kinds = self._kinds or self._parse()
        if folder in self._holders:
            return False
        while folder and folder not in kinds:
            folder = folder[: folder.rfind("/", 0, -1) + 1]
        return kinds.get(folder) in _LOCAL_DISKS

    def _parse(self) -> dict[str, str]:
        self._kinds = {}
        for escaped, kind in re.findall(rb"(?m)^(?:\S+ ){4}(\S+) .*? - (\S+)", self.text):
            point = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), escaped))
            self._kinds[os.path.join(point, "")] = os.fsdecode(kind)
            if point != "/":
                self._holders.add(os.path.join(os.path.dirname(point), ""))
        return self._kinds
