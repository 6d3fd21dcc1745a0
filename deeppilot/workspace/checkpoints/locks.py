"""Locks that the kernel holds for us, so that none outlives its process."""

from __future__ import annotations

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from itertools import count
from pathlib import Path

from deeppilot.settings.places import private_folder

_POLL_SECONDS = 0.02
_QUIET_POLLS = 75


@contextmanager
def locked(path: Path, how: int) -> Iterator[None]:
    """Each use opens the file anew, so threads and tasks exclude each other just as processes do."""
    descriptor = os.open(private_folder(path.parent) / path.name, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


@asynccontextmanager
async def taking_turns(path: Path, on_long_wait: Callable[[], None]) -> AsyncIterator[None]:
    """It polls, because a thread that waits in the kernel could not be cancelled."""
    with ExitStack() as held:
        # Where no lock can be had the store cannot be written either, and the snapshot's error says why.
        with suppress(OSError):
            for polls in count():
                if _try_lock(held, path):
                    break
                if polls == _QUIET_POLLS:
                    on_long_wait()
                await asyncio.sleep(_POLL_SECONDS)
        yield


def _try_lock(held: ExitStack, path: Path) -> bool:
    try:
        held.enter_context(locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    return True
