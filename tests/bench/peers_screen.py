"""Watches an agent from outside, on Linux: what its terminal shows and when, and what its processes use.

Emulating a terminal would cost more than some of the agents do. Instead, each key and each mark in an answer is a
Chinese character that has not been used before, and it counts as shown when it first appears in the output.
"""

import ctypes
import itertools
import os
import random
import re
import signal
import subprocess
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path

_MARK = re.compile(rb"[\xe4-\xe9][\x80-\xbf]{2}")
_marks = itertools.cycle(map(chr, range(0x4E00, 0x9FA0)))
# Some programs wait for a terminal's answers before they draw.
_ANSWERS = {
    b"\x1b[c": b"\x1b[?62;22c",
    b"\x1b[0c": b"\x1b[?62;22c",
    b"\x1b[5n": b"\x1b[0n",
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
}
_QUESTION = re.compile(b"|".join(map(re.escape, _ANSWERS)))
_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*|.)|[\s\u2500-\u259f]+")
_BACKSPACE = "\x7f"
_PATIENCE = 120
_PR_SET_CHILD_SUBREAPER = 36


class RunError(Exception):
    """The agent did not do the work, so there is no figure."""


def new_mark():
    return next(_marks)


def adopt_orphans():
    """From now on whatever an agent starts stays among our descendants, even if it detaches."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _descendants():
    """The fields of /proc/PID/stat that follow the name, by process id."""
    table = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            table[int(name)] = Path(f"/proc/{name}/stat").read_bytes().rpartition(b")")[2].split()
    found, parents = {}, {os.getpid()}
    while parents := {pid: fields for pid, fields in table.items() if fields and int(fields[1]) in parents}:
        found |= parents
    return found


def processor_seconds():
    """Of the running agent's processes, and of those that they have waited for."""
    total = 0.0
    for pid, fields in _descendants().items():
        with suppress(OSError):
            own = time.clock_gettime((~pid << 3) | 2)  # The process's clock, which is finer than ticks.
            total += own + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return total


def resident_bytes():
    pages = 0
    for pid in _descendants():
        with suppress(OSError):
            pages += int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE")


def end_processes(child):
    """Ends the agent that we started, with all that it started."""
    while pids := _descendants():
        for pid in pids:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        child.wait()
        for pid in pids:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def settle(longest=10.0):
    """Waits until the agent has done what it does in the background."""
    deadline, used = time.perf_counter() + longest, float("-inf")
    while (now := processor_seconds()) - used > 0.05 and time.perf_counter() < deadline:
        used = now
        time.sleep(0.5)


class Screen:
    """An agent in a pseudo-terminal of 120 by 40. Use it with `with`."""

    def __init__(self, argv, cwd, environment):
        self._keyboard, terminal = os.openpty()
        termios.tcsetwinsize(terminal, (40, 120))
        self._shown, self._tail, self._open = {}, b"", True
        self._news = threading.Condition()
        self._pauses = random.Random(0)
        self.started = time.perf_counter()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        self._child = subprocess.Popen(["setsid", "--ctty", *argv], cwd=cwd, env=environment, **streams)
        os.close(terminal)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        end_processes(self._child)
        self._reader.join()
        os.close(self._keyboard)

    def send(self, keys):
        os.write(self._keyboard, keys.encode())

    def has_shown(self, mark):
        return mark.encode() in self._shown

    def shown_at(self, mark, seconds=_PATIENCE):
        if not self._wait(mark, seconds):
            raise self.failure("what was awaited never showed")
        return self._shown[mark.encode()]

    def failure(self, what):
        last = " ".join(_CODES.sub(" ", self._tail.decode(errors="replace")).split())[-400:]
        return RunError(f"{what if self._open else 'it exited'}. Its last output: {last}")

    def first_key(self):
        """Seconds from launch until a typed key shows. A key may be dropped at first, so it is typed until then."""
        mark, typed = new_mark(), 0
        while not self._wait(mark, 0.01 if not typed else 0.03):
            if not self._open or time.perf_counter() > self.started + _PATIENCE:
                raise self.failure("no typed key showed")
            # Until the program switches this off, it is the terminal that echoes.
            if not termios.tcgetattr(self._keyboard)[3] & termios.ECHO:
                self.send(mark)
                typed += 1
        self.send(_BACKSPACE * typed)
        return self.shown_at(mark) - self.started

    def echo(self):
        """Seconds until one key shows. Keys come at a fast typist's pace, out of step with any frame rate."""
        time.sleep(self._pauses.uniform(0.04, 0.08))
        mark, sent = new_mark(), time.perf_counter()
        self.send(mark)
        seconds = self.shown_at(mark) - sent
        time.sleep(0.04)
        self.send(_BACKSPACE)
        return seconds

    def submit(self, prompt):
        """Types the prompt, and returns when Enter was pressed."""
        self.send(prompt)
        self.echo()
        time.sleep(0.3)  # An Enter that follows at once may be taken for part of a paste.
        pressed = time.perf_counter()
        self.send("\r")
        return pressed

    def _wait(self, mark, seconds):
        with self._news:
            self._news.wait_for(lambda: self.has_shown(mark) or not self._open, seconds)
        return self.has_shown(mark)

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._keyboard, 1 << 16):
                now = time.perf_counter()
                for question in _QUESTION.findall(data):
                    os.write(self._keyboard, _ANSWERS[question])
                fresh = set(_MARK.findall(self._tail[-2:] + data)).difference(self._shown)
                self._tail = (self._tail + data)[-8000:]
                if fresh:
                    with self._news:
                        self._shown |= dict.fromkeys(fresh, now)
                        self._news.notify_all()
        with self._news:
            self._open = False
            self._news.notify_all()
