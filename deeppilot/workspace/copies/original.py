"""What a copy has to know of the workspace that it is made from."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.checkpoints.coverage import can_be_rebuilt
from deeppilot.workspace.copies.tree import CopyError
from deeppilot.workspace.git.call import ask_git
from deeppilot.workspace.paths import Workspace

CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
"""Running the tests fills these, whether or not git ignores them. They are neither copied nor applied."""


class Original:
    """Its methods take a folder's path from the root."""

    def __init__(self, workspace: Workspace, rebuildable: Collection[str]) -> None:
        self.root = root = workspace.root
        if Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(root):
            raise CopyError(Phrase("copies.home_folder", root=root))
        self._rebuildable = rebuildable
        own = (workspace.home.config, workspace.home.state)
        self._own = {str(folder.relative_to(root)) for folder in own if folder.is_relative_to(root)}
        self._has_repository = os.path.lexists(root / ".git")
        asked = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        listed = ask_git(root, *asked).split("\0") if self._has_repository else []
        self._ignored = {path[:-1] for path in listed if path.endswith("/")}

    def is_never_copied(self, folder: str) -> bool:
        return folder in self._own or (os.path.basename(folder) in CACHES and self.is_untracked(folder))

    def is_ignored(self, folder: str) -> bool:
        """True only for the outermost such folder."""
        return folder in self._ignored

    def is_untracked(self, folder: str) -> bool:
        """Whether git ignores it, or there is no git to say so."""
        return bool(folder) and (self.is_ignored(folder) or not self._has_repository)

    def can_be_rebuilt(self, folder: str, names: Collection[str]) -> bool:
        return self.is_untracked(folder) and can_be_rebuilt(folder, names, self.is_ignored(folder), self._rebuildable)

    def holds_more(self, folder: str, *, names: int, size: int) -> bool:
        """It looks no further than it has to."""
        for above, folders, files in os.walk(self.root / folder):
            names -= len(folders) + len(files)
            size -= sum(_size(os.path.join(above, name)) for name in files)
            if names < 0 or size < 0:
                return True
        return False


def _size(path: str) -> int:
    try:
        return os.lstat(path).st_size
    except OSError:
        return 0
