"""The shadow repository: bare, with no index and no work tree, so no git setting or attribute ever sees a file."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from deeppilot.settings.places import private_folder, write_private
from deeppilot.workspace.checkpoints.entries import Entry, decode_tree, encode_tree
from deeppilot.workspace.git.call import call_git
from deeppilot.workspace.locks import FileLock

FORMAT = 1
_LOOSE_BLOBS = 200  # A few objects are quickest written as files of their own; more go into one pack.
_CONFIG = """\
[core]
bare = true
repositoryformatversion = 0
compression = 1
sharedRepository = 0600
[repack]
writeBitmaps = false
updateServerInfo = false
"""


class CheckpointError(Exception):
    """A checkpoint cannot be read or written. The message is for the user."""


class Objects:
    """The store, open for one piece of work in one thread."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written = 0
        self._packer: Any = None
        self._reader: Any = None
        self._unpacked: set[str] = set()

    @property
    def generation(self) -> str:
        """Changes whenever objects are freed. What was remembered under another generation may be gone."""
        return (self.folder / "generation").read_text()

    def put(self, data: bytes, kind: str = "blob") -> str:
        header = f"{kind} {len(data)}\0".encode()
        digest = hashlib.sha1(header, usedforsecurity=False)
        digest.update(data)
        oid = digest.hexdigest()
        path = self._loose(oid)
        with suppress(FileNotFoundError):
            if os.stat(path).st_size:  # A power cut can leave an empty one.
                return oid
        self._written += kind == "blob"
        if kind == "blob" and self._written > _LOOSE_BLOBS:
            self._packer = self._packer or self._start("fast-import", "--quiet", "--depth=0")
            self._packer.stdin.writelines((b"blob\ndata %d\n" % len(data), data))
            self._unpacked.add(oid)
        else:
            deflater = zlib.compressobj(1)
            self._publish(path, deflater.compress(header) + deflater.compress(data) + deflater.flush())
        return oid

    def get(self, oid: str, kind: str = "blob") -> bytes:
        """Checked against its name, so damaged content is never restored."""
        if oid in self._unpacked:
            self.flush()
        try:
            with open(self._loose(oid), "rb") as file:
                whole = zlib.decompress(file.read())
        except (FileNotFoundError, zlib.error):
            whole = self._get_packed(oid)
        if hashlib.sha1(whole, usedforsecurity=False).hexdigest() != oid or not whole.startswith(kind.encode()):
            raise CheckpointError(f"Checkpoint data {oid[:12]} has been pruned or is damaged.")
        return whole.partition(b"\0")[2]

    def put_tree(self, entries: Mapping[str, Entry]) -> str:
        if not all(entry.oid for entry in entries.values()):
            self.put(b"")
        return self.put(encode_tree(entries), "tree")

    def get_tree(self, oid: str) -> dict[str, Entry]:
        try:
            return decode_tree(self.get(oid, "tree"))
        except ValueError as error:
            raise CheckpointError(f"Checkpoint data {oid[:12]} is damaged: {error}.") from error

    def keep(self, session: str, oid: str) -> None:
        """Saves a snapshot from being freed. The ref's time is the snapshot's age."""
        self.flush()
        self._publish(str(self.folder / "refs" / "sessions" / session / oid), f"{oid}\n".encode())

    def refs(self, session: str = "*") -> list[Path]:
        return list(self.folder.glob(f"refs/sessions/{session}/*"))

    def collect(self) -> None:
        """Frees what no ref keeps. Only for a store opened `alone`."""
        (self.folder / "generation").unlink()
        shutil.rmtree(self.folder / "drafts", ignore_errors=True)
        if not self.refs():
            shutil.rmtree(self.folder)
            return
        for leftover in (*self.folder.glob("objects/pack/*.keep"), *self.folder.glob("scan.json")):
            leftover.unlink()
        self._git("repack", "-a", "-d", "-q", "--window=0")
        self._git("prune", "--expire=now")

    def flush(self) -> None:
        packer, self._packer = self._packer, None
        self._unpacked.clear()
        if packer:
            _, complaint = packer.proc.communicate()
            if packer.proc.returncode:
                raise OSError(f"git fast-import failed: {complaint.decode(errors='replace').strip()}")

    def close(self) -> None:
        try:
            self.flush()
        finally:
            if self._reader:
                self._reader.proc.communicate()

    def _loose(self, oid: str) -> str:
        return f"{self.folder}/objects/{oid[:2]}/{oid[2:]}"

    def _publish(self, path: str, data: bytes) -> None:
        draft = f"{self.folder}/drafts/{os.urandom(8).hex()}"
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(data)
            private_folder(Path(path).parent)
            os.replace(draft, path)
        except OSError:
            with suppress(OSError):
                os.unlink(draft)
            raise

    def _get_packed(self, oid: str) -> bytes:
        self._reader = self._reader or self._start("cat-file", "--batch")
        self._reader.stdin.write(f"{oid}\n".encode())
        self._reader.stdin.flush()
        words = self._reader.stdout.readline().split()
        if len(words) != 3:
            return b""
        return b"%s %s\0%s" % (words[1], words[2], self._reader.stdout.read(int(words[2]) + 1)[:-1])

    def _start(self, *arguments: str) -> Any:
        return self._git(*arguments, as_process=True, istream=subprocess.PIPE)

    def _git(self, *arguments: str, **options: Any) -> Any:
        alone = {"GIT_DIR": str(self.folder), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return call_git(self.folder, arguments, alone, **options)


@contextmanager
def open_objects(folder: Path, alone: bool = False) -> Iterator[Objects]:
    """Any number may read and write at once; freeing objects needs the store `alone`. Every failure is named."""
    try:
        with FileLock(folder.with_suffix(".lock"), shared=not alone):
            _prepare(folder)
            objects = Objects(folder)
            try:
                yield objects
            finally:
                objects.close()
    except OSError as error:
        raise CheckpointError(f"The checkpoints in {folder} cannot be used: {error}") from error


def _prepare(folder: Path) -> None:
    with suppress(FileNotFoundError):
        if (found := (folder / "format").read_text(errors="replace").strip()) not in (str(FORMAT), ""):
            raise CheckpointError(
                f"{folder} has checkpoint format {found}, and this DeepPilot reads format {FORMAT}. Upgrade DeepPilot."
            )
    for name in ("objects/pack", "refs/sessions", "drafts"):  # Every time, as a backup may have dropped empty folders.
        private_folder(folder / name)
    if not (folder / "generation").exists():
        files = {"HEAD": "ref: refs/heads/none\n", "config": _CONFIG, "format": f"{FORMAT}\n"}
        for name, text in (files | {"generation": os.urandom(8).hex()}).items():
            write_private(folder / name, text)
