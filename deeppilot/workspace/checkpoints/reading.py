"""From files on disk to entries in the store."""

from __future__ import annotations

import os
import stat
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from deeppilot.workspace.checkpoints.entries import ABSENT, Entry, Kind, parents
from deeppilot.workspace.checkpoints.objects import PIECE_BYTES, Objects

LARGEST_NAMED_FILE = 512 << 20
_READ_TRIES = 3


class _UnreadableError(Exception):
    """Unlike an OSError from the store, this costs only the one file."""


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
        if is_link:
            return Entry("link", 0, objects.put(_read_link(path)))
        oid = _put_file(objects, path, largest)
    except _UnreadableError:
        return left_out("unreadable", status)
    if not oid:
        return left_out("oversized", status)
    return file_entry(status, oid)


def file_entry(status: os.stat_result, oid: str) -> Entry:
    return Entry("file", stat.S_IMODE(status.st_mode), oid, "", status.st_ino if status.st_nlink > 1 else 0)


def read_paths(objects: Objects, root: Path, paths: Iterable[str], largest: int = sys.maxsize) -> dict[str, Entry]:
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
            entries[path] = ABSENT if misspelt else read_entry(objects, full, status, largest)
    return entries


def _read_link(path: str) -> bytes:
    try:
        return os.fsencode(os.readlink(path))
    except OSError as error:
        raise _UnreadableError from error


def _put_file(objects: Objects, path: str, largest: int) -> str:
    """Empty if it has grown too large since it was looked at. It may also have become a link or a pipe."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        raise _UnreadableError from error
    try:
        for _ in range(_READ_TRIES):
            size = os.fstat(descriptor).st_size
            if size > largest:
                return ""
            with suppress(_UnreadableError):
                if size > PIECE_BYTES:
                    return objects.put_pieces(size, partial(_pieces, descriptor, size))
                return objects.put(b"".join(_pieces(descriptor, size)))
        raise _UnreadableError
    finally:
        os.close(descriptor)


def _pieces(descriptor: int, size: int) -> Iterator[bytes]:
    done = 0
    while done < size:
        try:
            piece = os.pread(descriptor, min(PIECE_BYTES, size - done), done)
        except OSError as error:
            raise _UnreadableError from error
        if not piece:  # It has shrunk.
            raise _UnreadableError
        done += len(piece)
        yield piece


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
