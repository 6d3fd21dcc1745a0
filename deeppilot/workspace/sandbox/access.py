"""What a sandboxed command may touch, worked out afresh for each command, for any system's sandbox."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deeppilot.core.ports import ToolError
from deeppilot.workspace.git.call import GitError, run_git
from deeppilot.workspace.paths import Workspace, is_secret

MAX_FOLDERS = 200_000
MAX_GUARDED = 1_000

SETTINGS = (".deeppilot", ".mcp.json")
CREDENTIALS = (  # From the home folder.
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".npmrc", ".password-store", ".vault-token"),
    *(".config/gcloud", ".config/gh", ".config/git/credentials", ".cargo/credentials.toml", ".cargo/credentials"),
    *(".local/share/keyrings", ".mozilla", ".config/google-chrome", ".config/chromium", "Library/Keychains"),
    *(".bash_history", ".zsh_history", "/etc/shadow", "/etc/ssl/private"),
)
_PUBLIC_CERTIFICATES = ("cacert.pem", "roots.pem")  # Libraries ship these, and fail without them.


class SandboxError(ToolError):
    """The sandbox cannot hold, so the command does not run."""


@dataclass(frozen=True)
class Access:
    """Where paths nest, the deepest decides. All else can be read, and not written."""

    writable: tuple[Path, ...]
    """The workspace's root comes first."""
    readable: tuple[Path, ...]
    hidden: tuple[Path, ...]
    frozen: tuple[Path, ...]
    """Cannot be changed or created. Unlike the other paths, these may be links, or absent."""
    pinned: tuple[Path, ...]
    """Folders that cannot be renamed, since that would carry a frozen or hidden path out of our sight."""
    git_excludes: tuple[Path, ...]
    """Each repository's own list of files to ignore."""


@dataclass(frozen=True)
class Wrapping:
    """What puts a command in the sandbox."""

    argv: list[str]
    """Goes before the command's own."""
    variables: dict[str, str]
    descriptors: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class _Listing:
    changed: int
    folders: tuple[str, ...]
    finds: tuple[str, ...]


class AccessRules:
    def __init__(self, workspace: Workspace, writable: Sequence[Path], hidden: Sequence[Path]) -> None:
        self._workspace = workspace
        self._projects = (workspace.root, *workspace.added)
        self._writable = (*self._projects, *(workspace.resolve(str(path)) for path in writable))
        self._hidden = (workspace.home.config, workspace.home.state, *(workspace.resolve(str(p)) for p in hidden))
        self._listings: dict[str, _Listing] = {}
        self._link_targets: set[Path] = set()  # These stay secret after a command removes the link.

    def program(self, name: str) -> str | None:
        """A program on PATH that no sandboxed command could have put there."""
        folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
        safe = [folder for folder in folders if not _within(_real(folder), self._writable)]
        return shutil.which(name, path=os.pathsep.join(safe))

    def access(self) -> Access:
        home = Path.home()
        shared = [folder for project in self._projects if (folder := self._shared_git_folder(project))]
        writable = (*self._writable, *shared)
        private = [_real(path) for path in (*self._hidden, *(home / name for name in CREDENTIALS))]
        finds, closed = self._search(private)
        secrets = [path for path in finds if path.name != ".git"]
        for folder in {home, *self._workspace.root.parents}:
            with suppress(OSError):
                secrets += [folder / name for name in os.listdir(folder) if is_secret(name)]
        # A folder named like a secret is most often a virtual environment.
        secrets = [path for path in secrets if not os.path.isdir(path)]
        self._link_targets |= {_real(path) for path in secrets if os.path.islink(path)}
        private += self._link_targets

        frozen = [project / name for project in self._projects for name in SETTINGS]
        frozen += [_first_absent(path) for project in self._projects for path in self._named_by_git(project)]
        pinned = {parent for path in (*frozen, *filter(os.path.exists, private)) for parent in _real(path).parents}
        repositories = [*(path for path in finds if path.name == ".git"), *shared]
        for repository in repositories:
            if os.path.islink(repository) or os.path.isfile(repository):
                frozen.append(repository)
            for path in _git_settings(folder := _real(repository)):
                frozen.append(path)
                pinned |= {parent for parent in path.parents if parent.is_relative_to(folder)}
        frozen = [path for path in dict.fromkeys(frozen) if _within(path, writable)]
        return Access(
            writable,
            (self._workspace.outputs,),
            tuple(dict.fromkeys((*private, *closed, *map(_real, secrets)))),
            tuple(frozen),
            tuple(path for path in pinned if _within(path, writable) and not _within(path, frozen) and path.is_dir()),
            tuple(_real(repository / "info") / "exclude" for repository in repositories),
        )

    def _search(self, skipped: Sequence[Path]) -> tuple[list[Path], list[Path]]:
        """The secret files and `.git`s in the workspace; and the folders that we cannot look into, but a command
        could after `chmod`."""
        finds: list[Path] = []
        closed: list[Path] = []
        listings: dict[str, _Listing] = {}
        waiting, skip = [str(project) for project in self._projects], {str(path) for path in skipped}
        while waiting:
            if (folder := waiting.pop()) in listings or folder in skip:
                continue
            try:
                listings[folder] = listing = self._list(folder)
            except OSError as error:
                closed += [Path(folder)] if isinstance(error, PermissionError) else []
                continue
            waiting += listing.folders
            finds += map(Path, listing.finds)
            if len(listings) > MAX_FOLDERS or len(finds) > MAX_GUARDED:
                raise SandboxError(
                    f"The workspace is too large for the sandbox, which guards at most {MAX_GUARDED:,} secret files "
                    f"and repositories in {MAX_FOLDERS:,} folders. Start DeepPilot in a smaller folder."
                )
        self._listings = listings
        return finds, closed

    def _list(self, folder: str) -> _Listing:
        changed = os.stat(f"{folder}/.").st_ctime_ns  # The dot fails for a folder that cannot be entered.
        if (known := self._listings.get(folder)) and known.changed == changed:
            return known
        with os.scandir(folder) as scan:
            entries = list(scan)
        return _Listing(
            # A second change within the same tick of the file system's clock would not show.
            changed if time.time_ns() - changed > 2e9 else 0,
            tuple(entry.path for entry in entries if entry.name != ".git" and entry.is_dir(follow_symlinks=False)),
            tuple(entry.path for entry in entries if _needs_guard(entry.name)),
        )

    def _shared_git_folder(self, project: Path) -> Path | None:
        """Where a worktree or submodule commits to. That folder must name it back, since anyone may write `.git`."""
        with suppress(OSError, ValueError):
            folder = _real(project / _text(project / ".git").removeprefix("gitdir: "))
            if _within(folder, self._writable):
                return None
            if folder.parent.name == "worktrees":
                return folder.parent.parent if _real(folder / _text(folder / "gitdir")) == project / ".git" else None
            named = re.search(r'(?m)^\s*worktree = "?(.+?)"?$', _text(folder / "config"))
            return folder if named and _real(folder / named[1]) == project else None
        return None

    def _named_by_git(self, project: Path) -> Iterator[Path]:
        """Each file that git takes settings from, and the folder of hooks that they name."""
        if not (git := self.program("git")) or not os.path.exists(project / ".git"):
            return
        try:
            # Status 128 means that git refuses this repository, and so takes no settings from it.
            listed = run_git(project, "config", "--list", "--show-origin", "-z", timeout=10, program=git, good=(0, 128))
        except GitError as error:
            raise SandboxError(f"The sandbox could not read git's settings in {project}: {error.complaint}.") from None
        fields = os.fsdecode(listed).split("\0")
        for origin in set(fields[::2]):
            if origin.startswith("file:"):
                yield _beside_real_parent(project / origin.removeprefix("file:"))
        for key, _, value in (setting.partition("\n") for setting in fields[1::2]):
            if key == "core.hookspath" and (hooks := project / os.path.expanduser(value)) != project:
                yield _beside_real_parent(hooks)


def _git_settings(folder: Path) -> Iterator[Path]:
    """What decides, in a git folder and in those of its worktrees and submodules, which programs git runs."""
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
            yield from _git_settings(Path(module))


def _needs_guard(name: str) -> bool:
    return name == ".git" or (is_secret(name) and name not in _PUBLIC_CERTIFICATES)


def _first_absent(path: Path) -> Path:
    """`path`, or the first folder on the way to it that does not exist."""
    return path if os.path.exists(path.parent) else _first_absent(path.parent)


def _text(path: Path) -> str:
    if not path.is_file():
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        return os.fsdecode(file.read(1 << 20)).strip()


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _beside_real_parent(path: Path) -> Path:
    return _real(path.parent) / path.name


def _within(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
