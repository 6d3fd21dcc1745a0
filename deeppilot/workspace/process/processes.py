"""Processes that end when DeepPilot does. With `processes_family`, this is all that is specific to POSIX about them."""

from __future__ import annotations

import asyncio
import errno
import os
import shutil
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deeppilot.workspace.process.descendants import end_families, family, marked, next_mark, watchdog

Sink = Callable[[bytes], object]


class Process:
    """Made by `start`."""

    def __init__(self, child: subprocess.Popen[bytes], mark: int, taps: Sequence[_Tap]) -> None:
        self.pid = child.pid
        self.status: int | None = None
        """The first process's exit status; 128 plus the number of a signal that ended it."""
        self.is_wrapper = False
        """Whether the first process only waits for its child, and so had better stay to reap it."""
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

    async def end(self) -> None:
        """Ends the whole family. That goes on even if the caller is cancelled."""
        if self.alive:
            unwarned = {self.pid} if self.is_wrapper else set()
            await asyncio.shield(self._loop.run_in_executor(None, end_families, self._marks, {self.pid}, unwarned))
            with suppress(TimeoutError):  # A process stuck in the kernel, or another user's, cannot be ended.
                await asyncio.wait_for(self._exited.wait(), 5)
            self._release()

    def _await_exit(self, child: subprocess.Popen[bytes]) -> None:
        code = child.wait()
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._on_exit, code if code >= 0 else 128 - code)

    def _on_exit(self, status: int) -> None:
        self.status = status
        for tap in self._taps:
            tap.read()
        self._watch_family(0.01)
        self._exited.set()

    def _watch_family(self, pause: float) -> None:
        if self.alive and family(self._marks, {self.pid}):
            self._loop.call_later(pause, self._watch_family, min(pause * 2, 1.0))
        else:
            self._release()

    def _release(self) -> None:
        if self.alive:
            self._gone.set()
            for tap in self._taps:
                tap.close()
            watchdog.sessions.discard(self.pid)  # The number may now go to a stranger.
            watchdog.update()


def start(
    argv: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes | int = b"",
    on_output: Sink | None = None,
    on_errors: Sink | None = None,
    pass_fds: Sequence[int] = (),
) -> Process:
    """Starts a program with no terminal, from a running event loop. OSError if it cannot be started.

    `stdin` is its whole input, or a file descriptor. Standard error goes to `on_errors`, else to `on_output`.
    """
    program = os.path.join(cwd or "", argv[0]) if os.sep in argv[0] else argv[0]
    if not shutil.which(program, path=os.pathsep.join(os.get_exec_path(env))):
        raise FileNotFoundError(errno.ENOENT, "No such program, or it is not executable", argv[0])
    watchdog.update()
    mark = next_mark()
    taps = [_Tap(sink) for sink in (on_output or (lambda data: None), on_errors) if sink]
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
    if isinstance(stdin, bytes):
        threading.Thread(target=_feed, args=(child, stdin), daemon=True).start()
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
    """A pipe whose bytes go to a sink as they come."""

    def __init__(self, sink: Sink) -> None:
        self._sink, self._open = sink, True
        self._outlet, self.inlet = os.pipe()
        os.set_blocking(self._outlet, False)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._outlet, self.read)

    def read(self) -> None:
        """One read takes all that a pipe can hold, so an endless writer cannot keep us here."""
        with suppress(BlockingIOError):
            if self._open and (data := os.read(self._outlet, 1 << 20)):
                self._sink(data)
            elif self._open:
                self._loop.remove_reader(self._outlet)

    def close(self) -> None:
        self.read()
        self._open = False
        self._loop.remove_reader(self._outlet)
        os.close(self._outlet)


def _feed(child: subprocess.Popen[bytes], data: bytes) -> None:
    assert child.stdin
    with suppress(BrokenPipeError), child.stdin:
        child.stdin.write(data)
