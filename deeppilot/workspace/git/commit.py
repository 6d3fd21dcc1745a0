"""Commits some changes and nothing else. It uses an index of its own, so what the user has staged stays staged."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.git.call import GitError, ask_git, run_git
from deeppilot.workspace.git.environment import aimed_git
from deeppilot.workspace.git.patch import LINK, FileVersion, VersionPair

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_LONGEST_REFUSAL = 4000


class CommitError(Exception):
    """Nothing was committed. The message is for the user."""

    def __init__(self, message: str, left_out: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.left_out = left_out
        """Why each file could not be committed."""


class Blob(NamedTuple):
    mode: str
    oid: str


class OverlapError(Exception):
    """Both sides changed the same lines."""


@dataclass(frozen=True)
class Repository:
    root: Path
    head: str
    """Empty before the first commit."""

    @staticmethod
    def at(root: Path) -> Repository:
        try:
            top = os.fsdecode(run_git(root, "rev-parse", "--show-toplevel")).removesuffix("\n")
        except GitError as error:
            if (root / ".git").exists():  # As when it belongs to another user.
                raise CommitError(Phrase("commit.unreadable", cause=error.complaint)) from error
            top = ""
        if not top or Path(top).resolve() != root:
            raise CommitError(Phrase("commit.no_repository", path=root))
        if any(ask_git(root, "rev-parse", "-q", "--verify", name) for name in _UNFINISHED):
            raise CommitError(Phrase("commit.unfinished"))
        return Repository(root, ask_git(root, "rev-parse", "-q", "--verify", "HEAD"))

    def committed(self) -> dict[str, Blob]:
        return self._listing("ls-tree", "-r", "-z", self.head, oid_column=2) if self.head else {}

    def last_committed_at(self, path: str) -> float:
        return float(ask_git(self.root, "log", "-1", "--format=%ct", "--", f":(literal){path}") or 0)

    def applied(self, change: VersionPair, onto: Blob | None) -> Blob | None:
        """`onto` with that change made to it. OverlapError if it has other changes in the same place."""
        # Most files were as committed before the change, which needs no git process to find out.
        is_unchanged = onto and change.old and onto == Blob(change.old.mode, _blob_id(change.old.data, len(onto.oid)))
        base = onto if is_unchanged else self._stored(change.path, change.old)
        return self._merged(base, onto, self._stored(change.path, change.new))

    def diff(self, files: Mapping[str, Blob | None]) -> str:
        return self._compared(files, "--stat", "--stat-count=40", "-p").decode(errors="replace")

    def line_counts(self, files: Mapping[str, Blob | None]) -> dict[str, tuple[int, int] | None]:
        listing = os.fsdecode(self._compared(files, "--numstat", "--no-renames", "-z"))
        rows = (row.split("\t", 2) for row in listing.split("\0") if row)
        return {path: None if added == "-" else (int(added), int(removed)) for added, removed, path in rows}

    def recent_subjects(self) -> list[str]:
        return ask_git(self.root, "log", "-8", "--format=%s").splitlines() if self.head else []

    def commit(self, files: Mapping[str, Blob | None], message: str, environment: Mapping[str, str]) -> str:
        """Returns the new commit. `environment` is the user's own, since their hooks run in it."""
        if Repository.at(self.root).head != self.head:
            raise CommitError(Phrase("commit.head_moved"))
        with tempfile.TemporaryDirectory(prefix="deeppilot-") as folder:
            index = self._index_with(files, Path(folder))["GIT_INDEX_FILE"]
            redirecting = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")
            hooks_environment = {name: value for name, value in environment.items() if name not in redirecting}
            try:
                run_git(
                    self.root,
                    *("commit", "--quiet", "--cleanup=whitespace", "--file=-"),
                    stdin=message.encode(errors="replace"),
                    environment=hooks_environment | {"GIT_INDEX_FILE": index},
                )
            except GitError as error:
                said = error.output.strip()[-_LONGEST_REFUSAL:] or error.complaint
                raise CommitError(Phrase("commit.refused", cause=said)) from error
        return Repository.at(self.root).head

    def update_index(self) -> list[str]:
        """Brings what has been committed since `head` into the user's index, beside what they have staged.

        Returns the paths whose staged version overlaps it, and stays as it was.
        """
        before, after = self.committed(), Repository.at(self.root).committed()
        staged = self._listing("ls-files", "--stage", "-z", oid_column=1)
        updated, overlapping = {}, []
        for path in before.keys() | after.keys():
            if before.get(path) != after.get(path):
                try:
                    updated[path] = self._merged(before.get(path), staged.get(path), after.get(path))
                except OverlapError:
                    overlapping.append(path)
        self._write_index(updated, aimed_git())
        with suppress(GitError):
            run_git(self.root, "update-index", "-q", "--refresh")
        return sorted(overlapping)

    def _compared(self, files: Mapping[str, Blob | None], *options: str) -> bytes:
        with tempfile.TemporaryDirectory(prefix="deeppilot-") as folder:
            plain = ("-c", "core.quotePath=false", "diff", "--cached", "--no-color", "--no-ext-diff", "--no-textconv")
            return run_git(self.root, *plain, *options, environment=self._index_with(files, Path(folder)))

    def _listing(self, *arguments: str, oid_column: int) -> dict[str, Blob]:
        rows = (os.fsdecode(row).split("\t", 1) for row in run_git(self.root, *arguments).split(b"\0") if row)
        return {path: Blob(facts.split()[0], facts.split()[oid_column]) for facts, path in rows}

    def _stored(self, path: str, version: FileVersion | None) -> Blob | None:
        """Through the repository's filters and its rules for line ends, as `git add` would store it."""
        if not version:
            return None
        filters = "--no-filters" if version.mode == LINK else f"--path={path}"
        return Blob(version.mode, self._hash(version.data, filters))

    def _hash(self, data: bytes, filters: str) -> str:
        return run_git(self.root, "hash-object", "-w", "--stdin", filters, stdin=data).decode().strip()

    def _merged(self, base: Blob | None, ours: Blob | None, theirs: Blob | None) -> Blob | None:
        if ours is None or theirs is None or base is None:
            if ours == theirs or (ours and base and ours.oid == base.oid) or ours is base:
                return theirs
            raise OverlapError
        mode = theirs.mode if theirs.mode != base.mode else ours.mode
        if ours.oid in (base.oid, theirs.oid):
            return Blob(mode, theirs.oid)
        # Git's own merge also refuses changes to lines that are merely next to each other.
        from deeppilot.workspace.checkpoints.merge import merge

        result = merge(*(run_git(self.root, "cat-file", "blob", blob.oid) for blob in (base, ours, theirs)))
        if result is None or result.overlaps:
            raise OverlapError
        return Blob(mode, self._hash(result.data, "--no-filters"))

    def _index_with(self, files: Mapping[str, Blob | None], folder: Path) -> dict[str, str]:
        """The environment in which git sees an index that holds `head` with `files`."""
        environment = aimed_git({"GIT_INDEX_FILE": str(folder / "index")})
        run_git(self.root, "read-tree", self.head or "--empty", environment=environment)
        self._write_index(files, environment)
        return environment

    def _write_index(self, files: Mapping[str, Blob | None], environment: Mapping[str, str]) -> None:
        removed = Blob("0", "0" * (len(self.head) or 40))
        rows: Sequence[tuple[str, Blob]] = sorted(((p, blob or removed) for p, blob in files.items()), key=_mode_of)
        listing = b"".join(os.fsencode(f"{blob.mode} {blob.oid}\t{path}\0") for path, blob in rows)
        run_git(self.root, "update-index", "-z", "--index-info", stdin=listing, environment=environment)


def _blob_id(data: bytes, digits: int) -> str:
    return hashlib.new("sha1" if digits == 40 else "sha256", b"blob %d\0" % len(data) + data).hexdigest()


def _mode_of(row: tuple[str, Blob]) -> str:
    """Removals sort first, as a file may take the place of a folder."""
    return row[1].mode
