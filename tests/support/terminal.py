"""Drives a program in a pseudo-terminal, and reads its screen."""

import os
import re
import time
from contextlib import suppress

import pexpect
import pyte

ESC, ENTER, TAB, SHIFT_TAB, UP, DOWN, F1 = "\x1b", "\r", "\t", "\x1b[Z", "\x1b[A", "\x1b[B", "\x1bOP"
CTRL_UP, CTRL_DOWN, PAGE_UP = "\x1b[1;5A", "\x1b[1;5B", "\x1b[5~"


def ctrl(letter):
    return chr(ord(letter) & 0x1F)


class _Screen(pyte.Screen):
    def report_device_status(self, *_, **__):
        pass


class Terminal:
    def __init__(self, argv, cwd, columns=100, rows=30, **environment):
        self.raw = b""
        self._screen = _Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        environment = os.environ | {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"} | environment
        self.child = pexpect.spawn(str(argv[0]), [*argv[1:]], cwd=cwd, env=environment, dimensions=(rows, columns))
        self.child.delaybeforesend = None

    @property
    def text(self):
        rows = (self._screen.buffer[y] for y in range(self._screen.lines))
        return "\n".join("".join(row[x].data for x in range(self._screen.columns)).rstrip() for row in rows)

    @property
    def cursor(self):
        return self._screen.cursor.x, self._screen.cursor.y

    def send(self, keys):
        self.child.send(keys.encode())

    def type(self, line):
        """Types a line, waits until it shows, and sends it."""
        self.send(line)
        self.wait_for(line[-20:])
        self.send(ENTER)

    def resize(self, columns, rows):
        self._screen.resize(rows, columns)
        self.child.setwinsize(rows, columns)

    def read(self, seconds=0.03):
        """False once the program has closed the terminal."""
        try:
            with suppress(pexpect.TIMEOUT):
                data = self.child.read_nonblocking(1 << 16, seconds)
                self.raw += data
                # pyte prints the Kitty keyboard codes, which real terminals act on or ignore.
                self._stream.feed(re.sub(rb"\x1b\[[<>]\d*u", b"", data))
        except pexpect.EOF:
            return False
        return True

    def wait_for(self, wanted, timeout=60):
        """Until the screen holds the text, or the function is true."""
        deadline = time.monotonic() + timeout
        while not (wanted() if callable(wanted) else wanted in self.text):
            alive = self.read()
            assert alive and time.monotonic() < deadline, f"never saw {wanted!r} on:\n{self.text}"

    def wait_for_exit(self):
        deadline = time.monotonic() + 60
        while self.read():
            assert time.monotonic() < deadline, f"it did not exit:\n{self.text}"
        self.child.close()
        return self.child.exitstatus

    def close(self):
        self.child.close(force=True)
