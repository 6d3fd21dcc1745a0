"""The workspace: which paths are inside it, and which are secret."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cached_property
from pathlib import Path

from deeppilot.settings.places import Home
from deeppilot.workspace.view import PathView

SECRET_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".pgpass", ".pypirc", ".git-credentials"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_*_sk", "*.pem", "*.key", "*.p12", "*.pfx", "*.ppk"),
)
TEMPLATE_NAMES = ("*.example", "*.sample", "*.template", "*.dist", "example.env", "sample.env")
SETTINGS_PATHS = (
    *(".deeppilot", ".mcp.json", ".agents/agents"),
    *(".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".claude/agents"),
)
"""What can start programs or widen an agent's rights. Writing these always asks, and the sandbox protects them."""
# One expression for all, since a scan asks this of every file.
_SECRET = re.compile("|".join(map(translate, SECRET_NAMES)))
_TEMPLATE = re.compile("|".join(map(translate, TEMPLATE_NAMES)))


def is_secret(path: str | Path) -> bool:
    name = str(path).rpartition("/")[2].lower()
    return _SECRET.match(name) is not None and _TEMPLATE.match(name) is None


@dataclass(frozen=True)
class Workspace:
    """Every path here is absolute, with links resolved."""

    root: Path
    home: Home
    added: tuple[Path, ...] = ()
    """Folders that `--add-dir` made part of it."""
    withheld: tuple[Path, ...] = field(default=(), compare=False)
    """Settings that must not be loaded, since a sandboxed command of another session may have made them."""
    view: Callable[[], PathView] = field(default=PathView, compare=False, repr=False)
    """How the model sees paths now. In `auto` that is as its commands do."""
    saved_in: Path | None = None
    """Its state folder, where that is not the one that `root` leads to."""
    variables: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What commands get in place of our own variables. In a worktree, these lead to its code."""
    worktree_of: Path | None = None
    """For one of our worktrees, the user's own root."""
    copy_of: Path | None = None
    """For an attempt's copy, the user's own root. Commands and file tools find the copy at that path."""
    borrowed: tuple[str, ...] = ()
    """The bulky folders that such a copy does not hold. The sandbox shows the user's, and keeps any writes apart."""

    @property
    def shown_root(self) -> Path:
        return self.copy_of or self.root

    def in_original(self, path: Path) -> Path:
        return self.shown_root / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def in_copy(self, path: Path) -> Path:
        return self.root / path.relative_to(self.shown_root) if path.is_relative_to(self.shown_root) else path

    @cached_property
    def state(self) -> Path:
        """Looked up once, so that it holds whatever a command does to the root."""
        return self.saved_in or self.home.project(self.root)

    @property
    def outputs(self) -> Path:
        """Holds, in a folder for each session, what was too long for an observation. It may be read unasked."""
        return self.state / "outputs"

    def resolve(self, given: str) -> Path:
        """The real path behind one that the user gave."""
        return Path(os.path.realpath(os.path.join(self.root, os.path.expanduser(given))))

    def locate(self, given: str, to_read: bool = False) -> Path:
        """The real path behind one that the model gave. To read, a file in the user's own /tmp is found too."""
        view = self.view()
        path = view.resolve(os.path.join(view.seen(self.root), os.path.expanduser(given)))
        if to_read and view.is_private(path) and not os.path.lexists(path) and os.path.lexists(self.resolve(given)):
            return self.in_copy(self.resolve(given))
        return path

    def is_withheld(self, path: Path) -> bool:
        return any(one.is_relative_to(held) for one in (path, self.resolve(str(path))) for held in self.withheld)

    def contains(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in (self.root, *self.added))

    def is_ours(self, path: Path) -> bool:
        """Whether it is among DeepPilot's own files. A worktree lies there too, but is the user's."""
        if self.root.is_relative_to(self.home.worktrees) and path.is_relative_to(self.root):
            return False
        return path.is_relative_to(self.home.config) or path.is_relative_to(self.home.state)

    def display(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else self.view().seen(path))
