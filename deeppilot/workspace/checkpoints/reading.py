"""From files on disk to entries in the store."""

from __future__ import annotations

import os
import stat
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from deeppilot.workspace.checkpoints.entries import ABSENT, Entry, Kind, parents
from deeppilot.workspace.checkpoints.objects import Objects

LARGEST_NAMED_FILE = 512 << 20


def left_out(reason: Kind, status: os.stat_result) -> Entry:
    return Entry(reason, mark=mark_of(status))


def mark_of(status: os.stat_result) -> str:
    """Writing to a file changes this, and renaming it does not."""
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ino}"


def read_entry(objects: Objects, path: str, status: os.stat_result, largest: int) -> Entry:
    """A folder comes without its listing. A link is never followed."""
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return Entry("folder", mode)
    is_link = stat.S_ISLNK(status.st_mode)
    if not (is_link or stat.S_ISREG(status.st_mode)):
        return left_out("special", status)
    if status.st_size > largest:
        return left_out("oversized", status)
    try:
        data = os.fsencode(os.readlink(path)) if is_link else _read(path, status.st_size, largest)
    except OSError:
        return left_out("unreadable", status)
    if len(data) > largest:
        return left_out("oversized", status)
    if is_link:
        return Entry("link", 0, objects.put(data))
    return Entry("file", mode, objects.put(data), inode=status.st_ino if status.st_nlink > 1 else 0)


def read_paths(objects: Objects, root: Path, paths: Iterable[str]) -> dict[str, Entry]:
    """These paths and the folders on the way to them, whether ignored, secret or neither."""
    wanted = sorted({part for path in paths for part in (*parents(path), path)})
    spellings = Counter(map(_folded, wanted))
    entries: dict[str, Entry] = {}
    for path in wanted:
        full = os.path.join(root, path)
        above = entries.get(os.path.dirname(path))
        if above and above.kind != "folder":
            # Also below a link: what lies behind that has another path.
            entries[path] = above if above.kind == "unreadable" else ABSENT
            continue
        try:
            status = os.lstat(full)
            # A disk that ignores case finds `a` when only `A` is there.
            misspelt = spellings[_folded(path)] > 1 and os.path.basename(path) not in os.listdir(os.path.dirname(full))
        except (FileNotFoundError, NotADirectoryError):
            entries[path] = ABSENT
        except OSError:
            entries[path] = Entry("unreadable")
        else:
            entries[path] = ABSENT if misspelt else read_entry(objects, full, status, LARGEST_NAMED_FILE)
    return entries


def _read(path: str, size: int, largest: int) -> bytes:
    # It may have become a link or a pipe, or have grown, since it was looked at.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        data = file.read(size + 1) or b""
        return data + (file.read(largest) or b"") if len(data) > size else data


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
