"""What a scan remembers of each folder. It is only a cache: without it, every file is read again."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import attrgetter

from deeppilot.core.values import Json
from deeppilot.settings.places import write_private
from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.objects import FORMAT, Objects

Stamp = tuple[int, ...]
"""While this is the same, so is the file. It is empty when that cannot be relied on."""
stamp_of = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")


@dataclass
class Listing:
    """One folder as it was last seen."""

    stamp: Stamp
    key: str
    """A digest of all but the files themselves that decided its entries."""
    names: list[str]
    stamps: list[Stamp]
    entries: dict[str, Entry] = field(default_factory=dict)
    question: str = ""
    """A digest of the rules and the names to which `matched` is git's answer."""
    matched: list[str] = field(default_factory=list)
    """The folders and the untracked files that a rule ignores."""
    folders: list[tuple[str, int, bool]] = field(default_factory=list)
    """The folders to enter: name, place in `names`, and whether a rule ignores it."""
    omitted: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    size: int = 0
    """The bytes of its untracked files, but for the ignored ones, which are in `ignored_size`."""
    ignored_size: int = 0
    whole: bool = True
    """False in a folder that is entered only for what is tracked or was edited."""
    oid: str = ""

    def doubted(self) -> Listing:
        """One that still says what was covered, but whose objects must all be written again."""
        return replace(self, key="", stamps=[()] * len(self.names))


def save_listings(objects: Objects, listings: dict[str, Listing]) -> None:
    lines = [_heading(objects)]
    for folder, listing in listings.items():
        entries = {name: (e.kind, e.mode, e.oid, e.mark, e.inode, e.ignored) for name, e in listing.entries.items()}
        lines.append(json.dumps([folder, vars(listing) | {"entries": entries}]))
    write_private(objects.folder / "scan.json", "\n".join(lines))


def load_listings(objects: Objects) -> dict[str, Listing]:
    with suppress(OSError, ValueError, TypeError, KeyError), open(objects.folder / "scan.json") as file:
        if file.readline().strip() == _heading(objects):
            return {folder: _revived(fields) for folder, fields in map(json.loads, file)}
    return {}


def _heading(objects: Objects) -> str:
    return f"{FORMAT} {objects.generation}"


def _revived(fields: Json) -> Listing:
    entries = {name: Entry(*row) for name, row in fields["entries"].items()}
    fields.update(stamp=tuple(fields["stamp"]), stamps=list(map(tuple, fields["stamps"])), entries=entries)
    return Listing(**fields)
