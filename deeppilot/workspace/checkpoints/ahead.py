"""Runs a whole scan while the model thinks, so that no command has to wait for one."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

_DELAY_SECONDS = 0.03
"""Lets the request go out first, and spares a run whose only reply comes at once."""


class ScanAhead:
    def __init__(self, scan: Callable[[], Awaitable[object]]) -> None:
        self._scan = scan
        self._timer: asyncio.TimerHandle | None = None
        self._task: asyncio.Future[object] | None = None

    def start_soon(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(_DELAY_SECONDS, self._start)

    def give_way(self, finish: bool) -> None:
        """To a checkpoint. With `finish` a scan that has begun goes on, since the checkpoint needs one anyway."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._task and not finish:
            self._task.cancel()

    def _start(self) -> None:
        self._timer = None
        if not self._task or self._task.done():
            self._task = asyncio.ensure_future(self._scan())


def holds_at_least(root: Path, names: int) -> bool:
    """Stops counting once it knows."""
    folders = [str(root)]
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                names -= 1
                if names <= 0:
                    return True
                if entry.name != ".git" and entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return False
