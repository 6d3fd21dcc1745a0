"""Copying a folder with all that is in it, and the folders that hold short-lived copies."""

from __future__ import annotations

import json
import os
import select
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from deeppilot.settings.places import private_folder
from deeppilot.workspace.copies import files
from deeppilot.workspace.process.descendants import watchdog
from deeppilot.workspace.process.processes import tie

Choice = Callable[[str, list[str]], list[str] | None]
"""Given a folder's path from the top ("" for the top) and its names: those to copy, or None to leave it out."""

_WORKERS = min(os.cpu_count() or 1, 4)
_FEW_FILES = 1000
_FILES_A_JOB = 200


class CopyError(Exception):
    """A copy cannot be made, found or removed. The message is for the user."""


@dataclass
class Copied:
    """Its paths are relative to the top."""

    files: int = 0
    unreadable: list[str] = field(default_factory=list)
    links_leading_out: list[str] = field(default_factory=list)
    """The relative links whose targets lie outside what was copied."""


def copy_tree(source: Path, target: Path, choose: Choice, stop: threading.Event | None = None) -> Copied:
    """Keeps modes, links and times, so that build tools find nothing changed. `target` may exist.

    No file is shared with the original, and a link into the original leads into the copy. Sockets, pipes and devices
    are left out. OSError when the copy cannot be written, and InterruptedError once `stop` is set.
    """
    return _Copier(str(source), str(target), stop or threading.Event()).run(choose)


def remove_tree(folder: Path) -> None:
    """Also what lies in read-only folders, such as Go's modules. OSError if something stays."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):
        for above, folders, _ in os.walk(folder):
            for inner in (os.path.join(above, name) for name in folders):
                if not os.path.islink(inner):
                    with suppress(OSError):
                        os.chmod(inner, 0o700)
        shutil.rmtree(folder)


@contextmanager
def temporary_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """It is removed at the end, and also when DeepPilot is killed."""
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent and private_folder(parent))).resolve()
    watchdog.scratch_folders.add(str(folder))
    watchdog.update()
    try:
        yield folder
    finally:
        with suppress(OSError):
            remove_tree(folder)
        watchdog.scratch_folders.discard(str(folder))


class _Copier:
    def __init__(self, source: str, target: str, stop: threading.Event) -> None:
        self._source, self._target, self._stop = source, target, stop
        self._copied = Copied()
        self._unreadable: list[str] = []
        self._workers: list[subprocess.Popen[bytes]] = []
        self._jobs = 0

    def run(self, choose: Choice) -> Copied:
        modes: list[tuple[str, int]] = []
        try:
            waiting = [""]
            for folder in waiting:
                entries = self._chosen_entries(folder, choose)
                if entries is None:
                    continue
                source, target = (os.path.join(top, folder).rstrip("/") for top in (self._source, self._target))
                os.makedirs(target, exist_ok=True)
                with suppress(FileNotFoundError):
                    modes.append((target, stat.S_IMODE(os.stat(source).st_mode)))
                waiting += [os.path.join(folder, each.name) for each in entries if each.is_dir(follow_symlinks=False)]
                for link in (each for each in entries if each.is_symlink()):
                    with suppress(FileNotFoundError):
                        os.symlink(self._link_target(folder, link), f"{target}/{link.name}")
                names = [each.name for each in entries if each.is_file(follow_symlinks=False)]
                for start in range(0, len(names), _FILES_A_JOB):
                    self._copy((source, target, names[start : start + _FILES_A_JOB]))
            for worker in self._workers:
                self._end_input(worker)
            for worker in self._workers:
                self._finish(worker)
        finally:
            for worker in self._workers:
                with suppress(OSError), worker:
                    worker.kill()
        for target, mode in reversed(modes):
            os.chmod(target, mode)
        self._copied.unreadable += [os.path.relpath(path, self._source) for path in self._unreadable]
        return self._copied

    def _copy(self, job: files.Job) -> None:
        """A small copy is over before other processes would have started."""
        self._check()
        self._copied.files += len(job[2])
        if self._copied.files <= _FEW_FILES:
            self._unreadable += files.copy_files(*job)
            return
        if len(self._workers) < _WORKERS:
            argv, pipe = [sys.executable, "-I", "-S", files.__file__], subprocess.PIPE
            self._workers.append(subprocess.Popen(tie(argv), stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT))
        self._jobs += 1
        worker = self._workers[self._jobs % len(self._workers)]
        assert worker.stdin
        try:
            worker.stdin.write(json.dumps(job).encode() + b"\n")
        except BrokenPipeError:
            self._finish(worker)

    def _finish(self, worker: subprocess.Popen[bytes]) -> None:
        assert worker.stdout
        self._end_input(worker)
        while not select.select([worker.stdout], [], [], 0.1)[0]:
            self._check()
        printed = worker.stdout.read().decode(errors="replace").strip()
        if worker.wait():
            raise OSError(printed or f"exit status {worker.returncode}")
        self._unreadable += json.loads(printed)

    def _end_input(self, worker: subprocess.Popen[bytes]) -> None:
        assert worker.stdin
        with suppress(BrokenPipeError):
            worker.stdin.close()

    def _check(self) -> None:
        if self._stop.is_set():
            raise InterruptedError

    def _chosen_entries(self, folder: str, choose: Choice) -> list[os.DirEntry[str]] | None:
        self._check()
        try:
            with os.scandir(os.path.join(self._source, folder)) as found:
                entries = {entry.name: entry for entry in found}
        except FileNotFoundError:
            return None
        except OSError:
            self._copied.unreadable.append(folder)
            return None
        names = choose(folder, list(entries))
        return None if names is None else [entries[name] for name in names]

    def _link_target(self, folder: str, link: os.DirEntry[str]) -> str:
        written, here = os.readlink(link.path), os.path.dirname(link.path)
        leads_inside = f"{os.path.normpath(os.path.join(here, written))}/".startswith(f"{self._source}/")
        if os.path.isabs(written):
            return os.path.relpath(written, here) if leads_inside else written
        if not leads_inside:
            self._copied.links_leading_out.append(os.path.join(folder, link.name))
        return written
