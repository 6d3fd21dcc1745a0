"""The files of objects that checkpoints need, kept beside the store under the names that they have in a git folder.

A hard link is made at once and survives `rm` and `gc`, but not a write into the file. So a little is copied straight
away, and the rest is linked first and copied in the background.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from deeppilot.settings.places import private_folder
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.git.state.stored import read_names, read_repository, read_state

LARGEST_COPY = 2 << 30
_COPIED_AT_ONCE = 32 << 20
_COST_OF_A_FILE = 64 << 10  # Making a file takes as long as copying this many bytes.
_SPARE_DISK = 256 << 20
_FICLONE = 0x40049409


def kept_folder(objects: Objects) -> Path:
    return objects.folder / "git"


class Keeper:
    """Keeps the objects that one checkpoint finds."""

    def __init__(self, objects: Objects) -> None:
        self._folder = kept_folder(objects)
        self._copied = 0
        self._linked: list[tuple[int, str]] = []

    def keep(self, git_folder: str, name: str) -> bool:
        """False when it cannot be read, or is too much to copy where no link can be made. OSError on a full disk."""
        source, target = f"{git_folder}/{name}", f"{self._folder}/{name}"
        try:
            status = os.stat(source)
            with suppress(FileNotFoundError):
                kept = os.stat(target)
                if os.path.samestat(status, kept):  # An earlier run ended before it had copied this one.
                    self._linked.append((status.st_size, target))
                if kept.st_size:  # A power cut can leave an empty one.
                    return True
                os.unlink(target)
            private_folder(Path(target).parent)
            cost = status.st_size + _COST_OF_A_FILE
            if self._copied + cost > _COPIED_AT_ONCE and _link(source, target):
                self._linked.append((status.st_size, target))
                return True
            if self._copied + status.st_size > LARGEST_COPY:
                return False
            copy_file(source, target, 0o400)
            self._copied += cost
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
        thread = threading.Thread(target=_replace_links, args=(sorted(self._linked),), name="git-objects", daemon=True)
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


def forget_unused(objects: Objects, states: Iterable[str]) -> None:
    """Deletes the kept files that none of these git states names. Only for a store opened `alone`."""
    if not kept_folder(objects).exists():
        return
    trees = {tree for state in set(states) if state for tree in read_state(objects, state).repositories.values()}
    lists = {pair for tree in trees for pair in read_repository(objects, tree).object_lists.items()}
    root = kept_folder(objects)
    needed = {f"{root}/{folder}/{name}" for folder, oid in lists for name in read_names(objects, oid)}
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


def _clone(source: int, target: int) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.ioctl(target, _FICLONE, source)
            return True
    return False


def _replace_links(links: list[tuple[int, str]]) -> None:
    """A copy is a second cover, so it never takes the last of the disk: the link stays, and holds."""
    room = LARGEST_COPY
    for size, path in links:
        room -= size
        with suppress(OSError):
            if room < 0 or shutil.disk_usage(path).free < 2 * size + _SPARE_DISK:
                return
            if os.stat(path).st_nlink > 1:
                copy_file(path, path, 0o400)
