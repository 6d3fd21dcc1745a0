"""Where DeepPilot keeps its own files. All of them are private to the user, and none is in a workspace."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from deeppilot.settings.private_files import private_folder, sync_folder, write_private
from deeppilot.settings.projects import Projects

__all__ = ["Home", "find_root", "private_folder", "sync_folder", "write_private"]


@dataclass(frozen=True)
class Home:
    config: Path
    state: Path

    @staticmethod
    def find() -> Home:
        if chosen := os.environ.get("DEEPPILOT_HOME", "").strip():
            folder = Path(os.path.expanduser(chosen)).resolve()
            return Home(folder, folder)
        import platformdirs

        config, state = platformdirs.user_config_path("deeppilot"), platformdirs.user_data_path("deeppilot")
        return Home(config.resolve(), state.resolve())

    @property
    def projects(self) -> Projects:
        return Projects(self.state)

    @property
    def worktrees(self) -> Path:
        return self.state / "worktrees"

    def project(self, root: Path) -> Path:
        """The folder for one workspace's sessions and checkpoints."""
        return self.projects.find(root)

    def approvals(self, root: Path, name: str) -> Path:
        """The folder that holds a workspace's trust or its rules, whichever file `name` is.

        The worktrees of a repository share them, unless the first release stored some for one worktree alone.
        """
        own, main = self.project(root), _main_worktree(root)
        return own if main is None or (own / name).exists() else self.project(main)


def find_root(cwd: Path) -> Path:
    """The git root, or `cwd` where there is none.

    A repository at the home folder or above it holds dotfiles, not the projects below, so it counts only as `cwd`.
    """
    home = Path(os.path.realpath(os.path.expanduser("~")))
    candidates = (cwd, *(folder for folder in cwd.parents if not home.is_relative_to(folder)))
    return next((folder for folder in candidates if os.path.exists(folder / ".git")), cwd)


def _main_worktree(root: Path) -> Path | None:
    """For a linked worktree only. The repository must name it back, since anyone may write or copy a `.git` file."""

    def named_in(file: Path) -> Path:
        if not file.is_file():
            raise FileNotFoundError(file)
        with file.open("rb") as opened:
            text = os.fsdecode(opened.readline(4096)).rstrip("\r\n")
        return Path(os.path.realpath(file.parent / text.removeprefix("gitdir: ")))

    try:
        record = named_in(root / ".git")
        if record.parent.name != "worktrees" or named_in(record / "gitdir") != root / ".git":
            return None
    except (OSError, ValueError):
        return None
    repository = record.parent.parent
    return repository.parent if repository.name == ".git" else repository
