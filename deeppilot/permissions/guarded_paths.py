"""The files that an action touches, and which of them always need the user's word."""

from __future__ import annotations

import fnmatch
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.paths import SECRET_NAMES, SETTINGS_PATHS, Workspace, is_secret

Use = Literal["list", "read", "write", "any"]
"""`list` shows names and sizes alone; `any` is what an unknown program does with a path that it is given."""
Links = Literal["none", "files", "all"]

MOST_FILES = 200_000
DEVICES = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}
_PROTECTED = (".git", *SETTINGS_PATHS)
_LONGEST_PROBE = 5


class OutOfReachError(Exception):
    """What a command would touch cannot be found out. The message says why."""


@dataclass(frozen=True)
class Touch:
    path: str
    """Absolute, with links still in it."""
    use: Use
    within: Callable[[Callable[[str], bool]], Iterable[str]] | None = None
    """Finds the files that the command reaches from here, among those which the given test picks."""


@dataclass
class Effects:
    """What one simple command does."""

    doubt: str = ""
    """Why it is not proved to be read-only."""
    touches: list[Touch] = field(default_factory=list)


def always_asks(workspace: Workspace, path: Path, use: Use) -> str:
    """Why no rule or mode but `yolo` lets this be done unasked, or "". `path` has its links resolved."""
    text = str(path)
    if not workspace.contains(path) and _is_open_in_sandbox(workspace, path, use):
        return ""
    if workspace.is_ours(path):
        is_output = use in ("list", "read") and is_within(text, workspace.outputs)
        return "" if is_output else Phrase("permission.own_state", path=path)
    if not workspace.contains(path):
        return Phrase("permission.outside_workspace", path=path)
    if use != "list" and (_is_secret_file(text) or _is_behind(workspace.root / ".env", text)):
        return Phrase("permission.secret_file", path=workspace.display(path))
    if use in ("write", "any"):
        folder = next(one for one in (workspace.root, *workspace.added) if path.is_relative_to(one))
        inside = f"/{path.relative_to(folder)}/".lower()
        is_protected = any(f"/{name}/" in inside for name in _PROTECTED)
        linked = (workspace.root / name for name in (*_PROTECTED, ".deeppilot/config.toml", ".git/hooks"))
        if is_protected or any(_is_behind(one, text) for one in linked):
            return Phrase("permission.settings_file", path=workspace.display(path))
    return ""


def _is_open_in_sandbox(workspace: Workspace, path: Path, use: Use) -> bool:
    """In `auto` the file tools may use the sandbox's own folders, and read the packages that its commands use."""
    view = workspace.view()
    return view.is_private(path) or (use in ("list", "read") and view.is_installed(path) and not is_secret(path))


def is_within(path: str, folder: Path) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def may_ask(workspace: Workspace) -> Callable[[str], bool]:
    """A test of a path's spelling alone, quick enough for every file of a tree, before `always_asks` decides."""
    home = (f"{workspace.home.config}/", f"{workspace.home.state}/")
    names = (*SECRET_NAMES, *map(os.path.basename, _PROTECTED))
    is_special = re.compile("|".join(map(fnmatch.translate, names)), re.IGNORECASE).match
    worktree = (f"{workspace.root}/",) if workspace.root.is_relative_to(workspace.home.worktrees) else ()
    return lambda path: (
        (path.startswith(home) and not path.startswith(worktree)) or bool(is_special(path.rpartition("/")[2]))
    )


def _is_secret_file(path: str) -> bool:
    """A folder named `.env` is a virtual environment, and each of those holds a `.pem` file of public certificates."""
    if not is_secret(path) or os.path.isdir(path):
        return False
    if os.path.basename(path) == "cacert.pem" and os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return b"PRIVATE KEY" in file.read(1 << 20)
    return True


def _is_behind(link: Path, path: str) -> bool:
    is_linked = os.path.islink(link) or os.path.islink(link.parent)
    return is_linked and not os.path.isfile(f"{link}/pyvenv.cfg") and is_within(path, Path(os.path.realpath(link)))


def tree(
    path: str,
    use: Use,
    *,
    links: Links = "none",
    takes: Callable[[str], bool] = lambda name: True,
    enters: Callable[[str], bool] = lambda name: True,
) -> Touch:
    """A path with all that is under it. `links` says which of those that it meets the command follows."""

    def within(picks: Callable[[str], bool]) -> Iterator[str]:
        waiting, seen, count = [os.path.realpath(path)], set(), 0
        while waiting:
            try:
                entries = list(os.scandir(waiting.pop()))
            except OSError:
                continue
            if (count := count + len(entries)) > MOST_FILES:
                raise OutOfReachError(Phrase("command.too_many_files", path=path, limit=MOST_FILES))
            for entry in entries:
                if entry.is_symlink():
                    is_entered = links == "all" and os.path.isdir(entry.path) and enters(entry.name)
                    if is_entered or (links != "none" and takes(entry.name)):
                        yield entry.path
                        if is_entered and (real := os.path.realpath(entry.path)) not in seen:
                            seen.add(real)
                            waiting.append(real)
                elif entry.is_dir():
                    if use == "write" and picks(entry.path):
                        yield entry.path
                    if enters(entry.name):
                        waiting.append(entry.path)
                elif picks(entry.path) and takes(entry.name):
                    yield entry.path

    return Touch(path, use, within)


def probe(arguments: Sequence[str], folder: str, environment: dict[str, str] | None = None) -> str:
    """The output of a program that tells what a command would touch; "" where it is missing or fails at once."""
    try:
        done = subprocess.run(
            arguments,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LONGEST_PROBE,
        )
    except subprocess.TimeoutExpired:
        raise OutOfReachError(Phrase("command.slow_to_check", program=arguments[0])) from None
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return ""
    return os.fsdecode(done.stdout)
