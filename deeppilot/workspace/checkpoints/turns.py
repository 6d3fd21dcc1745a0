"""What the store does once a turn, not once a step: it says what became of ignored files, and keeps to its cap."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.checkpoints.describing import some, with_reason
from deeppilot.workspace.checkpoints.entries import ABSENT
from deeppilot.workspace.checkpoints.objects import CheckpointError
from deeppilot.workspace.checkpoints.snapshots import Delta
from deeppilot.workspace.checkpoints.upkeep import keep_bounded, note_turn

_BYTES_BETWEEN_LOOKS = 4 << 20


class TurnWatch:
    def __init__(self, folder: Path, cap: int) -> None:
        self.saw_jobs = False
        self._folder = folder
        self._cap = cap
        self._unnoted_start: float | None = time.time()
        self._changed: dict[str, Delta] = {}
        self._created: set[str] = set()
        self._written = _BYTES_BETWEEN_LOOKS  # Short sessions add up too, so each looks once.
        self._upkeep: threading.Thread | None = None
        self._size = 0
        self._has_warned = False

    def start(self) -> None:
        self.saw_jobs, self._unnoted_start = False, time.time()
        self._changed.clear()

    def saw_writing(self, bytes_written: int) -> None:
        """By a scan ahead of a snapshot."""
        self._written += bytes_written

    def saw_snapshot(self, bytes_written: int, jobs_running: bool) -> None:
        """Starts the upkeep when it may be due. It runs beside the turn, mostly while the model thinks."""
        self.saw_jobs |= jobs_running
        if self._unnoted_start is not None:
            note_turn(self._folder, self._unnoted_start)
            self._unnoted_start = None
        self._written += bytes_written
        if self._written >= _BYTES_BETWEEN_LOOKS and not (self._upkeep and self._upkeep.is_alive()):
            self._written = 0
            self._upkeep = threading.Thread(target=self._keep_bounded, name="checkpoint upkeep")
            self._upkeep.start()

    def saw_changes(self, deltas: Iterable[Delta]) -> None:
        for delta in deltas:
            if delta.old == ABSENT:
                self._created.add(delta.path)
            elif delta.path not in self._created and (delta.lost or (delta.ignored and delta.old.has_content)):
                first = self._changed.get(delta.path, delta)
                self._changed[delta.path] = Delta(delta.path, first.old, delta.new)

    async def end(self) -> tuple[str, ...]:
        """The warnings for the user."""
        upkeep, self._upkeep = self._upkeep, None
        if upkeep:
            await asyncio.to_thread(upkeep.join)
        if self._written >= _BYTES_BETWEEN_LOOKS and self._unnoted_start is None:
            self._written = 0
            await asyncio.to_thread(self._keep_bounded)
        changed = [d for d in self._changed.values() if (d.old.oid, d.old.mark) != (d.new.oid, d.new.mark)]
        lists: dict[str, list[str]] = {
            "lost": [with_reason(delta.path, delta.old.kind) for delta in changed if not delta.old.known],
            "ignored_deleted": [delta.path for delta in changed if delta.old.known and delta.new == ABSENT],
            "ignored_overwritten": [delta.path for delta in changed if delta.old.known and delta.new != ABSENT],
        }
        warnings = [Phrase(f"checkpoints.{code}", paths=some(paths)) for code, paths in lists.items() if paths]
        if self._size > self._cap and not self._has_warned:
            self._has_warned = True
            warnings.append(Phrase("checkpoints.over_cap", size=self._size >> 20, cap=self._cap >> 20))
        return tuple(warnings)

    def _keep_bounded(self) -> None:
        try:
            self._size = keep_bounded(self._folder, self._cap)
        except (OSError, CheckpointError) as error:  # The store is as it was, and the next turn tries again.
            logging.getLogger(__name__).warning("The checkpoints could not be packed", exc_info=error)
