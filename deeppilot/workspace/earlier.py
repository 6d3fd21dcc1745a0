"""The workspaces that this one has succeeded: a folder above which `git init` was run, or one that had its path.

Their checkpoints name files from their own roots, so their sessions are listed here but go on there.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from deeppilot.settings.places import Home, find_root
from deeppilot.workspace.paths import Workspace


def with_earlier(workspace: Workspace) -> list[Workspace]:
    """The workspace itself comes first."""
    own, found = workspace.state, [workspace]
    for folder, root in workspace.home.projects.inside(workspace.root):
        if folder != own and workspace.root in (root, find_root(root)):
            found.append(Workspace(root, workspace.home, saved_in=folder))
    return found


def all_workspaces(home: Home) -> list[Workspace]:
    return [Workspace(root, home, saved_in=folder) for folder, root in home.projects.all()]


def workspace_of(workspace: Workspace, log: Path) -> Workspace:
    """The one that a session's log belongs to, which is `workspace` or an earlier one."""
    folder = log.parent.parent
    root = None if folder == workspace.state else workspace.home.projects.root_of(folder)
    return replace(workspace, root=root, saved_in=folder) if root else workspace
