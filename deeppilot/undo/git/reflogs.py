"""The stash, which is a reflog, and the lines that other reflogs have lost."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from deeppilot.core.phrases import Phrase
from deeppilot.undo.git.draft import Draft
from deeppilot.undo.git.refs import STASH
from deeppilot.undo.git.spans import go_back, joined, moves
from deeppilot.workspace.git.state.git_folder import worktree_of
from deeppilot.workspace.git.state.stored import Repository
from deeppilot.workspace.git.state.temporary_repository import LogLine, Scratch

_STASH_LOG = f"logs/{STASH}"


def plan_stash(draft: Draft, scratch: Scratch) -> None:
    """A dropped entry returns to its place. One that the agent made goes along with its commits."""

    def entries(repository: Repository) -> dict[str, LogLine]:
        return {line.commit: line for line in draft.reader.view(repository).log(STASH)}

    spans = joined(draft.spans, _stash_files)
    ways = moves(spans, entries)
    now = scratch.log(STASH) if ways else []
    wanted = list(now)
    for commit, way in ways.items():
        present = next((line for line in now if line.commit == commit), None)
        line, _ = go_back(present, [move for move in way if move.old is None or not move.span.undone])
        if present and not line and not draft.commits:
            draft.staying.append(Phrase("git.drop_stash", message=present.message))
        elif present and not line:
            wanted.remove(present)
            draft.changes.append(Phrase("git.drop_stash", message=present.message))
        elif line and not present:
            order = list(entries(way[-1].span.before))
            older = order[order.index(commit) + 1 :] if commit in order else []
            place = next((index for index, other in enumerate(wanted) if other.commit in older), len(wanted))
            wanted.insert(place, line)
            draft.changes.append(Phrase("git.bring_back_stash", message=line.message))
    if wanted != now:
        scratch.set_ref(STASH, None, "")
        for line in reversed(wanted):
            who = {"GIT_COMMITTER_NAME": line.name, "GIT_COMMITTER_EMAIL": line.email, "GIT_COMMITTER_DATE": line.date}
            message = ("-m", line.message) if line.message else ()
            scratch.git("update-ref", "--create-reflog", *message, STASH, line.commit, variables=who)


def plan_reflogs(draft: Draft, refs: Mapping[str, str]) -> None:
    """`refs` are those that there will be. A reflog is often the only way to a commit, so lost lines come back."""
    objects, refilled = draft.objects, False
    for name, way in moves(draft.standing, lambda repository: repository.of_role("reflog")).items():
        worktree = worktree_of(name)
        ref = worktree + name.removeprefix(f"{worktree}logs/")
        if name == _STASH_LOG or ref not in refs:
            continue
        for move in way:
            if move.old is None or move.old.kind != "file":
                continue
            present = Repository(draft.files).read(objects, name)
            left = move.span.after.read(objects, name)
            still_there = {*left.splitlines(keepends=True), *present.splitlines(keepends=True)}
            lost = [line for line in objects.get(move.old.oid).splitlines(keepends=True) if line not in still_there]
            if lost:
                draft.files[name] = replace(move.old, oid=objects.put(b"".join(lost) + present))
                refilled |= ref in draft.reader.refs(move.span.after)  # One that comes back with its ref is no news.
    if refilled:
        draft.changes.append(Phrase("git.bring_back_reflog"))


def _stash_files(repository: Repository) -> object:
    return repository.files.get(_STASH_LOG), repository.files.get("reftable/tables.list")
