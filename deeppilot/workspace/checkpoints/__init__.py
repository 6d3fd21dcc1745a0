"""Snapshots of the user's files, in a git store of our own outside the workspace. See docs/checkpoints.md."""

from deeppilot.workspace.checkpoints.objects import CheckpointError
from deeppilot.workspace.checkpoints.store import Store, prune

__all__ = ["CheckpointError", "Store", "prune"]
