"""Blobs that a snapshot need not store, because the kept files of the user's git objects hold them already.

A blob is named after the bytes that were read from the workspace, so no filter, line ending or setting can mislead.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from deeppilot.workspace.checkpoints.packs import open_indexes
from deeppilot.workspace.git.state.integrity import is_intact

_WORTH_CHECKING = 64 << 10

Holder = tuple[str, ...]
"""A loose object's file, or a pack with its index. The names are relative to the folder of kept files."""


class KeptCopies:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._packs = {
            (f"objects/pack/{path.name}", f"objects/pack/{path.stem}.idx"): index
            for path, index in open_indexes(folder / "objects" / "pack").items()
        }
        self._loose: dict[str, set[str]] = {}
        self._is_safe: dict[Holder, bool] = {}

    def lends(self, oid: str, size: int) -> bool:
        """A small blob is stored more quickly than a loose copy of it is checked."""
        name = bytes.fromhex(oid)
        for holder, index in self._packs.items():
            if name in index and self._can_be_relied_on(holder):
                return True
        return size >= _WORTH_CHECKING and any(map(self._can_be_relied_on, self.holders(oid)))

    def holders(self, oid: str) -> list[Holder]:
        name, is_loose = bytes.fromhex(oid), oid[2:] in self._loose_names(oid[:2])
        packs = [holder for holder, index in self._packs.items() if name in index]
        return packs + ([(f"objects/{oid[:2]}/{oid[2:]}",)] if is_loose else [])

    def files_needed(self, oids: Iterable[str], staying: Collection[str]) -> set[str]:
        """Those that must stay besides the ones that are `staying`, for these blobs to be read."""
        needed: set[str] = set()
        for holders in map(self.holders, oids):
            if not any(all(name in staying for name in each) and self._can_be_relied_on(each) for each in holders):
                needed.update(*holders)
        return needed

    def _can_be_relied_on(self, holder: Holder) -> bool:
        """A hard link cannot: the command that overwrites a file could write into git's copy of it too."""
        if holder not in self._is_safe:
            try:
                are_copies = all(os.stat(f"{self._folder}/{name}").st_nlink == 1 for name in holder)
            except OSError:
                return False
            self._is_safe[holder] = are_copies and all(is_intact(self._folder, name) for name in holder)
        return self._is_safe[holder]

    def _loose_names(self, start: str) -> set[str]:
        if start not in self._loose:
            try:
                self._loose[start] = set(os.listdir(f"{self._folder}/objects/{start}"))
            except OSError:
                self._loose[start] = set()
        return self._loose[start]
