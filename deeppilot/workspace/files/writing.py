"""Replacing a file's bytes, whole or not at all."""

from __future__ import annotations

import errno
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from deeppilot.settings.places import private_folder


def replace_bytes(path: Path, data: bytes, recovery: Path) -> None:
    """Makes `data` the file's content, creating it and its folders if need be, or raises OSError and changes nothing.

    Mode, owner, extended attributes and links stay. Where a new file could not keep them, the old one is written in
    place, and until that is over a copy of it lies in the folder `recovery`.
    """
    path = Path(os.path.realpath(path))
    try:
        old = path.stat()
    except FileNotFoundError:
        _create(path, data)
        return
    if not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    if old.st_nlink == 1:
        try:
            _swap(path, data, old)
            return
        except OSError as error:
            # Another's file, a folder closed to us, or a file mounted on its own.
            if error.errno not in (errno.EPERM, errno.EACCES, errno.EINVAL, errno.EBUSY, errno.EXDEV, errno.EROFS):
                raise
    _overwrite(path, data, recovery)


def draft_beside(path: Path) -> Path:
    return path.with_name(f".deeppilot-{os.urandom(6).hex()}.tmp")


def remove_drafts(folder: Path) -> None:
    """Those that a kill has left. Only while no other action can be writing."""
    with suppress(OSError):
        for draft in folder.glob(f".deeppilot-{'[0-9a-f]' * 12}.tmp"):
            draft.unlink()


def _create(path: Path, data: bytes) -> None:
    missing = [folder for folder in path.parents if not folder.exists()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _swap(path, data, None)
    except OSError:
        for folder in missing:
            with suppress(OSError):
                folder.rmdir()
        raise


def _swap(path: Path, data: bytes, old: os.stat_result | None) -> None:
    draft = draft_beside(path)
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
    try:
        _put(descriptor, data, 0)
        if old:
            new = os.fstat(descriptor)
            if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
                os.fchown(descriptor, old.st_uid, old.st_gid)
            _copy_attributes(path, descriptor)
            os.fchmod(descriptor, stat.S_IMODE(old.st_mode))  # Last, since a change of owner clears setuid.
        os.fsync(descriptor)
        draft.replace(path)
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)


def _copy_attributes(path: Path, descriptor: int) -> None:
    if sys.platform == "linux":
        with suppress(OSError):  # Not every file system has them.
            for name in os.listxattr(path):
                with suppress(OSError):
                    os.setxattr(descriptor, name, os.getxattr(path, name))


def _overwrite(path: Path, data: bytes, recovery: Path) -> None:
    with open(path, "r+b", buffering=0) as file:
        old, descriptor = file.readall(), file.fileno()
        copy = private_folder(recovery) / f"{os.urandom(4).hex()}-{path.name[-50:]}"
        _swap(copy, old, None)
        try:
            # Growing comes first, so that a full disk shows before any old byte is gone.
            _put(descriptor, data[len(old) :], len(old))
            _put(descriptor, data[: len(old)], 0)
            file.truncate(len(data))
            os.fsync(descriptor)
        except OSError as error:
            try:
                file.truncate(len(old))
                _put(descriptor, old, 0)
            except OSError:
                raise OSError(error.errno, f"{error.strerror}; the old content is kept in {copy}") from error
            copy.unlink()
            raise
        copy.unlink()


def _put(descriptor: int, data: bytes, position: int) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(descriptor, memoryview(data)[done:], position + done)
