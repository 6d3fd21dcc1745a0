"""A session's log on disk: JSON lines, appended by one writer, and mended when it is opened."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from deeppilot.core import codec
from deeppilot.core.events import FORMAT, Event, Notice, SessionStarted
from deeppilot.core.journal import Journal, LogError
from deeppilot.settings.places import private_folder, write_private

if TYPE_CHECKING:
    from filelock import BaseFileLock


class SessionError(Exception):
    """A session cannot be found or opened. The message is for the user."""


class SessionBusyError(SessionError):
    """Another process is writing to it."""


class LogFile:
    """Nothing is written before the first flush, so a session in which nothing was asked leaves no file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None
        self._lock: BaseFileLock | None = None
        self._unwritten = b""

    def lock(self) -> None:
        from filelock import FileLock, Timeout

        if self._lock is None:
            lock = FileLock(private_folder(self.path.parent) / f"{self.path.stem}.lock", mode=0o600, thread_local=False)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise SessionBusyError(
                    f"Session {self.path.stem} is open in another DeepPilot. Add --fork to go on in a copy of it."
                ) from None
            self._lock = lock

    def append(self, line: str) -> None:
        self._unwritten += line.encode() + b"\n"
        if self._descriptor is not None:
            with suppress(LogError):
                self.flush(durable=False)

    def flush(self, durable: bool) -> None:
        try:
            if self._descriptor is None:
                self.lock()
                self._descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            while self._unwritten:
                self._unwritten = self._unwritten[os.write(self._descriptor, self._unwritten) :]
            if durable:
                os.fsync(self._descriptor)
        except OSError as error:
            raise LogError(
                f"The session cannot be saved to {self.path}: {error.strerror}. "
                "Nothing runs until it can; mend that and send a message to go on."
            ) from error

    def close(self) -> None:
        if self._descriptor is not None:
            with suppress(LogError):
                self.flush(durable=False)
            os.close(self._descriptor)
            self._descriptor = None
        if self._lock:
            self._lock.release()
            self._lock = None


@dataclass(frozen=True)
class _Contents:
    events: list[Event]
    sound_lines: list[bytes]
    damaged: list[int]
    """Line numbers."""
    torn: int
    """The length of a last record that was never finished."""


def read_events(path: Path) -> list[Event]:
    """Every sound record. It takes no lock and changes nothing."""
    return _parse(path, _read(path)).events


def open_journal(path: Path, log: LogFile | None = None) -> Journal:
    """Locks the log, unless `log` holds the lock already, and mends it. `journal.log.close()` ends the hold."""
    log = log or LogFile(path)
    try:
        log.lock()
        data = _read(path)
        contents = _parse(path, data)
        warnings = _mend(path, data, contents)
        log.flush(durable=False)
    except (OSError, LogError) as error:
        log.close()
        raise SessionError(f"Session {path.stem} cannot be opened: {error}") from error
    except SessionError:
        log.close()
        raise
    journal = Journal(log, contents.events)
    for warning in warnings:
        journal.record(Notice(warning, "warning"))
    return journal


def check_format(path: Path, line: bytes) -> None:
    """SessionError when `line` opens a log that a later version wrote."""
    with suppress(ValueError, AttributeError, TypeError):
        if (version := json.loads(line).get("format", 0)) > FORMAT:
            raise SessionError(
                f"{path} has session format {version}, and this DeepPilot reads up to format {FORMAT}. "
                "Upgrade DeepPilot to open it."
            )


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SessionError(f"{path} cannot be read: {error.strerror}.") from error


def _parse(path: Path, data: bytes) -> _Contents:
    lines = data.split(b"\n")
    check_format(path, lines[0])
    events, sound_lines, damaged = [], [], []
    for number, line in enumerate(lines, 1):
        if line.strip():
            # A power cut can leave zeros where a record should be, with the next one straight after.
            record = line.rpartition(b"\0")[2]
            try:
                events.append(codec.decode(record))
                sound_lines.append(record)
            except ValueError:
                record = b""
            if record != line:
                damaged.append(number)
    torn = len(lines[-1]) if len(lines) in damaged and not (sound_lines and lines[-1].endswith(sound_lines[-1])) else 0
    return _Contents(events, sound_lines, damaged[:-1] if torn else damaged, torn)


def _mend(path: Path, data: bytes, contents: _Contents) -> list[str]:
    warnings = []
    if contents.torn:
        warnings.append("The log's last record was cut short, and has been dropped. Every whole record is kept.")
    if contents.damaged:
        aside = path.with_suffix(f".damaged-{time.time_ns()}")
        aside.touch(0o600)
        aside.write_bytes(data)
        numbers = ", ".join(map(str, contents.damaged[:10])) + (" and more" if len(contents.damaged) > 10 else "")
        warnings.append(f"The log was damaged at line {numbers}. What is sound is kept; the original is at {aside}.")
    headless = not (contents.events and isinstance(contents.events[0], SessionStarted))
    if headless:
        contents.events.insert(0, replace(SessionStarted(path.stem, ""), at=time.time()))
        contents.sound_lines.insert(0, codec.encode(contents.events[0]).encode())
    if contents.damaged or headless:
        write_private(path, (b"\n".join(contents.sound_lines) + b"\n").decode(errors="replace"))
    elif contents.torn:
        os.truncate(path, len(data) - contents.torn)
    elif not data.endswith(b"\n"):
        with path.open("ab") as file:
            file.write(b"\n")
    return warnings
