"""Typing into a job's terminal, and waiting until the program has answered."""

from __future__ import annotations

import asyncio
import re
import time
from typing import TYPE_CHECKING

from deeppilot.core.ports import ToolError
from deeppilot.workspace.process.terminal import LONGEST_LINE, Terminal

if TYPE_CHECKING:
    from deeppilot.workspace.process.processes import Process
    from deeppilot.workspace.process.screen import Screen

LONGEST_SETTLING = 10.0
_QUIET = 0.25
_QUIET_WITHOUT_READER = 3.0
_TICK = 0.02


class Keyboard:
    def __init__(self, terminal: Terminal, screen: Screen, process: Process) -> None:
        self._terminal, self._screen, self._process = terminal, screen, process
        self._typed_at = time.monotonic()
        self.line = ""
        """What was typed since the last Enter."""

    @property
    def is_awaited(self) -> bool:
        """Whether the program is known to wait for keys."""
        terminal = self._terminal
        return terminal.is_being_read or (terminal.takes_single_keys and not self._process.is_computing())

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - max(self._screen.changed_at, self._typed_at)

    async def type(self, text: str) -> None:
        """Line by line, since programs echo keys that come early out of order, and password prompts drop them."""
        lines = re.findall(rb"[^\r]*\r|[^\r]+", self._screen.emulator.keys_for(text))
        in_step = True
        for number, line in enumerate(lines, 1):
            not_typed = f"Line {number} of the text, and what follows it, was not typed in full"
            if len(line) > LONGEST_LINE and not self._terminal.takes_single_keys:
                raise ToolError(f"{not_typed}: the terminal takes lines of up to {LONGEST_LINE} bytes. Use a file.")
            if not await self._send(line):
                if not self._process.alive:
                    return
                raise ToolError(f"{not_typed}: the program is not reading its input.")
            typed = line.decode(errors="replace")
            self.line = "" if typed.endswith(("\r", "\x03")) else (self.line + typed)[-LONGEST_LINE:]
            if in_step and number < len(lines):
                in_step = await self._wait_for_reader(quiet=_TICK, longest=_QUIET_WITHOUT_READER)

    async def settle(self, longest: float = LONGEST_SETTLING, *, patient: bool = False) -> None:
        """Until the job ends or waits for keys. Unless `patient`, a long silence while it is idle will do too."""
        deadline = time.monotonic() + longest
        while self._process.alive and (left := deadline - time.monotonic()) > 0:
            if await self._wait_for_reader(_QUIET, min(left, _QUIET)):
                return
            if not patient and self.quiet_seconds > _QUIET_WITHOUT_READER and not self._process.is_computing():
                return

    async def _wait_for_reader(self, quiet: float, longest: float) -> bool:
        deadline = time.monotonic() + longest
        while self._process.alive and time.monotonic() < deadline:
            await asyncio.sleep(_TICK)
            if self.quiet_seconds >= quiet and self.is_awaited:
                total = self._screen.total
                await asyncio.sleep(_TICK)  # Its prompt may be written, and not yet read by us.
                if self._screen.total == total and self.is_awaited:
                    return True
        return False

    async def _send(self, keys: bytes) -> bool:
        sent_at = time.monotonic()
        while keys and self._process.alive and time.monotonic() - sent_at < _QUIET_WITHOUT_READER:
            if count := self._terminal.send(keys):
                keys = keys[count:]
                self._typed_at = sent_at = time.monotonic()
            else:
                await asyncio.sleep(_TICK)
        return not keys
