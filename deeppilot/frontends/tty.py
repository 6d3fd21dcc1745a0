"""The terminal, before a front end has it."""

from __future__ import annotations

import os
import termios
import tty
from contextlib import suppress


def is_dumb_terminal() -> bool:
    return os.environ.get("TERM", "dumb") in ("dumb", "unknown")


def read_key(prompt: str) -> str:
    """Whatever was typed before the prompt showed is dropped."""
    with suppress(termios.error, OSError):  # The terminal has gone.
        saved = termios.tcgetattr(0)
        try:
            tty.setcbreak(0, termios.TCSAFLUSH)
            print(prompt, end="", flush=True)
            return os.read(0, 64).decode(errors="replace").strip()
        finally:
            termios.tcsetattr(0, termios.TCSAFLUSH, saved)
    return ""
