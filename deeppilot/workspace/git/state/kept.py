"""The files of objects that checkpoints need, kept beside the store under the names that they have in a git folder.

A hard link is made at once and survives `rm` and `gc`, but not a write into the file. So what is quick to copy is
copied straight away, and the rest is linked first and copied in the background.
"""

from __future__ import annotations

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

from deeppilot.settings.places import private_folder
from deeppilot.workspace.checkpoints.borrowing import KeptCopies
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.git.state import object_files
from deeppilot.workspace.git.state.git_folder import is_object_file
from deeppilot.workspace.git.state.stored import read_names, read_repository, read_state

LARGEST_COPY = 2 << 30
_COPIED_AT_ONCE = 512 << 20
_FILES_COPIED_AT_ONCE = 500
_SMALL = 1 << 20
_SPARE_DISK = 256 << 20


class Keeper:
    """Keeps the objects that one checkpoint finds."""

    def __init__(self, objects: Objects) -> None:
        self._folder = objects.kept_folder
        self._copied = self._files_copied = 0
        self._linked: list[str] = []

    def keep_all(self, git_folder: str, folder: str, names: Collection[str]) -> set[str]:
        """Keeps these files of one folder of objects, and returns those that it could not. OSError on a full disk."""
        if not names:
            return set()
        source, target = f"{git_folder}/{folder}", str(private_folder(self._folder / folder))
        linked = {name for name, _ in _inodes(source) & _inodes(target)}.intersection(names)
        self._linked += (f"{target}/{name}" for name in linked)
        names = set(names) - linked
        return {name for name in names if not self._keep(f"{source}/{name}", f"{target}/{name}")}

    def _keep(self, source: str, target: str) -> bool:
        """False when it cannot be read, or is too much to copy where no link can be made."""
        try:
            status = os.stat(source)
            with suppress(FileNotFoundError):
                kept = os.stat(target)
                if os.path.samestat(status, kept):  # An earlier run ended before it had copied this one.
                    self._linked.append(target)
                if kept.st_size:  # A power cut can leave an empty one.
                    return True
                os.unlink(target)
            is_one_of_many = self._files_copied >= _FILES_COPIED_AT_ONCE and "/objects/pack/" not in target
            is_quick = self._copied + status.st_size <= _COPIED_AT_ONCE and not is_one_of_many
            has_room = status.st_size < _SMALL or object_files.has_room(str(self._folder), status.st_size, _SPARE_DISK)
            if not (is_quick and has_room) and _link(source, target):
                self._linked.append(target)
                return True
            if self._copied + status.st_size > LARGEST_COPY:
                return False
            object_files.copy_file(source, target, 0o400)
            self._copied += status.st_size
            self._files_copied += 1
        except FileNotFoundError:
            return not os.path.exists(source)  # What git has just packed or pruned is no longer there to lose.
        except PermissionError:
            if os.access(source, os.R_OK):
                raise
            return False
        return True

    def copy_in_background(self) -> threading.Thread | None:
        if not self._linked:
            return None
        thread = threading.Thread(target=_replace_links, args=(self._linked,), name="git-objects", daemon=True)
        thread.start()
        return thread


@contextmanager
def keeping_ahead(objects: Objects, git_folder: str) -> Iterator[None]:
    """For a first scan. Objects are kept before it, so that it can borrow them; but many loose ones, beside it."""
    source, linker, folders = f"{git_folder}/objects", None, ["objects/pack"]
    # Names are spread evenly over the 256 folders.
    if 256 * len(_inodes(f"{source}/17")) > _FILES_COPIED_AT_ONCE:
        linker = _start_script("link", source, str(private_folder(objects.kept_folder / "objects")))
    else:
        folders += (f"objects/{byte:02x}" for byte in range(256))
    try:
        keeper = Keeper(objects)
        for folder in folders:
            keeper.keep_all(
                git_folder, folder, [name for name, _ in _inodes(f"{git_folder}/{folder}") if is_object_file(name)]
            )
        objects.notice_new_kept_files()
        yield
        if linker:
            linker.communicate()
    finally:
        if linker and linker.returncode is None:
            linker.kill()
            linker.communicate()


def forget_unused(objects: Objects, states: Iterable[str], borrowed: Iterable[str] = ()) -> None:
    """Deletes the kept files that none of these git states names, and that no `borrowed` blob needs.

    Only for a store opened `alone`.
    """
    if not objects.kept_folder.exists():
        return
    trees = {tree for state in set(states) if state for tree in read_state(objects, state).repositories.values()}
    lists = {pair for tree in trees for pair in read_repository(objects, tree).object_lists.items()}
    root = objects.kept_folder
    named = {f"{folder}/{name}" for folder, oid in lists for name in read_names(objects, oid)}
    needed = {f"{root}/{name}" for name in named | KeptCopies(root).files_needed(borrowed, named)}
    for folder, _, names in os.walk(root):
        for path in {f"{folder}/{name}" for name in names} - needed:
            with suppress(FileNotFoundError):
                os.unlink(path)


def _link(source: str, target: str) -> bool:
    try:
        os.link(source, target)
    except FileExistsError:  # Another session has just kept it.
        return True
    except OSError:
        return False
    return True


def _inodes(folder: str) -> set[tuple[str, int]]:
    """Each name with its inode, which the listing gives for nothing."""
    try:
        with os.scandir(folder) as entries:
            return {(entry.name, entry.inode()) for entry in entries if not entry.is_dir(follow_symlinks=False)}
    except OSError:
        return set()


def _replace_links(links: list[str]) -> None:
    if copier := _start_script("copy", str(LARGEST_COPY), str(_SPARE_DISK)):
        copier.communicate(b"".join(os.fsencode(path) + b"\0" for path in links))


def _start_script(*arguments: str) -> subprocess.Popen[bytes] | None:
    argv = [sys.executable, "-I", "-S", object_files.__file__, *arguments]
    try:
        return subprocess.Popen(
            argv,
            cwd="/",
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        logging.getLogger(__name__).warning("Git's objects could not be kept in the background", exc_info=error)
        return None
