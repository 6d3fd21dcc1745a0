"""Makes the store smaller: packs it, and frees the objects that no snapshot needs."""

from __future__ import annotations

import logging
import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from deeppilot.workspace.checkpoints.objects import CheckpointError, Objects
from deeppilot.workspace.checkpoints.packs import open_indexes
from deeppilot.workspace.checkpoints.snapshots import read_snapshot

# One thread and a bounded window, so that packing large files stays within memory.
_PACKING = ("--quiet", "--delta-base-offset", "--window=4", "--depth=50", "--threads=1", "--window-memory=300m")


def size_of(folder: Path) -> int:
    size = 0
    for pattern in ("objects/*/", "git/objects/*/", "git/lfs/objects/*/*/"):
        for holder in folder.glob(pattern):
            with suppress(OSError), os.scandir(holder) as entries:  # Quicker than a path for each of many files.
                for entry in entries:
                    with suppress(OSError):
                        size += entry.stat().st_size
    return size


def pack(objects: Objects) -> None:
    """Stores versions of a file as their differences. It frees nothing, so others may use the store meanwhile."""
    loose, packs = _loose(objects), open_indexes(objects.folder / "objects" / "pack")
    names = dict.fromkeys(set(loose).union(*(index.names() for index in packs.values())), "")
    names |= {oid: name for oid, name in _needed(objects)[0].items() if oid in names}
    written = _write_pack(objects, names)
    for path in loose.values():
        path.unlink(missing_ok=True)
    for path in packs.keys() - {written}:
        _remove_pack(path)


def collect(objects: Objects, given_up: Collection[str] = ()) -> None:
    """Frees what no ref keeps, and the blobs `given_up`. Only for a store opened `alone`.

    All that can go without writing goes first, so that it works on a full disk.
    """
    folder = objects.folder
    if not objects.refs():
        shutil.rmtree(folder)
        return
    for leftover in (folder / "generation", folder / "scan.json", *folder.glob("objects/pack/tmp_*")):
        leftover.unlink(missing_ok=True)
    for draft in folder.glob("drafts/*"):
        draft.unlink()
    needed, borrowed = _needed(objects)
    _forget_git_objects(objects, borrowed)
    needed = {oid: name for oid, name in needed.items() if oid not in given_up}
    for oid, path in _loose(objects).items():
        if oid not in needed or not path.stat().st_size:
            path.unlink(missing_ok=True)
    for path, index in open_indexes(folder / "objects" / "pack").items():
        if needed.keys().isdisjoint(index.names()):
            _remove_pack(path)
    loose, packs = _loose(objects), open_indexes(folder / "objects" / "pack")
    present = set(loose).union(*(index.names() for index in packs.values()))
    try:
        written = _write_pack(objects, {oid: name for oid, name in needed.items() if oid in present})
    except OSError as error:
        # With no room for a second copy, what shares a pack with needed objects goes another time.
        logging.getLogger(__name__).warning("The checkpoints could not be packed", exc_info=error)
        return
    for path in loose.values():
        path.unlink()
    for path in packs.keys() - {written}:
        _remove_pack(path)


def _forget_git_objects(objects: Objects, borrowed: Collection[str]) -> None:
    from deeppilot.workspace.git.state.kept import forget_unused

    with suppress(CheckpointError):  # What a damaged snapshot needs is unknown, so all is kept.
        states = (read_snapshot(objects, oid).git for oid in {ref.name for ref in objects.refs()})
        forget_unused(objects, states, borrowed)


def _needed(objects: Objects) -> tuple[dict[str, str], list[str]]:
    """Each object that a ref keeps, with a path by which git pairs up versions; and those not in the store itself."""
    lines = objects.run_git("rev-list", "--objects", "--all", "--missing=print").decode().splitlines()
    return {line[:40]: line[41:] for line in lines if line[0] != "?"}, [line[1:] for line in lines if line[0] == "?"]


def _write_pack(objects: Objects, names: Mapping[str, str]) -> Path:
    wanted = "".join(f"{oid} {name}\n" if name else f"{oid}\n" for oid, name in names.items())
    folder = objects.folder / "objects" / "pack"
    # Git writes its draft among the packs, and leaves it there when the disk fills up.
    with tempfile.TemporaryDirectory(dir=objects.folder / "objects", prefix="packing") as scratch:
        elsewhere = {"GIT_OBJECT_DIRECTORY": scratch, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{folder.parent}"'}
        printed = objects.run_git("pack-objects", *_PACKING, f"{folder}/pack", stdin=wanted.encode(), **elsewhere)
    return folder / f"pack-{printed.decode().strip()}.pack"


def _loose(objects: Objects) -> dict[str, Path]:
    paths = objects.folder.glob("objects/[0-9a-f][0-9a-f]/*")
    return {path.parent.name + path.name: path for path in paths if len(path.name) == 38}


def _remove_pack(path: Path) -> None:
    for suffix in (".idx", ".pack", ".rev", ".keep"):
        path.with_suffix(suffix).unlink(missing_ok=True)
