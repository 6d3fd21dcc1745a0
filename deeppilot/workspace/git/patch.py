"""A patch between versions of some files. Git makes it, so it holds every byte, mode and link."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from deeppilot.workspace.git.call import run_git
from deeppilot.workspace.git.environment import isolated_git

LINK, EXECUTABLE, PLAIN = "120000", "100755", "100644"


@dataclass(frozen=True)
class FileVersion:
    mode: str
    """As git writes it."""
    data: bytes


@dataclass(frozen=True)
class VersionPair:
    path: str
    old: FileVersion | None
    new: FileVersion | None


def make_patch(pairs: Iterable[VersionPair]) -> bytes:
    pairs = list(pairs)
    script = _commit("old", {pair.path: pair.old for pair in pairs}) + _commit("new", {p.path: p.new for p in pairs})
    with tempfile.TemporaryDirectory(prefix="deeppilot-") as folder:
        environment = isolated_git(folder)
        run_git(folder, "init", "-q", "--bare", "--template=", environment=environment)
        run_git(folder, "fast-import", "--quiet", stdin=script, environment=environment)
        options = ("-c", "core.quotePath=false", "diff-tree", "-p", "--binary", "--no-renames")
        return run_git(folder, *options, "old", "new", environment=environment)


def _commit(branch: str, versions: Mapping[str, FileVersion | None]) -> bytes:
    """In the language of `git fast-import`."""
    parts = [f"commit refs/heads/{branch}\ncommitter none <> 0 +0000\ndata 0\n".encode()]
    for path, version in versions.items():
        if version:
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            parts += [f'M {version.mode} inline "{quoted}"\ndata {len(version.data)}\n'.encode(), version.data, b"\n"]
    return b"".join(parts)
