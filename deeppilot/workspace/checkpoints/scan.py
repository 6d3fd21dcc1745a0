"""A snapshot of whole folders. Once warm it costs one `lstat` a file, and reads only what has changed."""

from __future__ import annotations

import os
import stat
import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from deeppilot.workspace.checkpoints.coverage import Limits, can_be_rebuilt
from deeppilot.workspace.checkpoints.entries import ABSENT, Entry, Kind, parents
from deeppilot.workspace.checkpoints.folders import Pass, Visit, list_folder, mark_from, stamp_of, statuses_in
from deeppilot.workspace.checkpoints.ignores import Repository, digest, read_rules
from deeppilot.workspace.checkpoints.listings import Listing, load_listings, save_listings
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.paths import Workspace

_WORTH_SAVING = 500  # Files read in one scan.
_BYTES_WORTH_SAVING = 8 << 20


@dataclass(frozen=True)
class Survey:
    """What one scan found. Paths are absolute, but for those of `tops`."""

    tops: dict[str, Entry] = field(default_factory=dict)
    """The workspace's folders."""
    omitted: dict[str, Entry] = field(default_factory=dict)
    closed_folders: frozenset[str] = frozenset()
    """The folders among `omitted`. They were not entered."""
    secrets: dict[str, Entry] = field(default_factory=dict)
    repositories: tuple[str, ...] = ()
    """The folders that hold a `.git`."""
    rewritten: tuple[str, ...] = ()
    """The ignored files that are new or changed since the scan before."""


class Scanner:
    def __init__(self, workspace: Workspace, limits: Limits, rebuildable: Collection[str] = ()) -> None:
        self._workspace = workspace
        self._limits = limits
        self._rebuildable = rebuildable
        # Our own folders are never entered, nor is the root a second time from an added folder above it.
        home = workspace.home
        self._apart = {str(path) for path in (home.config, home.state, workspace.state.parent, workspace.root)}
        self._repositories: dict[str, Repository] = {}
        self._listings: dict[str, Listing] = {}
        self._has_scanned = False
        self._generation = ""
        self._busy = threading.Lock()

    def scan(self, objects: Objects, edited: Iterable[str], stop: threading.Event) -> Survey:
        """The absolute paths in `edited` are covered even in a folder that can be rebuilt."""
        pinned: dict[str, set[str]] = {}
        for part in {part for path in edited for part in (*parents(path), path)}:
            folder, _, name = part.rpartition("/")
            pinned.setdefault(f"{folder}/", set()).add(name)
        with self._busy:
            self._recall(objects)
            found = Pass(objects, stop, self._limits, self._apart, pinned)
            try:
                tops = {self._workspace.display(top): self._scan_top(found, top) for top in self._tops()}
            finally:
                for repository in self._repositories.values():
                    repository.close()
            objects.flush()
            self._listings, self._has_scanned = found.listings, True
            if found.files_read >= _WORTH_SAVING or found.bytes_read >= _BYTES_WORTH_SAVING + 100 * found.all_names:
                save_listings(objects, self._listings)
            return _survey(found, tops)

    def _tops(self) -> list[Path]:
        root, added = self._workspace.root, set(self._workspace.added)
        others = [top for top in added if not any(top.is_relative_to(outer) for outer in (root, *(added - {top})))]
        return [root, *sorted(others)]

    def _scan_top(self, found: Pass, top: Path) -> Entry:
        try:
            status = top.stat()
        except FileNotFoundError:
            return ABSENT
        folder = os.path.join(top, "")
        repository = self._repository(found, folder)
        # Breadth first, so that a limit cuts off what lies deepest.
        visits = [Visit(folder, stamp_of(status), repository, repository.rules, is_top=True)]
        for visit in visits:
            found.check()
            visits += self._visit(found, visit)
        for visit in reversed(visits):
            if listing := found.listings.get(visit.folder):
                _seal(found, visit.folder, listing)
        return found.missed.get(folder) or Entry("folder", stat.S_IMODE(status.st_mode), found.listings[folder].oid)

    def _visit(self, found: Pass, visit: Visit) -> list[Visit]:
        folder, old = visit.folder, self._listings.get(visit.folder)
        try:
            names = old.names if old and old.stamp == visit.stamp else sorted(os.listdir(folder))
            visit = self._enter(found, visit, names)
            if visit.left_out and not (visit.tracked or found.pinned.get(folder)):
                found.missed[folder] = Entry(visit.left_out, mark=mark_from(visit.stamp), ignored=visit.ignored)
                return []
            names, statuses = statuses_in(folder, names)
        except OSError:
            found.missed[folder] = Entry("unreadable", mark=mark_from(visit.stamp))
            return []
        stamps = list(map(stamp_of, statuses))
        key = visit.key(found.pinned.get(folder, ()))
        if old and old.key == key and old.stamps == stamps and old.names == names:
            listing = replace(old) if old.folders else old  # Sealing changes it, and this scan may yet fail.
        else:
            listing = list_folder(found, visit, key, names, statuses, old)
        listing.stamp = found.settled(visit.stamp)
        found.add(visit, listing)
        return [visit.below(name, stamps[place], matched) for name, place, matched in listing.folders]

    def _enter(self, found: Pass, visit: Visit, names: list[str]) -> Visit:
        """Takes in what the folder's own names say: a repository, rules, or a reason to leave it out."""
        if ".git" in names:
            found.repositories.append(visit.folder)
            if not visit.is_top:
                repository = self._repository(found, visit.folder)
                visit = replace(visit, repository=repository, rules=repository.rules, matched=False)
        if ".gitignore" in names and visit.rules is not None:
            path = f"{visit.folder}.gitignore"
            # Git would wait for ever on a pipe of that name.
            is_pipe = Path(path).is_fifo()
            visit = replace(visit, rules=None if is_pipe else digest(visit.rules, visit.folder, read_rules(path)))
        reason = visit.left_out or self._reason_to_leave_out(found, visit, names)
        return replace(visit, left_out=reason) if reason else visit

    def _reason_to_leave_out(self, found: Pass, visit: Visit, names: list[str]) -> Kind | None:
        path = visit.folder[:-1]
        if not visit.is_top and (visit.matched or not visit.repository.exists):
            # What was covered stays so, or a command could hide its own work by adding a rule or a marker.
            old = self._listings.get(visit.folder)
            was_covered = self._has_scanned and old is not None and old.whole
            relative = path.removeprefix(f"{self._workspace.root}/")
            if not was_covered and can_be_rebuilt(relative, names, visit.matched, self._rebuildable):
                return "rebuildable"
        if not self._limits.hidden and path.rpartition("/.")[0] == str(self._workspace.root) == os.path.dirname(path):
            return "capped"
        if found.names[visit.ignored] + len(names) > self._limits.names:
            return "capped"
        return None

    def _repository(self, found: Pass, folder: str) -> Repository:
        if folder not in self._repositories:
            self._repositories[folder] = Repository(folder, found.objects.folder)
        self._repositories[folder].refresh()
        return self._repositories[folder]

    def _recall(self, objects: Objects) -> None:
        """Starts from what an earlier run saved, and forgets whatever may have been freed since."""
        generation = objects.generation
        if generation == self._generation:
            return
        self._generation = generation
        doubted = {folder: listing.doubted() for folder, listing in self._listings.items()}
        self._listings = doubted or load_listings(objects)


def _seal(found: Pass, folder: str, listing: Listing) -> None:
    """Puts the listing in the store, now that those of its folders are there."""
    fresh = {}
    for name, _, _ in listing.folders:
        below = f"{folder}{name}/"
        entry = found.missed.get(below)
        if entry is None:
            mode = stat.S_IMODE(found.modes[below])
            entry = Entry("folder", mode, found.listings[below].oid, ignored=below in found.ignored_folders)
        was = listing.entries[name]
        if entry != was or entry.ignored != was.ignored:
            fresh[name] = entry
    if fresh or not listing.oid:
        listing.entries = listing.entries | fresh
        listing.oid = found.objects.put_tree(listing.entries)


def _survey(found: Pass, tops: dict[str, Entry]) -> Survey:
    closed = {folder.rstrip("/"): entry for folder, entry in found.missed.items()}
    omitted, secrets = {}, {}
    for folder, listing in found.listings.items():
        for name in listing.omitted:
            omitted[folder + name] = listing.entries[name]
        for name in listing.secrets:
            secrets[folder + name] = listing.entries[name]
    repositories = tuple(folder.rstrip("/") for folder in found.repositories)
    return Survey(tops, omitted | closed, frozenset(closed), secrets, repositories, tuple(found.rewritten))
