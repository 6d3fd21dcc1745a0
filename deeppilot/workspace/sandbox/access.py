"""What a sandboxed command may touch, worked out afresh for each command, for any system's sandbox."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.paths import SETTINGS_PATHS, is_secret
from deeppilot.workspace.sandbox import finding_secrets
from deeppilot.workspace.sandbox.finding_secrets import Discovery, needs_guard, too_large
from deeppilot.workspace.sandbox.git_paths import git_settings, named_by_git, shared_git_folder
from deeppilot.workspace.sandbox.layout import PACKAGE_FOLDERS, Layout, beside_real_parent, is_within, real_path
from deeppilot.workspace.sandbox.owner import Survey

MAX_UNCOVERED = 200


@dataclass(frozen=True)
class Access:
    """Where paths nest, the deepest decides. All else can be read, and not written."""

    writable: tuple[Path, ...]
    """The workspace's root comes first."""
    readable: tuple[Path, ...]
    hidden: tuple[Path, ...]
    settings: tuple[Path, ...]
    """Git's and the agent's. They cannot be changed or created. Unlike the other paths, they may be links or absent."""
    uncovered: Mapping[Path, str]
    """Read-only, since no checkpoint covers them. Each has the reason for that."""
    immovable: tuple[Path, ...]
    """Folders that cannot be renamed, since that would carry away one of the paths above."""
    git_excludes: tuple[Path, ...]
    """Each repository's own list of files to ignore."""


@dataclass(frozen=True)
class Wrapping:
    """What puts a command in the sandbox."""

    argv: list[str]
    """Goes before the command's own."""
    descriptors: tuple[int, ...] = ()
    covers: tuple[tuple[str, str, str], ...] = ()
    """The mounts that have to be kept in place while it runs, as first_process.py describes them."""


class AccessRules:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._discovery = Discovery()
        self._link_targets: set[Path] = set()  # These stay secret after a command removes the link.

    def access(self, survey: Survey) -> Access:
        layout = self._layout
        shared = [folder for project in layout.projects if (folder := shared_git_folder(layout, project))]
        writable, readable = (*layout.writable, *shared), [layout.workspace.outputs]
        if original := layout.workspace.copy_of:
            writable, shared = layout.writable, []
            readable += filter(None, (*layout.projects[1:], shared_git_folder(layout, original)))
        private = layout.hidden()
        finds, unreadable = self._find(survey, private)
        secrets = self._secret_files([path for path in finds if path.name != ".git"])
        private += self._link_targets
        repositories = [*(path for path in finds if path.name == ".git"), *shared]
        uncovered = _few_enough(survey.uncovered, layout.projects)

        settings = [path for project in layout.projects for path in self._settings_of(project)]
        held = (*settings, *map(real_path, settings), *uncovered, *filter(os.path.exists, private))
        immovable = {parent for path in held for parent in path.parents}
        for repository in repositories:
            if os.path.islink(repository) or os.path.isfile(repository):
                settings.append(repository)
            folder = real_path(repository)
            for path in git_settings(folder):
                settings.append(path)
                immovable |= {parent for parent in path.parents if parent.is_relative_to(folder)}
        settings = [path for path in dict.fromkeys(settings) if is_within(path, writable)]
        return Access(
            writable=writable,
            readable=tuple(readable),
            hidden=tuple(dict.fromkeys((*private, *unreadable, *map(real_path, secrets)))),
            settings=tuple(settings),
            uncovered=uncovered,
            immovable=tuple(path for path in sorted(immovable) if is_within(path, writable) and os.path.isdir(path)),
            git_excludes=tuple(real_path(repository / "info") / "exclude" for repository in repositories),
        )

    def _find(self, survey: Survey, skipped: Sequence[Path]) -> tuple[list[Path], list[Path]]:
        """Searches only where the checkpoint has not."""
        if survey.unsearched is None:
            return self._discovery.search(self._layout.projects, skipped)
        tops = [folder for folder in survey.unsearched if folder.name not in (".git", *PACKAGE_FOLDERS)]
        finds, unreadable = self._discovery.search(tops, skipped)
        for path in survey.secrets_and_repositories:
            if needs_guard(path.name) and not any(name in PACKAGE_FOLDERS for name in path.parts):
                finds.append(path)
        if len(finds) > finding_secrets.MAX_GUARDED:
            raise too_large()
        return finds, unreadable

    def _secret_files(self, found: list[Path]) -> list[Path]:
        workspace = self._layout.workspace
        folders = {Path.home(), *workspace.shown_root.parents}
        # The secrets in a worktree are copies, and the originals are no less secret.
        if original := workspace.worktree_of:
            inside = (path.parent.relative_to(workspace.root) for path in found if path.is_relative_to(workspace.root))
            folders |= {original, *original.parents, *(original / folder for folder in inside)}
        for folder in folders:
            with suppress(OSError):
                found += [folder / name for name in os.listdir(folder) if is_secret(name)]
        # A folder named like a secret is most often a virtual environment.
        files = [path for path in found if not os.path.isdir(path)]
        self._link_targets |= {real_path(path) for path in files if os.path.islink(path)}
        return files

    def _settings_of(self, project: Path) -> list[Path]:
        named = [project / name for name in SETTINGS_PATHS]
        links_on_the_way = [path.parent for path in named if os.path.islink(path.parent)]
        return [*links_on_the_way, *map(beside_real_parent, named), *named_by_git(self._layout, project)]


def _few_enough(uncovered: Mapping[Path, str], projects: Sequence[Path]) -> dict[Path, str]:
    """Each path costs a mount. Where there are too many, the folders that hold the most stand for them."""
    kept = dict(uncovered)
    while len(kept) > MAX_UNCOVERED:
        folders = Counter(parent for path in kept for parent in path.parents)
        choices = [
            (len(folder.parts), count, folder)
            for folder, count in folders.items()
            if count > 1 and folder not in projects and is_within(folder, projects)
        ]
        if not choices:
            break
        deepest = max(choices)[0]
        excess, chosen = len(kept) - MAX_UNCOVERED, {}
        for depth, count, folder in sorted(choices, reverse=True):
            if depth == deepest and excess > 0:
                chosen[folder] = Phrase("sandbox.holds_many_uncovered")
                excess -= count - 1
        kept = {path: why for path, why in kept.items() if chosen.keys().isdisjoint(path.parents)} | chosen
    if len(kept) > finding_secrets.MAX_GUARDED:
        raise too_large()
    return {path: why for path, why in kept.items() if os.path.exists(path) and not os.path.islink(path)}
