"""Git's packs, without starting git: which objects one holds, and writing a new one."""

from __future__ import annotations

import hashlib
import mmap
import os
import struct
import zlib
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path

from deeppilot.settings.places import write_private

_HEADER = b"\xfftOc\0\0\0\2"
_NAMES_START = len(_HEADER) + 256 * 4
_FEW_NAMES = 256
_PACK_HEADER = struct.Struct(">4sII")
_TYPES = {"tree": 2, "blob": 3}
_FULL_BYTES = 1 << 30  # Past twice this, an index needs another table.
_WORTH_COMPRESSING = 2048  # Below this, setting zlib up takes longer than reading the file did.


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
        start, end = self._ends[name[0]], self._ends[name[0] + 1]
        if end - start > _FEW_NAMES:
            start = bisect_left(range(end - 1), name, start, key=self._name)
            end = start + 1
        found = _NAMES_START + 20 * start - 1
        while (found := self._data.find(name, found + 1, _NAMES_START + 20 * end)) >= 0:
            if (found - _NAMES_START) % 20 == 0:
                return True
        return False

    def names(self) -> set[str]:
        return {self._name(place).hex() for place in range(self._ends[-1])}

    def _name(self, place: int) -> bytes:
        start = _NAMES_START + 20 * place
        return self._data[start : start + 20]


class PackWriter:
    """Takes many objects far more quickly than a file for each would. None can be read until `finish`."""

    def __init__(self, draft: str) -> None:
        self._draft = draft
        self._file = open(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "r+b", 1 << 20)  # noqa: SIM115
        self._size = self._file.write(bytes(_PACK_HEADER.size))
        self._rows: dict[str, tuple[int, int]] = {}
        """Each object's checksum and place."""

    def __contains__(self, oid: str) -> bool:
        return oid in self._rows

    @property
    def is_full(self) -> bool:
        return self._size > _FULL_BYTES

    def add(self, oid: str, kind: str, data: bytes) -> int:
        """Returns the bytes that it takes."""
        packed = _type_and_size(kind, len(data)) + (
            zlib.compress(data, 1) if len(data) >= _WORTH_COMPRESSING else _uncompressed(data)
        )
        self._rows[oid] = zlib.crc32(packed), self._size
        self._size += self._file.write(packed)
        return len(packed)

    def finish(self, folder: Path) -> None:
        """The index comes last, and the pack is on the disk by then, so no crash leaves one that promises too much."""
        try:
            with self._file as file:
                file.seek(0)
                file.write(_PACK_HEADER.pack(b"PACK", 2, len(self._rows)))
                file.seek(0)
                digest = hashlib.sha1(usedforsecurity=False)
                while piece := file.read(1 << 20):
                    digest.update(piece)
                checksum = digest.digest()
                file.write(checksum)
                file.flush()
                os.fsync(file.fileno())
            pack = folder / f"pack-{checksum.hex()}.pack"
            os.replace(self._draft, pack)
            write_private(pack.with_suffix(".idx"), self._index(checksum), durable=True)
        finally:
            self.discard()

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            os.unlink(self._draft)

    def _index(self, pack_checksum: bytes) -> bytes:
        oids = sorted(self._rows)
        ends = [bisect_left(oids, f"{byte:02x}g") for byte in range(256)]
        checksums, places = zip(*map(self._rows.__getitem__, oids), strict=True)
        numbers = struct.pack(f">{2 * len(oids)}I", *checksums, *places)
        index = _HEADER + struct.pack(">256I", *ends) + bytes.fromhex("".join(oids)) + numbers + pack_checksum
        return index + hashlib.sha1(index, usedforsecurity=False).digest()


def _type_and_size(kind: str, size: int) -> bytes:
    """Four bits of the size, and then seven a byte. The top bit says that another byte follows."""
    header, size = bytearray([_TYPES[kind] << 4 | size & 15]), size >> 4
    while size:
        header[-1] |= 128
        header.append(size & 127)
        size >>= 7
    return bytes(header)


def _uncompressed(data: bytes) -> bytes:
    """A zlib stream of one stored block."""
    return b"\x78\x01\x01" + struct.pack("<HH", len(data), len(data) ^ 0xFFFF) + data + zlib.adler32(data).to_bytes(4)


def open_indexes(folder: Path) -> dict[Path, PackIndex]:
    """By the path of the pack. One that is damaged or has just gone is left out."""
    indexes = {}
    for path in folder.glob("pack-*.pack"):
        try:
            indexes[path] = PackIndex(path.with_suffix(".idx"))
        except (OSError, ValueError):
            continue
    return indexes
