"""Processes that end when DeepPilot does. `descendants` finds and ends what they start."""

from __future__ import annotations

import asyncio
import errno
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from deeppilot.workspace.process.descendants import (
    end_families,
    family,
    is_computing,
    marked,
    next_mark,
    parent_of,
    watchdog,
)

if TYPE_CHECKING:
    from deeppilot.workspace.process.terminal import Terminal

_PIPE_BYTES = 1 << 20
_MOST_READS = 24


@dataclass(frozen=True)
class OnTerminal:
    """Standard input for a program whose output goes to a terminal."""

    data: bytes
    terminal: Terminal


Sink = Callable[[bytes], object]
Stdin = bytes | OnTerminal


class Process:
    """Made by `start`."""

    def __init__(self, child: subprocess.Popen[bytes], mark: int, taps: Sequence[_Tap]) -> None:
        self.pid = child.pid
        self.status: int | None = None
        """The first process's exit status; 128 plus the number of a signal that ended it."""
        self.is_wrapper = False
        """Whether the first process only waits for its child, and so had better stay to reap it."""
        self.ended_at: float | None = None
        """When the last of the family was gone, by `time.monotonic`."""
        self._when_gone: list[Callable[[], object]] = []
        self._marks, self._taps = range(mark, mark + 1), taps
        self._exited, self._gone = asyncio.Event(), asyncio.Event()
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._await_exit, args=(child,), daemon=True).start()

    async def wait(self) -> int:
        """Until the first process exits and its output is delivered. What it left running is not waited for."""
        await self._exited.wait()
        assert self.status is not None
        return self.status

    async def wait_for_family(self) -> None:
        await self._gone.wait()

    @property
    def alive(self) -> bool:
        """Whether any of the family still runs."""
        return not self._gone.is_set()

    def when_gone(self, callback: Callable[[], object]) -> None:
        if self.alive:
            self._when_gone.append(callback)
        else:
            callback()

    def members(self) -> set[int]:
        return family(self._marks, {self.pid}) if self.alive else set()

    def pausable_members(self) -> set[int]:
        """Without a wrapper and its child. `nsenter` stops itself on seeing its child stopped, perhaps for good."""
        members = self.members()
        return {pid for pid in members if self.pid not in (pid, parent_of(pid))} if self.is_wrapper else members

    def is_computing(self) -> bool:
        return any(map(is_computing, self.members()))

    async def end(self) -> None:
        """Ends the whole family. That goes on even if the caller is cancelled."""
        if self.alive:
            unwarned = {self.pid} if self.is_wrapper else set()
            await asyncio.shield(self._loop.run_in_executor(None, end_families, self._marks, {self.pid}, unwarned))
            with suppress(TimeoutError):  # A process stuck in the kernel, or another user's, cannot be ended.
                await asyncio.wait_for(self._exited.wait(), 5)
            self._release()

    def let_go(self, log: Path, most_bytes: int) -> None:
        """The family will outlive a normal exit, and its output goes on into `log`. A crash still ends it."""
        self._taps[0].hand_over(log, most_bytes)
        watchdog.spared[self._marks.start] = self.pid

    def _await_exit(self, child: subprocess.Popen[bytes]) -> None:
        code = child.wait()
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._on_exit, code if code >= 0 else 128 - code)

    def _on_exit(self, status: int) -> None:
        self.status = status
        for tap in self._taps:
            tap.drain()
        self._watch_family(0.01)
        self._exited.set()

    def _watch_family(self, pause: float) -> None:
        if self.members():
            self._loop.call_later(pause, self._watch_family, min(pause * 2, 1.0))
        else:
            self._release()

    def _release(self) -> None:
        if self.alive:
            self._gone.set()
            self.ended_at = time.monotonic()
            for tap in self._taps:
                tap.close()
            watchdog.spared.pop(self._marks.start, None)
            watchdog.sessions.discard(self.pid)  # The number may now go to a stranger.
            watchdog.update()
            for callback in self._when_gone:
                callback()


def start(
    argv: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: Stdin | int = b"",
    on_output: Sink | None = None,
    on_errors: Sink | None = None,
    pass_fds: Sequence[int] = (),
) -> Process:
    """Starts a program away from our own terminal, from a running event loop. OSError if it cannot be started.

    `stdin` is its whole input, or a file descriptor. Standard error goes to `on_errors`, else to `on_output`.
    """
    program = os.path.join(cwd or "", argv[0]) if os.sep in argv[0] else argv[0]
    if not shutil.which(program, path=os.pathsep.join(os.get_exec_path(env))):
        raise FileNotFoundError(errno.ENOENT, "No such program, or it is not executable", argv[0])
    watchdog.update()
    mark = next_mark()
    taps = [_Tap(on_output or (lambda data: None), stdin.terminal.ends() if isinstance(stdin, OnTerminal) else None)]
    if on_errors:
        taps.append(_Tap(on_errors))
    try:
        child = subprocess.Popen(
            marked(argv, mark),
            cwd=cwd,
            env=env,
            stdin=stdin if isinstance(stdin, int) else subprocess.PIPE,
            stdout=taps[0].inlet,
            stderr=taps[-1].inlet,
            pass_fds=pass_fds,
            start_new_session=True,
        )
    except BaseException:
        for tap in taps:
            tap.close()
        raise
    finally:
        for tap in taps:
            os.close(tap.inlet)
    watchdog.sessions.add(child.pid)
    watchdog.update()
    if not isinstance(stdin, int):
        data = stdin.data if isinstance(stdin, OnTerminal) else stdin
        threading.Thread(target=_feed, args=(child, data), daemon=True).start()
    return Process(child, mark, taps)


@dataclass(frozen=True)
class Finished:
    status: int | None
    """None when the time ran out."""
    output: bytes
    errors: bytes


async def run(
    argv: Sequence[str],
    *,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    keep: int = 1 << 20,
) -> Finished:
    """Runs a program to its end, and ends what it left running. The first `keep` bytes of each stream are kept."""
    output, errors = bytearray(), bytearray()

    def into(kept: bytearray) -> Sink:
        return lambda data: kept.extend(data[: keep - len(kept)])

    process = start(argv, cwd=cwd, env=env, stdin=stdin, on_output=into(output), on_errors=into(errors))
    try:
        status = await asyncio.wait_for(process.wait(), timeout)
    except TimeoutError:
        status = None
    finally:
        await process.end()
    return Finished(status, bytes(output), bytes(errors))


def tie(argv: Sequence[str]) -> list[str]:
    """`argv`, changed so that it ends with DeepPilot although a library starts it. A missing program exits 127."""
    watchdog.update()
    return marked(argv, next_mark())


class _Tap:
    """A pipe or a terminal whose bytes go to a sink as they come."""

    def __init__(self, sink: Sink, ends: tuple[int, int] | None = None) -> None:
        self._sink, self._open = sink, True
        self._outlet, self.inlet = ends or os.pipe()
        os.set_blocking(self._outlet, False)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._outlet, self.read)

    def read(self) -> int:
        """How many bytes came."""
        try:
            data = os.read(self._outlet, _PIPE_BYTES) if self._open else b""
        except BlockingIOError:
            return 0
        except OSError:  # How a terminal says that its other end has closed.
            data = b""
        if data:
            self._sink(data)
        elif self._open:
            self._loop.remove_reader(self._outlet)
        return len(data)

    def drain(self) -> None:
        """Reads what has been written, which a terminal gives in small pieces. An endless writer cannot keep us."""
        for _ in range(_MOST_READS):
            if not self.read():
                return

    def hand_over(self, log: Path, most_bytes: int) -> None:
        """To a process that reads until the writers are gone. With no reader, their next write would end them."""
        self.drain()
        os.set_blocking(self._outlet, True)
        script = f'trap "" XFSZ; umask 077; ulimit -f {most_bytes // 512}; cat >>"$1"; exec cat >/dev/null'
        try:
            # The first shell exits at once, so that we leave no child to wait for.
            subprocess.run(
                ["/bin/sh", "-c", f"exec 3<&0; ({script}) <&3 &", "deeppilot-job-output", log],
                cwd="/",
                env={"PATH": os.environ.get("PATH", os.defpath)},
                stdin=self._outlet,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        finally:
            self._stop()

    def close(self) -> None:
        self.drain()
        self._stop()

    def _stop(self) -> None:
        if not self._open:
            return
        self._open = False
        self._loop.remove_reader(self._outlet)
        os.close(self._outlet)


def _feed(child: subprocess.Popen[bytes], data: bytes) -> None:
    assert child.stdin
    with suppress(BrokenPipeError), child.stdin:
        child.stdin.write(data)
