"""Copies the regular files of folders. Several processes share a large copy, as threads would wait on Python's lock.

It also runs as a script, so import only the standard library. It then reads a `Job` a line, as JSON, and at the end
prints the paths that it could not read.
"""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress

Job = tuple[str, str, list[str]]
"""A folder, the folder to copy into, and the names."""

_PIECE_BYTES = 8 << 20


def copy_files(source: str, target: str, names: list[str]) -> list[str]:
    """Returns the paths that could not be read. One that has gone meanwhile is passed over."""
    unreadable = []
    into = os.open(target, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in names:
            try:
                original = os.open(f"{source}/{name}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            except FileNotFoundError:
                continue
            except OSError:
                unreadable.append(f"{source}/{name}")
                continue
            try:
                _copy(original, name, into)
            finally:
                os.close(original)
    finally:
        os.close(into)
    return unreadable


def _copy(original: int, name: str, into: int) -> None:
    status = os.fstat(original)
    copy, left = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=into), status.st_size
    try:
        # The kernel shares the blocks where the file system can. Between two file systems it may refuse.
        with suppress(OSError, AttributeError):
            while left > 0 and (done := os.copy_file_range(original, copy, left)):
                left -= done
        while left > 0 and (piece := memoryview(os.read(original, _PIECE_BYTES))):
            left -= len(piece)
            while piece:
                piece = piece[os.write(copy, piece) :]
        os.fchmod(copy, status.st_mode & 0o777)
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    finally:
        os.close(copy)


if __name__ == "__main__":
    try:
        print(json.dumps([path for line in sys.stdin for path in copy_files(*json.loads(line))]))
    except OSError as error:
        sys.exit(str(error))
