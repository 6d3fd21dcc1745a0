"""The shadow repository: bare, with no index and no work tree, so no git setting or attribute ever sees a file."""

from __future__ import annotations

import hashlib
import os
import subprocess
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any

from deeppilot.core.phrases import Phrase
from deeppilot.settings.places import private_folder, write_private
from deeppilot.workspace.checkpoints.borrowing import KeptCopies
from deeppilot.workspace.checkpoints.entries import Entry, decode_tree, encode_tree
from deeppilot.workspace.checkpoints.packs import PackIndex, PackWriter, open_indexes
from deeppilot.workspace.git.call import call_git, run_git
from deeppilot.workspace.git.environment import isolated_git
from deeppilot.workspace.locks import FileLock

FORMAT = 2
PIECE_BYTES = 1 << 20
_FEW_OBJECTS = 200
_FEW_BYTES = 16 << 20
"""So much is quickest written as files of their own. The rest is borrowed from git, or goes into one pack."""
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


def check_stop(stop: threading.Event | None) -> None:
    if stop and stop.is_set():
        raise CheckpointError(Phrase("checkpoints.interrupted"))


class Objects:
    """The store, open for one piece of work in one thread."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.kept_folder = folder / "git"
        """It holds the files of objects that were in the user's git folders."""
        self.bytes_written = 0
        self._written = 0
        self._packer: PackWriter | None = None
        self._readers: dict[Path, Any] = {}

    @property
    def generation(self) -> str:
        """Changes whenever objects are freed. What was remembered under another generation may be gone."""
        return (self.folder / "generation").read_text()

    def has(self, oid: str) -> bool:
        """Whether the store itself holds it. One that is borrowed can be read all the same."""
        path = self.loose_path(oid)
        if os.access(path, os.F_OK) and os.stat(path).st_size:  # A power cut can leave an empty one.
            return True
        if self._packer and oid in self._packer:
            return True
        name = bytes.fromhex(oid)
        return any(name in index for index in self._indexes.values())

    def can_borrow(self, oid: str, size: int) -> bool:
        return oid not in self.dropped and self._kept.lends(oid, size)

    def notice_new_kept_files(self) -> None:
        vars(self).pop("_kept", None)

    def sizes_of_kept(self, oids: Iterable[str]) -> list[str]:
        """In decimal digits. For one that is not among git's kept objects, some other text."""
        asked, kept = "".join(f"{oid}\n" for oid in oids).encode(), str(self.kept_folder / "objects")
        said = self.run_git(
            "cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=asked, GIT_OBJECT_DIRECTORY=kept
        )
        return said.decode().splitlines()

    def was_dropped(self, oid: str) -> bool:
        """Whether it was given up to keep the store under its cap."""
        return oid in self.dropped and not self.has(oid)

    @cached_property
    def dropped(self) -> set[str]:
        try:
            return set((self.folder / "dropped").read_text().split())
        except FileNotFoundError:
            return set()

    def put(self, data: bytes, kind: str = "blob") -> str:
        header = f"{kind} {len(data)}\0".encode()
        oid = _name_of((header, data))
        if (kind == "blob" and self._borrows(oid, len(data))) or self.has(oid):
            return oid
        self._written += 1
        if self._written <= _FEW_OBJECTS:
            return self._put_loose((header, data), level=1)
        self._packer = self._packer or PackWriter(self._draft_path())
        try:
            self.bytes_written += self._packer.add(oid, kind, data)
        except OSError:
            self._packer.discard()
            self._packer = None
            raise
        if self._packer.is_full:
            self.flush()
        return oid

    def put_pieces(self, size: int, read: Callable[[], Iterator[bytes]]) -> str:
        """A large blob, never whole in memory. Each call of `read` yields `size` bytes."""
        header = f"blob {size}\0".encode()
        oid = _name_of(chain([header], read()))
        if self.has(oid) or self._borrows(oid, size):
            return oid
        sample = next(read())[-65536:]
        shrinks = len(zlib.compress(sample, 1)) < 0.9 * len(sample)
        return self._put_loose(chain([header], read()), level=1 if shrinks else 0)

    def get(self, oid: str, kind: str = "blob") -> bytes:
        return b"".join(self.pieces(oid, kind))

    def verify(self, oid: str) -> None:
        for _ in self.pieces(oid):
            pass

    def get_small(self, oid: str, largest: int) -> bytes | None:
        """None for a blob of more than `largest` bytes, which is then not read to its end."""
        pieces, size = [], 0
        for piece in self.pieces(oid):
            size += len(piece)
            if size > largest:
                return None
            pieces.append(piece)
        return b"".join(pieces)

    def pieces(self, oid: str, kind: str = "blob") -> Iterator[bytes]:
        """CheckpointError after the last piece unless they match their name, so damaged content is never restored."""
        if self._packer and oid in self._packer:
            self.flush()
        digest = hashlib.sha1(usedforsecurity=False)
        stored = self._read(oid)
        first = next(stored, b"")
        digest.update(first)
        yield first.partition(b"\0")[2]
        for piece in stored:
            digest.update(piece)
            yield piece
        if digest.hexdigest() != oid or not first.startswith(kind.encode()):
            raise CheckpointError(Phrase("checkpoints.missing", name=oid[:12]))

    def put_tree(self, entries: Mapping[str, Entry]) -> str:
        if not all(entry.oid for entry in entries.values()):
            self.put(b"")
        return self.put(encode_tree(entries), "tree")

    def get_tree(self, oid: str) -> dict[str, Entry]:
        try:
            return decode_tree(self.get(oid, "tree"))
        except ValueError as error:
            raise CheckpointError(Phrase("checkpoints.damaged", name=oid[:12], cause=error)) from error

    def keep(self, session: str, oid: str) -> None:
        """Saves a snapshot from being freed. The ref's time is the snapshot's age."""
        self.flush()
        if _read_format(self.folder) != str(FORMAT):
            write_private(self.folder / "format", f"{FORMAT}\n")
        with self._draft() as (file, draft):
            file.write(f"{oid}\n".encode())
            _publish(file, draft, f"{self.folder}/refs/sessions/{session}/{oid}")

    def refs(self, session: str = "*") -> list[Path]:
        return list(self.folder.glob(f"refs/sessions/{session}/*"))

    def flush(self) -> None:
        packer, self._packer = self._packer, None
        if packer:
            vars(self).pop("_indexes", None)
            packer.finish(self.folder / "objects" / "pack")

    def close(self) -> None:
        try:
            self.flush()
        finally:
            for reader in self._readers.values():
                _end(reader)

    def loose_path(self, oid: str) -> str:
        return f"{self.folder}/objects/{oid[:2]}/{oid[2:]}"

    def run_git(self, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes:
        return run_git(self.folder, *arguments, stdin=stdin, environment=isolated_git(self.folder, variables))

    @cached_property
    def _indexes(self) -> dict[Path, PackIndex]:
        return open_indexes(self.folder / "objects" / "pack")

    @cached_property
    def _kept(self) -> KeptCopies:
        return KeptCopies(self.kept_folder)

    def _borrows(self, oid: str, size: int) -> bool:
        is_worth_it = self._written >= _FEW_OBJECTS or self.bytes_written + size > _FEW_BYTES
        return is_worth_it and self.can_borrow(oid, size)

    def _draft_path(self) -> str:
        return f"{self.folder}/drafts/{os.urandom(8).hex()}"

    def _put_loose(self, pieces: Iterable[bytes], level: int) -> str:
        digest, deflater = hashlib.sha1(usedforsecurity=False), zlib.compressobj(level)
        with self._draft() as (file, draft):
            for piece in pieces:
                digest.update(piece)
                file.write(deflater.compress(piece))
            file.write(deflater.flush())
            self.bytes_written += file.tell()
            _publish(file, draft, self.loose_path(digest.hexdigest()))
        return digest.hexdigest()

    @contextmanager
    def _draft(self) -> Iterator[tuple[IO[bytes], str]]:
        draft = self._draft_path()
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                yield file, draft
        except BaseException:
            with suppress(OSError):
                os.unlink(draft)
            raise

    def _read(self, oid: str) -> Iterator[bytes]:
        """The object with its header, which the first piece holds whole. It ends early where there is damage."""
        with suppress(FileNotFoundError), open(self.loose_path(oid), "rb") as file:
            if os.fstat(file.fileno()).st_size:
                inflater = zlib.decompressobj()
                with suppress(zlib.error):
                    while data := inflater.unconsumed_tail or file.read(PIECE_BYTES):
                        yield inflater.decompress(data, PIECE_BYTES)
                    yield inflater.flush()
                return
        yield from self._read_packed(oid)

    def _read_packed(self, oid: str) -> Iterator[bytes]:
        source = (self.kept_folder if not self.has(oid) and self._kept.holders(oid) else self.folder) / "objects"
        reader = self._readers.pop(source, None) or self._start_reader(source)
        try:
            reader.stdin.write(f"{oid}\n".encode())
            reader.stdin.flush()
            words = reader.stdout.readline().split()
            if len(words) == 3:
                yield b"%s %s\0" % (words[1], words[2])
                size = int(words[2])
                for start in range(0, size, PIECE_BYTES):
                    yield reader.stdout.read(min(PIECE_BYTES, size - start))
                reader.stdout.read(1)
            if words and source not in self._readers:
                reader, self._readers[source] = None, reader
        finally:
            if reader:  # Left in the middle of an answer, it is of no more use.
                _end(reader)

    def _start_reader(self, source: Path) -> Any:
        variables = isolated_git(self.folder, {"GIT_OBJECT_DIRECTORY": str(source)})
        return call_git(self.folder, ("cat-file", "--batch"), variables, as_process=True, istream=subprocess.PIPE)


@contextmanager
def open_objects(folder: Path, alone: bool = False) -> Iterator[Objects]:
    """Any number may read and write at once; freeing objects needs the store `alone`. Every failure is named."""
    try:
        with FileLock(folder.with_suffix(".lock"), shared=not alone):
            _prepare(folder, for_writing=not alone)
            objects = Objects(folder)
            try:
                yield objects
            finally:
                objects.close()
    except OSError as error:
        raise CheckpointError(Phrase("checkpoints.unusable", folder=folder, cause=error)) from error


def _prepare(folder: Path, for_writing: bool) -> None:
    found = _read_format(folder)
    if found not in ("", "1", str(FORMAT)):
        raise CheckpointError(Phrase("checkpoints.newer_format", folder=folder, found=found, known=FORMAT))
    for name in ("objects/pack", "refs/sessions", "drafts"):  # Every time, as a backup may have dropped empty folders.
        private_folder(folder / name)
    if not found:
        for name, text in (("HEAD", "ref: refs/heads/none\n"), ("config", _CONFIG), ("format", f"{FORMAT}\n")):
            write_private(folder / name, text)
    # Freeing objects writes nothing first, as the disk may be full.
    if for_writing and not (folder / "generation").exists():
        write_private(folder / "generation", os.urandom(8).hex())


def _read_format(folder: Path) -> str:
    try:
        return (folder / "format").read_text(errors="replace").strip()
    except FileNotFoundError:
        return ""


def _name_of(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha1(usedforsecurity=False)
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def _publish(file: IO[bytes], draft: str, path: str) -> None:
    file.close()
    private_folder(Path(path).parent)
    os.replace(draft, path)


def _end(process: Any) -> None:
    process.proc.kill()
    with suppress(OSError):
        process.proc.communicate()
