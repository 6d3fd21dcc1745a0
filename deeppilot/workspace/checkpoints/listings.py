"""What a scan remembers of each folder. It is only a cache: without it, every file is read again."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace

from deeppilot.core.values import Json
from deeppilot.settings.places import write_private
from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.objects import Objects

Stamp = tuple[int, ...]
"""While this is the same, so is the file. It is empty when that cannot be relied on."""


@dataclass
class Listing:
    """One folder as it was last seen."""

    stamp: Stamp
    key: str
    """The rules that it was judged by."""
    names: list[str]
    stamps: list[Stamp]
    entries: dict[str, Entry] = field(default_factory=dict)
    folders: list[tuple[str, int, bool]] = field(default_factory=list)
    """The folders to enter: name, place in `names`, and whether a rule ignores it."""
    omitted: list[str] = field(default_factory=list)
    size: int = 0
    oid: str = ""
    excepted: bool = False
    """It covers something for this session's sake, so other sessions must not start from it."""

    def doubted(self) -> Listing:
        """One that still says what was covered, but whose objects must all be written again."""
        return replace(self, key="", stamps=[()] * len(self.names))


def save_listings(objects: Objects, listings: dict[str, Listing]) -> None:
    lines = [objects.generation]
    for folder, listing in listings.items():
        if not listing.excepted:
            entries = {name: (e.kind, e.mode, e.oid, e.mark, e.inode) for name, e in listing.entries.items()}
            lines.append(json.dumps([folder, vars(listing) | {"entries": entries}]))
    write_private(objects.folder / "scan.json", "\n".join(lines))


def load_listings(objects: Objects) -> dict[str, Listing]:
    with suppress(OSError, ValueError, TypeError, KeyError), open(objects.folder / "scan.json") as file:
        if file.readline().strip() == objects.generation:
            return {folder: _revived(fields) for folder, fields in map(json.loads, file)}
    return {}


def _revived(fields: Json) -> Listing:
    entries = {name: Entry(*row) for name, row in fields["entries"].items()}
    fields.update(stamp=tuple(fields["stamp"]), stamps=list(map(tuple, fields["stamps"])), entries=entries)
    return Listing(**fields)
