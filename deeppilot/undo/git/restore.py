"""Carries out a plan. It starts no git, so no hook runs and it works where git cannot.

Objects go in first and HEAD last, so a restore that is cut short can be run again.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.undo.git.plans import RepositoryPlan
from deeppilot.workspace.checkpoints.entries import Entry, parents
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.git.state.git_folder import role_of
from deeppilot.workspace.git.state.object_files import copy_file

_LOCKED_ROLES = ("refs", "index", "config")


class GitRestoreError(Exception):
    """The message is for the user."""


def check_plan(objects: Objects, root: Path, plans: Sequence[RepositoryPlan]) -> None:
    """GitRestoreError if a repository has changed since the plan, or git is at work in it."""
    for plan in plans:
        for name in _changed(plan):
            path = _path(root, plan, name)
            if role_of(name) in _LOCKED_ROLES and os.path.lexists(f"{path}.lock"):
                raise GitRestoreError(Phrase("git.locked", path=f"{path}.lock"))
            _check_file(objects, path, plan.now.get(name), plan.wanted.get(name))
            if (entry := plan.wanted.get(name)) and entry.has_content:
                objects.get(entry.oid)  # Damage is found before anything is touched.


def restore_git(objects: Objects, root: Path, plans: Sequence[RepositoryPlan]) -> None:
    """GitRestoreError at the first thing that fails."""
    # What is removed goes from the inside out, and what comes back from the outside in.
    removals = sorted((plan for plan in plans if not plan.wanted), key=lambda plan: plan.path, reverse=True)
    for plan in (*removals, *(plan for plan in plans if plan.wanted)):
        try:
            _restore(objects, root, plan)
        except OSError as error:
            raise GitRestoreError(Phrase("git.restore_failed", path=plan.path, cause=str(error))) from error


def _restore(objects: Objects, root: Path, plan: RepositoryPlan) -> None:
    changed = _changed(plan)
    for name in sorted(plan.wanted, key=lambda name: (name != ".", name)):
        if plan.wanted[name].kind == "folder" and plan.wanted[name] != plan.now.get(name):
            _make_folder(_path(root, plan, name), plan.wanted[name].mode)
    for name in sorted(plan.objects_back, key=lambda name: name.endswith(".idx")):  # Git finds a pack by its index.
        target = root / plan.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        copy_file(f"{objects.kept_folder}/{name}", str(target), 0o444)
        os.utime(target)  # Or git's next tidying would take it for old, and prune what no ref leads to.
    if plan.objects_back or plan.objects_gone:  # Caches that may name what is not there, or lack what is.
        _remove_caches(root / plan.path)
    with ExitStack() as locks:
        for name in changed:
            path = _path(root, plan, name)
            # Git locks a file that it writes; taking all the locks first makes the refs change as one.
            if role_of(name) in _LOCKED_ROLES and name in plan.now and os.path.lexists(path):
                os.close(os.open(f"{path}.lock", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
                locks.callback(Path(f"{path}.lock").unlink, missing_ok=True)
            _check_file(objects, path, plan.now.get(name), plan.wanted.get(name))
        in_the_way = {folder for name in changed if name in plan.wanted for folder in parents(name)}
        for name in sorted(changed, key=lambda name: _order(name, plan.wanted, in_the_way)):
            _replace(objects, _path(root, plan, name), plan.wanted.get(name))
    for name in plan.objects_gone:
        (root / plan.path / name).unlink(missing_ok=True)
    _remove_empty_folders(root, plan)


def _changed(plan: RepositoryPlan) -> list[str]:
    def files(entries: Mapping[str, Entry]) -> dict[str, Entry]:
        return {name: entry for name, entry in entries.items() if entry.has_content}

    now, wanted = files(plan.now), files(plan.wanted)
    return sorted(name for name in {*now, *wanted} if now.get(name) != wanted.get(name))


def _order(name: str, wanted: Mapping[str, Entry], in_the_way: set[str]) -> tuple[int, str]:
    if name not in wanted:
        # `refs/heads/a` makes room for `refs/heads/a/b`, and the other way round.
        blocks = name in in_the_way or any(folder in wanted and wanted[folder].has_content for folder in parents(name))
        return (0 if blocks else 3), name
    return (2 if name.endswith(("HEAD", "tables.list")) else 1), name


def _path(root: Path, plan: RepositoryPlan, name: str) -> Path:
    return root / plan.path / name


def _check_file(objects: Objects, path: Path, *allowed: Entry | None) -> None:
    try:
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            return
        present = os.fsencode(os.readlink(path)) if stat.S_ISLNK(status.st_mode) else path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        present = None
    if all(present != (objects.get(entry.oid) if entry and entry.has_content else None) for entry in allowed):
        raise GitRestoreError(Phrase("git.changed_since_preview", path=path))


def _make_folder(path: Path, mode: int) -> None:
    if path.is_symlink() or path.is_file():  # The plan has it, as a file to remove.
        path.unlink()
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(mode)


def _replace(objects: Objects, path: Path, entry: Entry | None) -> None:
    if entry is None or not entry.has_content:
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() and not path.is_symlink():
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)
    draft = path.with_name(f"deeppilot-{os.urandom(4).hex()}.lock")  # Git passes over names that end so.
    try:
        if entry.kind == "link":
            os.symlink(objects.get(entry.oid), os.fsencode(draft))
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(objects.get(entry.oid))
                file.flush()
                os.fchmod(file.fileno(), entry.mode)
                if role_of(path.name) in _LOCKED_ROLES:
                    os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_caches(git_folder: Path) -> None:
    patterns = ("pack/multi-pack-index*", "info/commit-graph", "info/commit-graphs/*", "info/packs")
    for path in (path for pattern in patterns for path in git_folder.glob(f"objects/{pattern}")):
        with suppress(OSError):
            path.unlink()


def _remove_empty_folders(root: Path, plan: RepositoryPlan) -> None:
    """Those that are not wanted, and those of a rebase that has lost its files: git goes by the folder alone."""
    in_use = {folder for name, entry in plan.wanted.items() if entry.has_content for folder in parents(name)}
    for name in sorted(plan.now, key=lambda name: (name != ".", name), reverse=True):
        emptied = role_of(name) == "operation" and name not in in_use
        if plan.now[name].kind == "folder" and (name not in plan.wanted or emptied):
            with suppress(OSError):
                _path(root, plan, name).rmdir()
