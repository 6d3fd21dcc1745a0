"""Where git keeps what decides which programs it runs, and what the user's own commits hold."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.git.call import GitError, run_git
from deeppilot.workspace.sandbox.finding_secrets import SandboxError
from deeppilot.workspace.sandbox.layout import Layout, beside_real_parent, is_within, real_path

_LARGEST_FILE = 1 << 20
_MOST_LOOKUPS = 100_000


def shared_git_folder(layout: Layout, project: Path) -> Path | None:
    """Where a worktree or submodule commits to. That folder must name it back, since anyone may write `.git`."""
    with suppress(OSError, ValueError):
        folder = real_path(project / _text(project / ".git").removeprefix("gitdir: "))
        if is_within(folder, layout.writable):
            return None
        if folder.parent.name == "worktrees":
            return folder.parent.parent if real_path(folder / _text(folder / "gitdir")) == project / ".git" else None
        named = re.search(r'(?m)^\s*worktree = "?(.+?)"?$', _text(folder / "config"))
        return folder if named and real_path(folder / named[1]) == project else None
    return None


def named_by_git(layout: Layout, project: Path) -> Iterator[Path]:
    """Each file that git takes settings from, and the folder of hooks that they name."""
    fields = _git(layout, project, "config", "--list", "--show-origin", "-z").split("\0")
    for origin in set(fields[::2]):
        if origin.startswith("file:"):
            yield beside_real_parent(project / origin.removeprefix("file:"))
    for key, _, value in (setting.partition("\n") for setting in fields[1::2]):
        if key == "core.hookspath" and (hooks := project / os.path.expanduser(value)) != project:
            yield beside_real_parent(hooks)


def git_settings(folder: Path) -> Iterator[Path]:
    """The settings and hooks in a git folder, and in those of its worktrees and submodules."""
    if not os.path.isdir(folder):
        return
    yield from (folder / name for name in ("config", "commondir", "hooks"))
    own_config = []
    with suppress(OSError):
        own_config = ["config.worktree"] if "worktreeconfig" in _text(folder / "config").lower() else []
    yield from (folder / name for name in own_config)
    for worktree in folder.glob("worktrees/*/"):
        yield from (worktree / name for name in ("commondir", "gitdir", *own_config))
    for module, inside, files in os.walk(folder / "modules"):
        if "HEAD" in files:
            inside.clear()
            yield from git_settings(Path(module))


def branch_tips(layout: Layout) -> list[str]:
    return sorted({*_git(layout, layout.workspace.root, "rev-parse", "--branches", "--remotes", "--tags").split()})


def is_committed(layout: Layout, path: Path, commits: Sequence[str]) -> bool:
    """Whether each file at or under `path` is just as one of the commits has it, as after a checkout."""
    root = layout.workspace.root
    if not commits or not path.is_relative_to(root) or path.is_symlink():
        return False
    below = path.rglob("*") if path.is_dir() else [path]
    files = [file for file in below if file.is_symlink() or not file.is_dir()]
    if not 0 < len(files) * len(commits) <= _MOST_LOOKUPS:
        return False
    for file in files:
        if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_FILE or "\n" in str(file):
            return False
        content = file.read_bytes()
        blob = hashlib.new("sha1" if len(commits[0]) == 40 else "sha256", b"blob %d\0%b" % (len(content), content))
        names = "".join(f"{commit}:{file.relative_to(root)}\n" for commit in commits)
        found = _git(layout, root, "cat-file", "--batch-check=%(objectname)", stdin=names).splitlines()
        if blob.hexdigest() not in found:
            return False
    return True


def _git(layout: Layout, project: Path, *arguments: str, stdin: str = "") -> str:
    """Unlike our other calls of git, this sees the user's environment, as their own git does."""
    if not os.path.exists(project / ".git") or not (git := layout.program("git")):
        return ""
    environment = {**os.environ, "GIT_NO_REPLACE_OBJECTS": "1", "GIT_ALLOW_PROTOCOL": "none"}
    try:
        said = run_git(project, *arguments, stdin=os.fsencode(stdin), environment=environment, timeout=10, program=git)
    except GitError as error:
        if error.status is None:
            raise SandboxError(Phrase("sandbox.git_silent", folder=project)) from None
        return ""  # It is no repository, and a command may be about to mend that.
    return os.fsdecode(said)


def _text(path: Path) -> str:
    if not path.is_file():
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        return os.fsdecode(file.read(_LARGEST_FILE)).strip()
