"""Carries out a plan, and records what it took back and what it left."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TypeVar

from deeppilot.core import codec
from deeppilot.core.events import Note, Restored
from deeppilot.core.journal import LogError
from deeppilot.core.phrases import Phrase
from deeppilot.settings.places import write_private
from deeppilot.undo.git.applying import ensure_git_can_go_back, put_git_back, with_git_now
from deeppilot.undo.git.offer import GIT
from deeppilot.undo.git.plans import GitPlan
from deeppilot.undo.history import is_empty, unfinished_restore
from deeppilot.undo.plans import Plan, PlannedFile, UndoError, is_among
from deeppilot.workspace.checkpoints import CheckpointError, Store
from deeppilot.workspace.checkpoints.describing import describe_briefly, some
from deeppilot.workspace.checkpoints.entries import ABSENT, parents
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.restore import restore, settle
from deeppilot.workspace.checkpoints.snapshots import Delta, compare
from deeppilot.workspace.files.writing import remove_drafts

T = TypeVar("T")
_MOST_TOLD = 40


async def apply(
    plan: Plan,
    leave_out: Collection[str] = (),
    force: bool = False,
    include: Collection[str] | None = None,
    commits: bool = False,
) -> Restored:
    """Carries out `plan.chosen(...)` and `plan.git.chosen(...)`, and returns what it recorded.

    Without `force`, an overlap or a moved HEAD raises UndoError, and nothing changes.
    """
    files = plan.chosen(leave_out, force, include)
    git = plan.git.chosen(leave_out, force, include, commits)
    overlapping = [file.path for file in files if file.conflict]
    if not force and (overlapping or plan.moved_head):
        cause = plan.moved_head or Phrase("undo.in_the_way", paths=some(overlapping, _MOST_TOLD))
        raise UndoError(Phrase("undo.nothing_changed", cause=cause))
    async with plan.store.exclusive():
        # Once begun it runs to the end, so that the log says what is on disk.
        work = asyncio.ensure_future(_carry_out(plan, files, git, leave_out))
        try:
            return await asyncio.shield(work)
        except LogError as error:
            raise UndoError(str(error)) from error
        finally:
            await asyncio.wait([work])


async def use_store(store: Store, work: Callable[[Objects], T]) -> T:
    try:
        return await store.use(work)
    except CheckpointError as error:
        raise UndoError(str(error)) from error


async def _carry_out(plan: Plan, files: Sequence[PlannedFile], git: GitPlan, leave_out: Collection[str]) -> Restored:
    journal, store = plan.journal, plan.store
    for unfinished in unfinished_restore(store, journal.events):
        journal.record(unfinished)
    journal.log.flush(durable=True)
    restored, failures = await use_store(store, lambda objects: _restore(plan, files, git, leave_out, objects))
    journal.record(restored)
    if restored.changes or restored.git:
        is_whole = not failures and len(files) == len({file.path for file in plan.files})
        journal.record(Note(_tell_model(plan, restored, is_whole)))
    journal.log.flush(durable=True)
    store.notes.path("restoring").unlink(missing_ok=True)
    if failures:
        causes = some((Phrase("undo.failure", path=path, cause=cause) for path, cause in failures.items()), _MOST_TOLD)
        raise UndoError(Phrase("undo.some_failed", causes=causes))
    return restored


def _wanted(plan: Plan, files: Sequence[PlannedFile], leave_out: Collection[str]) -> dict[str, Delta]:
    """The changes to `files`, and to the folders that come and go with them."""
    staying = {file.path.rstrip("/") for file in plan.files} - {file.path.rstrip("/") for file in files}
    wanted = {d.path: d for d in plan.deltas if d.path not in staying and not is_among(d.path, leave_out)}
    included = {file.path.rstrip("/") for file in files if file.held}
    folders = {folder for path in included for folder in parents(path)}
    return wanted | {d.path: d for d in plan.held_deltas if d.path in included or (d.path in folders and not d.is_file)}


def _restore(
    plan: Plan, files: Sequence[PlannedFile], git: GitPlan, leave_out: Collection[str], objects: Objects
) -> tuple[Restored, dict[str, str]]:
    store, root = plan.store, plan.store.workspace.root
    wanted = _wanted(plan, files, leave_out)
    for folder in {(root / path).parent for path in wanted}:
        remove_drafts(folder)
    before = store.look_at(objects, wanted)
    stale = [path for path, delta in wanted.items() if before.entries[path] != delta.old]
    if stale or before.head != plan.head:
        raise UndoError(Phrase("undo.stale", path=stale[0] if stale else "HEAD"))
    ensure_git_can_go_back(plan, git, objects)
    # The plan's entries know what is ignored, and the fresh ones which files have several links.
    olds = {
        path: replace(entry, ignored=path in wanted and wanted[path].ignored) for path, entry in before.entries.items()
    }
    before = with_git_now(plan, git, objects, replace(before, entries=olds))
    deltas, _ = settle(root, [replace(delta, old=olds[path]) for path, delta in wanted.items()], olds)
    for delta in deltas:
        if delta.new.has_content:
            objects.verify(delta.new.oid)  # Damage is found before the first file is touched.
    intended = replace(before, entries=olds | {delta.path: delta.new for delta in deltas})
    seq = plan.journal.events[-1].seq
    begun = Restored(plan.action, store.save(objects, before), store.save(objects, intended), left=(), seq=seq)
    write_private(store.notes.path("restoring"), codec.encode(begun))
    failures = restore(objects, store.workspace, deltas) | put_git_back(plan, git, objects)
    if git.removed and not failures:  # Only now are the folders empty that held those repositories.
        emptied = [d for d in wanted.values() if any(d.path in parents(path) for path in git.removed)]
        folders, _ = settle(root, [d for d in emptied if d.new == ABSENT and d not in deltas], olds)
        failures, deltas = restore(objects, store.workspace, folders), [*deltas, *folders]
        intended = replace(intended, entries=olds | {delta.path: delta.new for delta in deltas})
    secrets = store.secrets.load(objects)
    if failures:
        found = store.look_at(objects, olds).entries
        actual = replace(before, entries={path: replace(found[path], ignored=olds[path].ignored) for path in olds})
        changes = describe_briefly(objects, compare(objects, before, actual), secrets)
        after = store.save(objects, with_git_now(plan, git, objects, actual))
        return replace(begun, after=after, changes=changes), failures
    after = store.save(objects, with_git_now(plan, git, objects, intended))
    done = replace(begun, after=after, changes=describe_briefly(objects, deltas, secrets), git=git.changes)
    return _with_account(done, plan, files, deltas), {}


def _with_account(restored: Restored, plan: Plan, files: Sequence[PlannedFile], done: Sequence[Delta]) -> Restored:
    """Adds which of the calls' work no longer stands."""
    reached = {delta.path: delta.new for delta in done}
    targets = {delta.path: delta.new for delta in (*plan.deltas, *plan.held_deltas)}
    left = tuple(path for path, target in targets.items() if reached.get(path) != target)
    held = {file.path.rstrip("/") for file in plan.files if file.held}
    if not set(plan.git.usual.changes) <= set(restored.git):
        left += (GIT,)
    elif plan.git.usual.postponed or not set(plan.git.held_changes) <= set(restored.git):
        left, held = (*left, GIT), held | {GIT}
    restored = replace(restored, calls=plan.calls, forced=tuple(file.path for file in files if file.conflict))
    if plan.dropped or plan.dropped_in_part:
        dropped = tuple(path for path in plan.dropped if path not in left)
        in_part = tuple(path for path in plan.dropped_in_part if path not in left)
        calls = plan.calls if dropped or in_part else ()
        return replace(restored, calls=calls, dropped=dropped, dropped_in_part=in_part)
    # To leave all that is offered is to ask for the turn before.
    kept = tuple(path for path in left if path in held or is_empty(restored))
    unsettled = tuple(path for path in plan.passed_over if path not in left)
    return replace(restored, left=left + unsettled, kept=kept + unsettled)


def _tell_model(plan: Plan, restored: Restored, is_whole: bool) -> str:
    changes = restored.changes
    verbs = {"added": "is back", "modified": "was changed", "deleted": "was removed"}
    lines = [f"- {change.path} {verbs[change.status]}" for change in changes[:_MOST_TOLD]]
    if len(changes) > _MOST_TOLD:
        lines.append("- and more")
    lines += [f"- Done in git: {change}" for change in restored.git[:_MOST_TOLD]]
    what = "brought back changes that had been undone" if plan.action == "redo" else "took back changes that you made"
    ending = "Read these files again before you rely on them."
    if plan.dropped or plan.dropped_in_part:
        what = "reviewed your changes and dropped some"
        ending += " Your other changes stand. Do not make the dropped ones again unless asked."
    elif not is_whole:
        ending += " Other files were left as they were."
    return "\n".join((f"The user {what} ({plan.title}). As a result:", *lines, ending))
