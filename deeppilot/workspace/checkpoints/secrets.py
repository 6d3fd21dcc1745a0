"""Knows the content of the workspace's secret files, so that no diff shows it, even under another name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from deeppilot.charsets import decode
from deeppilot.workspace.checkpoints.entries import EMPTY_BLOB, Entry
from deeppilot.workspace.checkpoints.objects import CheckpointError, Objects
from deeppilot.workspace.paths import is_secret

HIDDEN = "[secret hidden by DeepPilot]"
_LARGEST_FILE = 1 << 18
_SHORTEST = 6
_ASSIGNMENT = re.compile(r"""(?:export\s+)?([\w.-]+)\s*[=:]\s*(?:"([^"]*)"|'([^']*)'|(\S*))""")
_TELLING_NAME = re.compile("key|secret|token|pass|pwd|credential|auth|private|salt|dsn", re.IGNORECASE)
_RANDOM_LOOKING = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{16,}")
_PLAIN_WORD = re.compile(r"[a-z]{1,12}")
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


class Secrets:
    """The store lists every version of a secret file that it has held, by the name of its blob."""

    def __init__(self) -> None:
        self._blobs: set[str] = set()
        self._unread: set[str] = set()
        self._lines: frozenset[str] = frozenset()
        self._values: list[str] = []

    def remember(self, objects: Objects, entries: Iterable[Entry]) -> None:
        self._load_names(objects)
        new = {entry.oid for entry in entries if entry.kind == "file"} - self._blobs - {EMPTY_BLOB}
        if new:
            descriptor = os.open(objects.folder / "secrets", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with open(descriptor, "w") as file:
                file.write("".join(f"\n{oid}" for oid in new))

    def load(self, objects: Objects) -> Secrets:
        """Catches up with the store."""
        self._load_names(objects)
        unread = set(self._unread)
        lines, values = set(self._lines), set(self._values)
        for oid in unread:
            with suppress(CheckpointError):  # It has been pruned.
                for line in map(str.strip, decode(objects.get_small(oid, _LARGEST_FILE) or b"").split("\n")):
                    values.update(_values_in(line.lstrip("# ")))
                    if len(line) >= _SHORTEST and not line.startswith(("#", "-----")):
                        lines.add(line)
        self._lines, self._values = frozenset(lines), sorted(values, key=len, reverse=True)
        self._unread -= unread
        return self

    def hides(self, path: str, *entries: Entry) -> bool:
        """Whether this is a secret file, or a copy of one."""
        return is_secret(path) or any(entry.oid in self._blobs for entry in entries)

    def mask_line(self, line: str) -> str:
        if line.strip() in self._lines:
            return HIDDEN
        for value in self._values:
            line = line.replace(value, HIDDEN)
        return line

    def mask_diff(self, diff: str) -> str:
        if not (self._lines or self._values):
            return diff
        return "\n".join(line[:1] + self.mask_line(line[1:]) for line in diff.split("\n"))

    def _load_names(self, objects: Objects) -> None:
        with suppress(FileNotFoundError):
            listed = set(re.findall("[0-9a-f]{40}", (objects.folder / "secrets").read_text(errors="replace")))
            self._unread |= listed - self._blobs
            self._blobs |= listed


def _values_in(line: str) -> list[str]:
    """What must be hidden even within another line. A word such as `postgres` is not: it is all over the code."""
    values = _PASSWORD_IN_ADDRESS.findall(line)
    if found := _ASSIGNMENT.match(line):
        value = found[2] or found[3] or found[4] or ""
        if _TELLING_NAME.search(found[1]) or _RANDOM_LOOKING.fullmatch(value):
            values.append(value)
    return [value for value in values if len(value) >= _SHORTEST and not _PLAIN_WORD.fullmatch(value)]
