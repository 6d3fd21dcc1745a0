"""Copying a folder with all that is in it, and the folders that hold short-lived copies."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from deeppilot.settings.places import private_folder
from deeppilot.workspace.process.descendants import watchdog

Choice = Callable[[str, list[str]], list[str] | None]
"""Given a folder's path from the top ("" for the top) and its names: those to copy, or None to leave it out."""

_THREADS = min(os.cpu_count() or 1, 4)
_PIECE_BYTES = 8 << 20


class CopyError(Exception):
    """A copy cannot be made, found or removed. The message is for the user."""


@dataclass
class Copied:
    """Its paths are relative to the top."""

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

    def run(self, choose: Choice) -> Copied:
        """One thread walks the folders, and the others copy their files."""
        modes: list[tuple[str, int]] = []
        work: list[Future[None]] = []
        pool = ThreadPoolExecutor(_THREADS)
        try:
            waiting = [""]
            for folder in waiting:
                self._check()
                entries = self._chosen_entries(folder, choose)
                if entries is None:
                    continue
                os.makedirs(os.path.join(self._target, folder), exist_ok=True)
                with suppress(FileNotFoundError):
                    modes.append((folder, stat.S_IMODE(os.stat(os.path.join(self._source, folder)).st_mode)))
                waiting += [os.path.join(folder, each.name) for each in entries if each.is_dir(follow_symlinks=False)]
                work.append(pool.submit(self._copy_files, folder, entries))
            for each in work:
                each.result()
        finally:
            pool.shutdown(cancel_futures=True)
        for folder, mode in reversed(modes):
            os.chmod(os.path.join(self._target, folder), mode)
        return self._copied

    def _check(self) -> None:
        if self._stop.is_set():
            raise InterruptedError

    def _chosen_entries(self, folder: str, choose: Choice) -> list[os.DirEntry[str]] | None:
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

    def _copy_files(self, folder: str, entries: list[os.DirEntry[str]]) -> None:
        into = os.open(os.path.join(self._target, folder), os.O_RDONLY | os.O_DIRECTORY)
        try:
            for entry in entries:
                self._check()
                if entry.is_file(follow_symlinks=False):
                    self._copy_file(folder, entry, into)
                elif entry.is_symlink():
                    with suppress(FileNotFoundError):
                        os.symlink(self._link_target(folder, entry), entry.name, dir_fd=into)
        finally:
            os.close(into)

    def _copy_file(self, folder: str, entry: os.DirEntry[str], into: int) -> None:
        try:
            original = os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            return
        except OSError:
            self._copied.unreadable.append(os.path.join(folder, entry.name))
            return
        try:
            status = os.fstat(original)
            copy = os.open(entry.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=into)
            try:
                self._copy_bytes(original, copy, status.st_size)
                os.fchmod(copy, status.st_mode & 0o777)
                os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
            finally:
                os.close(copy)
        finally:
            os.close(original)

    def _copy_bytes(self, original: int, copy: int, size: int) -> None:
        # The kernel shares the blocks where the file system can. Elsewhere, and between file systems, it may refuse.
        with suppress(OSError, AttributeError):
            while size > 0 and not self._stop.is_set() and (done := os.copy_file_range(original, copy, _PIECE_BYTES)):
                size -= done
        while size > 0 and (piece := memoryview(os.read(original, _PIECE_BYTES))):
            self._check()
            size -= len(piece)
            while piece:
                piece = piece[os.write(copy, piece) :]

    def _link_target(self, folder: str, link: os.DirEntry[str]) -> str:
        written, here = os.readlink(link.path), os.path.dirname(link.path)
        leads_inside = f"{os.path.normpath(os.path.join(here, written))}/".startswith(f"{self._source}/")
        if os.path.isabs(written):
            return os.path.relpath(written, here) if leads_inside else written
        if not leads_inside:
            self._copied.links_leading_out.append(os.path.join(folder, link.name))
        return written
