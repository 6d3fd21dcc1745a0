"""A repository's settings and hooks, and whatever else lies in its git folder."""

from __future__ import annotations

import os
from collections.abc import Mapping

from deeppilot.core.phrases import Phrase
from deeppilot.undo.git.draft import Draft
from deeppilot.undo.git.spans import go_back, joined, moves
from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.git.call import GitError
from deeppilot.workspace.git.state.git_folder import role_of, worktree_of
from deeppilot.workspace.git.state.stored import Repository
from deeppilot.workspace.git.state.temporary_repository import Scratch

_MOST_NAMED = 8
_COPY = "settings-copy"
# These say how the objects and refs on disk are to be read, so they must go on matching them.
_FORMAT_KEYS = ("core.repositoryformatversion", "extensions.objectformat", "extensions.refstorage")

Values = tuple[str, ...]


def plan_worktrees(draft: Draft, pointers: Mapping[str, Entry]) -> None:
    """Brings back the record of a worktree whose folder is there, or will be. `pointers` has absolute paths."""
    for span in reversed(draft.standing):
        gone = {worktree_of(name) for name in span.before.files} - {worktree_of(name) for name in span.after.files}
        for worktree in sorted(gone - {worktree_of(name) for name in draft.files}):
            named = os.fsdecode(span.before.read(draft.objects, f"{worktree}gitdir")).strip()
            pointer = os.path.normpath(draft.reader.git_folder / worktree / named)
            if named and (pointer in pointers or os.path.isfile(pointer)):
                draft.files.update({n: entry for n, entry in span.before.files.items() if worktree_of(n) == worktree})
                draft.changes.append(Phrase("git.bring_back_worktree", path=os.path.dirname(pointer)))


def plan_files(draft: Draft) -> None:
    """Hooks and the like go back whole. Of files that we know nothing about, only the deleted come back."""
    changed, left = [], []
    for name, way in moves(draft.standing, lambda repository: repository.of_role("setting", "other")).items():
        present = draft.files.get(name)
        if not _is_ours(draft, name) or (role_of(name) == "other" and (present or name == "shallow")):
            continue
        entry, stayed = go_back(present, way)
        if entry != present:
            draft.set_file(name, entry)
            changed.append(name)
        left += [name] if stayed else []
    if changed:
        draft.changes.append(Phrase("git.restore_files", count=len(changed), paths=changed[:_MOST_NAMED]))
    if left:
        draft.warnings.append(Phrase("git.changed_since", names=left[:_MOST_NAMED]))


def plan_config(draft: Draft, scratch: Scratch, name: str, refs: Mapping[str, str]) -> None:
    """Key by key. `refs` are those that there will be: a branch that stays keeps its upstream."""
    undone_too = draft.spans if draft.commits else draft.standing
    spans = joined(undone_too, lambda repository: repository.files.get(name))
    if not spans or not _is_ours(draft, name):
        return

    def settings(repository: Repository) -> dict[str, Values]:
        return _read(scratch, repository.read(draft.objects, name)) or {}

    present = _read(scratch, Repository(draft.files).read(draft.objects, name))
    wanted, left = dict(present or {}), []
    for key, way in moves(spans, settings).items():
        branch = f"refs/heads/{key.removeprefix('branch.').rpartition('.')[0]}" if key.startswith("branch.") else ""
        own = [move for move in way if not move.span.undone or (branch and move.old is None)]
        values, stayed = go_back(wanted.get(key), own)
        made_with_branch = values is None and branch in refs and branch not in draft.reader.refs(spans[0].before)
        if not made_with_branch and not (key in _FORMAT_KEYS and key in wanted):
            wanted.pop(key, None)
            wanted |= {key: values} if values else {}
            left += [key] if stayed else []
    if left:
        draft.warnings.append(Phrase("git.changed_since", names=_shown(left)))
    changed = sorted(key for key in {*wanted, *(present or {})} if wanted.get(key) != (present or {}).get(key))
    if not changed:
        return
    draft.changes.append(Phrase("git.restore_settings", keys=_shown(changed)))
    first = spans[0].before
    untouched = len(spans) == 1 and draft.files.get(name) == spans[0].after.files.get(name)
    if wanted == settings(first) and (untouched or not present):  # Its own bytes also hold the comments.
        draft.set_file(name, first.files.get(name))
        return
    scratch.write(_COPY, Repository(draft.files).read(draft.objects, name) if present else b"")
    for key in changed:
        scratch.git("config", "--file", _COPY, "--unset-all", "--", key, good=(0, 5))
        for value in wanted.get(key, ()):
            scratch.git("config", "--file", _COPY, "--add", "--", key, value)
    like = draft.files.get(name) or first.files.get(name) or draft.files["HEAD"]
    draft.files[name] = Entry("file", like.mode or 0o644, draft.objects.put((scratch.folder / _COPY).read_bytes()))


def _is_ours(draft: Draft, name: str) -> bool:
    worktree = worktree_of(name)
    return not worktree or (worktree in draft.worktrees and f"{worktree}HEAD" in draft.files)


def _read(scratch: Scratch, data: bytes) -> dict[str, Values] | None:
    """None where git cannot read it."""
    scratch.write(_COPY, data)
    try:
        listed = scratch.git("config", "--file", _COPY, "--no-includes", "--list", "-z")
    except GitError as error:
        if error.status is None:
            raise
        return None
    settings: dict[str, Values] = {}
    for row in listed.split("\0")[:-1]:
        key, has_value, value = row.partition("\n")
        settings[key] = (*settings.get(key, ()), value if has_value else "true")
    return settings


def _shown(keys: list[str]) -> list[str]:
    """A key such as `url.ADDRESS.insteadof` may hold a password."""
    hidden = (f"{key.partition('.')[0]}.*.{key.rpartition('.')[2]}" if "@" in key else key for key in keys)
    return list(dict.fromkeys(hidden))[:_MOST_NAMED]
