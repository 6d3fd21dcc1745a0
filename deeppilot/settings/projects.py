"""Which folder under `projects/` holds a workspace's state, also after the workspace has moved.

Each has a `workspace.json` that says where its workspace was last seen. `known/` leads from what identifies a
workspace to that folder's name. A folder that the first release made has neither, and is found by its name.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from deeppilot.settings.folder_identity import identity_of, repository_mark
from deeppilot.settings.private_files import write_private

_RECORD = "workspace.json"
_MOST_NEIGHBOURS = 5000


@dataclass(frozen=True)
class _Record:
    root: str
    identity: str = ""
    mark: str = ""


class Projects:
    def __init__(self, state: Path) -> None:
        self._folder = state / "projects"
        self._known = state / "known"

    def find(self, root: Path) -> Path:
        """The folder need not exist yet. One that does is told where its workspace is now."""
        now = _Record(str(root), identity_of(root), repository_mark(root))
        folder = self._by_identity(now) or self._by_path(now)
        if folder.is_dir():
            self._write(folder, now)
        else:
            self._follow_to_other_disk(now)
        return folder

    def register(self, folder: Path, root: Path) -> None:
        """Before a workspace's first session, so that it can be followed from then on."""
        if not _read(folder):
            self._write(folder, _Record(str(root), identity_of(root), repository_mark(root)))

    def adopt(self, folder: Path, root: Path) -> None:
        """Its sessions are those of `root` from now on. Its trust and its rules are not."""
        write_private(folder / _RECORD, json.dumps(asdict(_Record(str(root), identity="adopted"))))
        self.register(self.find(root), root)

    def inside(self, top: Path) -> Iterator[tuple[Path, Path]]:
        """Those whose workspace is `top` or lies below it, also where it has moved here along with `top`."""
        for folder, root in self.all():
            record = _read(folder)
            if root.is_dir():
                if root.is_relative_to(top):
                    self.register(folder, root)
                    yield folder, root
            elif record and record.identity:
                places = (top.joinpath(*root.parts[start:]) for start in range(1, len(root.parts)))
                if moved := next((place for place in places if identity_of(place) == record.identity), None):
                    self._write(folder, replace(record, root=str(moved)))
                    yield folder, moved

    def all(self) -> Iterator[tuple[Path, Path]]:
        """Each folder, with the root of its workspace."""
        for folder in sorted(self._folder.glob("*")):
            if root := self.root_of(folder):
                yield folder, root

    def root_of(self, folder: Path) -> Path | None:
        if record := _read(folder):
            return Path(record.root)
        for log in folder.glob("sessions/*.jsonl"):
            with suppress(OSError, ValueError, KeyError, TypeError), log.open("rb") as file:
                return Path(json.loads(file.readline(1 << 16))["cwd"])
        return None

    def _by_identity(self, now: _Record) -> Path | None:
        folder = self._named_in(now.identity)
        record = folder and _read(folder)
        if not record or record.identity != now.identity:
            return None
        # A snapshot of a file system has the identities of the original.
        if record.root != now.root and identity_of(Path(record.root)) == now.identity:
            return folder if os.path.samefile(record.root, now.root) else None
        return folder

    def _by_path(self, now: _Record) -> Path:
        usual = self._path(now.root, now.root)
        record = _read(usual)
        if record is None:
            return usual
        if record.root == now.root:
            if not (record.identity and now.identity) or record.identity == now.identity:
                return usual
            self._follow_rename(usual, record)
        return self._path(now.root, f"{now.root}\0{now.identity}")

    def _follow_rename(self, folder: Path, record: _Record) -> bool:
        """Looks for a workspace beside its old path, so that its sessions do not pass for another folder's."""
        inode = record.identity.partition("-")[0]
        with suppress(OSError), os.scandir(os.path.dirname(record.root)) as neighbours:
            for neighbour, _ in zip(neighbours, range(_MOST_NEIGHBOURS), strict=False):
                if str(neighbour.inode()) == inode and identity_of(Path(neighbour.path)) == record.identity:
                    self._write(folder, replace(record, root=neighbour.path))
                    return True
        return False

    def _follow_to_other_disk(self, now: _Record) -> None:
        """That is a copy whose original is gone, so only its sessions follow."""
        folder = self._named_in(now.mark)
        record = folder and _read(folder)
        if not (folder and record) or record.mark != now.mark or os.path.exists(record.root):
            return
        if not self._follow_rename(folder, record):
            self._write(folder, replace(record, root=now.root))

    def _write(self, folder: Path, record: _Record) -> None:
        earlier = _read(folder)
        if earlier == record or not os.path.isdir(record.root):
            return
        with suppress(OSError):  # On a full disk it is still found where it is, and a move is noted next time.
            write_private(folder / _RECORD, json.dumps(asdict(record)))
            if record.identity:
                write_private(self._known / record.identity, folder.name)
            if record.mark and not self._named_in(record.mark):
                write_private(self._known / record.mark, folder.name)
        if earlier and earlier.root != record.root:
            self._follow_inner(Path(earlier.root), Path(record.root))

    def _follow_inner(self, old: Path, new: Path) -> None:
        """The workspaces inside one that has moved have moved too."""
        for folder, root in self.all():
            if root.is_relative_to(old) and root != new:
                record, moved = _read(folder) or _Record(str(root)), new / root.relative_to(old)
                if identity_of(moved) == record.identity or not root.exists():
                    self._write(folder, replace(record, root=str(moved)))

    def _named_in(self, key: str) -> Path | None:
        with suppress(OSError, ValueError):
            if key and (name := (self._known / key).read_text()) and (self._folder / name).is_dir():
                return self._folder / name
        return None

    def _path(self, root: str, key: str) -> Path:
        # From bytes, so that it is the same in any locale.
        name = re.sub(rb"[^\w.-]+", b"_", os.fsencode(os.path.basename(root)))[:40].decode()
        return self._folder / f"{name}-{hashlib.sha256(os.fsencode(key)).hexdigest()[:12]}"


def _read(folder: Path) -> _Record | None:
    try:
        stored = json.loads((folder / _RECORD).read_bytes())
        return _Record(str(stored["root"]), str(stored["identity"]), str(stored["mark"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None
