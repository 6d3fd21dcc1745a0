"""Spares a first scan from reading the files whose bytes git's index already names.

The index names a file as it was after git's filters, so its word is taken only where none can have acted:

- the file's times, size and inode are those in the index, and it last changed before the index was written;
- no attribute asks for a filter or an encoding;
- the blob is as long as the file, which rules out changed line ends and `ident`;
- the first file of each folder and of each extension, which are read all the same, were as the index said.
"""

from __future__ import annotations

import os
import re
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property

from deeppilot.workspace.checkpoints.ignores import Repository
from deeppilot.workspace.checkpoints.objects import Objects

WORTH_ASKING = 1000
"""So many files are read in the time that git takes to answer."""
_UNFILTERED = ":(attr:!filter !working-tree-encoding)"
# Should git ever print something else, nothing matches, and every file is read.
_ROW = re.compile(
    r"100\d{3} ([0-9a-f]{40}) 0\t([^\0]*)\0  ctime: ([0-9:]+\n  mtime: [0-9:]+)\n"
    r"  dev: [0-9]+\tino: ([0-9]+)\n  uid: [^\n]+\n  size: ([0-9]+)\t"
)
_TIMES = "%d:%d\n  mtime: %d:%d"
_SECOND = 1_000_000_000
_LOW_BITS = 0xFFFFFFFF  # The index keeps no more of an inode's number.

_Row = tuple[str, str, str, str, str]
"""A blob, its path, and the file's times, inode and size, as git prints them."""


class IndexedBlobs:
    """For one scan of one repository. Git is asked at once, and answers while the first files are read."""

    def __init__(self, objects: Objects, repository: Repository) -> None:
        self._objects, self._repository = objects, repository
        self._written = repository.index_written
        self._confirmed: set[str] = set()
        """Folders, which end in `/`, and extensions."""
        self._was_wrong = False
        self._files_read = 0
        worker = ThreadPoolExecutor(1, "git-index")
        self._answer = worker.submit(self._ask_git)
        worker.shutdown(wait=False)

    def blob_of(self, folder: str, name: str, status: os.stat_result) -> str:
        """One that the store can read. Empty when the file has to be read, and passed to `confirm`."""
        if self._was_wrong or folder not in self._confirmed or _extension(name) not in self._confirmed:
            return ""
        oid = self._claim(folder + name, status)
        return oid if oid and self._objects.can_borrow(oid, status.st_size) else ""

    def confirm(self, folder: str, name: str, status: os.stat_result, oid: str) -> None:
        self._files_read += 1
        if self._files_read > WORTH_ASKING and (claim := self._claim(folder + name, status)):
            self._was_wrong |= claim != oid
            self._confirmed.update((folder, _extension(name)))

    def _claim(self, path: str, status: os.stat_result) -> str:
        row, changed, modified = self._rows.get(path), status.st_ctime_ns, status.st_mtime_ns
        if row is None or changed >= self._written or modified >= self._written or not stat.S_ISREG(status.st_mode):
            return ""
        oid, _, times, inode, size = row
        is_same_file = int(inode) == status.st_ino & _LOW_BITS and int(size) == status.st_size
        has_same_times = times == _TIMES % (divmod(changed, _SECOND) + divmod(modified, _SECOND))
        return oid if is_same_file and has_same_times else ""

    @cached_property
    def _rows(self) -> dict[str, _Row]:
        return self._answer.result()

    def _ask_git(self) -> dict[str, _Row]:
        """By absolute path, the rows whose blob is among the kept ones and has the file's size."""
        if any(self._objects.kept_folder.glob("objects/pack/*.pack")):
            with suppress(OSError, ValueError):
                rows = _ROW.findall(self._repository.ask("ls-files", "-z", "--stage", "--debug", "--", _UNFILTERED))
                sizes = self._objects.sizes_of_kept([row[0] for row in rows])
                top = self._repository.folder
                return {top + row[1]: row for row, size in zip(rows, sizes, strict=True) if row[-1] == size}
        return {}


def _extension(name: str) -> str:
    return name.rpartition(".")[2] if "." in name else ""
