"""The part of a scan that turns one folder's files into its listing."""

from __future__ import annotations

import os
import stat
import sys
import threading
import time
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

from deeppilot.workspace.checkpoints.coverage import Limits
from deeppilot.workspace.checkpoints.entries import Entry, Kind
from deeppilot.workspace.checkpoints.ignores import Repository, RepositoryState, digest
from deeppilot.workspace.checkpoints.indexed import IndexedBlobs
from deeppilot.workspace.checkpoints.listings import Listing, Stamp, stamp_of
from deeppilot.workspace.checkpoints.objects import Objects, check_stop
from deeppilot.workspace.checkpoints.reading import LARGEST_NAMED_FILE, file_entry, left_out, read_entry
from deeppilot.workspace.paths import is_secret

_SECOND = 1_000_000_000
_NEVER_SEEN = Listing((), "", [], [])


@dataclass(frozen=True)
class Visit:
    folder: str
    """Absolute, and ending in `/`."""
    stamp: Stamp
    repository: Repository
    rules: str | None
    """A digest of the ignore rules in force. Empty where there are none, and None where git cannot be asked."""
    matched: bool = False
    """A rule ignores it, and so all in it."""
    left_out: Kind | None = None
    """Why all in it is left out that is neither tracked nor was edited."""
    is_top: bool = False

    @property
    def tracked(self) -> Collection[str]:
        return self.repository.tracked_in(self.folder)

    @property
    def ignored(self) -> bool:
        return self.matched and not self.tracked

    def key(self, pinned: Collection[str]) -> str:
        return digest(f"{self.rules} {self.matched} {self.left_out}", *sorted(self.tracked), "/", *sorted(pinned))

    def below(self, name: str, stamp: Stamp, matched: bool) -> Visit:
        return Visit(f"{self.folder}{name}/", stamp, self.repository, self.rules, matched, self.left_out)


class UnsureError(Exception):
    """A scan that builds on the one before has met something that only a whole one can settle."""


@dataclass(slots=True)
class Seen:
    """What a scan made of one folder. The next scan takes it over, unless the folder may have changed."""

    visit: Visit
    """As the folder above gave it."""
    watch: int
    """0 where no event would tell of a change."""
    listing: Listing | None = None
    missed: Entry | None = None
    """Why there is no listing."""
    ignored: bool = False
    holds_git: bool = False
    untracked_names: int = 0
    to_check: list[tuple[str, Stamp]] = field(default_factory=list)
    """The files that can change without an event."""


@dataclass
class Pass:
    """What one scan has found so far."""

    objects: Objects
    stop: threading.Event
    limits: Limits
    apart: Collection[str]
    """The folders that are no part of a snapshot."""
    pinned: dict[str, set[str]]
    """By folder, the names that lead to a file that the agent has edited."""
    started: int = field(default_factory=time.time_ns)
    indexed: IndexedBlobs | None = None
    """Only for the first scan of a workspace."""
    is_whole: bool = True
    seen: dict[str, Seen] = field(default_factory=dict)
    repositories: dict[str, RepositoryState] = field(default_factory=dict)
    rewritten: list[str] = field(default_factory=list)
    names: Counter[bool] = field(default_factory=Counter)
    """This and `size` are what has been used of the limits, by whether it is ignored."""
    size: Counter[bool] = field(default_factory=Counter)
    names_met: int = 0
    most_names: int = 0
    """In one folder."""
    files_read: int = 0
    bytes_read: int = 0

    @property
    def all_names(self) -> int:
        return self.names.total()

    def build_on(self, earlier: Pass) -> None:
        self.is_whole, self.seen, self.most_names = False, dict(earlier.seen), earlier.most_names
        self.names, self.size = earlier.names.copy(), earlier.size.copy()

    def add(self, seen: Seen) -> None:
        self.seen[seen.visit.folder] = seen
        self._count(seen, 1)

    def remove(self, folder: str) -> list[str]:
        """Returns the folders that were in it, which stay."""
        seen = self.seen.pop(folder, None)
        if not (seen and seen.listing):
            return []
        self._count(seen, -1)
        return [f"{folder}{name}/" for name, _, _ in seen.listing.folders]

    def need_whole(self) -> None:
        if not self.is_whole:
            raise UnsureError

    def settled(self, stamp: Stamp) -> Stamp:
        """A file changed within a tick of the disk's clock could change again and keep its stamp."""
        tick = _SECOND // 20 if stamp[0] % _SECOND else _SECOND * 21 // 10
        return stamp if stamp[0] + tick < self.started else ()

    def check(self) -> None:
        check_stop(self.stop)

    def _count(self, seen: Seen, sign: int) -> None:
        if seen.listing:
            self.names[seen.ignored] += sign * seen.untracked_names
            self.size[False] += sign * seen.listing.size
            self.size[True] += sign * seen.listing.ignored_size


def list_folder(
    found: Pass, visit: Visit, key: str, names: list[str], statuses: list[os.stat_result], old: Listing | None
) -> Listing:
    """Reads only the files whose stamps differ from those in `old`."""
    old = old or _NEVER_SEEN
    stamps = [found.settled(stamp_of(status)) for status in statuses]
    listing = Listing((), key, names, stamps, whole=not visit.left_out)
    _ask_git(visit, listing, statuses, old)
    matched, tracked = set(listing.matched), visit.tracked
    old_stamps = dict(zip(old.names, old.stamps, strict=True))
    for place, (name, status) in enumerate(zip(names, statuses, strict=True)):
        path, is_folder = visit.folder + name, stat.S_ISDIR(status.st_mode)
        is_matched = visit.matched or name in matched
        if name == ".git" or path in found.apart:
            listing.entries[name] = Entry("apart")
            continue
        if is_folder:
            listing.entries[name] = Entry("folder")  # Sealing says what it holds.
            listing.folders.append((name, place, is_matched))
            continue
        ignored, was = is_matched and name not in tracked, old.entries.get(name)
        if was and was.has_content and old_stamps[name] == stamp_of(status):
            entry = was
        elif found.indexed and (oid := found.indexed.blob_of(visit.folder, name, status)):
            entry = file_entry(status, oid)
            found.files_read += 1
        else:
            if status.st_nlink > 1 and not (was and was.inode == status.st_ino):
                found.need_whole()  # The folder of the file's other name has had no event.
            entry = _read(found, visit, listing, name, status, ignored)
        if entry.ignored != ignored:
            entry = replace(entry, ignored=ignored)
        listing.entries[name] = entry
        if ignored and entry != was:
            found.rewritten.append(path)
        if is_secret(name):
            listing.secrets.append(name)
        if not entry.known:
            listing.omitted.append(name)
        elif ignored:
            listing.ignored_size += status.st_size
        elif name not in tracked:
            listing.size += status.st_size
    return listing


def statuses_in(folder: str, names: list[str]) -> tuple[list[str], list[os.stat_result]]:
    """Without the names that have gone since they were listed."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(FileNotFoundError):
            return names, [os.lstat(name, dir_fd=descriptor) for name in names]
        present = {}
        for name in names:
            with suppress(FileNotFoundError):
                present[name] = os.lstat(name, dir_fd=descriptor)
        return list(present), list(present.values())
    finally:
        os.close(descriptor)


def mark_from(stamp: Stamp) -> str:
    """The same as `mark_of` gives."""
    _, modified, size, inode, _ = stamp
    return f"{size}-{modified}-{inode}"


def _ask_git(visit: Visit, listing: Listing, statuses: list[os.stat_result], old: Listing) -> None:
    if visit.matched or not visit.rules:
        return
    tracked = visit.tracked
    is_folder = {name: stat.S_ISDIR(status.st_mode) for name, status in zip(listing.names, statuses, strict=True)}
    asked = [name for name in listing.names if is_folder[name] or name not in tracked]  # No rule hides a tracked file.
    listing.question = digest(visit.rules, "".join("d" if is_folder[name] else "-" for name in asked), *asked)
    if listing.question == old.question:
        listing.matched = old.matched
        return
    try:
        listing.matched = visit.repository.matching(visit.folder, asked)
    except OSError:
        # With no answer nothing counts as ignored, which only covers more. The next scan asks again.
        listing.key = listing.question = ""


def _read(found: Pass, visit: Visit, listing: Listing, name: str, status: os.stat_result, ignored: bool) -> Entry:
    largest = found.limits.file_bytes
    used = found.size[ignored] + (listing.ignored_size if ignored else listing.size)
    if name in visit.tracked:
        largest = sys.maxsize
    elif name in found.pinned.get(visit.folder, ()):
        largest = LARGEST_NAMED_FILE
    elif visit.left_out:
        return left_out(visit.left_out, status)
    elif status.st_size <= largest and used + status.st_size > found.limits.total_bytes:
        found.need_whole()  # What is cut off depends on all that comes before it.
        return left_out("capped", status)
    found.check()
    found.files_read += 1
    entry = read_entry(found.objects, visit.folder + name, status, largest)
    if found.indexed and entry.known:
        found.indexed.confirm(visit.folder, name, status, entry.oid)
    found.bytes_read += status.st_size if entry.known else 0
    return entry
