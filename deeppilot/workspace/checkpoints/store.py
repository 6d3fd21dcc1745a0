"""One session's view of the workspace's checkpoints."""

from __future__ import annotations

import asyncio
import logging
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from deeppilot.core.events import (
    AttemptEnded,
    CallFinished,
    CallStarted,
    Event,
    InAttempt,
    Merged,
    Nested,
    Restored,
    TurnEnded,
)
from deeppilot.core.phrases import Phrase
from deeppilot.core.values import FileChange, Intent, Snapshot
from deeppilot.workspace.checkpoints.ahead import ScanAhead, holds_at_least
from deeppilot.workspace.checkpoints.blind_spots import may_make_links
from deeppilot.workspace.checkpoints.coverage import Limits, limits_for
from deeppilot.workspace.checkpoints.describing import describe_briefly, with_reason
from deeppilot.workspace.checkpoints.head import read_head
from deeppilot.workspace.checkpoints.notes import Notes
from deeppilot.workspace.checkpoints.objects import CheckpointError, Objects, open_objects
from deeppilot.workspace.checkpoints.open_files import held_open
from deeppilot.workspace.checkpoints.reach import Uncovered, find_uncovered, made_by_agent, promise, uncovered_in_git
from deeppilot.workspace.checkpoints.reading import LARGEST_NAMED_FILE, read_paths
from deeppilot.workspace.checkpoints.scan import Scanner, Survey
from deeppilot.workspace.checkpoints.secrets import Secrets
from deeppilot.workspace.checkpoints.snapshots import Contents, compare, moved_into_view, read_snapshot, write_snapshot
from deeppilot.workspace.checkpoints.turns import TurnWatch
from deeppilot.workspace.checkpoints.upkeep import drop_snapshots
from deeppilot.workspace.checkpoints.watching import WORTH_WATCHING
from deeppilot.workspace.locks import taking_turns
from deeppilot.workspace.paths import Workspace, is_secret

if TYPE_CHECKING:
    from deeppilot.workspace.git.state.capture import GitCapture

T = TypeVar("T")
USUAL_CAP = 4 << 30
_MOST_NAMED = 20
_PATIENCE_SECONDS = 1.0
"""How long a question waits for a scan, in order to name what is not covered."""
_LONG_COMMAND_SECONDS = 5.0
_MOST_SURPRISING_FIRST = ("capped", "oversized", "unreadable", "special", "rebuildable")


class Store:
    """Implements `core.ports.Checkpoints`. The sessions of a workspace share their objects."""

    def __init__(
        self,
        workspace: Workspace,
        session_id: str,
        limits: Limits | None = None,
        tell: Callable[[str], None] = lambda _: None,
        *,
        rebuildable: Collection[str] = (),
        cap: int = USUAL_CAP,
        jobs_running: Callable[[], bool | None] = lambda: None,
        watch_from: int | None = None,
    ) -> None:
        """`tell` takes a sentence for the user, where a wait would otherwise look like a hang.

        A workspace of at least `watch_from` names is watched for changes until `close`.
        """
        self.workspace = workspace
        self.session_id = session_id
        self.notes = Notes(_folder(workspace), session_id)
        self.secrets = Secrets()
        self.survey = Survey()
        """What the latest scan of the whole workspace found."""
        self._limits = limits or limits_for(workspace.root)
        self._tell = tell
        self._jobs_running = jobs_running
        self._scanner = Scanner(workspace, self._limits, rebuildable, watch_from)
        self._ahead = ScanAhead(self._scan_ahead)
        self._is_large: bool | None = None
        self._is_unchecked = False
        """Whether a checkpoint has relied on the watcher since the last scan ahead."""
        self._rewritten: set[str] = set()
        """The ignored files that have changed since the last snapshot of the whole workspace."""
        self._last_taken: tuple[Intent | None, float] = None, 0
        self._one_look_at_a_time = threading.Lock()
        self._turn = TurnWatch(_folder(workspace), cap)
        self._failure = ""
        self._looking: asyncio.Task[None] | None = None

    @cached_property
    def git(self) -> GitCapture:
        from deeppilot.workspace.git.state.capture import GitCapture

        return GitCapture(self.workspace.root)

    def exclusive(self) -> AbstractAsyncContextManager[object]:
        return taking_turns(self.workspace.state / "actions.lock", lambda: self._tell(Phrase("checkpoints.waiting")))

    async def warm_up(self) -> None:
        """Reads the workspace ahead of the first command. Run it as a task; cancelling it stops the work."""
        await self._take(None, keep=False)
        await self._save_scan()

    def scan_ahead(self) -> None:
        """For when the model starts to think. The scan also finds whatever the watcher has missed."""
        if self._scanner.watching.is_on:
            is_due = self._is_unchecked or self._scanner.is_in_doubt
        else:
            is_due = not self._scanner.has_scanned and self._is_large is not False
        if is_due and not self._failure:
            self._ahead.start_soon()

    async def take(self, intent: Intent) -> Snapshot:
        if not _names_its_files(intent):
            self._ahead.give_way(finish=self._scanner.is_in_doubt or not self._scanner.has_scanned)
            self._is_unchecked = True
            if may_make_links(intent.command) or self._has_run_long(intent):
                self._scanner.doubt()
        snapshot = await self._take(intent, keep=True)
        self._last_taken = intent, time.monotonic()
        return snapshot

    async def close(self) -> None:
        self._ahead.give_way(finish=False)
        if self._looking:
            self._looking.cancel()
        if self._scanner.has_scanned:
            await self._save_scan()
            await asyncio.to_thread(self._scanner.close)

    async def changes(self, before: Snapshot, after: Snapshot) -> tuple[FileChange, ...]:
        if before.id and after.id and before.id != after.id:
            with suppress(CheckpointError):  # The call has run, and must get its result. Undo names the fault.
                return await self.use(lambda objects: self._changes(objects, before, after))
        return ()

    def start_turn(self) -> None:
        self._turn.start()
        self._scanner.doubt()  # The user has been at work, with programs of every kind.

    async def end_turn(self) -> tuple[Snapshot | None, tuple[str, ...]]:
        self._ahead.give_way(finish=not self._scanner.has_scanned)  # The next turn starts with a whole scan anyway.
        closing = None
        if self._turn.saw_jobs or self._jobs_running():
            self._scanner.doubt()
            closing = await self._take(None, keep=True)
        return closing, await self._turn.end()

    async def promise(self, intent: Intent) -> str:
        if intent.kind in ("command", "external") and not self._failure:
            if not self._looking or self._looking.done():
                self._looking = asyncio.create_task(self.warm_up())
            await asyncio.wait([self._looking], timeout=_PATIENCE_SECONDS)
            if not (self.survey.tops or self._failure):
                return Phrase("checkpoints.promise_unknown")
        return promise(intent, self.workspace, self.out_of_reach(), self._failure)

    def out_of_reach(self) -> tuple[Uncovered, ...]:
        """What the latest scan left out, and that neither can be rebuilt nor was made by the agent."""
        return (*find_uncovered(self.survey, self.workspace, self.notes.made), *uncovered_in_git(self.git.not_kept))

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
        drop_snapshots(_folder(self.workspace), lambda ref: ref.parent.name == self.session_id)
        self.notes.forget()

    async def use(self, work: Callable[[Objects], T]) -> T:
        """Does `work` in a thread, with the store open. CheckpointError when the store fails."""

        def opened() -> T:
            with open_objects(_folder(self.workspace)) as objects:
                return work(objects)

        return await asyncio.to_thread(opened)

    def look_again(self, objects: Objects, earlier: Contents) -> Contents:
        """What `earlier` covers, as it is now."""
        if not earlier.whole:
            return self.look_at(objects, earlier.entries)
        added = tuple(Path(path) for path in earlier.entries if path != ".")
        same = set(added) <= set(self.workspace.added)
        store = self if same else Store(replace(self.workspace, added=added), self.session_id, self._limits)
        return store._look_at_all(objects, threading.Event(), whole=True)

    def look_at(self, objects: Objects, paths: Iterable[str], largest: int = sys.maxsize) -> Contents:
        """These paths alone, with the folders on the way to them."""
        entries = read_paths(objects, self.workspace.root, paths, largest)
        self.secrets.remember(objects, (entry for path, entry in entries.items() if is_secret(path)))
        return Contents(entries, read_head(self.workspace.root))

    def save(self, objects: Objects, contents: Contents, left_out: tuple[str, ...] = ()) -> Snapshot:
        oid = write_snapshot(objects, contents)
        objects.keep(self.session_id, oid)
        return Snapshot(oid, left_out)

    def _has_run_long(self, intent: Intent) -> bool:
        """It is installers and builds that link files unseen, and after those a whole scan adds next to nothing."""
        earlier, when = self._last_taken
        return earlier is intent and time.monotonic() - when > _LONG_COMMAND_SECONDS

    async def _scan_ahead(self) -> None:
        if not self._scanner.has_scanned:
            self._is_large = await asyncio.to_thread(holds_at_least, self.workspace.root, WORTH_WATCHING)
            if not self._is_large:  # Its first checkpoint is quick, and may never be needed.
                return
        self._is_unchecked = False
        await self._take(None, keep=False, whole=True)
        if not self._is_unchecked:  # No checkpoint is waiting.
            await self._save_scan()

    async def _save_scan(self) -> None:
        if self._scanner.is_worth_saving:
            with suppress(CheckpointError):  # A later run then reads every file again.
                await self.use(self._scanner.save)

    async def _take(self, intent: Intent | None, keep: bool, whole: bool = False) -> Snapshot:
        stop = threading.Event()
        jobs_running = self._jobs_running()
        try:
            snapshot = await self.use(lambda objects: self._snapshot(objects, intent, keep, whole, jobs_running, stop))
        except CheckpointError as error:
            snapshot = Snapshot(error=str(error))
        except Exception as error:
            logging.getLogger(__name__).error("A snapshot failed unexpectedly", exc_info=error)
            snapshot = Snapshot(error=Phrase("checkpoints.unexpected", cause=repr(error)))
        finally:
            stop.set()
        self._failure = snapshot.error
        return snapshot

    def _snapshot(
        self,
        objects: Objects,
        intent: Intent | None,
        keep: bool,
        whole: bool,
        jobs_running: bool | None,
        stop: threading.Event,
    ) -> Snapshot:
        display = self.workspace.display
        if intent and _names_its_files(intent):
            contents = self.look_at(objects, [display(Path(path)) for path in intent.paths], LARGEST_NAMED_FILE)
            omitted = {path: entry for path, entry in contents.entries.items() if not entry.known}
            self.notes.add_edited(intent.paths)
        else:
            contents = replace(self._look_at_all(objects, stop, whole), jobs_running=jobs_running)
            omitted = self.survey.omitted
            if not keep:
                self._turn.saw_writing(objects.bytes_written)
                return Snapshot()
            self._rewritten = set()
        first = sorted(omitted, key=lambda path: _MOST_SURPRISING_FIRST.index(omitted[path].kind))[:_MOST_NAMED]
        names = [with_reason(display(Path(path)), omitted[path].kind) for path in first]
        if len(omitted) > len(first):
            names.append(Phrase("checkpoints.more", count=len(omitted) - len(first)))
        snapshot = self.save(objects, contents, tuple(names))
        self._turn.saw_snapshot(objects.bytes_written, bool(jobs_running))
        return snapshot

    def _look_at_all(self, objects: Objects, stop: threading.Event, whole: bool) -> Contents:
        with self._one_look_at_a_time:
            with nullcontext() if self._scanner.has_scanned else self.git.ahead_of_first_scan(objects):
                self.survey = survey = self._scanner.scan(objects, self.notes.edited, stop, whole)
            self._rewritten = rewritten = self._rewritten.union(survey.rewritten)
        self.secrets.remember(objects, survey.secrets.values())
        capped = [path for path, entry in survey.omitted.items() if entry.kind == "capped"][:_MOST_NAMED]
        return Contents(
            entries=survey.tops,
            head=read_head(self.workspace.root),
            git=self.git.take(objects, survey.repositories, stop=stop),
            in_use=tuple(sorted(self.workspace.display(Path(path)) for path in held_open(rewritten))),
            capped=tuple(self.workspace.display(Path(path)) for path in capped),
        )

    def _changes(self, objects: Objects, before: Snapshot, after: Snapshot) -> tuple[FileChange, ...]:
        old, new = read_snapshot(objects, before.id), read_snapshot(objects, after.id)
        deltas = compare(objects, old, new)
        self._turn.saw_changes([delta for delta in deltas if delta.path not in new.in_use])
        with suppress(OSError):  # At worst, what it made is read-only after a resume.
            self.notes.add_made(made_by_agent(deltas, self.survey, self.notes.made))
        moved = moved_into_view(self.workspace.root, deltas)
        hidden = {path for path, source in moved.items() if is_secret(source.path)}
        shown = [delta for delta in deltas if delta.undoable and not delta.ignored]
        return describe_briefly(objects, shown, self.secrets.load(objects), hidden)


def prune(workspace: Workspace, days: float) -> tuple[int, int]:
    """Frees every session's snapshots that are older than `days`. Returns how many, and the bytes freed."""
    limit = time.time() - days * 86_400
    return drop_snapshots(_folder(workspace), lambda ref: ref.stat().st_mtime <= limit, always=True)


def _names_its_files(intent: Intent) -> bool:
    return intent.kind == "edit" and bool(intent.paths)


def _folder(workspace: Workspace) -> Path:
    return workspace.state / "checkpoints"


def _snapshots(event: Event) -> tuple[Snapshot | None, ...]:
    match event:
        case Nested() | InAttempt():
            return _snapshots(event.event)
        case AttemptEnded():
            return event.start, event.end
        case Merged():
            return (event.planned,)
        case CallStarted():
            return (event.before,)
        case CallFinished() | TurnEnded():
            return (event.after,)
        case Restored():
            return event.before, event.after
    return ()
