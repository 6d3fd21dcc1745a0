"""A workspace's sessions: making, listing, finding, forking, renaming and deleting them."""

from __future__ import annotations

import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deeppilot.core import codec
from deeppilot.core.events import Event, SessionStarted, Titled
from deeppilot.core.journal import Journal
from deeppilot.sessions.log import LogFile, SessionError
from deeppilot.settings.places import write_private
from deeppilot.workspace.paths import Workspace

_HEAD_BYTES = 4096
_TITLE_LENGTH = 72


@dataclass(frozen=True)
class SessionInfo:
    id: str
    title: str
    updated: float
    cwd: str
    path: Path


def list_sessions(workspace: Workspace) -> list[SessionInfo]:
    """Newest first. It reads only the head of each log."""
    return [_describe(workspace, path, updated) for updated, path in _logs(workspace)]


def find_session(workspace: Workspace, prefix: str | None) -> SessionInfo:
    """The latest session, or the one whose id starts with `prefix`."""
    found = [(updated, path) for updated, path in _logs(workspace) if path.stem.startswith(prefix or "")]
    if not found:
        which = f"whose id starts with {prefix!r} " if prefix else ""
        raise SessionError(f"There is no session {which}in {workspace.root}. `deeppilot sessions` lists them.")
    if prefix and len(found) > 1:
        raise SessionError(f"Several sessions start with {prefix!r}: {', '.join(path.stem for _, path in found[:8])}.")
    return _describe(workspace, found[0][1], found[0][0])


def new_journal(workspace: Workspace) -> Journal:
    log = LogFile(_new_path(workspace))
    journal = Journal(log)
    journal.record(SessionStarted(log.path.stem, str(workspace.root)))
    return journal


def fork_log(workspace: Workspace, original: str, events: list[Event]) -> Path:
    """Writes a new session that holds `events`. The original is not touched."""
    path = _new_path(workspace)
    header = SessionStarted(path.stem, str(workspace.root), forked_from=original, seq=1, at=round(time.time(), 3))
    copied = [event for event in events if not isinstance(event, SessionStarted)]
    write_private(path, "".join(codec.encode(event) + "\n" for event in (header, *copied)))
    return path


def set_title(journal: Journal, path: Path, text: str) -> None:
    title = " ".join(journal.scrub(text[:2000]).split())
    title = title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 1] + "…"
    journal.record(Titled(title))
    # A copy beside the log, where a listing finds it without reading to the end.
    with suppress(OSError):
        write_private(path.with_suffix(".title"), title)


def delete_session(workspace: Workspace, session: SessionInfo) -> None:
    """Removes its log, saved outputs and checkpoints. SessionBusyError while it is open."""
    from deeppilot.workspace.checkpoints import Store

    log = LogFile(session.path)
    log.lock()
    try:
        Store(workspace, session.id).forget()
        shutil.rmtree(workspace.outputs / session.id, ignore_errors=True)
        for path in session.path.parent.glob(f"{session.id}.*"):
            path.unlink(missing_ok=True)
    finally:
        log.close()


def _new_path(workspace: Workspace) -> Path:
    return workspace.state / "sessions" / f"{os.urandom(6).hex()}.jsonl"


def _logs(workspace: Workspace) -> list[tuple[float, Path]]:
    logs = []
    for path in (workspace.state / "sessions").glob("*.jsonl"):
        with suppress(FileNotFoundError):
            logs.append((path.stat().st_mtime, path))
    return sorted(logs, reverse=True)


def _describe(workspace: Workspace, path: Path, updated: float) -> SessionInfo:
    title = "(untitled)"
    try:
        title = path.with_suffix(".title").read_text("utf-8", "replace")
    except OSError:
        with suppress(OSError), path.open("rb") as file:
            for line in file.read(_HEAD_BYTES).split(b"\n"):
                with suppress(ValueError):
                    if isinstance(event := codec.decode(line), Titled):
                        title = event.title
    return SessionInfo(path.stem, title, updated, str(workspace.root), path)
