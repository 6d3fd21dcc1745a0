"""A terminal job's output as text: what is new on its screen, with the lines that have scrolled off."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from pathlib import Path

from deeppilot.core.masking import masked
from deeppilot.workspace.process.capture import LIVE_LINES, Capture
from deeppilot.workspace.process.emulator import Emulator
from deeppilot.workspace.process.terminal import ROWS

_MOST_HIGHLIGHTS = 4


class Screen:
    """It stands in for a `Capture`, and passes text through one, which masks keys and cuts what is long."""

    def __init__(self, capture: Capture, secrets: Collection[str], reply: Callable[[bytes], object]) -> None:
        self.total = 0
        self.changed_at = time.monotonic()
        self.emulator = Emulator(self._keep_scrolled, reply)
        self._capture, self._secrets = capture, secrets
        self._taken: list[str] = []
        """The rows above the cursor's line at the last `take`, as far as they are still on the screen."""
        self._total_at_take = 0

    def add(self, data: bytes) -> None:
        self.total += len(data)
        self.emulator.feed(data)
        self.changed_at = time.monotonic()

    def glimpse(self) -> str:
        lines = masked("".join(self._rows()), self._secrets).rstrip("\n").split("\n")
        return "\n".join(lines[-LIVE_LINES:])

    def take(self, *, more_to_come: bool = False) -> str:
        """What was added since the last call. If anything else changed, or nothing did, the whole screen."""
        emulator, rows = self.emulator, self._rows()
        if emulator.is_full_screen:
            self._capture.add(("".join(rows).rstrip("\n") + "\n" + self._pointers()).encode())
            return self._capture.take()
        only_added = self.total > self._total_at_take and rows[: len(self._taken)] == self._taken
        new = "".join(rows[len(self._taken) :] if only_added else rows).rstrip("\n")
        self._capture.add(f"{new}\n".encode() if new else b"")
        self._taken, self._total_at_take = rows[: emulator.cursor.y], self.total
        while self._taken and not self._taken[-1].endswith("\n"):
            self._taken.pop()
        return self._capture.take()

    def save(self) -> Path:
        self.take()
        return self._capture.save()

    def _rows(self) -> list[str]:
        return [self.emulator.row(number) for number in range(ROWS)]

    def _keep_scrolled(self, row: str) -> None:
        if self._taken and self._taken[0] == row:
            del self._taken[0]
        else:
            self._taken = []
            self._capture.add(row.encode())

    def _pointers(self) -> str:
        cursor, highlighted = self.emulator.cursor, self.emulator.highlighted()
        text = f"The cursor is in row {cursor.y + 1}, column {cursor.x + 1}."
        if 0 < len(highlighted) <= _MOST_HIGHLIGHTS:
            text += f" Highlighted: {' | '.join(highlighted)}"
        return f"[{text}]\n"
