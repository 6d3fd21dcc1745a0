"""Short-lived copies that the sandbox shows at the workspace's own path, so that nothing in them has to be changed."""

from __future__ import annotations

import os
import shutil
import subprocess
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from deeppilot.workspace.checkpoints.coverage import MARKERS
from deeppilot.workspace.copies.original import CACHES, Original
from deeppilot.workspace.copies.tree import copy_tree, remove_tree, temporary_folder
from deeppilot.workspace.locks import FileLock
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.sandbox.finding_secrets import Discovery
from deeppilot.workspace.sandbox.layout import PACKAGE_FOLDERS

_FEW_NAMES = 200
_FEW_BYTES = 8 << 20
_MOST_IGNORED_NAMES = 20_000
_MOST_IGNORED_BYTES = 256 << 20
_MOST_BORROWED = 200
_ABANDONED_SECONDS = 60


@contextmanager
def folder_for_copies(workspace: Workspace) -> Iterator[Path]:
    """In the state folder, which the sandbox hides, so that none sees another. It clears what a power cut left."""
    parent = workspace.state / "copies"
    for old in parent.glob("*"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                with FileLock(old / "lock", wait=0):
                    remove_tree(old)
    with temporary_folder("", parent) as folder, FileLock(folder / "lock"):
        yield folder


def make_mounted_copies(
    workspace: Workspace, folder: Path, count: int, rebuildable: Collection[str], bwrap: str, stop: threading.Event
) -> tuple[list[Workspace], list[str]]:
    """They all hold the same files. Also returns the paths that could not be read."""
    original = Original(workspace, rebuildable)
    may_borrow, borrowed = _can_overlay(bwrap, folder), list[str]()

    def choose(inner: str, names: list[str]) -> list[str] | None:
        if original.is_never_copied(inner):
            return None
        if may_borrow and len(borrowed) < _MOST_BORROWED and _is_bulky(original, inner, names):
            borrowed.append(inner)
            return [name for name in names if name in MARKERS]  # By these, checkpoints still know to leave it out.
        return names

    roots = [folder / str(number) / workspace.root.name for number in range(1, count + 1)]
    unreadable = copy_tree(workspace.root, roots[0], choose, stop).unreadable
    _copy_secrets(workspace.root, roots[0], borrowed)
    for root in roots[1:]:  # From the first, as the user may be saving a file meanwhile.
        copy_tree(roots[0], root, lambda _, names: names, stop)
    shared = replace(workspace, saved_in=workspace.state, copy_of=workspace.root, borrowed=tuple(borrowed))
    return [replace(shared, root=root) for root in roots], unreadable


def changed_since(copy: Workspace, folders: Iterable[str], since: float) -> list[str]:
    """Those of these absolute folders in which more than a cache has been written since that Unix time."""

    def has_changed(folder: str) -> bool:
        for above, inner, files in os.walk(folder):
            inner[:] = [name for name in inner if name not in (*CACHES, ".cache")]
            with suppress(OSError):
                if any(os.lstat(os.path.join(above, name)).st_ctime > since for name in files):
                    return True
        return False

    wanted = (folder for folder in sorted(folders) if os.path.basename(folder) not in CACHES)
    return [copy.display(Path(folder)) for folder in wanted if has_changed(folder)]


def _is_bulky(original: Original, folder: str, names: list[str]) -> bool:
    if folder in (".git/objects", ".git/lfs") or original.can_be_rebuilt(folder, names):
        return original.holds_more(folder, names=_FEW_NAMES, size=_FEW_BYTES)
    return original.is_ignored(folder) and original.holds_more(
        folder, names=_MOST_IGNORED_NAMES, size=_MOST_IGNORED_BYTES
    )


def _copy_secrets(original: Path, copy: Path, borrowed: Iterable[str]) -> None:
    """The sandbox hides the secret files that it finds in the copy. It would not find those in a borrowed folder."""
    tops = [original / name for name in borrowed if os.path.basename(name) not in PACKAGE_FOLDERS]
    for path in Discovery().search(tops, ())[0]:
        if path.name != ".git" and path.is_file():
            target = copy / path.relative_to(original)
            target.parent.mkdir(parents=True, exist_ok=True)
            with suppress(PermissionError):
                shutil.copy2(path, target, follow_symlinks=False)


def _can_overlay(bwrap: str, folder: Path) -> bool:
    """It takes bubblewrap 0.11, Linux 5.11, and a file system that allows it. Without, all is copied."""
    with temporary_folder("trial-", folder) as trial:
        lower, upper, work = (trial / name for name in ("lower", "upper", "work"))
        for each in (lower, upper, work):
            each.mkdir()
        argv: list[str | Path] = [bwrap, "--unshare-user", "--dev-bind", "/", "/", "--overlay-src", lower]
        argv += ["--overlay", upper, work, upper, "/bin/sh", "-c", ":"]
        with suppress(OSError, subprocess.TimeoutExpired):
            return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=10).returncode == 0
    return False
