"""The files of objects that checkpoints need, kept beside the store under the names that they have in a git folder.

A hard link is made at once and survives `rm` and `gc`, but not a write into the file. So what is quick to copy is
copied straight away, and the rest is linked first and copied in the background.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import sys
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deeppilot.settings.places import private_folder
from deeppilot.workspace.checkpoints.borrowing import KeptCopies
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.git.state.stored import read_names, read_repository, read_state

LARGEST_COPY = 2 << 30
_COPIED_AT_ONCE = 512 << 20
_FILES_COPIED_AT_ONCE = 500
_SMALL = 1 << 20
_SPARE_DISK = 256 << 20
_FICLONE = 0x40049409


def kept_folder(objects: Objects) -> Path:
    return objects.kept_folder


class Keeper:
    """Keeps the objects that one checkpoint finds."""

    def __init__(self, objects: Objects) -> None:
        self._folder = kept_folder(objects)
        self._copied = self._files_copied = 0
        self._linked: list[str] = []

    def keep_all(self, git_folder: str, folder: str, names: Collection[str]) -> set[str]:
        """Keeps these files of one folder of objects, and returns those that it could not. OSError on a full disk."""
        if not names:
            return set()
        source, target = f"{git_folder}/{folder}", str(private_folder(self._folder / folder))
        present = set(os.listdir(target))
        if self._files_copied >= _FILES_COPIED_AT_ONCE and folder != "objects/pack":
            linked = _link_all(source, target, [name for name in names if name not in present])
            self._linked += (f"{target}/{name}" for name in linked)
            names = set(names).difference(linked)
        return {name for name in names if not self._keep(f"{source}/{name}", f"{target}/{name}")}

    def _keep(self, source: str, target: str) -> bool:
        """False when it cannot be read, or is too much to copy where no link can be made."""
        try:
            status = os.stat(source)
            with suppress(FileNotFoundError):
                kept = os.stat(target)
                if os.path.samestat(status, kept):  # An earlier run ended before it had copied this one.
                    self._linked.append(target)
                if kept.st_size:  # A power cut can leave an empty one.
                    return True
                os.unlink(target)
            is_quick = self._copied + status.st_size <= _COPIED_AT_ONCE
            has_room = status.st_size < _SMALL or _has_room(self._folder, status.st_size)
            if not (is_quick and has_room) and _link(source, target):
                self._linked.append(target)
                return True
            if self._copied + status.st_size > LARGEST_COPY:
                return False
            copy_file(source, target, 0o400)
            self._copied += status.st_size
            self._files_copied += 1
        except FileNotFoundError:
            return not os.path.exists(source)  # What git has just packed or pruned is no longer there to lose.
        except PermissionError:
            if os.access(source, os.R_OK):
                raise
            return False
        return True

    def copy_in_background(self) -> threading.Thread | None:
        if not self._linked:
            return None
        thread = threading.Thread(target=_replace_links, args=(self._linked,), name="git-objects", daemon=True)
        thread.start()
        return thread


def copy_file(source: str, target: str, mode: int) -> None:
    """Whole or not at all, with its time. Where the file system can, the two share their blocks until one changes."""
    draft = f"{os.path.dirname(target)}/tmp_obj_{os.urandom(6).hex()}"
    try:
        with open(source, "rb") as old, open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as new:
            status = os.fstat(old.fileno())
            if not _clone(old.fileno(), new.fileno()):
                shutil.copyfileobj(old, new, 1 << 20)
        os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


def forget_unused(objects: Objects, states: Iterable[str], borrowed: Iterable[str] = ()) -> None:
    """Deletes the kept files that none of these git states names, and that no `borrowed` blob needs.

    Only for a store opened `alone`.
    """
    if not kept_folder(objects).exists():
        return
    trees = {tree for state in set(states) if state for tree in read_state(objects, state).repositories.values()}
    lists = {pair for tree in trees for pair in read_repository(objects, tree).object_lists.items()}
    root = kept_folder(objects)
    named = {f"{folder}/{name}" for folder, oid in lists for name in read_names(objects, oid)}
    needed = {f"{root}/{name}" for name in named | KeptCopies(root).files_needed(borrowed, named)}
    for folder, _, names in os.walk(root):
        for path in {f"{folder}/{name}" for name in names} - needed:
            with suppress(FileNotFoundError):
                os.unlink(path)


def _link(source: str, target: str) -> bool:
    try:
        os.link(source, target)
    except FileExistsError:  # Another session has just kept it.
        return True
    except OSError:
        return False
    return True


def _link_all(source: str, target: str, names: list[str]) -> list[str]:
    """Stops at the first that fails. With both folders open, the system need not follow their paths each time."""
    linked = []
    with suppress(OSError), _opened(source) as old, _opened(target) as new:
        for name in names:
            os.link(name, name, src_dir_fd=old, dst_dir_fd=new)
            linked.append(name)
    return linked


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _has_room(folder: str | Path, size: int) -> bool:
    """A copy is a second cover, so it never takes the last of the disk: the link stays, and holds."""
    return shutil.disk_usage(folder).free >= 2 * size + _SPARE_DISK


def _clone(source: int, target: int) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.ioctl(target, _FICLONE, source)
            return True
    return False


def _replace_links(links: list[str]) -> None:
    """The smallest first, so that the limit leaves out the fewest."""
    sizes = {}
    for path in links:
        with suppress(OSError):
            if (status := os.stat(path)).st_nlink > 1:
                sizes[path] = status.st_size
    room = LARGEST_COPY
    for path in sorted(sizes, key=sizes.__getitem__):
        room -= sizes[path]
        with suppress(OSError):
            if room < 0 or not _has_room(path, sizes[path]):
                return
            copy_file(path, path, 0o400)
