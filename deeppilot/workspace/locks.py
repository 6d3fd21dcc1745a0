"""File locks. The kernel holds them for us, so none outlives its process."""

from __future__ import annotations

import asyncio
import errno
import fcntl
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from deeppilot.settings.places import private_folder

_POLL_SECONDS = 0.02
_QUIET_SECONDS = 1.5


class FileLock:
    """Each lock opens the file anew, so threads and tasks exclude each other just as processes do.

    `wait` is in seconds, and None waits for ever. Past it, `acquire` raises BlockingIOError.
    """

    def __init__(self, path: Path, *, shared: bool = False, wait: float | None = None) -> None:
        self._path = path
        self._kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        self._wait = wait
        self._descriptor: int | None = None

    def acquire(self) -> None:
        """Does nothing if it is held already."""
        if self._descriptor is not None:
            return
        descriptor = os.open(private_folder(self._path.parent) / self._path.name, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            self._lock(descriptor)
        except BaseException:
            os.close(descriptor)
            raise
        self._descriptor = descriptor

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with suppress(OSError):
                os.close(descriptor)

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def _lock(self, descriptor: int) -> None:
        if self._wait is None:
            fcntl.flock(descriptor, self._kind)
            return
        deadline = time.monotonic() + self._wait
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, self._kind | fcntl.LOCK_NB)
                return
            if time.monotonic() >= deadline:
                raise BlockingIOError(errno.EAGAIN, "Another process holds the lock", str(self._path))
            time.sleep(_POLL_SECONDS)


@asynccontextmanager
async def taking_turns(path: Path, on_long_wait: Callable[[], None]) -> AsyncIterator[None]:
    """It polls, because a thread that waits in the kernel could not be cancelled."""
    lock = FileLock(path, wait=0)
    began, told = time.monotonic(), False
    try:
        while _is_taken(lock):
            if not told and time.monotonic() - began > _QUIET_SECONDS:
                told = True
                on_long_wait()
            await asyncio.sleep(_POLL_SECONDS)
        yield
    finally:
        lock.release()


def _is_taken(lock: FileLock) -> bool:
    try:
        lock.acquire()
    except BlockingIOError:
        return True
    except OSError:
        pass  # Where no lock can be had the store cannot be written either, and the snapshot's error says why.
    return False
