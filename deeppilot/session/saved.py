"""A workspace's sessions: making, listing, finding, forking, renaming and deleting them."""

from __future__ import annotations

import glob
import os
import shlex
import shutil
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from deeppilot.core import codec
from deeppilot.core.events import Event, SessionStarted, Titled
from deeppilot.core.journal import Journal, LogError
from deeppilot.core.phrases import Phrase
from deeppilot.session.log import LogFile, SessionError, open_journal, read_log
from deeppilot.settings.places import Home, write_private
from deeppilot.workspace.earlier import all_workspaces, with_earlier, workspace_of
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


class _Log(NamedTuple):
    updated: float
    path: Path
    root: Path


def list_sessions(workspace: Workspace) -> list[SessionInfo]:
    """Newest first, with those of the workspaces that this one has succeeded. It reads only the head of each log."""
    return [_describe(log) for log in _logs(with_earlier(workspace))]


def own_sessions(workspace: Workspace) -> list[SessionInfo]:
    """Those whose checkpoints are in this workspace's store, newest first."""
    return [_describe(log) for log in _logs([workspace])]


def list_all_sessions(home: Home) -> list[SessionInfo]:
    """Those of every workspace, newest first."""
    return [_describe(log) for log in _logs(all_workspaces(home))]


def find_session(workspace: Workspace, prefix: str | None) -> SessionInfo:
    """The latest session, or the one whose id starts with `prefix`. For one elsewhere, the error says where to go."""
    found = _matching(with_earlier(workspace), prefix or "")
    if found:
        return _describe(_only(found, prefix) if prefix else found[0])
    if not prefix:
        raise SessionError(maybe_moved_here(workspace) or Phrase("saved.none", root=workspace.root))
    log = _find_anywhere(workspace, prefix)
    if log.root.is_dir():
        raise SessionError(
            Phrase("saved.elsewhere", id=log.path.stem, root=log.root, quoted=shlex.quote(str(log.root)))
        )
    raise SessionError(Phrase("saved.folder_gone", id=log.path.stem, root=log.root))


def maybe_moved_here(workspace: Workspace) -> str:
    """For a workspace with no session: how to get those of a vanished folder that had its name or its parent."""
    here = workspace.root
    alike = (
        other
        for other in all_workspaces(workspace.home)
        if other.root.name == here.name or other.root.parent == here.parent
    )
    logs = _logs(other for other in alike if not os.path.exists(other.root))
    if not logs:
        return ""
    latest = next((log for log in logs if log.root.name == here.name), logs[0])
    return Phrase("saved.none_unless_moved", root=here, old=latest.root, id=latest.path.stem)


def adopt_sessions(workspace: Workspace, prefix: str) -> Path:
    """Takes over all the sessions of the vanished workspace that had this one. Returns where that was."""
    log = _find_anywhere(workspace, prefix)
    if log.root.exists():
        raise SessionError(Phrase("saved.folder_exists", id=log.path.stem, root=log.root))
    workspace.home.projects.adopt(log.path.parent.parent, workspace.root)
    return log.root


def new_journal(workspace: Workspace) -> Journal:
    workspace.home.projects.register(workspace.state, workspace.root)
    log = LogFile(_new_path(workspace))
    journal = Journal(log)
    journal.record(SessionStarted(log.path.stem, str(workspace.root)))
    return journal


def fork_log(workspace: Workspace, original: str, events: list[Event]) -> Path:
    """Writes a new session that holds `events`. The original is not touched."""
    copied = "".join(codec.encode(event) + "\n" for event in events if not isinstance(event, SessionStarted))
    titles = [event.title for event in events if isinstance(event, Titled)]
    return _write_fork(workspace, original, copied.encode(), titles[-1] if titles else "")


def fork_session(workspace: Workspace, session: SessionInfo) -> Path:
    """Copies the log as it is, so that any damage is reported and mended in the copy when that is opened."""
    data = read_log(session.path)
    first, _, rest = data.partition(b"\n")
    with suppress(ValueError):
        data = rest if isinstance(codec.decode(first), SessionStarted) else data
    return _write_fork(workspace_of(workspace, session.path), session.id, data, _title(session.path))


def set_title(journal: Journal, path: Path, text: str) -> None:
    """Text with no words leaves the title as it is."""
    if title := " ".join(journal.scrub(text).split(None, _TITLE_LENGTH)[:_TITLE_LENGTH]):
        title = title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 1] + "…"
        journal.record(Titled(title))
        _copy_title(path, title)


def rename_session(session: SessionInfo, title: str) -> None:
    """For one that is not open. It keeps its time, so that `-c` and `undo` still mean the same session."""
    journal = open_journal(session.path)
    try:
        set_title(journal, session.path, title)
        journal.log.flush(durable=True)
        os.utime(session.path, (session.updated, session.updated))
    except LogError as error:
        raise SessionError(str(error)) from error
    finally:
        journal.log.close()


def delete_session(workspace: Workspace, session: SessionInfo) -> None:
    """Removes its log, saved outputs and checkpoints. SessionBusyError while it is open."""
    from deeppilot.workspace.checkpoints import CheckpointError, Store

    workspace = workspace_of(workspace, session.path)
    log = LogFile(session.path)
    log.lock()
    try:
        Store(workspace, session.id).forget()
        shutil.rmtree(workspace.outputs / session.id, ignore_errors=True)
        damaged = session.path.parent.glob(f"{glob.escape(session.id)}.damaged-*")
        # The log goes late, so that a delete that failed half-way can be repeated.
        for path in (*damaged, *map(session.path.with_suffix, (".title", ".jsonl", ".lock"))):
            path.unlink(missing_ok=True)
    except (CheckpointError, OSError) as error:
        raise SessionError(Phrase("saved.cannot_delete", id=session.id, cause=str(error))) from error
    finally:
        log.close()


def prune_outputs(workspace: Workspace, days: float) -> int:
    """Removes the saved outputs that are older than `days`, but for those of open sessions. Returns the bytes freed."""
    limit, freed = time.time() - days * 86_400, 0
    for folder in workspace.outputs.glob("*"):
        with closing(LogFile(_log_path(workspace, folder.name))) as log, suppress(SessionError, OSError):
            if log.path.exists():
                log.lock()
            for path in folder.iterdir():
                if (status := path.lstat()).st_mtime <= limit:
                    path.unlink()
                    freed += status.st_size
            folder.rmdir()
    return freed


def _log_path(workspace: Workspace, session_id: str) -> Path:
    return workspace.state / "sessions" / f"{session_id}.jsonl"


def _new_path(workspace: Workspace) -> Path:
    return _log_path(workspace, os.urandom(6).hex())


def _write_fork(workspace: Workspace, original: str, records: bytes, title: str) -> Path:
    path = _new_path(workspace)
    header = SessionStarted(path.stem, str(workspace.root), forked_from=original, seq=1, at=round(time.time(), 3))
    try:
        write_private(path, codec.encode(header).encode() + b"\n" + records, durable=True)
    except OSError as error:
        raise SessionError(Phrase("saved.cannot_fork", path=path, cause=error.strerror)) from error
    _copy_title(path, title)
    return path


def _copy_title(path: Path, title: str) -> None:
    """Beside the log, where a listing finds it without reading to the end."""
    with suppress(OSError):
        write_private(path.with_suffix(".title"), title)


def _logs(workspaces: Iterable[Workspace]) -> list[_Log]:
    logs = []
    for workspace in workspaces:
        for path in (workspace.state / "sessions").glob("[!.]*.jsonl"):
            with suppress(FileNotFoundError):
                logs.append(_Log(path.stat().st_mtime, path, workspace.root))
    return sorted(logs, reverse=True)


def _matching(workspaces: Iterable[Workspace], prefix: str) -> list[_Log]:
    found = [log for log in _logs(workspaces) if log.path.stem.startswith(prefix)]
    return [log for log in found if log.path.stem == prefix] or found


def _find_anywhere(workspace: Workspace, prefix: str) -> _Log:
    found = _matching(all_workspaces(workspace.home), prefix)
    if not found:
        raise SessionError(Phrase("saved.no_such_id", prefix=repr(prefix), root=workspace.root))
    return _only(found, prefix)


def _only(found: list[_Log], prefix: str) -> _Log:
    if len(found) > 1:
        raise SessionError(Phrase("saved.several", prefix=repr(prefix), ids=[log.path.stem for log in found[:8]]))
    return found[0]


def _describe(log: _Log) -> SessionInfo:
    return SessionInfo(log.path.stem, _title(log.path) or "(untitled)", log.updated, str(log.root), log.path)


def _title(path: Path) -> str:
    with suppress(OSError):
        if title := path.with_suffix(".title").read_text("utf-8", "replace"):
            return title
    with suppress(OSError), path.open("rb", buffering=0) as file:
        for line in reversed(file.read(_HEAD_BYTES).split(b"\n")):
            with suppress(ValueError):
                if isinstance(event := codec.decode(line), Titled):
                    return event.title
    return ""
