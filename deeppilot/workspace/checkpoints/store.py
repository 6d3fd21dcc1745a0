"""One session's view of the workspace's checkpoints."""

from __future__ import annotations

import asyncio
import json
import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from deeppilot.core.events import CallFinished, CallStarted, Event, Nested, Restored
from deeppilot.core.values import FileChange, Intent, Snapshot
from deeppilot.settings.places import write_private
from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.objects import CheckpointError, Objects, open_objects
from deeppilot.workspace.checkpoints.reading import LARGEST_NAMED_FILE, read_paths
from deeppilot.workspace.checkpoints.scan import Limits, Scanner, limits_for
from deeppilot.workspace.checkpoints.snapshots import (
    Contents,
    compare,
    describe_briefly,
    moved_into_view,
    read_snapshot,
    write_snapshot,
)
from deeppilot.workspace.git.branch import current_head
from deeppilot.workspace.locks import taking_turns
from deeppilot.workspace.paths import Workspace, is_secret

T = TypeVar("T")
_MOST_NAMED = 20
_WAITING = "Waiting for an action of another session or subagent: changes to one workspace take turns."
REASONS = {
    "capped": "past the limits of a checkpoint",
    "oversized": "too large",
    "unreadable": "unreadable",
    "secret": "secret",
    "special": "no regular file",
    "ignored": "ignored",
}
"""Why something is left out, most surprising first."""


class Store:
    """Implements `core.ports.Checkpoints`. The sessions of a workspace share their objects."""

    def __init__(
        self,
        workspace: Workspace,
        session_id: str,
        limits: Limits | None = None,
        tell: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`tell` takes a sentence for the user, where a wait would otherwise look like a hang."""
        self.workspace = workspace
        self.session_id = session_id
        self._limits = limits
        self._tell = tell
        self._scanner: Scanner | None = None
        self._edited: frozenset[str] | None = None
        self._failure = ""
        self._capped = False

    def exclusive(self) -> AbstractAsyncContextManager[object]:
        return taking_turns(self.workspace.state / "actions.lock", lambda: self._tell(_WAITING))

    async def warm_up(self) -> None:
        """Reads the workspace ahead of the first command. Run it as a task; cancelling it stops the work."""
        await self._take(None, keep=False)

    async def take(self, intent: Intent) -> Snapshot:
        return await self._take(intent, keep=True)

    async def changes(self, before: Snapshot, after: Snapshot) -> tuple[FileChange, ...]:
        def work(objects: Objects) -> tuple[FileChange, ...]:
            old, new = read_snapshot(objects, before.id), read_snapshot(objects, after.id)
            deltas = compare(objects, old, new)
            moved = moved_into_view(self.workspace.root, deltas)

            def hide(path: str) -> bool:
                return old.whole and (is_secret(path) or (path in moved and is_secret(moved[path].path)))

            return describe_briefly(objects, [delta for delta in deltas if delta.undoable], hide)

        if before.id and after.id and before.id != after.id:
            with suppress(CheckpointError):  # The call has run, and must get its result. Undo names the fault.
                return await self.use(work)
        return ()

    def promise(self, intent: Intent) -> str:
        if intent.kind not in ("edit", "command", "external"):
            return ""
        if self._failure:
            return f"This may not be undoable, as the last checkpoint failed. {self._failure}"
        if intent.kind == "edit":
            with suppress(OSError):
                if any(Path(path).stat().st_size > LARGEST_NAMED_FILE for path in intent.paths):
                    return "This cannot be undone: the file is too large for a checkpoint."
            return "This can be undone."
        files = "some of this large workspace's files" if self._capped else "workspace files"
        return f"Undo covers only {files}: not ignored, secret, huge or in .git."

    def adopt(self, events: Iterable[Event]) -> None:
        """Keeps for this session the snapshots that `events` name, as a fork must."""
        if wanted := {snapshot.id for event in events for snapshot in _snapshots(event) if snapshot and snapshot.id}:
            # A store that cannot be used must not keep the session from opening. Undo names the fault.
            with suppress(CheckpointError), open_objects(_folder(self.workspace)) as objects:
                wanted -= {ref.name for ref in objects.refs(self.session_id)}
                for oid in wanted and wanted & {ref.name for ref in objects.refs()}:
                    objects.keep(self.session_id, oid)

    def forget(self) -> None:
        """Drops this session's checkpoints, and frees the space that no other session needs."""
        _drop(self.workspace, lambda ref: ref.parent.name == self.session_id)
        for name in ("edited", "restoring"):
            self.note_path(name).unlink(missing_ok=True)

    async def use(self, work: Callable[[Objects], T]) -> T:
        """Does `work` in a thread, with the store open. CheckpointError when the store fails."""

        def opened() -> T:
            with open_objects(_folder(self.workspace)) as objects:
                return work(objects)

        return await asyncio.to_thread(opened)

    def look_again(self, objects: Objects, earlier: Contents) -> Contents:
        """What `earlier` covers, as it is now."""
        root = self.workspace.root
        if not earlier.whole:
            return Contents(read_paths(objects, root, earlier.entries), current_head(root))
        added = tuple(Path(path) for path in earlier.entries if path != ".")
        same = set(added) <= set(self.workspace.added)
        store = self if same else Store(replace(self.workspace, added=added), self.session_id, self._limits)
        return store._look(objects, None, threading.Event())[0]

    def save(self, objects: Objects, contents: Contents, left_out: tuple[str, ...] = ()) -> Snapshot:
        oid = write_snapshot(objects, contents)
        objects.keep(self.session_id, oid)
        return Snapshot(oid, left_out)

    def note_path(self, name: str) -> Path:
        """A small file of this session's, beside the objects."""
        return _folder(self.workspace) / "notes" / f"{self.session_id}.{name}"

    async def _take(self, intent: Intent | None, keep: bool) -> Snapshot:
        stop = threading.Event()

        def work(objects: Objects) -> Snapshot:
            contents, omitted = self._look(objects, intent, stop)
            return self.save(objects, contents, self._name(omitted)) if keep else Snapshot()

        try:
            snapshot = await self.use(work)
        except CheckpointError as error:
            snapshot = Snapshot(error=str(error))
        except Exception as error:
            logging.getLogger(__name__).error("A snapshot failed unexpectedly", exc_info=error)
            snapshot = Snapshot(error=f"The snapshot failed unexpectedly: {error!r}")
        finally:
            stop.set()
        self._failure = snapshot.error
        return snapshot

    def _look(
        self, objects: Objects, intent: Intent | None, stop: threading.Event
    ) -> tuple[Contents, Mapping[str, Entry]]:
        root = self.workspace.root
        if intent and intent.kind == "edit" and intent.paths:
            entries = read_paths(objects, root, [self.workspace.display(Path(path)) for path in intent.paths])
            omitted = {path: entry for path, entry in entries.items() if not entry.known}
            self._remember_edited(intent.paths)
        else:
            self._scanner = self._scanner or Scanner(self.workspace, self._limits or limits_for(root))
            entries, omitted = self._scanner.scan(objects, self._remember_edited(()), stop)
            self._capped = any(entry.kind == "capped" for entry in omitted.values())
        return Contents(entries, current_head(root)), omitted

    def _remember_edited(self, paths: Iterable[str]) -> frozenset[str]:
        """Once our tools have touched an ignored or secret file, what commands do to it is covered too."""
        if self._edited is None:
            try:
                self._edited = frozenset(json.loads(self.note_path("edited").read_bytes()))
            except (OSError, ValueError):
                self._edited = frozenset()
        if not self._edited.issuperset(paths):
            self._edited = self._edited.union(paths)
            write_private(self.note_path("edited"), json.dumps(sorted(self._edited)))
        return self._edited

    def _name(self, omitted: Mapping[str, Entry]) -> tuple[str, ...]:
        order = list(REASONS)
        first = sorted(omitted, key=lambda path: order.index(omitted[path].kind))[:_MOST_NAMED]
        names = [f"{self.workspace.display(Path(path))} ({REASONS[omitted[path].kind]})" for path in first]
        return (*names, f"and {len(omitted) - len(first):,} more") if len(omitted) > len(first) else tuple(names)


def prune(workspace: Workspace, days: float) -> tuple[int, int]:
    """Frees every session's snapshots that are older than `days`. Returns how many, and the bytes freed."""
    limit = time.time() - days * 86_400
    return _drop(workspace, lambda ref: ref.stat().st_mtime <= limit, always=True)


def _drop(workspace: Workspace, unwanted: Callable[[Path], bool], always: bool = False) -> tuple[int, int]:
    folder = _folder(workspace)
    if not folder.exists():
        return 0, 0
    size = _size(folder)
    with open_objects(folder, alone=True) as objects:
        dropped = [ref for ref in objects.refs() if unwanted(ref)]
        for ref in dropped:
            ref.unlink()
            with suppress(OSError):
                ref.parent.rmdir()
        if dropped or always or not objects.refs():
            objects.collect()
        return len(dropped), max(size - _size(folder), 0)


def _size(folder: Path) -> int:
    size = 0
    for path in folder.glob("objects/*/*"):
        with suppress(OSError):
            size += path.stat().st_size
    return size


def _folder(workspace: Workspace) -> Path:
    return workspace.state / "checkpoints"


def _snapshots(event: Event) -> tuple[Snapshot | None, ...]:
    match event:
        case Nested():
            return _snapshots(event.event)
        case CallStarted():
            return (event.before,)
        case CallFinished():
            return (event.after,)
        case Restored():
            return event.before, event.after
    return ()
