"""Hands the agent's standing changes to git: as a patch, or as a commit."""

from __future__ import annotations

import asyncio
import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.trajectory import actions
from deeppilot.undo.standing import StandingFile, read_versions, standing_changes
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.checkpoints.entries import Entry, parents
from deeppilot.workspace.git.call import GitError
from deeppilot.workspace.git.commit import Blob, CommitError, OverlapError, Repository
from deeppilot.workspace.git.patch import EXECUTABLE, LINK, PLAIN, FileVersion, VersionPair, make_patch


@dataclass(frozen=True)
class CommitPlan:
    repository: Repository
    files: Mapping[str, Blob | None]
    """What each path will be in the commit; None where it is deleted."""
    left_out: tuple[Phrase, ...]
    line_counts: Mapping[str, tuple[int, int] | None]
    """Added and removed, by path; None for a binary file."""
    diff: str
    recent_subjects: Sequence[str]


async def patch_of(store: Store, files: Sequence[StandingFile]) -> bytes:
    return await asyncio.to_thread(make_patch, [await _versions(store, file) for file in files])


async def plan_commit(journal: Journal, store: Store) -> CommitPlan:
    """CommitError when there is nothing that can be committed."""
    root = store.workspace.root
    repository = await asyncio.to_thread(Repository.at, root)
    committed = await asyncio.to_thread(repository.committed)
    files: dict[str, Blob | None] = {}
    left_out: list[Phrase] = []
    planner = _Planner(journal, store, repository)
    for file in await standing_changes(journal, store):
        if file.secret:
            left_out.append(Phrase("commit.left_secret", path=file.path))
        elif _lies_elsewhere(root, file.path):
            left_out.append(Phrase("commit.left_elsewhere", path=file.path))
        else:
            try:
                files[file.path] = await planner.on_top_of_head(file, committed.get(file.path))
            except OverlapError:
                left_out.append(Phrase("commit.left_overlap", path=file.path))
    files = {path: blob for path, blob in files.items() if blob != committed.get(path)}
    if not files:
        raise CommitError(Phrase("commit.only_left_out") if left_out else Phrase("commit.nothing"), left_out)
    diff, subjects = await asyncio.to_thread(lambda: (repository.diff(files), repository.recent_subjects()))
    line_counts = await asyncio.to_thread(repository.line_counts, files)
    return CommitPlan(repository, files, tuple(left_out), line_counts, journal.scrub(diff), subjects)


async def make_commit(plan: CommitPlan, message: str) -> tuple[str, str]:
    """The new commit's id, and a warning or ""."""
    commit = await asyncio.to_thread(plan.repository.commit, plan.files, message, os.environ)
    try:
        overlapping = await asyncio.to_thread(plan.repository.update_index)
    except GitError as error:
        return commit, Phrase("commit.index_not_updated", cause=error.complaint)
    return commit, Phrase("commit.staged_overlap", paths=overlapping) if overlapping else ""


class _Planner:
    def __init__(self, journal: Journal, store: Store, repository: Repository) -> None:
        self._journal, self._store, self._repository = journal, store, repository
        self._started_at = {call.key: call.started.at for call in actions(journal.events) if call.started}
        self._changes_since: dict[float, dict[str, StandingFile]] = {}

    async def on_top_of_head(self, file: StandingFile, committed: Blob | None) -> Blob | None:
        with suppress(OverlapError):
            return await self._applied(file, committed)
        # The last commit may hold the agent's earlier work on these very lines. Git keeps its time to the second.
        committed_at = await asyncio.to_thread(self._repository.last_committed_at, file.path)
        if committed_at and not await self._changed_since(committed_at, file.path):
            return committed
        # So a call that began in that second may have come before the commit, or after it.
        starts = sorted(self._started_at[key] for key in file.calls if key in self._started_at)
        doubtful = [start for start in starts if committed_at <= start < committed_at + 1]
        for since in (committed_at, *doubtful[1:], committed_at + 1) if committed_at else ():
            if later := await self._changed_since(since, file.path):
                with suppress(OverlapError):
                    return await self._applied(later, committed)
        raise OverlapError

    async def _applied(self, file: StandingFile, onto: Blob | None) -> Blob | None:
        return await asyncio.to_thread(self._repository.applied, await _versions(self._store, file), onto)

    async def _changed_since(self, since: float, path: str) -> StandingFile | None:
        if since not in self._changes_since:
            files = await standing_changes(self._journal, self._store, since=since)
            self._changes_since[since] = {file.path: file for file in files}
        return self._changes_since[since].get(path)


async def _versions(store: Store, file: StandingFile) -> VersionPair:
    without, present = await read_versions(store, file)
    return VersionPair(file.path, _version(file.without, without), _version(file.present, present))


def _version(entry: Entry, data: bytes | None) -> FileVersion | None:
    if data is None:
        return None
    if entry.kind == "link":
        return FileVersion(LINK, data)
    return FileVersion(EXECUTABLE if entry.mode & stat.S_IXUSR else PLAIN, data)


def _lies_elsewhere(root: Path, path: str) -> bool:
    return Path(path).is_absolute() or any((root / folder / ".git").exists() for folder in parents(path))
