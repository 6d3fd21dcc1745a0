"""A change as people and the log see it. Nothing secret or ignored is shown, and each cut is named."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from deeppilot.charsets import decode
from deeppilot.core.phrases import Phrase
from deeppilot.core.values import FileChange
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.secrets import Secrets
from deeppilot.workspace.checkpoints.snapshots import Delta
from deeppilot.workspace.files.diffs import file_change

LARGEST_DIFFED = 2 << 20
MOST_FILES = 2000
_LONGEST_DIFF = 40_000
_ALL_DIFFS = 250_000


def describe(objects: Objects, delta: Delta, secrets: Secrets) -> FileChange:
    old, new = delta.old, delta.new
    if not delta.is_file:
        return FileChange(f"{delta.path}/", bare(delta).status, _mode_line(delta))
    if secrets.hides(delta.path, old, new):
        return bare(delta, "diff_secret")
    if delta.ignored:
        return bare(delta, "diff_ignored")
    if not (old.known and new.known) or objects.was_dropped(old.oid) or objects.was_dropped(new.oid):
        return bare(delta, "diff_too_large")
    texts: list[str | None] = []
    for entry in (old, new):
        data = objects.get_small(entry.oid, LARGEST_DIFFED) if entry.has_content else b""
        if data is None:
            return bare(delta, "diff_too_large")
        text = decode(data)
        if "\0" in text:
            return bare(delta, "diff_binary")
        if entry.kind == "link":
            text = f"[A link to {text}]\n"
        texts.append(text if entry.has_content else None)
    change = file_change(delta.path, *texts)
    diff = secrets.mask_diff(change.diff)
    if old.oid != new.oid and change.status == "modified" and not diff:
        diff = Phrase("checkpoints.diff_line_ends")
    mode = _mode_line(delta)
    return replace(change, diff=f"{mode}\n{diff}" if mode and diff else mode or diff)


def describe_briefly(
    objects: Objects, deltas: Iterable[Delta], secrets: Secrets, hidden: Collection[str] = ()
) -> tuple[FileChange, ...]:
    """The files among `deltas`, in a size fit for the log. The paths in `hidden` count as secret."""
    files = [delta for delta in deltas if delta.is_file]
    changes, room = [], _ALL_DIFFS
    for delta in files[:MOST_FILES]:
        if room <= 0:
            changes.append(bare(delta, "diff_too_many"))
            continue
        change = bare(delta, "diff_secret") if delta.path in hidden else describe(objects, delta, secrets)
        if len(change.diff) > _LONGEST_DIFF:
            kept = change.diff[:_LONGEST_DIFF].rpartition("\n")[0]
            cut = Phrase("checkpoints.diff_cut", count=len(change.diff) - len(kept))
            change = replace(change, diff=f"{kept}\n{cut}")
        room -= len(change.diff) + 200
        changes.append(change)
    if len(files) > MOST_FILES:
        more = Phrase("checkpoints.diff_more_files", count=len(files) - MOST_FILES)
        changes[-1] = replace(changes[-1], diff=f"{changes[-1].diff}\n{more}")
    return tuple(changes)


def bare(delta: Delta, why: str = "") -> FileChange:
    """Without a diff. `why` names the phrase that stands in its place."""
    nothing = ("absent", "folder") if delta.is_file else ("absent",)
    note = Phrase(f"checkpoints.{why}") if why else ""
    if delta.old.kind in nothing:
        return FileChange(delta.path, "added", note)
    return FileChange(delta.path, "deleted" if delta.new.kind in nothing else "modified", note)


def with_reason(path: str, kind: str) -> Phrase:
    """A path that checkpoints leave out, and why."""
    return Phrase("checkpoints.left_out", path=path, reason=Phrase(f"checkpoints.reason_{kind}"))


def some(names: Iterable[str], most: int = 8) -> tuple[str, ...]:
    """A list for a phrase, cut short if it is long."""
    listed = tuple(dict.fromkeys(names))
    if len(listed) <= most:
        return listed
    return (*listed[:most], Phrase("checkpoints.more", count=len(listed) - most))


def _mode_line(delta: Delta) -> str:
    if delta.old.kind == delta.new.kind and delta.old.mode != delta.new.mode:
        return Phrase("checkpoints.diff_mode", old=f"{delta.old.mode:o}", new=f"{delta.new.mode:o}")
    return ""
