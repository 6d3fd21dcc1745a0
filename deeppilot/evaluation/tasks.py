"""A task on disk: a prompt, starting files, a check and, if its author likes, a reference solution."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from deeppilot.frontends.language import listed, tr
from deeppilot.settings.files import read_small
from deeppilot.settings.places import find_root
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.copies.tree import copy_tree

EXAMPLES = Path(__file__).resolve().with_name("examples")
CHECK_PROGRAMS = {"check.py": "python3", "check.js": "node", "check.sh": "bash"}
_PARTS = ("prompt.md", "start", "check", "solution")
_LITTER = ("__pycache__", ".DS_Store")


@dataclass(frozen=True)
class Task:
    folder: Path
    prompt: str
    check: str
    """The name of the script in `check/`."""
    digest: str
    """Of all that can change a result."""

    @property
    def name(self) -> str:
        return self.folder.name

    def copy_start(self, target: Path) -> None:
        """Its files can be written, even where the task's own cannot."""
        target.mkdir(parents=True)
        start = (self.folder / "start").resolve()
        copy_tree(start, target, lambda _, names: [name for name in names if name not in _LITTER])
        for path in (target, *entries(target)):
            if not path.is_symlink():
                path.chmod(path.stat().st_mode & 0o777 | (0o700 if path.is_dir() else 0o600))

    def lay_over(self, part: str, target: Path) -> None:
        """Lays the folder `part`, if the task has it, over `target`."""
        target.mkdir(parents=True, exist_ok=True)
        for path in entries(source := self.folder / part):
            copy = target / path.relative_to(source)
            if os.path.lexists(copy) and (copy.is_symlink() or not copy.is_dir()):
                copy.unlink()
            # A check's link may lead to a helper that tasks share, which the sandbox hides with the rest of them.
            if path.is_symlink() and part != "check":
                copy.symlink_to(path.readlink())
            elif path.is_dir():
                copy.mkdir(exist_ok=True)
            else:
                shutil.copyfile(path, copy)
                copy.chmod(path.stat().st_mode & 0o777 | 0o600)


def find_tasks(suite: Path, patterns: Sequence[str] = ()) -> list[Task]:
    """`suite` holds a folder for each task, or is one itself. SettingsError names whatever is amiss."""
    if not suite.is_dir():
        raise SettingsError(tr("{path} is not a folder.", path=suite))
    candidates = [suite] if (suite / "prompt.md").exists() else sorted(suite.iterdir())
    folders = [folder for folder in candidates if any(os.path.exists(folder / part) for part in _PARTS)]
    if not folders:
        raise SettingsError(
            tr("{folder} holds no task. A task is a folder with prompt.md, start/ and check/.", folder=suite)
        )
    for pattern in patterns:
        if not any(fnmatchcase(folder.name, pattern) for folder in folders):
            raise SettingsError(tr("No task in {folder} matches {pattern!r}.", folder=suite, pattern=pattern))
    return [_task(folder) for folder in folders if any(fnmatchcase(folder.name, one) for one in patterns or ["*"])]


def secret_places(suite: Path, tasks: Sequence[Task]) -> list[Path]:
    """Wherever a check or a solution could be read: the suite, what it links to, and its repository's history."""
    parts = [task.folder / part for task in tasks for part in ("check", "solution")]
    linked = {path.resolve() for part in parts for path in (part, *entries(part))}
    outside = {path for path in linked if not path.is_relative_to(suite) and linked.isdisjoint(path.parents)}
    return [suite, find_root(suite) / ".git", *sorted(outside)]


def entries(folder: Path) -> Iterator[Path]:
    """All that is under `folder`, parents first. Links are not followed."""
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if path.name not in _LITTER:
            yield path
            if not path.is_symlink():
                yield from entries(path)


def _task(folder: Path) -> Task:
    if not (prompt := read_small(folder / "prompt.md").replace("\r\n", "\n").strip()):
        raise SettingsError(tr("{path} is missing or empty.", path=folder / "prompt.md"))
    checks = [name for name in CHECK_PROGRAMS if (folder / "check" / name).is_file()]
    if len(checks) != 1:
        raise SettingsError(
            tr("{folder} must hold exactly one of {names}.", folder=folder / "check", names=listed(CHECK_PROGRAMS))
        )
    digest = hashlib.sha256(prompt.encode(errors="replace"))
    for part in ("start", "check"):
        for path in entries(folder / part):
            digest.update(b"\0" + bytes(path.relative_to(folder)) + b"\0" + _fingerprint(path, part))
    return Task(folder, prompt, checks[0], digest.hexdigest()[:8])


def _fingerprint(path: Path, part: str) -> bytes:
    if path.is_symlink() and part != "check":
        return bytes(path.readlink())
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    if path.is_dir() and not path.is_symlink():
        return b""
    raise SettingsError(
        tr("{path} cannot be copied. A task holds files and folders; a check's links must lead to files.", path=path)
    )
