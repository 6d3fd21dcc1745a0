"""Opening the user's files without hanging, and telling whether one has changed."""

from __future__ import annotations

import hashlib
import os
import stat
from pathlib import Path
from typing import BinaryIO

from deeppilot.core.ports import ToolError
from deeppilot.workspace.files.lookalikes import StoredNames, appearance
from deeppilot.workspace.paths import Workspace

WHOLE_BYTES = 20_000_000
"""The largest file that is held in memory, and so the largest that can be edited."""

_KINDS = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a named pipe", stat.S_IFSOCK: "a socket", stat.S_IFLNK: "a link"}


def locate(workspace: Workspace, given: str, to_read: bool = False) -> Path:
    """The real path behind one that the model gave, even if it typed look-alikes of the characters in a name."""
    try:
        return Path(os.path.realpath(StoredNames().spelling(workspace.locate(given, to_read))))
    except ValueError:
        raise ToolError(f"{given!r} holds a character that no path can.") from None


def confirm_target(workspace: Workspace, given: str, approved: Path) -> None:
    """Permission was for `approved`, but a link on the way to it may have been changed since."""
    if locate(workspace, given) != approved and locate(workspace, given, to_read=True) != approved:
        raise ToolError(f"{given} now leads somewhere else than when it was approved. Nothing was done. Read it again.")


def title(workspace: Workspace, given: str, path: Path) -> str:
    """The real target, and the link by which it was named."""
    named = workspace.in_copy(Path(os.path.normpath(workspace.shown_root / os.path.expanduser(given))))
    is_direct = appearance(workspace.display(named)) == appearance(workspace.display(path))
    return workspace.display(path) + ("" if is_direct else f" (through {workspace.display(named)})")


def spelling_note(workspace: Workspace, given: str, path: Path) -> str:
    """For a file that was found by the look of its name. A command would need the real characters."""
    if appearance(os.path.basename(given)) != appearance(path.name) or os.path.lexists(
        workspace.locate(given, to_read=True)
    ):
        return ""
    name = workspace.display(path)
    escaped = "".join(ascii(char)[1:-1] if appearance(char) != char else char for char in name)
    return f"[The name is stored with other characters than you gave: {escaped}]\n"


def open_regular(path: str | Path) -> BinaryIO:
    """Opening a pipe would wait, and opening a device may set it off, so the kind is checked first."""
    mode = os.lstat(path).st_mode
    if not stat.S_ISREG(mode):
        raise ToolError(f"{path} is {_KINDS.get(stat.S_IFMT(mode), 'a device')}, not a regular file.")
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb")


def read_whole(file: BinaryIO) -> bytes | None:
    """None for a file larger than `WHOLE_BYTES`."""
    size = os.fstat(file.fileno()).st_size
    if size > WHOLE_BYTES:
        return None
    data = file.read(size + 1) or b""
    if len(data) > size:  # It is growing, or lies in /proc, where sizes are 0.
        data += file.read(WHOLE_BYTES - size) or b""
    return data if len(data) <= WHOLE_BYTES else None


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def stamp(file: BinaryIO) -> str:
    status = os.fstat(file.fileno())
    return f"{status.st_size}@{status.st_mtime_ns}"


def fingerprint(path: str | Path) -> str:
    """Changes with the content; for a very large file, with its size or time. Empty if there is nothing to read."""
    try:
        with open_regular(os.path.realpath(path)) as file:
            data = read_whole(file)
            return stamp(file) if data is None else digest(data)
    except (OSError, ToolError):
        return ""
