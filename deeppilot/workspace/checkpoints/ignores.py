"""Which names git would ignore. Each repository, nested or not, goes by its own rules."""

from __future__ import annotations

import hashlib
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from deeppilot.workspace.checkpoints.entries import parents
from deeppilot.workspace.git.call import ask_git

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_LARGEST_RULE_FILE = 1 << 20


@dataclass(frozen=True)
class Rules:
    """All that decides in one folder. Folders are absolute, and end in `/`."""

    key: str = ""
    """A digest of the rest."""
    files: tuple[tuple[str, bytes], ...] = ()
    """Each rule file's folder and text, strongest first."""
    tracked: frozenset[str] = frozenset()
    """What the repository tracks though a rule ignores it, with the folders on the way."""

    def with_file(self, folder: str, path: str) -> Rules:
        text = _read(path)
        key = _digest(self.key, folder, os.fsdecode(text))
        return Rules(key, ((folder, text), *self.files), self.tracked) if text else self

    def match(self, path: str, is_folder: bool) -> bool:
        for folder, text in self.files:
            verdict = _compile(text).check_file(path[len(folder) :] + "/" * is_folder).include
            if verdict is not None:
                return verdict
        return False


class Repositories:
    """Asks git about a repository only when its index or its settings have changed."""

    def __init__(self) -> None:
        self._places: dict[str, tuple[object, list[str]]] = {}
        self._tracked: dict[str, tuple[object, Rules]] = {}

    def rules(self, folder: str) -> Rules:
        stamp = _stamp(f"{folder}.git/config") or _stamp(f"{folder}.git")
        if folder not in self._places or self._places[folder][0] != stamp:
            self._places[folder] = stamp, _find_places(folder)
        index, *rule_files = self._places[folder][1]
        stamps = [_stamp(path) for path in (index, *rule_files, f"{folder}.gitignore")]
        if folder not in self._tracked or self._tracked[folder][0] != stamps:
            listed = ask_git(folder, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
            paths = frozenset(folder + part for path in listed.split("\0") if path for part in (*parents(path), path))
            rules = Rules(_digest(*sorted(paths)), (), paths)
            for path in rule_files:
                rules = rules.with_file(folder, path)
            self._tracked[folder] = stamps, rules
        return self._tracked[folder][1]


def _find_places(folder: str) -> list[str]:
    """The index, then the rule files that lie outside the work tree, weakest first."""
    usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")
    users = ask_git(folder, "config", "--path", "core.excludesFile") or usual
    found = ask_git(folder, "rev-parse", "--git-path", "index", "--git-path", "info/exclude").split("\n")
    index, exclude = found if len(found) == 2 else (".git/index", ".git/info/exclude")
    return [os.path.join(folder, path) for path in (index, users, exclude)]


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_ino, status.st_size


def _read(path: str) -> bytes:
    with suppress(OSError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_RULE_FILE:
            with open(path, "rb") as file:
                return file.read()
    return b""


def _digest(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:20]


@lru_cache(maxsize=512)
def _compile(text: bytes) -> GitIgnoreSpec:
    import re

    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in text.removeprefix(b"\xef\xbb\xbf").splitlines():
        with suppress(ValueError, re.error):  # Like git, go on past a rule that makes no sense.
            patterns += GitIgnoreSpec.from_lines([os.fsdecode(line)], backend="simple").patterns
    return GitIgnoreSpec(patterns, backend="simple")
