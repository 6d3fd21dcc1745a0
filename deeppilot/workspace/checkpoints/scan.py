"""A snapshot of whole folders. Once warm it costs one `lstat` a file, and reads only what has changed."""

from __future__ import annotations

import os
import stat
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path

from deeppilot.workspace.checkpoints.entries import Entry, parents
from deeppilot.workspace.checkpoints.ignores import Repositories, Rules
from deeppilot.workspace.checkpoints.listings import Listing, Stamp, load_listings, save_listings
from deeppilot.workspace.checkpoints.objects import CheckpointError, Objects
from deeppilot.workspace.checkpoints.reading import left_out, read_entry
from deeppilot.workspace.paths import Workspace, is_secret

_stamp = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")
_SECOND = 1_000_000_000
_WORTH_SAVING = 500  # Files read in one scan.


@dataclass(frozen=True)
class Limits:
    file_bytes: int = 32 << 20
    total_bytes: int = 2 << 30
    names: int = 200_000
    hidden: bool = True
    """Whether folders at the top whose names start with a dot are covered."""


_HOME_LIMITS = Limits(total_bytes=200 << 20, names=20_000, hidden=False)


def limits_for(root: Path) -> Limits:
    """A home folder is no project: it is huge, and its hidden folders hold credentials."""
    return _HOME_LIMITS if Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(root) else Limits()


@dataclass(frozen=True)
class _Visit:
    folder: str
    """Absolute, and ending in `/`."""
    stamp: Stamp
    rules: Rules
    ignored: bool = False


@dataclass
class _Pass:
    """What one scan has found so far."""

    objects: Objects
    stop: threading.Event
    started: int = field(default_factory=time.time_ns)
    listings: dict[str, Listing] = field(default_factory=dict)
    missed: dict[str, Entry] = field(default_factory=dict)
    names: int = 0
    size: int = 0
    files_read: int = 0

    def settled(self, stamp: Stamp) -> Stamp:
        """A file changed within a tick of the disk's clock could change again and keep its stamp."""
        tick = _SECOND // 20 if stamp[0] % _SECOND else _SECOND * 21 // 10
        return stamp if stamp[0] + tick < self.started else ()

    def check(self) -> None:
        if self.stop.is_set():
            raise CheckpointError("The snapshot was interrupted.")


class Scanner:
    def __init__(self, workspace: Workspace, limits: Limits) -> None:
        self._workspace = workspace
        self._limits = limits
        # Our own folders are never entered, nor is the root a second time from an added folder above it.
        home = workspace.home
        self._closed = {str(path) for path in (home.config, home.state, workspace.state.parent, workspace.root)}
        self._repositories = Repositories()
        self._listings: dict[str, Listing] = {}
        self._generation = ""
        self._busy = threading.Lock()

    def scan(
        self, objects: Objects, edited: Iterable[str], stop: threading.Event
    ) -> tuple[dict[str, Entry], dict[str, Entry]]:
        """The workspace's folders, and what was left out of them. The absolute paths in `edited` are always covered."""
        pinned: dict[str, set[str]] = {}
        for part in {part for path in edited for part in (*parents(path), path)}:
            folder, _, name = part.rpartition("/")
            pinned.setdefault(f"{folder}/", set()).add(name)
        with self._busy:
            self._recall(objects)
            found = _Pass(objects, stop)
            tops = {self._workspace.display(top): self._scan_top(found, top, pinned) for top in self._tops()}
            objects.flush()
            self._listings = found.listings
            if found.files_read >= _WORTH_SAVING:
                save_listings(objects, self._listings)
            omitted = {
                folder + name: listing.entries[name]
                for folder, listing in found.listings.items()
                for name in listing.omitted
            }
            return tops, omitted | {folder.rstrip("/"): entry for folder, entry in found.missed.items()}

    def _tops(self) -> list[Path]:
        root, added = self._workspace.root, set(self._workspace.added)
        others = [top for top in added if not any(top.is_relative_to(outer) for outer in (root, *(added - {top})))]
        return [root, *sorted(others)]

    def _scan_top(self, found: _Pass, top: Path, pinned: dict[str, set[str]]) -> Entry:
        try:
            status = top.stat()
        except FileNotFoundError:
            return Entry("absent")
        # Breadth first, so that a limit cuts off what lies deepest.
        visits = [_Visit(os.path.join(top, ""), _stamp(status), Rules())]
        for visit in visits:
            found.check()
            visits += self._visit(found, visit, pinned.get(visit.folder, set()))
        for visit in reversed(visits):
            if listing := found.listings.get(visit.folder):
                self._seal(found, visit.folder, listing)
        return self._folder_entry(found, visits[0].folder, status.st_mode)

    def _visit(self, found: _Pass, visit: _Visit, pinned: set[str]) -> list[_Visit]:
        folder, old = visit.folder, self._listings.get(visit.folder)
        try:
            names = old.names if old and old.stamp == visit.stamp else sorted(os.listdir(folder))
            if found.names + len(names) > self._limits.names:
                found.missed[folder] = Entry("capped")
                return []
            names, statuses = _statuses(folder, names)
        except OSError:
            found.missed[folder] = Entry("unreadable")
            return []
        rules, ignored = visit.rules, visit.ignored
        if ".git" in names:
            rules, ignored = self._repositories.rules(folder), False
        if ".gitignore" in names:
            rules = rules.with_file(folder, f"{folder}.gitignore")
        key = f"{rules.key} {ignored} {sorted(pinned) if pinned else ''}"
        stamps: list[Stamp] = list(map(_stamp, statuses))
        if old and old.key == key and old.stamps == stamps and old.names == names:
            listing = replace(old) if old.folders else old  # Sealing changes it, and this scan may yet fail.
        else:
            listing = Listing((), key, names, list(map(found.settled, stamps)))
            self._fill(found, _Visit(folder, visit.stamp, rules, ignored), listing, statuses, pinned)
        listing.stamp = found.settled(visit.stamp)
        found.listings[folder] = listing
        found.names += len(names)
        found.size += listing.size
        return [_Visit(f"{folder}{name}/", stamps[place], rules, flag) for name, place, flag in listing.folders]

    def _fill(
        self, found: _Pass, visit: _Visit, listing: Listing, statuses: list[os.stat_result], pinned: set[str]
    ) -> None:
        old = self._listings.get(visit.folder) or Listing((), "", [], [])
        old_stamps = dict(zip(old.names, old.stamps, strict=True))
        for place, (name, status) in enumerate(zip(listing.names, statuses, strict=True)):
            path, was, is_folder = visit.folder + name, old.entries.get(name), stat.S_ISDIR(status.st_mode)
            # What was covered stays so, or a command could hide its own work by adding to .gitignore.
            covered = was is not None and was.known
            ignored = visit.ignored or visit.rules.match(path, is_folder)
            unwanted = ignored and path not in visit.rules.tracked
            secret = not is_folder and is_secret(name)
            excepted = (unwanted or secret) and (name in pinned or (covered and not secret))
            if name == ".git" or path in self._closed:
                entry = Entry("ignored")
            elif is_folder and self._is_private(visit.folder, name):
                entry = Entry("capped")
            elif (unwanted or secret) and not excepted:
                entry = left_out("secret" if secret else "ignored", status)
            elif was and was.has_content and old_stamps[name] == _stamp(status):
                entry = was
            elif not is_folder and self._is_full(found.size + listing.size, status.st_size):
                entry = left_out("capped", status)
            else:
                found.check()
                found.files_read += 1
                entry = read_entry(found.objects, path, status, self._limits.file_bytes)
            listing.entries[name] = entry
            listing.excepted |= excepted
            if entry.kind == "folder":
                listing.folders.append((name, place, ignored))
            elif entry.known:
                listing.size += status.st_size
            elif name != ".git":
                listing.omitted.append(name)

    def _is_private(self, folder: str, name: str) -> bool:
        return not self._limits.hidden and name.startswith(".") and Path(folder) == self._workspace.root

    def _is_full(self, used: int, size: int) -> bool:
        return size <= self._limits.file_bytes and used + size > self._limits.total_bytes

    def _seal(self, found: _Pass, folder: str, listing: Listing) -> None:
        fresh = {}
        for name, place, _ in listing.folders:
            mode = listing.stamps[place][-1] if listing.stamps[place] else listing.entries[name].mode
            entry = self._folder_entry(found, f"{folder}{name}/", mode)
            if entry != listing.entries[name]:
                fresh[name] = entry
        if fresh or not listing.oid:
            listing.entries = listing.entries | fresh
            listing.oid = found.objects.put_tree(listing.entries)

    def _folder_entry(self, found: _Pass, folder: str, mode: int) -> Entry:
        return found.missed.get(folder) or Entry("folder", stat.S_IMODE(mode), found.listings[folder].oid)

    def _recall(self, objects: Objects) -> None:
        """Starts from what an earlier run saved, and forgets whatever may have been freed since."""
        if self._generation == (generation := objects.generation):
            return
        self._generation = generation
        doubted = {folder: listing.doubted() for folder, listing in self._listings.items()}
        self._listings = doubted or load_listings(objects)


def _statuses(folder: str, names: list[str]) -> tuple[list[str], list[os.stat_result]]:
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
