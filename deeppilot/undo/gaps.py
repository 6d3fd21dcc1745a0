"""What changed between two whole snapshots, apart from what the edit and write tools did meanwhile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from deeppilot.core.trajectory import ActionRecord
from deeppilot.undo.history import Effect, effect_between, snapshots_of, start_of
from deeppilot.workspace.checkpoints.entries import ABSENT, Entry
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.snapshots import Contents, Delta, read_snapshot
from deeppilot.workspace.paths import Workspace


@dataclass(frozen=True)
class Gap:
    """The time after a call, up to the next whole snapshot."""

    after: ActionRecord
    since: Contents
    until: Contents
    edits: Sequence[ActionRecord]
    end: float
    """The `seq` at which it ends."""


class Stretch(NamedTuple):
    """Changes that nothing on record explains, between the call `after` and the record `end`."""

    effect: Effect
    after: ActionRecord
    end: float


def stretches(objects: Objects, workspace: Workspace, gap: Gap) -> Iterator[Stretch]:
    """An edit cuts its file's time in two. The later part goes with the edit, so that all is taken back in order."""
    last_seen: dict[str, tuple[Entry | None, ActionRecord]] = {}

    def up_to(path: str, new: Entry | None, end: float) -> Iterator[Stretch]:
        old, call = last_seen.get(path) or (_entry_at(objects, gap.since, path), gap.after)
        if old and new and old.known and new.known and old != new:
            yield Stretch(Effect((Delta(path, old, new),), watched=True), call, end)

    for edit in gap.edits:
        olds, news = (read_snapshot(objects, each.id).entries if each.id else {} for each in snapshots_of(edit))
        for path, entry in olds.items():
            yield from up_to(path, entry, start_of(edit))
        named = (workspace.display(Path(path)) for path in (edit.intent.paths if edit.intent else ()))
        last_seen |= {path: (news.get(path), edit) for path in (*olds, *named)}
    for path in last_seen:
        yield from up_to(path, _entry_at(objects, gap.until, path), gap.end)
    whole = effect_between(objects, gap.since, gap.until)
    unedited = tuple(delta for delta in whole.deltas if delta.path not in last_seen)
    yield Stretch(replace(whole, deltas=unedited, heads=()), gap.after, gap.end)


def _entry_at(objects: Objects, contents: Contents, path: str) -> Entry | None:
    """None where the snapshot did not look. A folder comes without its listing."""
    tops = [top for top in contents.entries if Path(path).is_relative_to(top)]
    if not tops:
        return None
    entry = contents.entries[tops[0]]
    for name in Path(path).relative_to(tops[0]).parts:
        if entry.kind != "folder":
            return ABSENT if entry.known else None
        if not entry.oid:
            return None
        entry = objects.get_tree(entry.oid).get(name, ABSENT)
    return replace(entry, oid="") if entry.kind == "folder" else entry
