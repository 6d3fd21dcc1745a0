"""What is staged in one worktree, and a merge or a rebase that is under way there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from deeppilot.core.phrases import Phrase
from deeppilot.undo.git.draft import Draft
from deeppilot.undo.git.spans import Span, go_back, joined, moves
from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.git.call import GitError
from deeppilot.workspace.git.state.git_folder import worktree_of
from deeppilot.workspace.git.state.stored import Repository
from deeppilot.workspace.git.state.temporary_repository import Scratch, resolve

_MOST_NAMED = 8


class IndexPlanner:
    def __init__(self, draft: Draft, scratch: Scratch, worktree: str, refs: Mapping[str, str]) -> None:
        """`refs` are those that there will be."""
        self._draft = draft
        self._scratch = scratch
        self._worktree = worktree
        self._name = f"{worktree}index"
        self._head = resolve(refs, f"{worktree}HEAD")
        self._listed: dict[Entry | None, dict[str, str] | None] = {None: {}}

    def plan(self, now: Repository) -> None:
        """`now` is the repository before any ref has gone back."""
        head_moves = self._head_in(now) != self._head
        spans = self._draft.spans if head_moves else self._draft.standing
        self._plan_index(spans, now)
        self._plan_operation(joined(spans, self._operation_files), now)

    def _plan_index(self, every_span: Sequence[Span[Repository]], now: Repository) -> None:
        draft = self._draft
        spans = joined(every_span, lambda repository: repository.files.get(self._name))
        ways = moves(spans, lambda repository: self._entries(repository) or {})
        if not ways:
            return
        first, present = spans[0].before, self._entries(now)
        # Where commits stay, the index must go on matching them, but for what the user had staged.
        commits_stay = self._head not in (self._head_in(every_span[0].before), self._head_in(first))
        paths = ways.keys() & self._staged(first) if commits_stay else set(ways)
        wanted, left = dict(present or {}), []
        for path in sorted(paths):
            value, stayed = go_back(wanted.pop(path, None), ways[path])
            wanted |= {path: value} if value else {}
            left += [path] if stayed else []
        for path, (old, new) in self._moved_with_head(now).items() if commits_stay else ():
            if path not in paths and wanted.get(path) == old:
                wanted.pop(path, None)
                wanted |= {path: new} if new else {}
                paths.add(path)
        if left:
            draft.warnings.append(Phrase("git.staged_since", count=len(left), paths=left[:_MOST_NAMED]))
        changed = sorted(path for path in paths if wanted.get(path) != (present or {}).get(path))
        if not changed:
            return
        draft.changes.append(Phrase("git.restore_index", count=len(changed), paths=changed[:_MOST_NAMED]))
        if wanted == self._entries(first):  # Its own bytes also hold marks, such as that of `add --intent-to-add`.
            draft.files.update(self._index_files(first))
            draft.set_file(self._name, first.files.get(self._name))
        else:
            self._rewrite(now if present is not None else Repository(), changed, wanted)

    def _moved_with_head(self, now: Repository) -> dict[str, tuple[str | None, str | None]]:
        """Where only some commits go, each path's entry in HEAD now and in the HEAD that there will be."""
        head = self._head_in(now)
        if not (head and self._head) or head == self._head:
            return {}
        rows = self._scratch.git("diff-tree", "-r", "-z", "--no-renames", head, self._head, "--").split("\0")[:-1]
        moved = {}
        for row, path in zip(rows[::2], rows[1::2], strict=True):
            old_mode, new_mode, old, new, status = row.removeprefix(":").split()
            moved[path] = (
                None if status == "A" else f"{old_mode} {old} 0\n",
                None if status == "D" else f"{new_mode} {new} 0\n",
            )
        return moved

    def _rewrite(self, base: Repository, paths: Sequence[str], wanted: Mapping[str, str]) -> None:
        self._lay_out(base)
        nothing = "0" * (64 if self._scratch.hash_name == "sha256" else 40)
        rows = [f"0 {nothing} 0\t{path}\0" for path in paths]
        rows += [f"{stage}\t{path}\0" for path in paths for stage in wanted.get(path, "").splitlines()]
        arguments = ("-c", "core.splitIndex=false", "update-index", "-z", "--index-info")
        self._scratch.git(*arguments, stdin="".join(rows), worktree=self._worktree)
        like = base.files.get(self._name) or self._draft.files["HEAD"]
        data = (self._scratch.folder / self._name).read_bytes()
        self._draft.files[self._name] = Entry("file", like.mode, self._draft.objects.put(data))

    def _plan_operation(self, spans: Sequence[Span[Repository]], now: Repository) -> None:
        """Its files make sense only together, and only on the commit where it stopped."""
        if not spans or self._head_in(spans[0].before) != self._head:
            return
        present, wanted = self._operation_files(now), self._operation_files(spans[0].before)
        untouched = len(spans) == 1 and present == self._operation_files(spans[0].after)
        if untouched and wanted != present:
            for name in {*present, *wanted}:
                self._draft.set_file(name, wanted.get(name))
            self._draft.changes.append(Phrase("git.resume_operation" if wanted else "git.end_operation"))

    def _operation_files(self, repository: Repository) -> dict[str, Entry]:
        files = repository.of_role("operation")
        own = {name: entry for name, entry in files.items() if worktree_of(name) == self._worktree}
        # Git leaves these two behind when it has finished.
        return {} if all(name.endswith(("AUTO_MERGE", "REBASE_HEAD")) for name in own) else own

    def _head_in(self, repository: Repository) -> str:
        return resolve(self._draft.reader.refs(repository), f"{self._worktree}HEAD")

    def _entries(self, repository: Repository) -> dict[str, str] | None:
        """For each path, a line `MODE OBJECT STAGE` for each of its stages. None for an index that is damaged."""
        key = repository.files.get(self._name)
        if key not in self._listed:
            self._lay_out(repository)
            try:
                rows = self._scratch.git("ls-files", "--stage", "-z", worktree=self._worktree).split("\0")[:-1]
            except GitError as error:
                if error.status is None:
                    raise
                self._listed[key] = None
            else:
                entries: dict[str, str] = {}
                for row in rows:
                    stage, _, path = row.partition("\t")
                    entries[path] = f"{entries.get(path, '')}{stage}\n"
                self._listed[key] = entries
        return self._listed[key]

    def _staged(self, repository: Repository) -> set[str]:
        """The paths whose staged content is not HEAD's."""
        head = self._head_in(repository)
        entries = self._entries(repository) or {}
        if not (head and entries):
            return set(entries)
        self._lay_out(repository)
        arguments = ("diff-index", "--cached", "--name-only", "--ita-invisible-in-index", "-z", head, "--")
        return set(self._scratch.git(*arguments, worktree=self._worktree).split("\0"))

    def _index_files(self, repository: Repository) -> dict[str, Entry]:
        return {name: e for name, e in repository.of_role("index").items() if worktree_of(name) == self._worktree}

    def _lay_out(self, repository: Repository) -> None:
        (self._scratch.folder / self._name).unlink(missing_ok=True)
        for name in self._index_files(repository):
            self._scratch.write(name, repository.read(self._draft.objects, name))
