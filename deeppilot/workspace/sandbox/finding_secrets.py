"""Finding the secret files and the repositories in folders that no checkpoint has just looked into."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ToolError
from deeppilot.workspace.paths import is_secret
from deeppilot.workspace.sandbox.layout import PACKAGE_FOLDERS
from deeppilot.workspace.walking import short_walk

MAX_FOLDERS = 200_000
MAX_GUARDED = 1_000
_PUBLIC_CERTIFICATES = ("cacert.pem", "roots.pem")  # Libraries ship these, and fail without them.


class SandboxError(ToolError):
    """The sandbox cannot hold, so the command does not run."""


@dataclass(frozen=True, slots=True)
class _Listing:
    changed: int
    folders: tuple[str, ...]
    finds: tuple[str, ...]


class Discovery:
    """Once warm it costs one `stat` a folder. It leaves out installed packages, whose files are public."""

    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}

    def search(self, tops: Iterable[Path], skipped: Iterable[Path]) -> tuple[list[Path], list[Path]]:
        """The secret files and `.git`s; and the folders that we cannot look into, but a command could after `chmod`."""
        with short_walk:
            return self._search(tops, skipped)

    def _search(self, tops: Iterable[Path], skipped: Iterable[Path]) -> tuple[list[Path], list[Path]]:
        finds: list[Path] = []
        unreadable: list[Path] = []
        waiting, visited = [str(top) for top in tops], {str(path) for path in skipped}
        while waiting:
            if (folder := waiting.pop()) in visited:
                continue
            visited.add(folder)
            try:
                listing = self._listings[folder] = self._list(folder)
            except PermissionError:
                unreadable.append(Path(folder))
                continue
            except OSError:
                continue
            waiting += listing.folders
            finds += map(Path, listing.finds)
            if len(visited) > MAX_FOLDERS or len(finds) > MAX_GUARDED:
                raise too_large()
        return finds, unreadable

    def _list(self, folder: str) -> _Listing:
        changed = os.stat(f"{folder}/.").st_ctime_ns  # The dot fails for a folder that cannot be entered.
        if (known := self._listings.get(folder)) and known.changed == changed:
            return known
        with os.scandir(folder) as scan:
            entries = list(scan)
        folders = [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
        return _Listing(
            # A second change within the same tick of the file system's clock would not show.
            changed=changed if time.time_ns() - changed > 2e9 else 0,
            folders=tuple(entry.path for entry in folders if entry.name not in (".git", *PACKAGE_FOLDERS)),
            finds=tuple(entry.path for entry in entries if needs_guard(entry.name)),
        )


def needs_guard(name: str) -> bool:
    return name == ".git" or (is_secret(name) and name not in _PUBLIC_CERTIFICATES)


def too_large() -> SandboxError:
    return SandboxError(Phrase("sandbox.too_large", paths=MAX_GUARDED, folders=MAX_FOLDERS))
