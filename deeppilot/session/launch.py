"""What is settled before a session opens: the workspace, its settings, and which log. It is quick to import."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.session.log import LogFile, SessionError, open_journal
from deeppilot.session.saved import find_session, fork_session, new_journal
from deeppilot.settings.load import Configuration, load
from deeppilot.settings.places import Home, find_root
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.earlier import workspace_of
from deeppilot.workspace.paths import SETTINGS_PATHS, Workspace
from deeppilot.workspace.sandbox.watch_record import set_aside_after_crash, withheld_paths


@dataclass(frozen=True)
class Launch:
    cwd: Path
    workspace: Workspace
    configuration: Configuration
    log: LogFile | None = None
    """The locked log of a session to resume; None for a new one."""
    carried: dict[str, Any] = field(default_factory=dict)
    """Settings that go on from the session that the user has just left."""
    notices: tuple[str, ...] = ()
    """What the user has to be told once the session is open."""
    options: dict[str, Any] = field(default_factory=dict)
    trusted: bool = False
    wait_until_ready: Callable[[], None] = lambda: None
    """Blocks while a new worktree's first snapshot is being taken."""

    @staticmethod
    def at(cwd: Path, options: dict[str, Any], trusted: bool = False) -> Launch:
        cwd, home = cwd.resolve(), Home.find()
        if not cwd.is_dir():
            raise SettingsError(Phrase("settings.not_a_folder", path=cwd))
        if given := options.get("add_dir"):
            # As an option a folder is relative to where the user stands; in a file, to the workspace.
            folders = given if isinstance(given, list | tuple) else [given]
            options = options | {"add_dir": [str(cwd / os.path.expanduser(str(folder))) for folder in folders]}
        return Launch.inside(cwd, Workspace(find_root(cwd), home), options, trusted)

    @staticmethod
    def inside(cwd: Path, workspace: Workspace, options: dict[str, Any], trusted: bool) -> Launch:
        root, home = workspace.root, workspace.home
        notices = tuple(set_aside_after_crash(home, root))
        workspace = replace(workspace, withheld=withheld_paths(home), variables={}, worktree_of=None)
        if root.is_relative_to(home.worktrees):
            from deeppilot.workspace.copies.worktree import as_worktree

            workspace = as_worktree(workspace)
        unread = [name for name in (*SETTINGS_PATHS, ".deeppilot/config.toml") if workspace.is_withheld(root / name)]
        configuration = load(root, home, options, trusted, unread)
        added = tuple(map(workspace.resolve, configuration.settings.add_dir))
        for folder in added:
            if not folder.is_dir():
                raise SettingsError(Phrase("settings.added_not_a_folder", path=folder))
        return Launch(
            cwd, replace(workspace, added=added), configuration, notices=notices, options=options, trusted=trusted
        )

    def resuming(self, prefix: str | None, fork: bool = False) -> Launch:
        """With the latest session, or the one whose id starts with `prefix`. SessionError when that cannot be."""
        session = find_session(self.workspace, prefix)
        return self.of(fork_session(self.workspace, session) if fork else session.path)

    def of(self, path: Path | None) -> Launch:
        if path is None:
            return replace(self, log=None)
        launch = self._moved_to(workspace_of(self.workspace, path))
        log = LogFile(path)
        log.lock(offer_fork=True)
        return replace(launch, log=log)

    def open(self) -> Journal:
        return open_journal(self.log.path, self.log) if self.log else new_journal(self.workspace)

    def _moved_to(self, workspace: Workspace) -> Launch:
        """A session from before `git init` above its folder goes on in that folder, with that folder's settings."""
        if workspace.root == self.workspace.root:
            return replace(self, workspace=workspace)
        cwd = self.cwd if self.cwd.is_relative_to(workspace.root) else workspace.root
        options = {name: value for name, value in self.options.items() if name in self.configuration.options}
        launch = Launch.inside(cwd, workspace, options, self.trusted)
        if launch.configuration.blocked:
            raise SessionError(launch.configuration.warning)
        return replace(launch, carried=self.carried)
