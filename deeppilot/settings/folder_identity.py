"""What tells a folder from a copy of it, or from a new one at its path, and stays when it is moved."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_SIZE = 256
_BTIME_OFFSET = 80


def identity_of(folder: Path) -> str:
    """Its inode and the time of its birth, as an inode alone is soon used again. Empty where that time is unknown.

    The device is left out, since its number can change at each boot.
    """
    with suppress(OSError):
        status = folder.stat()
        born = _birth_on_linux(folder) if sys.platform == "linux" else getattr(status, "st_birthtime", 0)
        if born > 0:
            return f"{status.st_ino}-{born}"
    return ""


def repository_mark(folder: Path) -> str:
    """When its repository was made. Unlike the identity, a move to another disk keeps this, and so may a copy."""
    with suppress(OSError):
        written = (folder / ".git" / "description").stat().st_mtime_ns
        if written % 1_000_000_000:  # Whole seconds come from an archive, and would fit many repositories.
            return str(written)
    return ""


def _birth_on_linux(folder: Path) -> int:
    statx, found = _statx(), ctypes.create_string_buffer(_STATX_SIZE)
    if statx is None or statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, found):
        return 0
    (known,) = struct.unpack_from("I", found)
    seconds, nanoseconds = struct.unpack_from("qI", found, _BTIME_OFFSET)
    return int(seconds * 1_000_000_000 + nanoseconds) if known & _STATX_BTIME else 0


@cache
def _statx() -> Any:
    return getattr(ctypes.CDLL(None), "statx", None)
