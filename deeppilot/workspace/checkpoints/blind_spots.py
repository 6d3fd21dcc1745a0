"""The changes that raise no event in their folder: a write through another hard link, or through mapped memory."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from deeppilot.workspace.checkpoints.listings import Listing, Stamp, stamp_of

_DATABASE_ENDS = (".db", ".sqlite", ".sqlite3", ".mdb", "-shm", "-wal")
_MAKES_LINKS = re.compile(r"\bln\b|\b(hard)?link|\bcp\b[^;&|\n]*\s-[a-zA-Z]*l")
_SHARED_MAPPING = re.compile(rb"(?m)^\S+ ...s \S+ \S+ \d+ +(/.*)$")


def files_to_check(folder: str, listing: Listing) -> list[tuple[str, Stamp]]:
    """Those that are looked at whatever the watcher says. Of one that is left out, the links were not counted."""
    return [
        (folder + name, stamp)
        for name, stamp in zip(listing.names, listing.stamps, strict=True)
        if (entry := listing.entries[name]).kind not in ("folder", "apart")
        and (entry.ignored or entry.inode or entry.mark or name.endswith(_DATABASE_ENDS))
    ]


def any_has_changed(files: list[tuple[str, Stamp]]) -> bool:
    try:
        return any(stamp_of(os.lstat(path)) != stamp for path, stamp in files)
    except OSError:
        return True


def may_make_links(command: str) -> bool:
    """A link that is made, written through and removed leaves no trace but in the file itself."""
    return bool(_MAKES_LINKS.search(command))


def folders_with_mapped_files(tops: tuple[str, ...]) -> set[str]:
    """Those in which a program that runs in one of `tops` shares a file's memory. All end in `/`.

    To ask this of every program would take as long as a scan.
    """
    paths = (os.fsdecode(path) for maps in _maps_of_programs_in(tops) for path in _SHARED_MAPPING.findall(maps))
    return {path[: path.rindex("/") + 1] for path in paths}


def _maps_of_programs_in(tops: tuple[str, ...]) -> Iterator[bytes]:
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):  # It has ended, or is another user's.
            if f"{os.readlink(f'/proc/{pid}/cwd')}/".startswith(tops):
                with open(f"/proc/{pid}/maps", "rb") as file:
                    yield file.read()
