"""A snapshot in the store, and what differs between two."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from deeppilot.workspace.checkpoints.entries import ABSENT, Entry, child
from deeppilot.workspace.checkpoints.head import Head, head_from_format_1
from deeppilot.workspace.checkpoints.objects import FORMAT, CheckpointError, Objects
from deeppilot.workspace.checkpoints.reading import mark_of

_ABOUT = ""  # No path has this name, nor the next.
_GIT = "\0git"
_PAST_A_LIMIT = ("oversized", "capped")


@dataclass(frozen=True)
class Contents:
    entries: Mapping[str, Entry]
    """By path: the workspace's folders, or the files that an edit names with the folders on the way to them."""
    head: Head
    git: str = ""
    """The tree that holds git's own state."""
    in_use: tuple[str, ...] = ()
    """The ignored files that had just changed, and that some other program held open."""
    jobs_running: bool | None = None
    """None where it was not recorded."""
    capped: tuple[str, ...] | None = ()
    """The first few paths that are past the totals. None in format 1, where only the trees say so."""
    format: int = FORMAT

    @property
    def whole(self) -> bool:
        return "." in self.entries


@dataclass(frozen=True, slots=True)
class Delta:
    """One path that differs. Folders come without their listings."""

    path: str
    old: Entry
    new: Entry

    @property
    def undoable(self) -> bool:
        """Something new that was left out is never deleted, as it may be the only copy of a file that was moved."""
        return self.old.known and (self.new.known or (self.old.has_content and self.new.kind in _PAST_A_LIMIT))

    @property
    def lost(self) -> bool:
        """Whether it changed or removed something of which there is no copy, and which cannot be rebuilt."""
        if self.undoable or self.old.kind in ("absent", "rebuildable", "special"):
            return False
        # Under these kinds it is still there, and only out of view.
        return self.new.kind not in ("ignored", "rebuildable", "capped")

    @property
    def is_file(self) -> bool:
        return self.old.has_content or self.new.has_content

    @property
    def ignored(self) -> bool:
        """On both sides, so that a command cannot hide a change by adding a rule."""
        return all(entry.ignored for entry in (self.old, self.new) if entry != ABSENT)


def write_snapshot(objects: Objects, contents: Contents) -> str:
    about = {
        "format": FORMAT,
        "head": vars(contents.head),
        "in_use": contents.in_use,
        "jobs_running": contents.jobs_running,
        "capped": contents.capped,
    }
    entries = {**contents.entries, _ABOUT: Entry("file", oid=objects.put(json.dumps(about).encode()))}
    if contents.git:
        entries[_GIT] = Entry("folder", oid=contents.git)
    return objects.put_tree(entries)


def read_snapshot(objects: Objects, oid: str) -> Contents:
    entries = objects.get_tree(oid)
    about = json.loads(objects.get(entries.pop(_ABOUT).oid))
    if "format" not in about:
        return Contents(entries, head_from_format_1(about["head"]), capped=None, format=1)
    git = entries.pop(_GIT, ABSENT).oid
    in_use, capped = tuple(about["in_use"]), tuple(about["capped"])
    return Contents(entries, Head(**about["head"]), git, in_use, about["jobs_running"], capped)


def compare(objects: Objects, before: Contents, after: Contents) -> list[Delta]:
    """Sorted by path. A name counts as absent only where its folder's whole listing is known."""
    pending = [(path, old, after.entries[path]) for path, old in before.entries.items() if path in after.entries]
    deltas = {}
    for path, old, new in pending:
        if old == new or "apart" in (old.kind, new.kind) or old.kind == new.kind == "rebuildable":
            continue
        olds, news = _listing(objects, old), _listing(objects, new)
        if olds is not None and news is not None:
            pending += [(child(path, name), olds.get(name, ABSENT), news.get(name, ABSENT)) for name in olds | news]
        old, new = (replace(entry, oid="") if entry.kind == "folder" else entry for entry in (old, new))
        if old != new and not _came_into_view(old, new):
            deltas[path] = Delta(path, old, new)
    return [deltas[path] for path in sorted(deltas)]


def moved_into_view(root: Path, deltas: Sequence[Delta]) -> dict[str, Delta]:
    """The new paths that are something left out under another name, each with the change that took that away."""
    gone = {delta.old.mark: delta for delta in deltas if delta.old.mark and delta.new == ABSENT}
    found: dict[str, Delta] = {}
    for delta in deltas if gone else ():
        with suppress(OSError):
            if source := found.get(os.path.dirname(delta.path)) or gone.get(mark_of(os.lstat(root / delta.path))):
                found[delta.path] = source
    return found


def capped_folders(objects: Objects, snapshots: Iterable[str]) -> list[str]:
    """What any of these snapshots left out as past its totals. One that has been pruned adds nothing."""
    capped: list[str] = []
    seen: set[str] = set()
    for oid in snapshots:
        with suppress(CheckpointError):
            contents = read_snapshot(objects, oid)
            capped += contents.capped or ()
            pending = list(contents.entries.items()) if contents.capped is None else []
            for path, entry in pending:
                if entry.kind == "capped":
                    capped.append(path)
                elif entry.kind == "folder" and entry.oid and entry.oid not in seen:
                    seen.add(entry.oid)
                    pending += [(child(path, name), each) for name, each in objects.get_tree(entry.oid).items()]
    return capped


def _came_into_view(old: Entry, new: Entry) -> bool:
    """What was left out and is now covered has not changed for that. A file that was too large must have."""
    return not old.known and old.kind != "oversized" and new.known and new != ABSENT


def _listing(objects: Objects, entry: Entry) -> dict[str, Entry] | None:
    """None when what lies below is unknown."""
    if entry.kind == "folder":
        return objects.get_tree(entry.oid) if entry.oid else None
    return {} if entry.known else None
