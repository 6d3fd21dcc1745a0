"""Settings that a sandboxed command may have made: they are set aside, and are not loaded meanwhile.

A mount can protect a file that exists, but not a link, nor a name that is still free. So while commands run, a
record in our state lists such paths with how each should be. It outlives a crash, and every session reads it.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.settings.places import Home, write_private
from deeppilot.workspace.locks import FileLock


@dataclass(frozen=True)
class WatchedPath:
    path: str
    link: str | None
    """Where it should lead; None if it should be absent."""
    anchor: str
    """The deepest folder on the way to it that existed. No command can move that one."""

    @classmethod
    def as_it_is(cls, path: Path) -> WatchedPath:
        anchor = next(folder for folder in path.parents if os.path.isdir(folder))
        return cls(str(path), os.readlink(path) if os.path.islink(path) else None, str(anchor))

    def intruder(self) -> Path | None:
        """What stands in its place: the path itself, or a new link on the way to it, which is never followed."""
        path = Path(self.path)
        if self.link is not None:
            return None if os.path.islink(path) and os.readlink(path) == self.link else path
        if not os.path.lexists(path):
            return None
        on_the_way = [folder for folder in reversed(path.parents) if Path(self.anchor) in folder.parents]
        return next(filter(os.path.islink, on_the_way), path)

    def put_back(self, intruder: Path) -> Phrase:
        """Nothing is deleted, since it may have been the user who wrote it. OSError if it cannot be moved."""
        kept = intruder.with_name(f"{intruder.name}.refused-{os.urandom(3).hex()}")
        was_there = os.path.lexists(intruder)
        if was_there:
            intruder.rename(kept)
        if self.link is not None:
            intruder.symlink_to(self.link)
        if was_there:
            return Phrase("sandbox.set_aside", path=intruder, kept=kept.name)
        return Phrase("sandbox.link_put_back", path=intruder)


class WatchRecord:
    """One session's record. Its lock tells others that the session is still there."""

    def __init__(self, home: Home) -> None:
        self.path = _records(home) / f"{os.urandom(8).hex()}.json"
        self._lock = FileLock(self.path.with_suffix(".lock"))

    def write(self, watched: Iterable[WatchedPath]) -> None:
        with suppress(OSError):  # Some network file systems cannot lock.
            self._lock.acquire()
        write_private(self.path, json.dumps([astuple(one) for one in watched]))

    def remove(self) -> None:
        with suppress(OSError):
            _remove(self.path)
        self._lock.release()


def set_aside_after_crash(home: Home, root: Path) -> list[Phrase]:
    """Finishes what a session that was killed left undone in this workspace. Returns what to tell the user."""
    told = []
    for record, watched in _read_records(home):
        if _is_locked(record) or not any(Path(one.path).is_relative_to(root) for one in watched):
            continue
        with suppress(OSError):  # The record then stays, and still withholds its paths.
            for one in watched:
                intruder = one.intruder()
                if intruder and not _changed_since_the_end(intruder, record):
                    told.append(one.put_back(intruder))
            _remove(record)
    return told


def withheld_paths(home: Home) -> tuple[Path, ...]:
    """Those that a sandboxed command may have made, or could be making now."""
    watched = [one for _, listed in _read_records(home) for one in listed]
    return tuple(Path(one.path) for one in watched if one.link is None or one.intruder())


def _records(home: Home) -> Path:
    return home.state / "watched-settings"


def _read_records(home: Home) -> list[tuple[Path, list[WatchedPath]]]:
    found = []
    for record in _records(home).glob("*.json"):
        with suppress(OSError, ValueError, TypeError):
            found.append((record, [WatchedPath(*fields) for fields in json.loads(record.read_bytes())]))
    return found


def _is_locked(record: Path) -> bool:
    try:
        with FileLock(record.with_suffix(".lock"), wait=0):
            return False
    except OSError:
        return True


def _changed_since_the_end(path: Path, record: Path) -> bool:
    """The sandbox's first process notes when the last command was gone. What changed later is the user's."""
    try:
        ended = os.stat(f"{record}.ended").st_ctime_ns
        return os.lstat(path if os.path.lexists(path) else path.parent).st_ctime_ns > ended
    except OSError:
        return False


def _remove(record: Path) -> None:
    for path in (record, Path(f"{record}.ended"), record.with_suffix(".lock")):
        path.unlink(missing_ok=True)
