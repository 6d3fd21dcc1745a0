"""A snapshot of whole folders. It reads only the files that have changed.

A whole scan finds those with one `lstat` a file. With a watcher, a scan visits only the folders in which something has
happened, and takes over the rest from the scan before.
"""

from __future__ import annotations

import os
import stat
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from deeppilot.workspace.checkpoints import indexed
from deeppilot.workspace.checkpoints.blind_spots import files_to_check
from deeppilot.workspace.checkpoints.coverage import Limits, can_be_rebuilt
from deeppilot.workspace.checkpoints.entries import ABSENT, Entry, Kind, parents
from deeppilot.workspace.checkpoints.folders import Pass, Seen, UnsureError, Visit, list_folder, mark_from, statuses_in
from deeppilot.workspace.checkpoints.ignores import Repository, digest, read_rules
from deeppilot.workspace.checkpoints.listings import Listing, load_listings, save_listings, stamp_of
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.watching import Watching
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.walking import wait_for_short_walk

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
    names_met: int = 0
    """Those in the folders that it visited."""


class Scanner:
    def __init__(
        self, workspace: Workspace, limits: Limits, rebuildable: Collection[str] = (), watch_from: int | None = None
    ) -> None:
        self.watching = Watching(watch_from)
        self._workspace = workspace
        self._limits = limits
        self._rebuildable = rebuildable
        # Our own folders are never entered, nor is the root a second time from an added folder above it.
        home = workspace.home
        self._apart = {str(path) for path in (home.config, home.state, workspace.state.parent, workspace.root)}
        self._repositories: dict[str, Repository] = {}
        self._listings: dict[str, Listing] = {}
        self._latest: Pass | None = None
        self._doubts = self._doubts_settled = 0
        self.is_worth_saving = False
        """Whether much has been read since the last `save`."""
        self._generation = ""
        self._busy = threading.Lock()

    @property
    def has_scanned(self) -> bool:
        return self._latest is not None

    @property
    def is_in_doubt(self) -> bool:
        return self._doubts != self._doubts_settled

    def doubt(self) -> None:
        """The next scan that starts is a whole one."""
        self._doubts += 1

    def scan(self, objects: Objects, edited: Iterable[str], stop: threading.Event, whole: bool = True) -> Survey:
        """The absolute paths in `edited` are covered even in a folder that can be rebuilt."""
        pinned: dict[str, set[str]] = {}
        for part in {part for path in edited for part in (*parents(path), path)}:
            folder, _, name = part.rpartition("/")
            pinned.setdefault(f"{folder}/", set()).add(name)
        with self._busy:
            self._recall(objects)
            doubts, tops = self._doubts, tuple(os.path.join(top, "") for top in self._tops())
            new_pass = partial(Pass, objects, stop, self._limits, self._apart, pinned)
            if self.watching.listen(tops) and self._latest and not (whole or self.is_in_doubt):
                with suppress(UnsureError):
                    found = new_pass()
                    return self._run(found, self._build_on(self._latest, found))
            survey = self._run(new_pass(), None)
            self._doubts_settled = doubts
            return survey

    def save(self, objects: Objects) -> None:
        """Lets a later run start from here."""
        with self._busy:
            self.is_worth_saving = False
            if self._generation == objects.generation:
                save_listings(objects, self._listings)

    def close(self) -> None:
        with self._busy:
            self.watching.close()

    def _build_on(self, earlier: Pass, found: Pass) -> set[str]:
        """Returns the folders to visit."""
        for folder in earlier.repositories:
            self._repository(found, folder)
        to_visit = self.watching.folders_to_visit(earlier, found)
        if to_visit is None or self._is_near_limit(earlier):
            raise UnsureError
        found.build_on(earlier)
        return to_visit

    def _is_near_limit(self, found: Pass) -> bool:
        """Which folders are cut off depends on all that come before them."""
        return max(found.names.values(), default=0) + found.most_names > self._limits.names

    def _run(self, found: Pass, to_visit: set[str] | None) -> Survey:
        try:
            tops = {self._workspace.display(top): self._scan_top(found, top, to_visit) for top in self._tops()}
        finally:
            found.indexed = None  # It is large, and the pass is kept.
            for repository in self._repositories.values():
                repository.close()
        if self._is_near_limit(found):
            found.need_whole()
        found.objects.flush()
        self._latest = found
        self._listings = {folder: seen.listing for folder, seen in found.seen.items() if seen.listing}
        self.watching.taken_in(found)
        if found.files_read >= _WORTH_SAVING or found.bytes_read >= _BYTES_WORTH_SAVING + 100 * found.all_names:
            self.is_worth_saving = True
        return _survey(found, tops)

    def _tops(self) -> list[Path]:
        root, added = self._workspace.root, set(self._workspace.added)
        others = [top for top in added if not any(top.is_relative_to(outer) for outer in (root, *(added - {top})))]
        return [root, *sorted(others)]

    def _scan_top(self, found: Pass, top: Path, to_visit: set[str] | None) -> Entry:
        try:
            status = top.stat()
        except FileNotFoundError:
            found.need_whole()
            return ABSENT
        folder = os.path.join(top, "")
        repository = self._repository(found, folder)
        is_first_scan = top == self._workspace.root and repository.exists and not self._listings
        if is_first_scan and sum(map(len, found.repositories[folder].tracked.values())) > indexed.WORTH_ASKING:
            found.indexed = indexed.IndexedBlobs(found.objects, repository)
        # Breadth first, so that a limit cuts off what lies deepest.
        visits = [Visit(folder, stamp_of(status), repository, repository.rules, is_top=True)]
        for visit in visits:
            wait_for_short_walk()
            found.check()
            were_below = found.remove(visit.folder)
            below = self._visit(found, visit)
            if to_visit is not None:
                gone = list(set(were_below).difference(each.folder for each in below))
                for path in gone:
                    gone += found.remove(path)
                below = [each for each in below if each.folder in to_visit or not _is_as_before(found, each)]
            visits += below
        for visit in reversed(visits):
            if listing := found.seen[visit.folder].listing:
                _seal(found, visit.folder, listing)
        return _entry_of(found.seen[folder])

    def _visit(self, found: Pass, visit: Visit) -> list[Visit]:
        folder, old = visit.folder, self._listings.get(visit.folder)
        seen = Seen(visit, self.watching.watch(folder, found.names_met))
        try:
            names = self._names(seen, old)
            seen.holds_git = ".git" in names
            visit = self._enter(found, visit, names)
            if visit.left_out and old and not old.whole:
                # What was covered stays so, or a command could hide its work on a file by untracking it.
                covered = {name for name, entry in old.entries.items() if entry.known}
                found.pinned.setdefault(folder, set()).update(covered.difference(visit.tracked))
            if visit.left_out and not (visit.tracked or found.pinned.get(folder)):
                seen.missed = Entry(visit.left_out, mark=mark_from(visit.stamp), ignored=visit.ignored)
                found.add(seen)
                return []
            names, statuses = statuses_in(folder, names)
        except OSError:
            seen.missed, seen.watch = Entry("unreadable", mark=mark_from(visit.stamp)), 0
            found.add(seen)
            return []
        stamps = list(map(stamp_of, statuses))
        key = visit.key(found.pinned.get(folder, ()))
        if old and old.key == key and old.stamps == stamps and old.names == names:
            listing = replace(old) if old.folders else old  # Sealing changes it, and this scan may yet fail.
        else:
            listing = list_folder(found, visit, key, names, statuses, old)
        listing.stamp = found.settled(visit.stamp)
        seen.listing, seen.ignored = listing, visit.ignored
        seen.untracked_names = max(len(names) - len(visit.tracked), 0)
        seen.watch = seen.watch if listing.key else 0  # Git gave no answer, and is to be asked again.
        seen.to_check = files_to_check(folder, listing) if seen.watch else []
        found.add(seen)
        found.names_met += len(names)
        return [visit.below(name, stamps[place], matched) for name, place, matched in listing.folders]

    def _names(self, seen: Seen, old: Listing | None) -> list[str]:
        """The folder's stamp is older than a new watch, so a name may have come between the two."""
        earlier = self._latest and self._latest.seen.get(seen.visit.folder)
        has_new_watch = seen.watch and not (earlier and earlier.watch == seen.watch)
        if old and old.stamp == seen.visit.stamp and not has_new_watch:
            return old.names
        return sorted(os.listdir(seen.visit.folder))

    def _enter(self, found: Pass, visit: Visit, names: list[str]) -> Visit:
        """Takes in what the folder's own names say: a repository, rules, or a reason to leave it out."""
        if ".git" in names and not visit.is_top:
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
            was_covered = self.has_scanned and old is not None and old.whole
            relative = path.removeprefix(f"{self._workspace.root}/")
            if not was_covered and can_be_rebuilt(relative, names, visit.matched, self._rebuildable):
                return "rebuildable"
        if not self._limits.hidden and path.rpartition("/.")[0] == str(self._workspace.root) == os.path.dirname(path):
            return "capped"
        found.most_names = max(found.most_names, len(names))
        if found.names[visit.ignored] + len(names) > self._limits.names:
            found.need_whole()
            return "capped"
        return None

    def _repository(self, found: Pass, folder: str) -> Repository:
        if folder not in self._repositories:
            self._repositories[folder] = Repository(folder, found.objects.folder)
        if folder not in found.repositories:
            found.repositories[folder] = self._repositories[folder].refresh()
        return self._repositories[folder]

    def _recall(self, objects: Objects) -> None:
        """Starts from what an earlier run saved, and forgets whatever may have been freed since."""
        generation = objects.generation
        if generation == self._generation:
            return
        self._generation = generation
        self.doubt()
        doubted = {folder: listing.doubted() for folder, listing in self._listings.items()}
        self._listings = doubted or load_listings(objects)


def _is_as_before(found: Pass, visit: Visit) -> bool:
    return visit.folder in found.seen and found.seen[visit.folder].visit == visit


def _entry_of(seen: Seen) -> Entry:
    if seen.missed:
        return seen.missed
    assert seen.listing
    return Entry("folder", stat.S_IMODE(seen.visit.stamp[-1]), seen.listing.oid, ignored=seen.ignored)


def _seal(found: Pass, folder: str, listing: Listing) -> None:
    """Puts the listing in the store, now that those of its folders are there."""
    fresh = {}
    for name, _, _ in listing.folders:
        entry = _entry_of(found.seen[f"{folder}{name}/"])
        was = listing.entries[name]
        if entry != was or entry.ignored != was.ignored:
            fresh[name] = entry
    if fresh or not listing.oid:
        listing.entries = listing.entries | fresh
        listing.oid = found.objects.put_tree(listing.entries)


def _survey(found: Pass, tops: dict[str, Entry]) -> Survey:
    omitted, closed, secrets, repositories = {}, {}, {}, []
    for folder, seen in found.seen.items():
        if seen.holds_git:
            repositories.append(folder.rstrip("/"))
        if seen.missed:
            closed[folder.rstrip("/")] = seen.missed
        elif listing := seen.listing:
            for name in listing.omitted:
                omitted[folder + name] = listing.entries[name]
            for name in listing.secrets:
                secrets[folder + name] = listing.entries[name]
    # In the order of a whole scan, whichever folders this one visited.
    left_out = dict(sorted(omitted.items(), key=_by_depth) + sorted(closed.items(), key=_by_depth))
    return Survey(
        tops, left_out, frozenset(closed), secrets, tuple(sorted(repositories)), tuple(found.rewritten), found.names_met
    )


def _by_depth(item: tuple[str, Entry]) -> tuple[int, str]:
    return item[0].count("/"), item[0]
