"""The work that was done in a copy: what differs between two snapshots of it."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

from deeppilot.workspace.checkpoints.entries import parents
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import Delta, compare, read_snapshot
from deeppilot.workspace.copies.original import CACHES


def work_between(objects: Objects, start: str, end: str, root: Path) -> list[Delta]:
    """Without caches, environments, and what else can be rebuilt. Those are looked for under `root`."""

    @cache
    def is_made_by_tools(folder: str) -> bool:
        return os.path.basename(folder) in CACHES or os.path.exists(root / folder / "pyvenv.cfg")

    return [
        delta
        for delta in compare(objects, read_snapshot(objects, start), read_snapshot(objects, end))
        if delta.path != "."
        and {delta.old.kind, delta.new.kind}.isdisjoint(("rebuildable", "special"))
        and not any(map(is_made_by_tools, (*parents(delta.path), delta.path)))
    ]
