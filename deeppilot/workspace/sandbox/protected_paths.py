"""Guards for the frozen paths that a read-only mount cannot hold: those that are absent, and links."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path

from deeppilot.workspace.process.descendants import hold_folder, remove_unheld, watchdog

_PLACEHOLDER = stat.S_IFDIR | stat.S_ISVTX | 0o500  # The odd mode tells any session that the folder is one of ours.
_READ_BY_GIT = ("config", "config.worktree", "commondir", "gitdir")  # Git fails on a folder of such a name.


class Guards:
    def __init__(self) -> None:
        self._held: dict[Path, int] = {}
        self._expected: dict[Path, str | None] = {}
        """Where each watched link leads; None for a path that must stay absent."""

    def guard(self, path: Path) -> bool:
        """True if `path` is now a placeholder to mount on: an empty folder, which git and checkpoints do not see."""
        if os.path.islink(path):
            self._expected.setdefault(path, os.readlink(path))
            return False
        if path.name not in _READ_BY_GIT and self._place(path):
            return True
        if not os.path.exists(path):
            self._expected.setdefault(path, None)
        return False

    def _place(self, path: Path) -> bool:
        for _ in range(3):  # Another session may remove it before we hold it.
            with suppress(OSError):
                path.mkdir(stat.S_IMODE(_PLACEHOLDER))
                self._hold(path)
            with suppress(FileNotFoundError):
                if path.lstat().st_mode & ~stat.S_ISGID == _PLACEHOLDER and not os.listdir(path):
                    self._hold(path)
                if path in self._held or path.exists():
                    return path in self._held and not os.listdir(path)
        return False

    def tidy(self, idle: bool) -> list[str]:
        """Takes back changes to watched paths. Placeholders go only when `idle`, since their mounts go with them."""
        changed = [path for path, link in self._expected.items() if _restore(path, link)]
        if idle:
            self._expected.clear()
            for path in tuple(self._held):
                os.close(self._held.pop(path))
                remove_unheld(path)
                watchdog.empty_folders.discard(str(path))
        return [f"{path} may not be changed in the sandbox, and was put back." for path in changed]

    def _hold(self, path: Path) -> None:
        descriptor = hold_folder(path)
        if (earlier := self._held.pop(path, None)) is not None:
            os.close(earlier)
        if os.fstat(descriptor).st_nlink:
            self._held[path] = descriptor
            watchdog.empty_folders.add(str(path))
        else:
            os.close(descriptor)


def _restore(path: Path, link: str | None) -> bool:
    present = os.path.lexists(path)
    if (os.path.islink(path) and os.readlink(path) == link) or (not present and link is None):
        return False
    with suppress(OSError):
        if present:  # Kept, since it may have been the user who changed it meanwhile.
            path.rename(path.with_name(f"{path.name}.refused-{os.urandom(3).hex()}"))
        if link is not None:
            path.symlink_to(link)
    return True
