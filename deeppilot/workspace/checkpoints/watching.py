"""Which folders a scan has to visit, when it can build on the one before."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from deeppilot.workspace.checkpoints.blind_spots import any_has_changed, folders_with_mapped_files

if TYPE_CHECKING:
    from deeppilot.workspace.checkpoints.folders import Pass
    from deeppilot.workspace.checkpoints.watcher import Watcher

WORTH_WATCHING = 2000
"""With fewer names than this, a whole scan takes about as long as asking the watcher."""


class Watching:
    """What it has learned is kept until a scan has taken it in, so one that fails or is stopped loses nothing."""

    def __init__(self, from_names: int | None) -> None:
        """The watcher starts once a scan has met `from_names` names, and with None never."""
        self._from_names = from_names if sys.platform == "linux" else None
        self._watcher: Watcher | None = None
        self._changed: set[int] | None = None
        """None while a whole scan is needed."""
        self._mapped: set[str] = set()
        self._mapped_now: set[str] = set()

    @property
    def is_on(self) -> bool:
        return self._watcher is not None

    def watch(self, folder: str, names_met: int) -> int:
        """To be called before the folder is read. 0 if it cannot be watched."""
        if self._from_names is not None and names_met >= self._from_names:
            self._start()
        return self._watcher.watch(folder) if self._watcher else 0

    def listen(self, tops: tuple[str, ...]) -> bool:
        """Call it as a scan starts. False when only a whole one will do."""
        if not self._watcher:
            return False
        # A program that has just unmapped a file may not have closed it yet, so those of the last scan count too.
        self._mapped_now = folders_with_mapped_files(tops)
        self._mapped |= self._mapped_now
        changed = self._watcher.take_changes()
        self._changed = None if changed is None or self._changed is None else self._changed | changed
        return self._changed is not None

    def folders_to_visit(self, earlier: Pass, found: Pass) -> set[str] | None:
        """Those that may have changed, and those on the way to them. None when any may have."""
        assert self._changed is not None
        suspects = {*self._mapped, *_differing(earlier.pinned, found.pinned)}
        for folder, was in earlier.repositories.items():
            now = found.repositories[folder]
            if (now.exists, now.rules) != (was.exists, was.rules):
                return None
            suspects.update(_differing(was.tracked, now.tracked))
        for folder, seen in earlier.seen.items():
            if not seen.watch or seen.watch in self._changed or (seen.to_check and any_has_changed(seen.to_check)):
                suspects.add(folder)
        return _with_those_above(suspects)

    def taken_in(self, found: Pass) -> None:
        self._changed, self._mapped = set(), set(self._mapped_now)
        if self._watcher:
            self._watcher.keep_only({seen.watch for seen in found.seen.values()})

    def close(self) -> None:
        watcher, self._watcher, self._from_names = self._watcher, None, None
        if watcher:
            watcher.close()

    def _start(self) -> None:
        self._from_names = None
        try:
            from deeppilot.workspace.checkpoints.watcher import Watcher

            self._watcher = Watcher()
        except (OSError, ImportError, ValueError) as error:  # Python can be built without ctypes.
            logging.getLogger(__name__).info("Files cannot be watched, so each checkpoint scans", exc_info=error)


def _differing(old: Mapping[str, set[str]], new: Mapping[str, set[str]]) -> Iterator[str]:
    if old is not new:
        yield from (folder for folder in old.keys() | new.keys() if old.get(folder) != new.get(folder))


def _with_those_above(folders: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for folder in folders:
        while folder and folder not in found:
            found.add(folder)
            folder = folder[: folder.rfind("/", 0, -1) + 1]
    return found
