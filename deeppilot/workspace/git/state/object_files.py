"""Links and copies the files of git's objects. It also runs as a script, so import only the standard library.

A repository can have tens of thousands. As a process of its own, that work uses another core, and holds up no scan.

    link SOURCE TARGET     links the loose objects of one `objects` folder into another
    copy LIMIT SPARE       replaces with a copy each hard link that standard input names, with a NUL after each
"""

from __future__ import annotations

import fcntl
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_FICLONE = 0x40049409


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


def has_room(folder: str, size: int, spare: int) -> bool:
    """A copy is a second cover, so it never takes the last of the disk: the link stays, and holds."""
    return shutil.disk_usage(folder).free >= 2 * size + spare


def _clone(source: int, target: int) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.ioctl(target, _FICLONE, source)
            return True
    return False


def _link_loose(source: str, target: str) -> None:
    """It passes over whatever fails. The checkpoint that follows looks at each file anyway."""
    for folder in (f"{byte:02x}" for byte in range(256)):
        with suppress(OSError), _opened(f"{source}/{folder}") as old:
            os.makedirs(f"{target}/{folder}", 0o700, exist_ok=True)
            with _opened(f"{target}/{folder}") as new:
                for name in set(os.listdir(old)).difference(os.listdir(new)):
                    if not name.startswith(("tmp_", ".")):
                        os.link(name, name, src_dir_fd=old, dst_dir_fd=new)


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _replace_links(limit: int, spare: int) -> None:
    """The smallest first, so that the limit leaves out the fewest. It stops when DeepPilot does."""
    parent, sizes = os.getppid(), {}
    for path in map(os.fsdecode, sys.stdin.buffer.read().split(b"\0")[:-1]):
        with suppress(OSError):
            if (status := os.stat(path)).st_nlink > 1:
                sizes[path] = status.st_size
    os.nice(10)
    for path in sorted(sizes, key=sizes.__getitem__):
        limit -= sizes[path]
        with suppress(OSError):
            if limit < 0 or os.getppid() != parent or not has_room(path, sizes[path], spare):
                return
            copy_file(path, path, 0o400)


if __name__ == "__main__":
    if sys.argv[1] == "link":
        _link_loose(sys.argv[2], sys.argv[3])
    else:
        _replace_links(int(sys.argv[2]), int(sys.argv[3]))
