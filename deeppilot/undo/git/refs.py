"""Branches, tags and HEAD.

What the agent destroyed goes back in any undo. What it made goes only when commits are taken back too, and never
once it is pushed or built on.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from deeppilot.core.phrases import Phrase
from deeppilot.undo.git.draft import Draft
from deeppilot.undo.git.spans import Move, joined, moves
from deeppilot.workspace.git.call import GitError
from deeppilot.workspace.git.state.stored import Repository
from deeppilot.workspace.git.state.temporary_repository import SYMBOLIC, Scratch, resolve

RefMove = Move[Repository, str]

STASH = "refs/stash"
_REMOTE = "refs/remotes/"
_REFLOG_MESSAGE = "deeppilot: put back"
# How git's reflog words a move that carries the earlier work along, and one that brings other people's.
_BUILDS = re.compile(r"(commit|rebase|merge|pull|cherry-pick|revert|am)\b(?! \(initial\))")
_FETCHES = re.compile(r"(fetch|pull)\b")


class RefPlanner:
    def __init__(self, draft: Draft, scratch: Scratch) -> None:
        self._draft = draft
        self._reader = draft.reader
        self._scratch = scratch
        self._spans = joined(draft.spans, lambda repository: repository.of_role("refs"))
        self._now = self._reader.refs(draft.repository())
        self._moves = {name: self._rest_of(name, way) for name, way in moves(self._spans, self._reader.refs).items()}
        self._refs = dict(self._now)
        self._heads = [f"{worktree}HEAD" for worktree in sorted(draft.worktrees)]

    def plan(self) -> None:
        ways = {name: way for name, way in self._moves.items() if self._is_ours(name, way)}
        for name in sorted(ways, key=self._heads.__contains__):  # HEAD last, as it depends on the branches.
            for move in ways[name]:
                self._take_back(name, move)
        for head in self._heads:
            self._keep_branch_of(head)
        changed = [name for name in ways if self._refs.get(name) != self._now.get(name)]
        # Deletions first, since `a` and `a/b` cannot both exist.
        for name in sorted(changed, key=lambda name: (name in self._refs, name in self._heads)):
            self._write(name)

    def _rest_of(self, name: str, way: list[RefMove]) -> list[RefMove]:
        """Without the part of the way that an earlier undo of commits has gone back already."""
        value = self._now.get(name)
        if value != way[0].new and not name.startswith(_REMOTE):
            spans = self._draft.spans
            for end in reversed(range(len(spans))):
                if not spans[end].undone and name in moves([spans[end]], self._reader.refs):
                    break
                rest = moves(spans[:end], self._reader.refs).get(name)
                if rest and rest[0].new == value:
                    return rest
        return way

    def _is_ours(self, name: str, way: Sequence[RefMove]) -> bool:
        if not name.startswith("refs/"):
            return name in self._heads and name in self._now
        if name.startswith(_REMOTE):
            return all(move.new is None and self._was_replaced(move) for move in way)
        states = (self._now, *(self._reader.refs(move.span.after) for move in way))
        elsewhere = {value for refs in states for head, value in refs.items() if self._is_foreign_head(head)}
        return name != STASH and (SYMBOLIC + name not in elsewhere or name not in self._now)

    def _is_foreign_head(self, name: str) -> bool:
        return not name.startswith("refs/") and name not in self._heads

    def _was_replaced(self, move: RefMove) -> bool:
        """Whether the repository was deleted, and another made in its place."""
        before, after = self._reader.refs(move.span.before), self._reader.refs(move.span.after)
        return not any(after.get(name) == value for name, value in before.items() if name.startswith("refs/"))

    def _take_back(self, name: str, move: RefMove) -> None:
        draft, value = self._draft, self._refs.get(name)
        if value == move.old:
            return
        destroyed = self._destroyed(name, move)
        wanted = not move.span.undone if destroyed else draft.commits
        if value == move.new:
            if wanted:
                self._set(name, self._unless_held(name, move))
            elif not destroyed:
                draft.staying.append(_describe(name, move.new, move.old))
        elif wanted and not move.span.undone:
            self._warn_of_later_move(name, move)

    def _destroyed(self, name: str, move: RefMove) -> bool:
        if move.old is None or move.new is None:
            return move.new is None
        before, after = self._reader.refs(move.span.before), self._reader.refs(move.span.after)
        if move.old.startswith(SYMBOLIC):
            # A switch goes back with the branch that it left and deleted, or with the one that it overwrote.
            old, new = move.old.removeprefix(SYMBOLIC), move.new.removeprefix(SYMBOLIC)
            overwrote = new in before and self._refs.get(new) != self._now.get(new)
            return overwrote or (old in before and old not in after)
        if name.startswith("refs/tags/"):
            return True
        # A detached HEAD may leave its commit, so long as a ref still leads there.
        holders = _objects(after.values()) if name in self._heads else _objects([move.new])
        if not self._scratch.commits([move.old], but_for=holders):
            return False
        added = self._new_log_messages(name, move)
        return not (added and all(map(_BUILDS.match, added)))

    def _new_log_messages(self, name: str, move: RefMove) -> list[str]:
        """Empty where the reflog does not tell the whole way."""
        before, after = (self._reader.view(state).log(name) for state in (move.span.before, move.span.after))
        added = len(after) - len(before)
        return [line.message for line in after[:added]] if added > 0 and after[added:] == before else []

    def _unless_held(self, name: str, move: RefMove) -> str | None:
        """Where the ref goes: back, but not past a commit of the agent's that is pushed or built on."""
        if move.new is None or move.new.startswith(SYMBOLIC) or name.startswith("refs/tags/"):
            return move.old
        made = self._scratch.commits([move.new], but_for=self._not_made_by_agent())
        pushed = [value for ref, value in self._now.items() if ref.startswith(_REMOTE)]
        pushed += [each.new or "" for ref, way in self._moves.items() if ref.startswith(_REMOTE) for each in way]
        for code, holders in (("git.pushed", pushed), ("git.built_on", self._left_by_user())):
            held = set(made) - set(self._scratch.commits([move.new], but_for=_objects(holders))) if made else set()
            if held:
                newest = next(commit for commit in made if commit in held)
                self._draft.warnings.append(Phrase(code, ref=short_name(name), commit=newest[:12]))
                return self._last_held(move, made, [*pushed, *self._left_by_user()])
        return move.old

    def _last_held(self, move: RefMove, made: Sequence[str], holders: Sequence[str]) -> str | None:
        """The commits on top of the newest held one can still go."""
        tip = move.new or ""
        free = set(self._scratch.commits([tip], but_for=_objects(holders)))
        line = self._scratch.git("rev-list", "--first-parent", f"--max-count={len(made)}", tip).split()
        return next((commit for commit in line if commit in made and commit not in free), tip)

    def _not_made_by_agent(self) -> list[str]:
        known = [*self._reader.refs(self._spans[0].before).values()]
        for name, way in self._moves.items():
            for move in way if name.startswith(_REMOTE) else ():
                added = self._new_log_messages(name, move)
                if move.new and added and all(map(_FETCHES.match, added)):
                    known.append(move.new)
        return _objects(known)

    def _left_by_user(self) -> list[str]:
        """Where the refs stand that someone else has made or moved, or that another worktree has checked out."""
        agents = {name: way[0].new for name, way in self._moves.items() if self._is_ours(name, way)}
        return [value for name, value in self._now.items() if name != STASH and agents.get(name) != value]

    def _keep_branch_of(self, head: str) -> None:
        """HEAD must not be left on a branch that is gone, unless that is how the agent found it."""
        branch = self._refs.get(head, "").removeprefix(SYMBOLIC)
        if not self._spans or not branch.startswith("refs/") or branch in self._refs:
            return
        first = self._reader.refs(self._spans[0].before)
        if first.get(head) == self._refs[head] and branch not in first:
            return
        if self._refs[head] != self._now.get(head):
            self._set(head, self._now.get(head))
            self._keep_branch_of(head)
        elif branch in self._now:
            self._set(branch, self._now[branch])
            self._draft.warnings.append(Phrase("git.checked_out", ref=short_name(branch)))

    def _warn_of_later_move(self, name: str, move: RefMove) -> None:
        ref, old = short_name(name), resolve(self._reader.refs(move.span.before), name)
        self._draft.warnings.append(Phrase("git.moved_since", name=ref))
        if old and self._scratch.commits([old], but_for=_objects(self._refs.values())):
            self._draft.warnings.append(Phrase("git.left_behind", ref=ref, commit=old[:12]))
            self._draft.needs_objects = True

    def _set(self, name: str, value: str | None) -> None:
        if value is None:
            self._refs.pop(name, None)
        else:
            self._refs[name] = value

    def _write(self, name: str) -> None:
        try:
            self._scratch.set_ref(name, self._refs.get(name), _REFLOG_MESSAGE)
        except GitError as error:
            if error.status is None:
                raise
            value = self._refs.get(name, "")[:12]
            self._draft.warnings.append(Phrase("git.ref_refused", ref=short_name(name), commit=value))
            self._draft.needs_objects = True
        else:
            self._draft.changes.append(_describe(name, self._now.get(name), self._refs.get(name)))


def short_name(name: str) -> str:
    return re.sub(r"^(ref: )?refs/(heads|tags|remotes)/", "", name)


def _objects(values: Iterable[str]) -> list[str]:
    return [value for value in values if value and not value.startswith(SYMBOLIC)]


def _describe(name: str, now: str | None, then: str | None) -> Phrase:
    def shown(value: str) -> str:
        return short_name(value) if value.startswith(SYMBOLIC) else value[:12]

    if then is None:
        return Phrase("git.remove_ref", ref=short_name(name), now=shown(now or ""))
    if now is None:
        return Phrase("git.bring_back_ref", ref=short_name(name), then=shown(then))
    return Phrase("git.move_ref", ref=short_name(name), now=shown(now), then=shown(then))
