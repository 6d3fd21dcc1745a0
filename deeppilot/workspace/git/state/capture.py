"""Takes git's state for a checkpoint. It starts no git, and when nothing has changed it reads no file.

That costs one `lstat` for each file of a git folder outside `objects`, and one for each folder inside it.
"""

from __future__ import annotations

import os
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.objects import Objects, check_stop
from deeppilot.workspace.git.state.git_folder import find_git_folder, holds_objects, is_kept, is_object_file
from deeppilot.workspace.git.state.kept import Keeper, keeping_ahead
from deeppilot.workspace.git.state.stored import GitState, Repository, write_names, write_repository, write_state

_LARGEST_FILE = 256 << 20
_SECOND = 1_000_000_000

Stamp = tuple[int, ...]


@dataclass(frozen=True)
class _Listing:
    """What a folder held."""

    stamp: Stamp
    names: tuple[str, ...]
    """What to look at: in a folder of objects, only the folders."""
    object_files: frozenset[str] = frozenset()
    object_list: str = ""
    not_kept: tuple[str, ...] = ()


@dataclass
class _Pass:
    """What one capture has found. Paths are absolute."""

    objects: Objects
    keeper: Keeper
    stop: threading.Event | None
    folders: dict[str, set[str]] = field(default_factory=dict)
    """Each git folder, with its worktrees that lie in the workspace."""
    started: int = field(default_factory=time.time_ns)
    files: dict[str, tuple[Stamp, Entry]] = field(default_factory=dict)
    listings: dict[str, _Listing] = field(default_factory=dict)
    not_kept: list[str] = field(default_factory=list)

    def settled(self, status: os.stat_result) -> Stamp:
        """Empty for what changed within a tick of the disk's clock, as it could change again and keep its stamp."""
        tick = _SECOND // 20 if status.st_ctime_ns % _SECOND else _SECOND * 21 // 10
        return _stamp(status) if status.st_ctime_ns + tick < self.started else ()


class GitCapture:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[str, tuple[Stamp, Entry]] = {}
        self._listings: dict[str, _Listing] = {}
        self._repositories: dict[str, tuple[Repository, str]] = {}
        self._generation = ""
        self._busy = threading.Lock()
        self.not_kept: tuple[str, ...] = ()
        """The absolute paths of the files that the last capture had to leave out."""
        self.copying: threading.Thread | None = None

    def take(
        self,
        objects: Objects,
        checkouts: Iterable[str | Path],
        git_folders: Iterable[str] = (),
        stop: threading.Event | None = None,
    ) -> str:
        """The state of the repositories of `checkouts`, the folders that hold a `.git`. OSError when the store fails.

        `git_folders` adds some by the paths that a `GitState` gives them.
        """
        with self._busy:
            if self._generation != objects.generation:
                self._generation, self._files, self._listings = objects.generation, {}, {}
                self._repositories = dict.fromkeys(self._repositories, (Repository(), ""))
            found = _Pass(objects, Keeper(objects), stop)
            pointers = self._find(found, checkouts)
            # A git folder stays in view when a command breaks it, or removes the `.git` that led there.
            for path in (*self._repositories, *git_folders):
                found.folders.setdefault(os.path.join(self._root, path), set())
            repositories: dict[str, tuple[Repository, str]] = {}
            while waiting := sorted(found.folders.keys() - repositories.keys()):  # Each may bring submodules.
                repositories |= {folder: self._repository(found, folder) for folder in waiting}
            objects.flush()
            objects.notice_new_kept_files()
            self._repositories = {folder: taken for folder, taken in repositories.items() if taken[1]}
            self._files, self._listings, self.not_kept = found.files, found.listings, tuple(found.not_kept)
            self.copying = found.keeper.copy_in_background() or self.copying
            trees = {self._shown(folder): tree for folder, (_, tree) in self._repositories.items()}
            return write_state(objects, GitState(trees, pointers))

    @contextmanager
    def ahead_of_first_scan(self, objects: Objects) -> Iterator[None]:
        """Starts on the objects and the index of the workspace's own repository. `take` has to follow."""
        if not (folder := find_git_folder(str(self._root))):
            yield
            return
        with keeping_ahead(objects, folder.path), ThreadPoolExecutor(1, "git-index") as worker:
            # A large index is compressed on another core. Should that fail, `take` tries again and reports it.
            own = Objects(objects.folder)
            worker.submit(lambda: own.put(_read(os.path.join(folder.path, folder.worktree, "index"))))
            yield
        objects.bytes_written += own.bytes_written

    def _find(self, found: _Pass, checkouts: Iterable[str | Path]) -> dict[str, Entry]:
        """Notes the git folders, and returns the `.git`s that only point to one."""
        pointers = {}
        for checkout in map(os.path.normpath, checkouts):
            path = os.path.join(checkout, ".git")
            status = _status(path)
            if status and not stat.S_ISDIR(status.st_mode) and (entry := self._file(found, path, status)):
                pointers[self._shown(path)] = entry
            folder = find_git_folder(checkout)
            # One that lies in the workspace under another name is covered as ordinary files.
            if folder and (os.path.isabs(self._shown(folder.path)) or ".git" in Path(self._shown(folder.path)).parts):
                found.folders.setdefault(folder.path, set()).add(folder.worktree)
        return pointers

    def _repository(self, found: _Pass, folder: str) -> tuple[Repository, str]:
        top = _status(folder)
        if not (top and stat.S_ISDIR(top.st_mode)):
            return Repository(), ""
        files, object_lists, missed = {".": Entry("folder", stat.S_IMODE(top.st_mode))}, {}, len(found.not_kept)
        waiting = [("", top)]
        for parent, parent_status in waiting:
            check_stop(found.stop)
            listing = self._list(found, folder, parent, parent_status)
            if listing.object_files:
                object_lists[parent] = listing.object_list
            for name in listing.names:
                path = f"{folder}/{name}"
                status = _status(path)
                if status is None:
                    continue
                if not stat.S_ISDIR(status.st_mode):
                    if entry := self._file(found, path, status):
                        files[name] = entry
                elif "modules/" in name and (path in found.folders or _is_submodule(name, path)):
                    found.folders.setdefault(path, set())
                else:
                    files[name] = Entry("folder", stat.S_IMODE(status.st_mode))
                    waiting.append((name, status))
        worktrees = tuple(sorted(found.folders[folder]))
        repository = Repository(files, object_lists, worktrees, complete=len(found.not_kept) == missed)
        earlier, tree = self._repositories.get(folder, (None, ""))
        return repository, tree if repository == earlier else write_repository(found.objects, repository)

    def _list(self, found: _Pass, folder: str, name: str, status: os.stat_result) -> _Listing:
        path = f"{folder}/{name}"
        listing = self._listings.get(path)
        if not listing or listing.stamp != _stamp(status):
            try:
                with os.scandir(path) as scan:
                    is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in scan}
            except OSError:
                found.not_kept.append(path)
                return _Listing((), ())
            if holds_objects(name):
                listing = self._keep_objects(found, folder, name, is_folder, found.settled(status))
            else:
                names = (os.path.join(name, base) for base in is_folder)
                listing = _Listing(found.settled(status), tuple(filter(is_kept, names)))
        found.listings[path] = listing
        found.not_kept += listing.not_kept
        return listing

    def _keep_objects(self, found: _Pass, folder: str, name: str, is_folder: dict[str, bool], stamp: Stamp) -> _Listing:
        earlier = self._listings.get(f"{folder}/{name}", _Listing((), ())).object_files
        present = {base for base in is_folder if not is_folder[base] and is_object_file(base)}
        missed = found.keeper.keep_all(folder, name, present - earlier)
        kept = frozenset(present - missed)
        below = (f"{name}/{base}" for base in is_folder if is_folder[base])
        not_kept = tuple(f"{folder}/{name}/{base}" for base in missed)
        return _Listing(stamp, tuple(filter(is_kept, below)), kept, write_names(found.objects, kept), not_kept)

    def _file(self, found: _Pass, path: str, status: os.stat_result) -> Entry | None:
        known = self._files.get(path)
        if known and known[0] == _stamp(status):
            found.files[path] = known
            return known[1]
        is_link = stat.S_ISLNK(status.st_mode)
        if not (is_link or stat.S_ISREG(status.st_mode)):
            return None
        try:
            data = os.fsencode(os.readlink(path)) if is_link else _read(path)
        except FileNotFoundError:
            return None
        except OSError:
            found.not_kept.append(path)
            return None
        oid = found.objects.put(data)
        entry = Entry("link", oid=oid) if is_link else Entry("file", stat.S_IMODE(status.st_mode), oid)
        found.files[path] = found.settled(status), entry
        return entry

    def _shown(self, path: str) -> str:
        return path.removeprefix(os.path.join(self._root, ""))


def _is_submodule(name: str, path: str) -> bool:
    inside = name.startswith("modules/") or (name.startswith("worktrees/") and name.split("/")[2:3] == ["modules"])
    return inside and os.path.isfile(f"{path}/HEAD")


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode


def _read(path: str) -> bytes:
    # It may have become a link or a pipe since it was looked at.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST_FILE:
            raise OSError(f"{path} is too large")
        return file.read() or b""
