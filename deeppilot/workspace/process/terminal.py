"""A pseudo-terminal for a command: its two ends, its keyboard, and whether the program waits for keys."""

from __future__ import annotations

import fcntl
import os
import struct
import sys
import termios
from collections.abc import Sequence
from contextlib import suppress

COLUMNS, ROWS = 120, 40
LONGEST_LINE = 4095 if sys.platform == "linux" else 1023
"""In bytes. While the kernel does the line editing, it drops what goes beyond."""

# This runs inside the sandbox, so that Ctrl-C reaches the program and not the processes that confine it.
_TAKE_CONTROL = """\
import fcntl, os, signal, sys, termios
if os.getsid(0) != os.getpid():
    os.setsid()
fcntl.ioctl(1, termios.TIOCSCTTY, 0)
for name in ("SIGINT", "SIGQUIT", "SIGHUP", "SIGPIPE", "SIGXFSZ"):
    signal.signal(getattr(signal, name), signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])"""


def in_control(argv: Sequence[str]) -> list[str]:
    """`argv`, changed so that its standard output becomes its controlling terminal."""
    return [os.path.realpath(sys.executable), "-I", "-S", "-c", _TAKE_CONTROL, *argv]


class Terminal:
    def __init__(self) -> None:
        self._our_end, program_end = os.openpty()
        self._name = os.ttyname(program_end)
        fcntl.ioctl(program_end, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        os.set_blocking(self._our_end, False)
        # Opened anew, since a copy would make the program's own reads non-blocking too.
        self._probe = os.open(self._name, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        os.close(program_end)
        self._open = True

    def ends(self) -> tuple[int, int]:
        """New descriptors, as from `os.pipe`: one to read the output from, and one for the program."""
        return os.dup(self._our_end), os.open(self._name, os.O_RDWR | os.O_NOCTTY)

    def send(self, keys: bytes) -> int:
        """How many of the bytes there was room for."""
        with suppress(BlockingIOError):
            return os.write(self._our_end, keys) if self._open else 0
        return 0

    @property
    def takes_single_keys(self) -> bool:
        """Whether the program has turned the kernel's line editing off, as REPLs, menus and editors do."""
        with suppress(termios.error):
            return self._open and not termios.tcgetattr(self._our_end)[3] & termios.ICANON
        return False

    @property
    def is_being_read(self) -> bool:
        """Whether a process is blocked in reading. Linux then refuses even an empty read; elsewhere it is unknown."""
        try:
            if self._open:
                os.read(self._probe, 0)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        if self._open:
            self._open = False
            os.close(self._probe)
            os.close(self._our_end)
