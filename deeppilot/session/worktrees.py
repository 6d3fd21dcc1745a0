"""Worktrees as the user meets them: starting a session in one, listing them, applying their work, removing them."""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from deeppilot.core.events import Merged, Note, Notice
from deeppilot.core.journal import Journal
from deeppilot.core.masking import without_keys
from deeppilot.core.phrases import Phrase
from deeppilot.session.launch import Launch
from deeppilot.session.log import LogFile, SessionBusyError, SessionError, read_events
from deeppilot.session.saved import own_sessions
from deeppilot.undo.applying import use_store
from deeppilot.undo.applying_copy import Merge, carry_out, new_key, own_turn, plan_merge
from deeppilot.undo.history import History
from deeppilot.undo.plans import UndoError
from deeppilot.workspace.checkpoints import CheckpointError, Store
from deeppilot.workspace.checkpoints.describing import some
from deeppilot.workspace.checkpoints.entries import ABSENT, Entry
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.checkpoints.reading import read_paths
from deeppilot.workspace.checkpoints.scan import Survey
from deeppilot.workspace.checkpoints.snapshots import Delta
from deeppilot.workspace.copies.changes import work_between
from deeppilot.workspace.copies.tree import CopyError
from deeppilot.workspace.copies.worktree import (
    Application,
    Worktree,
    make_worktree,
    making_lock,
    read_worktree,
    worktree_at,
    worktree_names,
)
from deeppilot.workspace.paths import Workspace

_MOST_TOLD = 40
_MANY_FILES = 5000


@dataclass(frozen=True)
class WorktreeInfo:
    name: str
    branch: str
    root: Path
    unapplied: tuple[str, ...]
    """The files whose changes the user does not have, ignored ones too."""
    is_open: bool
    """A session runs in it."""


@dataclass(frozen=True)
class WorktreeMerge:
    worktree: Worktree
    merge: Merge
    snapshot: str
    replaced: dict[str, str]

    @property
    def request(self) -> str:
        """Asks the model to make the changes that conflict."""
        parts = [
            f"The changes of the worktree {self.worktree.name} have been applied here, except in the files below, "
            "where they conflict with my later edits. Each diff shows what the worktree did to the file as it first "
            "was. Make those changes in my files, and keep my edits."
        ]
        return "\n\n".join([*parts, *(f"{f.path} ({f.change.status}):\n{f.change.diff}" for f in self.merge.conflicts)])


def in_worktree(launch: Launch, name: str, tell: Callable[[str], None] = lambda _: None) -> Launch:
    """The same launch in that worktree, which is made if need be. `tell` hears of slow work."""
    original = original_of(launch.workspace)
    warnings: list[str] = []
    wait = launch.wait_until_ready
    with _as_session_errors(), ExitStack() as held:
        held.enter_context(making_lock(original, name))
        worktree = read_worktree(original, name)
        if worktree and worktree.record.files is None and not worktree.record.start:  # Its making was cut short.
            worktree.remove()
            worktree = None
        if worktree is None:
            settings = launch.configuration.settings
            tell(Phrase("copies.making", name=name))
            worktree, warnings = make_worktree(original, name, settings.rebuildable, bool(settings.worktree_setup))
            warnings += _set_up(worktree, launch, tell)
            if (worktree.record.files or 0) < _MANY_FILES:
                worktree.mark_start()
            else:
                wait = worktree.mark_start_meanwhile(held.pop_all()).join
        elif not worktree.record.start:
            warnings.append(Phrase("copies.start_unknown", name=name, branch=worktree.record.branch))
        worktree.reconnect()
    cwd = worktree.root / launch.cwd.relative_to(launch.workspace.root)
    moved = Launch.inside(cwd if cwd.is_dir() else worktree.root, worktree.workspace, launch.options, launch.trusted)
    return replace(moved, notices=(*launch.notices, *moved.notices, *warnings), wait_until_ready=wait)


def original_of(workspace: Workspace) -> Workspace:
    """The user's own workspace, also when asked in one of its worktrees."""
    with _as_session_errors():
        own = worktree_at(workspace)
    return own.original if own else workspace


def find_worktree(workspace: Workspace, name: str) -> Worktree:
    """With no name, the one that `workspace` is, or else the only one."""
    original = original_of(workspace)
    with _as_session_errors():
        worktree = read_worktree(original, name) if name else worktree_at(workspace)
        if not (name or worktree) and len(names := worktree_names(original)) == 1:
            worktree = read_worktree(original, names[0])
        if worktree and not worktree.record.start:
            with making_lock(original, worktree.name):  # It may be in the making.
                worktree = read_worktree(original, worktree.name)
    if worktree:
        return worktree
    if not (names := [each for each in worktree_names(original) if each != name]):
        raise SessionError(Phrase("copies.no_worktrees"))
    raise SessionError(Phrase("copies.no_such_worktree" if name else "copies.name_one", name=name, names=names))


def list_worktrees(workspace: Workspace) -> list[WorktreeInfo]:
    original = original_of(workspace)
    with _as_session_errors():
        found = (read_worktree(original, name) for name in worktree_names(original))
        return [_describe(worktree) for worktree in found if worktree]


def remove_worktree(workspace: Workspace, name: str, confirm: Callable[[WorktreeInfo], bool]) -> str | None:
    """`confirm` is asked if work would be lost. Returns the branch if that stays, and None if nothing was removed."""
    worktree = find_worktree(workspace, name)
    with _as_session_errors(), making_lock(worktree.original, name), ExitStack() as held:
        if not _lock_sessions(worktree, held):
            raise SessionError(Phrase("copies.worktree_open", name=name))
        info = _describe(worktree)
        return None if info.unapplied and not confirm(info) else worktree.remove()


async def plan_apply(store: Store, name: str) -> WorktreeMerge:
    """`store` is that of the user's own workspace."""
    worktree = find_worktree(store.workspace, name)

    def plan(objects: Objects) -> WorktreeMerge:
        worktree.reconnect()
        if not worktree.record.start:
            raise CopyError(Phrase("copies.start_unknown", name=worktree.name, branch=worktree.record.branch))
        with worktree.store() as own:
            snapshot, work, present = _unapplied(worktree, own, worktree.scan(own))
            ignored = [delta.path for delta in work if delta.ignored and delta.is_file]
            work = [delta for delta in work if not delta.ignored]
            for entry in (entry for delta in work for entry in (delta.old, delta.new)):
                if entry.has_content and not objects.has(entry.oid):
                    objects.put(own.get(entry.oid))
        merge = plan_merge(store, objects, work)
        if ignored:
            merge = replace(merge, warnings=(*merge.warnings, Phrase("copies.ignored_stay", paths=some(ignored))))
        replaced = {d.path: _identity(present[d.path]) for d in work if d.old.known and d.new.known}
        return WorktreeMerge(worktree, merge, snapshot, replaced)

    with _as_session_errors():
        return await use_store(store, plan)


async def apply_worktree(journal: Journal, store: Store, log: Path, plan: WorktreeMerge) -> None:
    """As a turn of its own. Files with a conflict stay as they are, and count as applied once they are edited."""
    worktree = plan.worktree
    async with store.exclusive():
        with own_turn(journal):
            source = Merged(new_key(journal), worktree=worktree.name, state=worktree.workspace.state.name)
            if plan.merge.deltas:
                title = Phrase("copies.title_worktree", name=worktree.name)
                changes = await carry_out(journal, store, plan.merge, title, source)
                names = ", ".join(change.path for change in changes[:_MOST_TOLD])
                more = " and more" if len(changes) > _MOST_TOLD else ""
                journal.record(Note(f"The user applied the worktree {worktree.name}, which changed: {names}{more}."))
            await asyncio.to_thread(
                _remember, worktree, Application(str(log), source.key, plan.snapshot, plan.replaced)
            )
            for warning in plan.merge.warnings:
                journal.record(Notice(warning, "warning"))


def _remember(worktree: Worktree, application: Application) -> None:
    with making_lock(worktree.original, worktree.name):
        if latest := read_worktree(worktree.original, worktree.name):
            latest.record.applications.append(application)
            latest.save()


def _unapplied(worktree: Worktree, objects: Objects, survey: Survey) -> tuple[str, list[Delta], dict[str, Entry]]:
    """The worktree's snapshot, each path's change since it was last applied, and the user's versions of those paths."""
    record, root = worktree.record, worktree.root
    now = worktree.snapshot(objects, survey)
    work = {delta.path: delta for delta in work_between(objects, record.start, now, root)}
    paths = work.keys() | {path for application in record.applications for path in application.replaced}
    present = read_paths(objects, worktree.original.root, paths)
    for application in record.applications:
        since = {delta.path: delta for delta in work_between(objects, application.snapshot, now, root)}
        history = _history(application)
        for path, replaced in application.replaced.items():
            if _identity(present[path]) == replaced or history.took_back(application.key, path):
                continue  # Git or undo has put the user's file back, so the change is to be applied again.
            if path in since:
                work[path] = since[path]
            else:
                work.pop(path, None)
    deltas = (replace(work[path], new=_pointed_at_original(worktree, objects, work[path].new)) for path in sorted(work))
    return now, [delta for delta in deltas if present[delta.path] != delta.new], present


def _pointed_at_original(worktree: Worktree, objects: Objects, entry: Entry) -> Entry:
    """A link into the worktree has to lead into the user's folder, or it would break once the worktree is removed."""
    if entry.kind != "link" or not (target := Path(os.fsdecode(objects.get(entry.oid)))).is_relative_to(worktree.root):
        return entry
    return replace(entry, oid=objects.put(os.fsencode(worktree.original.root / target.relative_to(worktree.root))))


def _history(application: Application) -> History:
    with suppress(SessionError):  # The session may have been deleted.
        return History(read_events(Path(application.log)))
    return History(())


def _identity(entry: Entry) -> str:
    return "" if entry == ABSENT else f"{entry.kind} {entry.mode:o} {entry.oid}"


def _describe(worktree: Worktree) -> WorktreeInfo:
    work: list[Delta] = []
    repositories: list[str] = []
    if worktree.root.is_dir() and not worktree.record.start:
        work = [Delta(".", ABSENT, Entry("unreadable"))]  # Any of it may be work.
    elif worktree.root.is_dir():
        with worktree.store() as objects:
            survey = worktree.scan(objects)
            work, repositories = _unapplied(worktree, objects, survey)[1], worktree.new_repositories(survey)
    with ExitStack() as held:
        is_open = not _lock_sessions(worktree, held)
    paths = tuple(delta.path for delta in work if not {delta.old.kind, delta.new.kind} <= {"folder", "absent"})
    return WorktreeInfo(worktree.name, worktree.record.branch, worktree.root, (*paths, *repositories), is_open)


def _lock_sessions(worktree: Worktree, held: ExitStack) -> bool:
    try:
        for session in own_sessions(worktree.workspace):
            held.enter_context(closing(LogFile(session.path))).lock()
    except SessionBusyError:
        return False
    return True


def _set_up(worktree: Worktree, launch: Launch, tell: Callable[[str], None]) -> list[str]:
    """Runs the user's own command, with its output on standard error. Returns the warnings."""
    command, keys = launch.configuration.settings.worktree_setup, launch.configuration.keys
    if not command:
        return []
    tell(Phrase("copies.setting_up", command=command))
    original, inherited = worktree.original.root, without_keys(os.environ, keys.variables, keys.known())
    # Or the command would install the worktree into the environment of the user's own tree.
    variables = {name: value for name, value in inherited.items() if name != "VIRTUAL_ENV"}
    entries = (entry for entry in os.get_exec_path() if not Path(os.path.realpath(entry)).is_relative_to(original))
    variables |= {"PATH": os.pathsep.join(entries), "PWD": str(worktree.root), "DEEPPILOT_ORIGINAL": str(original)}
    sys.stderr.flush()
    done = subprocess.run(command, shell=True, cwd=worktree.root, env=variables, stdin=subprocess.DEVNULL, stdout=2)
    return [Phrase("copies.setup_failed", command=command, status=done.returncode)] if done.returncode else []


@contextmanager
def _as_session_errors() -> Iterator[None]:
    try:
        yield
    except (CopyError, CheckpointError, UndoError) as error:
        raise SessionError(str(error)) from error
