"""Which objects the store's packs hold, read from their index files without starting git."""

from __future__ import annotations

import mmap
import struct
from bisect import bisect_left
from pathlib import Path

_HEADER = b"\xfftOc\0\0\0\2"
_NAMES_START = len(_HEADER) + 256 * 4


class PackIndex:
    """Version 2 of git's format: how many names start with each byte or a lower one, and then the names in order."""

    def __init__(self, path: Path) -> None:
        """OSError or ValueError when it cannot be read."""
        with open(path, "rb") as file:
            self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if self._data[: len(_HEADER)] != _HEADER or len(self._data) < _NAMES_START:
            raise ValueError(f"{path} is no pack index")
        self._ends = (0, *struct.unpack_from(">256I", self._data, len(_HEADER)))

    def __contains__(self, name: bytes) -> bool:
        places = range(self._ends[name[0]], self._ends[name[0] + 1])
        found = bisect_left(places, name, key=self._name)
        return found < len(places) and self._name(places[found]) == name

    def names(self) -> set[str]:
        return {self._name(place).hex() for place in range(self._ends[-1])}

    def _name(self, place: int) -> bytes:
        start = _NAMES_START + 20 * place
        return self._data[start : start + 20]


def open_indexes(folder: Path) -> dict[Path, PackIndex]:
    """By the path of the pack. One that is damaged or has just gone is left out."""
    indexes = {}
    for path in folder.glob("pack-*.pack"):
        try:
            indexes[path] = PackIndex(path.with_suffix(".idx"))
        except (OSError, ValueError):
            continue
    return indexes
