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
    for other in all_workspaces(workspace.home):
        inside = other.root.is_relative_to(workspace.root) and other.state != own and other.root.is_dir()
        if inside and workspace.root in (other.root, find_root(other.root)):
            found.append(other)
    return found


def all_workspaces(home: Home) -> list[Workspace]:
    return [Workspace(root, home, saved_in=folder) for folder, root in home.projects.all()]


def workspace_of(workspace: Workspace, log: Path) -> Workspace:
    """The one that a session's log belongs to, which is `workspace` or an earlier one."""
    folder = log.parent.parent
    root = None if folder == workspace.state else workspace.home.projects.root_of(folder)
    return replace(workspace, root=root, saved_in=folder) if root else workspace
