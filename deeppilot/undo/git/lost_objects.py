"""Which kept files of objects a repository needs back. Packing loses nothing, so a file that is gone may not count."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from deeppilot.undo.git.draft import Reader
from deeppilot.workspace.git.call import run_git
from deeppilot.workspace.git.environment import isolated_git
from deeppilot.workspace.git.state.integrity import LOOSE_OBJECT, is_intact
from deeppilot.workspace.git.state.stored import Repository
from deeppilot.workspace.git.state.temporary_repository import Scratch

_PACK = re.compile(r"(objects/pack/[^.]+)\..+")


def lost_files(reader: Reader, now: Repository, gone: Collection[str]) -> set[str]:
    """Those among the files that are `gone` which hold an object that the repository no longer has."""
    if not gone or not now.object_lists:
        return set(gone)
    scratch = reader.scratch(now, with_kept=False)
    kept = reader.objects.kept_folder
    packs = {match[1] for name in gone if (match := _PACK.fullmatch(name))}
    held = {pack: _packed(scratch, kept / f"{pack}.idx") for pack in packs}
    held |= {name: [match[1] + match[2]] for name in gone if (match := LOOSE_OBJECT.fullmatch(name))}
    asked = "".join(f"{oid}\n" for oid in {oid for oids in held.values() for oid in oids})
    answers = scratch.git("cat-file", "--batch-check=%(objectname)", stdin=asked).splitlines()
    missing = {line.removesuffix(" missing") for line in answers if line.endswith(" missing")}
    harmless = {holder for holder, oids in held.items() if missing.isdisjoint(oids)}
    return {name for name in gone if (name.partition(".")[0] if _PACK.fullmatch(name) else name) not in harmless}


def damaged_files(reader: Reader, names: Iterable[str]) -> set[str]:
    """Those that something has written into. That changes no folder, so no checkpoint shows it."""
    kept, damaged = reader.objects.kept_folder, set()
    for name in names:
        try:
            ours, theirs = os.stat(f"{kept}/{name}"), os.stat(f"{reader.git_folder}/{name}")
        except OSError:
            continue
        same = (ours.st_size, ours.st_mtime_ns) == (theirs.st_size, theirs.st_mtime_ns) and theirs.st_mode & 0o400
        if not same and not is_intact(reader.git_folder, name):
            damaged.add(name)
    return damaged


def _packed(scratch: Scratch, index: Path) -> list[str]:
    if not index.exists():
        return []
    arguments = ("show-index", f"--object-format={scratch.hash_name}")
    listed = run_git(scratch.folder, *arguments, stdin=index.read_bytes(), environment=isolated_git(scratch.folder))
    return [line.split()[1] for line in listed.decode().splitlines()]
