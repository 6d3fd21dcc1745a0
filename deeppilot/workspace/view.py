"""The paths as the model sees them. The sandbox mounts its folders from this table, and the file tools follow it."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_MOST_LINKS = 40


@dataclass(frozen=True)
class PathView:
    """The empty view shows the machine as it is."""

    folders: Mapping[Path, Path] = field(default_factory=dict)
    """For a folder as it is seen, the real folder behind it. Where they nest, the deepest decides."""
    private: tuple[Path, ...] = ()
    """The real folders that belong to the sandbox alone. They hold nothing of the user's."""
    is_installed: Callable[[Path], bool] = lambda path: False
    """Whether a real path is part of a package or toolchain that commands can read."""
    borrowed: Mapping[Path, Path] = field(default_factory=dict)
    """Real folders that hold only what was written to them, each with the folder whose files show through it."""

    def real(self, seen: Path) -> Path:
        """Follows no links."""
        for folder in (seen, *seen.parents):
            if folder in self.folders:
                return self._through_borrowed(self.folders[folder] / seen.relative_to(folder))
        return seen

    def seen(self, real: Path) -> Path:
        for folder, source in self.folders.items():
            if folder != source and real.is_relative_to(source):
                return folder / real.relative_to(source)
        return real

    def _through_borrowed(self, path: Path) -> Path:
        for own, lent in self.borrowed.items():
            if path.is_relative_to(own) and (os.path.isdir(path) or not os.path.lexists(path)):
                beneath = lent / path.relative_to(own)
                return beneath if os.path.lexists(beneath) else path
        return path

    def is_private(self, real: Path) -> bool:
        return any(real.is_relative_to(folder) for folder in self.private)

    def resolve(self, seen: str) -> Path:
        """The real path behind an absolute one, with each link followed as a command would follow it."""
        if not self.folders:
            return Path(os.path.realpath(seen))
        reached, waiting, links = Path("/"), seen.split("/")[::-1], 0
        while waiting:
            name = waiting.pop()
            step = reached.parent if name == ".." else reached / name
            try:
                target = os.readlink(self.real(step))
            except OSError:
                reached = step
                continue
            links += 1
            if links > _MOST_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), seen)
            waiting += target.split("/")[::-1]
            if os.path.isabs(target):
                reached = Path("/")
        return self.real(reached)
