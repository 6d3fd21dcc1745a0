"""A session's log on disk: JSON lines, appended by one writer, and mended when it is opened."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from deeppilot.core import codec
from deeppilot.core.events import FORMAT, Event, Notice, SessionStarted
from deeppilot.core.journal import Journal, LogError
from deeppilot.core.phrases import Phrase
from deeppilot.settings.places import sync_folder, write_private
from deeppilot.workspace.locks import FileLock

# Within a record this can only follow a colon, where a subagent's event is nested; in a string its quotes are escaped.
_RECORD_START = re.compile(r'(?<!:)(?=\{"type":"\w+","seq":)')
_MOST_NAMED = 10


class SessionError(Exception):
    """A session cannot be found or opened. The message is for the user."""


class SessionBusyError(SessionError):
    """Another process is writing to it."""


class LogFile:
    """Nothing is written before the first flush, so a session in which nothing was asked leaves no file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None
        self._lock = FileLock(path.with_suffix(".lock"), wait=0)
        self._unwritten = bytearray()
        self._name_on_disk = False

    def lock(self, offer_fork: bool = False) -> None:
        """The kernel holds the lock, so it dies with us. It is on a file of its own, as mending replaces the log."""
        try:
            self._lock.acquire()
        except BlockingIOError:
            code = "session.open_elsewhere_fork" if offer_fork else "session.open_elsewhere"
            raise SessionBusyError(Phrase(code, id=self.path.stem)) from None
        except OSError as error:
            raise SessionError(Phrase("session.cannot_open", id=self.path.stem, cause=error)) from error

    def append(self, line: str) -> None:
        self._unwritten += line.encode() + b"\n"
        if self._descriptor is not None:
            with suppress(LogError):
                self.flush(durable=False)

    def flush(self, durable: bool) -> None:
        try:
            if self._descriptor is None:
                self._lock.acquire()
                self._descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            while self._unwritten:
                del self._unwritten[: os.write(self._descriptor, self._unwritten)]
            if durable:
                os.fsync(self._descriptor)
                if not self._name_on_disk:
                    sync_folder(self.path.parent)
                    self._name_on_disk = True
        except OSError as error:
            raise LogError(Phrase("session.cannot_save", path=self.path, cause=error.strerror)) from error

    def close(self) -> None:
        if self._descriptor is not None:
            with suppress(LogError):
                self.flush(durable=False)
            with suppress(OSError):
                os.close(self._descriptor)
        self._descriptor = None
        self._lock.release()


@dataclass
class _Contents:
    events: list[Event] = field(default_factory=list)
    lines: list[bytes] = field(default_factory=list)
    """The line of each event."""
    damaged: list[int] = field(default_factory=list)
    """Line numbers."""
    ends_in_damage: bool = False
    torn: int = 0
    """The length of a last record that was never finished."""


def read_log(path: Path) -> bytes:
    """SessionError when it cannot be read, or a later version wrote it."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SessionError(Phrase("session.cannot_read", path=path, cause=error.strerror)) from error
    with suppress(ValueError, AttributeError, RecursionError):
        if (version := json.loads(data.lstrip().partition(b"\n")[0]).get("format", FORMAT)) not in range(FORMAT + 1):
            raise SessionError(Phrase("session.newer_format", path=path, format=version, known=FORMAT))
    return data


def read_events(path: Path) -> list[Event]:
    """Every sound record. It takes no lock and changes nothing."""
    return _parse(read_log(path)).events


def open_journal(path: Path, log: LogFile | None = None) -> Journal:
    """Locks the log, unless `log` holds the lock already, and mends it. `journal.log.close()` ends the hold."""
    log = log or LogFile(path)
    try:
        log.lock()
        data = read_log(path)
        contents = _parse(data)
        warnings = _mend(path, data, contents)
        log.flush(durable=False)
    except BaseException as error:
        log.close()
        if isinstance(error, OSError | LogError):
            raise SessionError(Phrase("session.cannot_open", id=path.stem, cause=error)) from error
        raise
    journal = Journal(log, contents.events)
    # A gap in the numbers is what tells recovery that a record was lost.
    journal.seq += contents.ends_in_damage
    for warning in warnings:
        journal.record(Notice(warning, "warning"))
    return journal


def events_in(data: bytes) -> Iterator[Event]:
    """As `read_events`, for what `read_log` gave. They come one by one, and none is kept."""
    return (event for event, _ in _sound_records(data, _Contents()))


def _parse(data: bytes) -> _Contents:
    contents = _Contents()
    for event, line in _sound_records(data, contents):
        contents.events.append(event)
        contents.lines.append(line)
    return contents


def _sound_records(data: bytes, contents: _Contents) -> Iterator[tuple[Event, bytes]]:
    """Each event with its line. Damage is noted in `contents`."""
    lines, last_seq = data.split(b"\n"), None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            found, whole = [(codec.decode(line), line)], True
        except ValueError:
            found, whole = _salvage(line), False
        seq_before = last_seq
        for event, record in found:
            # A number that has been used is a second copy of a record, or a nested one that damage has laid bare.
            if last_seq is None or event.seq > last_seq:
                last_seq = event.seq
                yield event, record
        if number == len(lines) and not found:
            contents.torn = len(line)
        else:
            contents.ends_in_damage = not whole or last_seq == seq_before
            if contents.ends_in_damage:
                contents.damaged.append(number)


def _salvage(line: bytes) -> list[tuple[Event, bytes]]:
    """The whole records in a damaged line. A lost line end, or the zeros that a power cut leaves, hide sound ones."""
    found = []
    for piece in _RECORD_START.split(line.decode(errors="surrogateescape")):
        with suppress(ValueError, RecursionError):
            record = piece[: json.JSONDecoder().raw_decode(piece)[1]].encode()
            found.append((codec.decode(record), record))
    return found


def _mend(path: Path, data: bytes, contents: _Contents) -> list[str]:
    """Leaves a log that starts with a current header and ends with a line end. Returns what to tell the user."""
    warnings: list[str] = []
    if contents.torn:
        warnings.append(Phrase("session.log_cut_short"))
    if contents.damaged:
        aside = path.with_suffix(f".damaged-{time.time_ns()}")
        write_private(aside, data, durable=True)
        code = "session.log_much_damaged" if len(contents.damaged) > _MOST_NAMED else "session.log_damaged"
        warnings.append(Phrase(code, lines=contents.damaged[:_MOST_NAMED], copy=aside))
    header_changed = _renew_header(path.stem, contents)
    if contents.damaged or header_changed:
        written = path.stat()
        write_private(path, b"\n".join([*contents.lines, b""]), durable=True)
        os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns))  # `-c` goes by this time.
    elif contents.torn:
        os.truncate(path, len(data) - contents.torn)
    elif not data.endswith(b"\n"):
        with path.open("ab") as file:
            file.write(b"\n")
    return warnings


def _renew_header(session_id: str, contents: _Contents) -> bool:
    """Adds a missing header, or raises an older format's number, before records of this format are appended."""
    first = contents.events[0] if contents.events else None
    if isinstance(first, SessionStarted):
        if first.format == FORMAT:
            return False
        header = replace(first, format=FORMAT)
        del contents.events[0], contents.lines[0]
    else:
        header = SessionStarted(session_id, "", seq=min(first.seq - 1, 1) if first else 1, at=round(time.time(), 3))
    contents.events.insert(0, header)
    contents.lines.insert(0, codec.encode(header).encode())
    return True
