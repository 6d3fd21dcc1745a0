"""What a snapshot knows of one path, and how that is spelt in a git tree."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, cast, get_args
from urllib.parse import quote_from_bytes, unquote_to_bytes

Kind = Literal[
    "absent", "file", "link", "folder",
    "rebuildable", "oversized", "capped", "unreadable", "special", "apart", "ignored", "secret",
]  # fmt: skip
"""After the first four come the reasons for which something that exists was left out.

`apart` is a `.git`, which is saved in another way, or a folder of our own. Only format 1 has the last two.
"""

EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_IGNORED = "+ignored"
_NEEDS_NO_QUOTING = re.compile(r"[A-Za-z0-9_.~-]*")
_KINDS = frozenset(get_args(Kind))


@dataclass(frozen=True, slots=True)
class Entry:
    kind: Kind
    mode: int = 0
    oid: str = ""
    """A file's bytes, a link's target or a folder's listing. A folder without one was not looked into."""
    mark: str = ""
    """For something left out: enough to tell that it has been changed or moved."""
    inode: int = field(default=0, compare=False)
    """Only for a file with several hard links."""
    ignored: bool = field(default=False, compare=False)
    """Git ignores it and does not track it."""

    @property
    def known(self) -> bool:
        """Whether a path can be brought back to this state."""
        return self.kind in ("absent", "file", "link", "folder")

    @property
    def has_content(self) -> bool:
        return self.kind in ("file", "link")


ABSENT = Entry("absent")


def encode_tree(entries: Mapping[str, Entry]) -> bytes:
    """Git keeps no modes but two, and refuses some names, so all that goes into the name: `file,644,,0,a%20b.txt`."""
    rows = []
    for name, entry in entries.items():
        label = _label_start(entry.kind, entry.ignored, entry.mode, entry.mark, entry.inode) + _quoted(name)
        listed = entry.kind == "folder" and entry.oid
        row = f"{'40000' if listed else '100644'} {label}\0".encode() + bytes.fromhex(entry.oid or EMPTY_BLOB)
        rows.append((label + "/" if listed else label, row))  # The order in which git wants them.
    return b"".join(row for _, row in sorted(rows))


@lru_cache(64)  # Nearly all entries share a few.
def _label_start(kind: Kind, ignored: bool, mode: int, mark: str, inode: int) -> str:
    return f"{kind}{_IGNORED if ignored else ''},{mode:o},{mark},{inode},"


def _quoted(name: str) -> str:
    return name if _NEEDS_NO_QUOTING.fullmatch(name) else quote_from_bytes(os.fsencode(name), "")


def decode_tree(data: bytes) -> dict[str, Entry]:
    """ValueError when it is none of ours."""
    entries, start = {}, 0
    while start < len(data):
        end = data.index(b"\0", start)
        git_mode, _, label = data[start:end].decode().partition(" ")
        kind, mode, mark, inode, name = label.split(",")
        kind, ignored = kind.removesuffix(_IGNORED), kind.endswith(_IGNORED)
        if kind not in _KINDS:
            raise ValueError(f"unknown kind {kind}")
        oid = data[end + 1 : end + 21].hex() if git_mode == "40000" or kind in ("file", "link") else ""
        entry = Entry(cast(Kind, kind), int(mode, 8), oid, mark, int(inode), ignored)
        entries[os.fsdecode(unquote_to_bytes(name))] = entry
        start = end + 21
    return entries


def child(folder: str, name: str) -> str:
    """Paths in a snapshot are relative to the workspace root, which is `.`; those outside it are absolute."""
    return name if folder == "." else os.path.join(folder, name)


def parents(path: str) -> list[str]:
    """Outermost first, without the workspace root or `/`."""
    return [path[:index] for index, letter in enumerate(path) if letter == "/" and index]
