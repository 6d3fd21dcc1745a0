"""Brings the work that was done in a copy into the user's files, as one call that undo takes back like any edit."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from deeppilot.core.budget import Tally
from deeppilot.core.events import CallFinished, CallPrepared, CallStarted, Merged, TurnStarted
from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.values import FileChange, Intent, Observation, Snapshot, Stop
from deeppilot.undo.applying import use_store
from deeppilot.undo.plans import PlannedFile, UndoError, shown_overlaps
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.describing import describe, some
from deeppilot.workspace.checkpoints.entries import ABSENT, Entry
from deeppilot.workspace.checkpoints.head import Head
from deeppilot.workspace.checkpoints.keeping_user_edits import Reversal, Stepped, step_back
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.restore import restore, settle
from deeppilot.workspace.checkpoints.snapshots import Contents, Delta

TOOL = "apply"


@dataclass(frozen=True)
class Merge:
    """Worked out before anything is touched."""

    files: tuple[PlannedFile, ...]
    """Each goes from the user's file to the merged one. For one with a conflict, it is the copy's own change."""
    deltas: tuple[Delta, ...] = field(repr=False)
    """What would be done, but for the conflicts."""
    warnings: tuple[str, ...] = ()

    @property
    def conflicts(self) -> tuple[PlannedFile, ...]:
        return tuple(file for file in self.files if file.conflict)


def plan_merge(store: Store, objects: Objects, work: Sequence[Delta], replacing: Sequence[Delta] = ()) -> Merge:
    """Each of `work` goes from a path as the copy first had it to the path as the copy left it.

    `replacing` is earlier such work, which is first taken out again.
    """
    made = {delta.path: delta for delta in work if delta.old.known and delta.new.known}
    earlier = {delta.path: delta for delta in replacing if delta.old.known and delta.new.known}
    unsaved = [delta.path for delta in work if delta.path not in made]
    paths = sorted(made.keys() | earlier.keys())
    present = store.look_at(objects, paths).entries
    merged, ignored_conflicts = {}, []
    for path in paths:
        stepped = Stepped(present[path])
        if path in earlier:
            stepped = step_back(objects, stepped.entry, earlier[path])
        if path in made and not stepped.conflict:
            stepped = _step_forward(objects, store.workspace.root, stepped.entry, made[path])
        ignored = (made.get(path) or earlier[path]).ignored
        if stepped.conflict and ignored:  # Tools rewrite such files all the time, which must not block the rest.
            ignored_conflicts.append(path)
        elif stepped.entry != present[path] or stepped.conflict:
            old = replace(present[path], ignored=ignored)
            new = replace(stepped.entry, ignored=ignored, inode=old.inode)
            conflict = _conflict(present[path], stepped) if stepped.conflict else ""
            merged[path] = Reversal(Delta(path, old, new), conflict, stepped.overlaps)
    deltas, refused = settle(store.workspace.root, [x.delta for x in merged.values() if not x.conflict], present)
    secrets, files = store.secrets.load(objects), []
    for path, each in merged.items():
        # A folder that the copy removed stays where the user has put something in it.
        obstacle = refused.get(path, "") if each.delta.is_file or each.delta.new != ABSENT else ""
        if conflict := each.conflict or obstacle:
            change = describe(objects, made.get(path, each.delta), secrets)
            files.append(PlannedFile(path, change, conflict, overlaps=shown_overlaps(each, secrets)))
        elif each.delta.is_file:
            files.append(PlannedFile(path, describe(objects, each.delta, secrets)))
    lists = {"too_large_to_apply": unsaved, "ignored_conflicts": ignored_conflicts}
    warnings = tuple(Phrase(f"copies.{code}", paths=some(names)) for code, names in lists.items() if names)
    return Merge(tuple(files), tuple(deltas), warnings)


async def carry_out(journal: Journal, store: Store, merge: Merge, title: str, source: Merged) -> tuple[FileChange, ...]:
    """Call it within a turn, holding `store.exclusive()`. UndoError if a file has changed since the plan."""
    # Once begun it runs to the end, so that the log says what is on disk.
    work = asyncio.ensure_future(_carry_out(journal, store, merge, title, source))
    try:
        return await asyncio.shield(work)
    finally:
        await asyncio.wait([work])


@contextmanager
def own_turn(journal: Journal) -> Iterator[None]:
    """For a merge that the user asks for between turns."""
    first, stop = len(journal.events), Stop("completed")
    journal.record(TurnStarted(journal.turn + 1))
    try:
        yield
    except BaseException as error:
        stop = Stop("error", str(error)) if isinstance(error, Exception) else Stop("interrupted")
        raise
    finally:
        turn = journal.events[first:]
        journal.record(Tally.of(turn).ending(journal.turn, stop, turn[-1].at - turn[0].at))
        journal.log.flush(durable=True)


def new_key(journal: Journal) -> str:
    return f"{journal.step}.u{len(journal.events)}"


async def _carry_out(
    journal: Journal, store: Store, merge: Merge, title: str, source: Merged
) -> tuple[FileChange, ...]:
    key, root, began = source.key, store.workspace.root, time.monotonic()
    paths = [delta.path for delta in merge.deltas]
    ignored = {delta.path for delta in merge.deltas if delta.ignored}

    def snapshot(objects: Objects, must_be_as_planned: bool = False) -> Snapshot:
        found = store.look_at(objects, paths)
        for delta in merge.deltas if must_be_as_planned else ():
            if found.entries[delta.path] != delta.old:
                raise UndoError(Phrase("undo.stale", path=delta.path))
            if delta.new.has_content:
                objects.verify(delta.new.oid)
        entries = {path: replace(entry, ignored=path in ignored) for path, entry in found.entries.items()}
        return store.save(objects, replace(found, entries=entries))

    before = await use_store(store, lambda objects: snapshot(objects, must_be_as_planned=True))
    wanted = Contents({delta.path: delta.new for delta in merge.deltas}, Head())
    planned = await use_store(store, lambda objects: store.save(objects, wanted))
    files = tuple(str(root / delta.path) for delta in merge.deltas if delta.is_file)
    journal.record(CallPrepared(key, Intent(TOOL, "edit", title, files)))
    journal.record(replace(source, planned=planned))
    journal.log.flush(durable=False)
    journal.record(CallStarted(key, Phrase("approved.user"), before))
    journal.log.flush(durable=True)
    failures = await use_store(store, lambda objects: restore(objects, store.workspace, merge.deltas))
    after = await use_store(store, snapshot)
    changes = await store.changes(before, after)
    causes = some(Phrase("undo.failure", path=path, cause=cause) for path, cause in failures.items())
    told = Phrase("copies.some_failed", causes=causes) if failures else Phrase("copies.applied", count=len(changes))
    observation = Observation(told, "failed" if failures else "ok")
    journal.record(CallFinished(key, observation, round(time.monotonic() - began, 3), after, changes))
    if failures:
        raise UndoError(told)
    return changes


def _step_forward(objects: Objects, root: Path, state: Entry, delta: Delta) -> Stepped:
    """To make a change is to take back its opposite."""
    if state == ABSENT and delta.new == ABSENT:
        return Stepped(ABSENT)
    if state.kind == delta.old.kind == "link":  # A copy respells some links, which is no edit of the user's.
        folder = (root / delta.path).parent
        ours, copied = (os.path.normpath(folder / os.fsdecode(objects.get(link.oid))) for link in (state, delta.old))
        if ours == copied:
            return Stepped(delta.new)
    return step_back(objects, state, Delta(delta.path, delta.new, delta.old))


def _conflict(present: Entry, stepped: Stepped) -> Phrase:
    if stepped.overlaps:
        return Phrase("copies.conflict_overlap", line=stepped.overlaps[0].line)
    if present == ABSENT:
        return Phrase("copies.conflict_you_deleted")
    return Phrase("copies.conflict_it_deleted" if stepped.entry == ABSENT else "copies.conflict_both")
