"""Whether a file of git's objects is still as git wrote it."""

from __future__ import annotations

import hashlib
import os
import re
import zlib
from pathlib import Path

LOOSE_OBJECT = re.compile(r"objects/([0-9a-f]{2})/([0-9a-f]{38}|[0-9a-f]{62})")
_CHUNK = 1 << 20


def is_intact(git_folder: Path, name: str) -> bool:
    """Checks a file against the hash in its name or at its end, where it has one."""
    base = os.path.basename(name)
    try:
        if match := LOOSE_OBJECT.fullmatch(name):
            return _loose_hash(git_folder / name, len(match[1] + match[2])) == match[1] + match[2]
        if name.startswith("objects/pack/") and name.endswith((".pack", ".idx", ".rev", ".bitmap", ".mtimes")):
            return _ends_in_its_hash(git_folder / name, len(base.partition(".")[0].rpartition("-")[2]))
        with open(git_folder / name, "rb") as file:
            return not name.startswith("lfs/") or hashlib.file_digest(file, "sha256").hexdigest() == base
    except (OSError, zlib.error):
        return False


def _new_hash(hex_length: int) -> hashlib._Hash:
    return hashlib.new("sha256" if hex_length == 64 else "sha1", usedforsecurity=False)


def _loose_hash(path: Path, hex_length: int) -> str:
    digest, inflater = _new_hash(hex_length), zlib.decompressobj()
    with path.open("rb") as file:
        while data := inflater.unconsumed_tail or file.read(_CHUNK):
            digest.update(inflater.decompress(data, _CHUNK))
    digest.update(inflater.flush())
    return digest.hexdigest() if inflater.eof and not inflater.unused_data else ""


def _ends_in_its_hash(path: Path, hex_length: int) -> bool:
    digest = _new_hash(hex_length)
    left = path.stat().st_size - digest.digest_size
    with path.open("rb") as file:
        while left > 0 and (data := file.read(min(left, _CHUNK))):
            digest.update(data)
            left -= len(data)
        return file.read() == digest.digest()
