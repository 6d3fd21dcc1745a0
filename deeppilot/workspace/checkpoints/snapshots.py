"""A snapshot in the store, and what differs between two."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from deeppilot.charsets import decode
from deeppilot.core.values import FileChange
from deeppilot.workspace.checkpoints.entries import ABSENT, Entry, child
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.reading import mark_of
from deeppilot.workspace.files.diffs import file_change
from deeppilot.workspace.paths import is_secret

_ABOUT = ""  # No path has this name.
_LARGEST_DIFFED = 2 << 20
_MOST_FILES = 2000
_LONGEST_DIFF = 40_000
_ALL_DIFFS = 250_000


@dataclass(frozen=True)
class Contents:
    entries: Mapping[str, Entry]
    """By path: the workspace's folders, or the files that an edit names with the folders on the way to them."""
    head: str
    """Where the user's HEAD stood."""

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
        return self.old.known and (self.new.known or (self.old.has_content and self.new.kind == "oversized"))

    @property
    def is_file(self) -> bool:
        return self.old.has_content or self.new.has_content


def write_snapshot(objects: Objects, contents: Contents) -> str:
    about = Entry("file", oid=objects.put(json.dumps({"head": contents.head}).encode()))
    return objects.put_tree({**contents.entries, _ABOUT: about})


def read_snapshot(objects: Objects, oid: str) -> Contents:
    entries = objects.get_tree(oid)
    about = json.loads(objects.get(entries.pop(_ABOUT).oid))
    return Contents(entries, about["head"])


def compare(objects: Objects, before: Contents, after: Contents) -> list[Delta]:
    """Sorted by path. A name counts as absent only where its folder's whole listing is known."""
    pending = [(path, old, after.entries[path]) for path, old in before.entries.items() if path in after.entries]
    deltas = {}
    for path, old, new in pending:
        if old == new:
            continue
        olds, news = _listing(objects, old), _listing(objects, new)
        if olds is not None and news is not None:
            pending += [(child(path, name), olds.get(name, ABSENT), news.get(name, ABSENT)) for name in olds | news]
        old, new = (replace(entry, oid="") if entry.kind == "folder" else entry for entry in (old, new))
        # What was left out and is now covered has come into view, which is no change.
        if old != new and (old.known or not new.known or new == ABSENT):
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


def describe(objects: Objects, delta: Delta, hide: Callable[[str], bool] = is_secret) -> FileChange:
    old, new = delta.old, delta.new
    if not delta.is_file:
        return FileChange(f"{delta.path}/", _bare(delta).status, _mode_line(delta))
    if hide(delta.path):
        return replace(_bare(delta), diff="[A secret file: its content is not shown.]")
    if not (old.known and new.known):
        return replace(_bare(delta), diff="[Too large to compare.]")
    texts: list[str | None] = []
    for entry in (old, new):
        data = objects.get(entry.oid) if entry.has_content else b""
        if len(data) > _LARGEST_DIFFED:
            return replace(_bare(delta), diff="[Too large to compare.]")
        if "\0" in (text := decode(data)):
            return replace(_bare(delta), diff="[A binary file.]")
        texts.append(f"[A link to {text}]\n" if entry.kind == "link" else text if entry.has_content else None)
    change = file_change(delta.path, *texts)
    hidden = old.oid != new.oid and change.status == "modified" and not change.diff
    lines = (_mode_line(delta), "[Only line ends or the encoding differ.]" if hidden else change.diff)
    return replace(change, diff="\n".join(line for line in lines if line))


def describe_briefly(
    objects: Objects, deltas: Iterable[Delta], hide: Callable[[str], bool] = is_secret
) -> tuple[FileChange, ...]:
    """The files among `deltas`, in a size fit for the log. Each cut is named."""
    files = [delta for delta in deltas if delta.is_file]
    changes, room = [], _ALL_DIFFS
    for delta in files[:_MOST_FILES]:
        if room <= 0:
            changes.append(replace(_bare(delta), diff="[Not shown: too much changed at once.]"))
            continue
        change = describe(objects, delta, hide)
        if len(change.diff) > _LONGEST_DIFF:
            kept = change.diff[:_LONGEST_DIFF].rpartition("\n")[0]
            change = replace(change, diff=f"{kept}\n[Cut: {len(change.diff) - len(kept):,} more characters.]")
        room -= len(change.diff) + 200
        changes.append(change)
    if len(files) > _MOST_FILES:
        more = f"[{len(files) - _MOST_FILES:,} more files changed, and are not listed.]"
        changes[-1] = replace(changes[-1], diff=f"{changes[-1].diff}\n{more}")
    return tuple(changes)


def _listing(objects: Objects, entry: Entry) -> dict[str, Entry] | None:
    """None when what lies below is unknown."""
    if entry.kind == "folder":
        return objects.get_tree(entry.oid) if entry.oid else None
    return {} if entry.known else None


def _bare(delta: Delta) -> FileChange:
    nothing = ("absent", "folder") if delta.is_file else ("absent",)
    return FileChange(
        delta.path, "added" if delta.old.kind in nothing else "deleted" if delta.new.kind in nothing else "modified"
    )


def _mode_line(delta: Delta) -> str:
    changed = delta.old.kind == delta.new.kind and delta.old.mode != delta.new.mode
    return f"[Mode {delta.old.mode:o} becomes {delta.new.mode:o}.]" if changed else ""
