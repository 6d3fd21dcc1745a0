"""What an undo would do to each repository. Planning writes nothing to the user's git folders."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.undo.git.draft import Draft, Reader
from deeppilot.undo.git.index import IndexPlanner
from deeppilot.undo.git.lost_objects import damaged_files, lost_files
from deeppilot.undo.git.reflogs import plan_reflogs, plan_stash
from deeppilot.undo.git.refs import RefPlanner
from deeppilot.undo.git.settings import plan_config, plan_files, plan_worktrees
from deeppilot.undo.git.spans import Span, go_back, joined, moves
from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.git.state.integrity import is_intact
from deeppilot.workspace.git.state.stored import GitState, Repository, read_repository, read_state


@dataclass(frozen=True)
class RepositoryPlan:
    path: str
    """The git folder, or a `.git` that points to one: relative to the workspace root, or else absolute."""
    changes: tuple[str, ...]
    """What would be done, in words for the user."""
    now: Mapping[str, Entry] = field(repr=False)
    wanted: Mapping[str, Entry] = field(repr=False)
    """Its files, as in `Repository.files`."""
    objects_back: frozenset[str] = frozenset()
    objects_gone: frozenset[str] = frozenset()


@dataclass(frozen=True)
class GitPlan:
    repositories: tuple[RepositoryPlan, ...] = ()
    staying: tuple[str, ...] = ()
    """What only an undo of commits would do."""
    warnings: tuple[str, ...] = ()
    postponed: bool = False
    """A repository is gone or damaged, so the work in it still stands, for an undo once it is back."""

    @property
    def removed(self) -> tuple[str, ...]:
        """The `.git`s that would go altogether."""
        return tuple(repository.path for repository in self.repositories if not repository.wanted)

    @property
    def changes(self) -> tuple[str, ...]:
        return tuple(change for repository in self.repositories for change in repository.changes)


def plan_git(objects: Objects, root: Path, spans: Sequence[Span[str]], now: str, commits: bool) -> GitPlan:
    """Takes back `spans`, which come oldest first. They and `now` name git states in the store.

    `commits` also takes back what the agent made. GitError when git cannot be run.
    """
    read, load = cache(partial(read_state, objects)), cache(partial(read_repository, objects))
    states, present = [span.seen(read) for span in spans], read(now)
    pointers = _plan_pointers(states, present, commits)
    future_pointers = {os.path.join(root, plan.path): plan.wanted["."] for plan in pointers if plan.wanted}
    plans, staying, warnings, postponed = [], [], [], False
    for path in sorted({path for span in states for path in (*span.before.repositories, *span.after.repositories)}):
        own = [span.seen(partial(_tree_at, path)).seen(load) for span in states]
        repository = load(_tree_at(path, present))
        worktrees = frozenset(name for span in own for name in (*span.before.worktrees, *span.after.worktrees))
        with tempfile.TemporaryDirectory(prefix="deeppilot-git-") as temporary:
            reader = Reader(objects, root / path, Path(temporary))
            draft = Draft(reader, own, commits, worktrees, dict(repository.files))
            plan = _plan_repository(draft, path, repository, future_pointers)
        plans += [plan] if plan.changes else []
        staying += _placed(path, draft.staying)
        warnings += _placed(path, draft.warnings)
        postponed |= draft.postponed
    return GitPlan((*plans, *pointers), tuple(staying), tuple(dict.fromkeys(warnings)), postponed)


def _tree_at(path: str, state: GitState) -> str:
    return state.repositories.get(path, "")


def _plan_pointers(spans: Sequence[Span[GitState]], now: GitState, commits: bool) -> list[RepositoryPlan]:
    plans = []
    for path, way in moves(spans, lambda state: state.pointers).items():
        present = now.pointers.get(path)
        entry, _ = go_back(present, [move for move in way if move.old is None or not move.span.undone])
        if entry != present and (entry or commits) and path not in now.repositories:
            change = Phrase("git.bring_back_pointer" if entry else "git.remove_pointer", path=path)
            plans.append(
                RepositoryPlan(path, (change,), {".": present} if present else {}, {".": entry} if entry else {})
            )
    return plans


def _plan_repository(draft: Draft, path: str, now: Repository, pointers: Mapping[str, Entry]) -> RepositoryPlan:
    standing, first = draft.standing, draft.spans[0].before
    changed = draft.spans = [span for span in draft.spans if span.before != span.after]
    if changed and not draft.reader.is_sound(first):
        gone = _plan_removal(draft, path, first, now)
        if draft.changes:
            return RepositoryPlan(path, tuple(draft.changes), now.files, draft.files, objects_gone=gone)
        # What it destroyed later in its own repository is its own work.
        draft.spans = draft.spans[1:] if draft.reader.is_sound(now) and draft.warnings else []
    elif changed and not draft.reader.is_sound(now):
        _plan_rebuild(draft, path)
    if draft.spans:
        _plan_parts(draft, pointers)
    back = _objects_back(draft, standing, now)
    return RepositoryPlan(path, tuple(_placed(path, draft.changes)), now.files, draft.files, back)


def _plan_removal(draft: Draft, path: str, first: Repository, now: Repository) -> frozenset[str]:
    """A repository that the agent made goes only whole, and only as the agent left it. Returns its object files."""
    if not now.files or ".git" not in Path(path).parts or now.files == first.files:
        return frozenset()
    untouched = len(joined(draft.spans, _essentials)) == 1 and _essentials(draft.spans[-1].after) == _essentials(now)
    only_its_objects = not now.object_files(draft.objects, but_for=draft.spans[-1].after)
    ours = "" in draft.worktrees or not os.path.isabs(path)
    if not (ours and untouched and only_its_objects and now.complete):
        draft.warnings += [Phrase("git.repository_stays")] if draft.commits else []
        return frozenset()
    if not draft.commits:
        draft.staying.append(Phrase("git.remove_repository"))
        return frozenset()
    draft.files = dict(first.files)
    draft.changes += _placed(path, [Phrase("git.remove_repository")])
    return frozenset(now.object_files(draft.objects, but_for=first))


def _essentials(repository: Repository) -> dict[str, Entry]:
    """Without what merely looking at a repository rewrites."""
    return repository.of_role("refs", "config", "setting", "operation", "other")


def _plan_rebuild(draft: Draft, path: str) -> None:
    """Git cannot work in it, so its files go back to the last moment when it could."""
    sound = draft.reader.is_sound
    breaks = (index for index, span in enumerate(draft.spans) if sound(span.before) and not sound(span.after))
    start = max(breaks, default=None)
    if start is not None and not draft.spans[start].undone:
        certain = [Span(span.before, span.after) for span in draft.spans[start:]]
        for name, way in moves(certain, lambda repository: repository.files).items():
            present = draft.files.get(name)
            draft.set_file(name, go_back(present, way)[0] if present else way[-1].old)
        draft.changes.append(Phrase("git.bring_back_repository"))
        if not draft.spans[start].before.complete:
            draft.warnings.append(Phrase("git.incomplete"))
    elif draft.standing:
        draft.warnings.append(Phrase("git.broken_since"))
        draft.postponed = True
    draft.spans = draft.spans[:start] if draft.changes and sound(draft.repository()) else []


def _plan_parts(draft: Draft, pointers: Mapping[str, Entry]) -> None:
    plan_worktrees(draft, pointers)
    start = draft.repository()
    scratch = draft.reader.scratch(start)
    told = len(draft.changes)
    RefPlanner(draft, scratch).plan()
    plan_stash(draft, scratch)
    if len(draft.changes) > told:
        for name, entry in start.of_role("refs", "reflog").items():
            if entry.kind == "file":
                del draft.files[name]
        draft.files.update(scratch.read_back())
    refs = scratch.refs()
    plan_reflogs(draft, refs)
    plan_files(draft)
    plan_config(draft, scratch, "config", refs)
    for worktree in sorted(draft.worktrees):
        if f"{worktree}HEAD" in draft.files:
            plan_config(draft, scratch, f"{worktree}config.worktree", refs)
            IndexPlanner(draft, scratch, worktree, refs).plan(start)


def _objects_back(draft: Draft, standing: Sequence[Span[Repository]], now: Repository) -> frozenset[str]:
    reader, objects = draft.reader, draft.objects
    if not standing or not Repository(draft.files).is_repository(objects):
        return frozenset()
    spans = joined(standing, lambda repository: repository.object_lists)
    gone = {name for span in spans for name in span.before.object_files(objects, but_for=span.after)}
    present = now.object_files(objects)
    if draft.changes or draft.needs_objects:  # The user may have pruned since what a ref now goes back to.
        gone |= {name for span in (*standing, *draft.spans) for name in span.before.object_files(objects, but_for=now)}
    wanted = lost_files(reader, now, gone - present) | damaged_files(reader, present)
    back = frozenset(name for name in wanted if is_intact(objects.kept_folder, name))
    if wanted - back:
        draft.warnings.append(Phrase("git.objects_damaged", count=len(wanted - back), name=min(wanted - back)))
    if back and Phrase("git.bring_back_repository") not in draft.changes:
        draft.changes.append(Phrase("git.bring_back_objects", count=len(back)))
    return back


def _placed(path: str, texts: Sequence[str]) -> list[str]:
    """Says which repository is meant, unless it is the workspace's own."""
    return [text if path == ".git" else Phrase("git.in_repository", path=path, text=text) for text in texts]
