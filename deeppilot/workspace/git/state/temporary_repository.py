"""A stored repository laid out in a temporary folder, where git can read and change it without touching the user's.

It has none of the user's settings and hooks, and borrows its objects.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.git.call import GitError, run_git
from deeppilot.workspace.git.environment import isolated_git
from deeppilot.workspace.git.state.git_folder import role_of, worktree_of
from deeppilot.workspace.git.state.stored import REF_CONTENT, Repository

SYMBOLIC = "ref: "
_VARIABLES = {"GIT_COMMITTER_NAME": "DeepPilot", "GIT_COMMITTER_EMAIL": "", "GIT_NO_REPLACE_OBJECTS": "1"}
_NO_HEAD = "ref: refs/heads/.invalid\n"  # What git itself writes where the file HEAD is not the truth.


@dataclass(frozen=True)
class LogLine:
    """One entry of a reflog."""

    commit: str
    date: str
    name: str
    email: str
    message: str


class Scratch:
    def __init__(self, objects: Objects, repository: Repository, folder: Path, sources: Sequence[str]) -> None:
        """`sources` are the folders from which it borrows objects."""
        self.folder = folder
        self._objects = objects
        self._repository = repository
        settings = repository.read(objects, "config")
        self.hash_name = "sha256" if re.search(rb"(?i)objectformat\s*=\s*sha256", settings) else "sha1"
        self._lay_out(sources)

    def git(
        self,
        *arguments: str,
        stdin: str = "",
        worktree: str = "",
        variables: Mapping[str, str] | None = None,
        good: Sequence[int] = (0,),
    ) -> str:
        environment = isolated_git(self.folder / worktree, {**_VARIABLES, **(variables or {})})
        return os.fsdecode(
            run_git(self.folder, *arguments, stdin=os.fsencode(stdin), environment=environment, good=good)
        )

    def refs(self) -> dict[str, str]:
        """Each ref's object, or `ref: NAME`. HEAD is among them, as `worktrees/NAME/HEAD` for another worktree."""
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname) %(symref)")
        refs = {}
        for line in listed.split("\n")[:-1]:
            name, value, target = line.split(" ")
            refs[name] = SYMBOLIC + target if target else value
        for worktree in self._worktrees():
            if head := self._head(worktree):
                refs[f"{worktree}HEAD"] = head
        return refs

    def set_ref(self, name: str, value: str | None, message: str) -> None:
        """None deletes it. GitError when another ref's name is in the way."""
        worktree = worktree_of(name)
        name = name.removeprefix(worktree)
        if value is None:
            self.git("update-ref", "--no-deref", "-d", name, worktree=worktree)
        elif value.startswith(SYMBOLIC):
            self.git("symbolic-ref", "-m", message, name, value.removeprefix(SYMBOLIC), worktree=worktree)
        else:
            self.git("update-ref", "--no-deref", "-m", message, name, value, worktree=worktree)

    def log(self, name: str) -> list[LogLine]:
        """A ref's reflog, newest first. Empty where it has none."""
        worktree = worktree_of(name)
        fields = "--format=%H%x00%gd%x00%gn%x00%ge%x00%gs"
        arguments = ("log", "--walk-reflogs", "--date=raw", fields, name.removeprefix(worktree), "--")
        lines = []
        for row in self.git(*arguments, worktree=worktree, good=(0, 128)).split("\n")[:-1]:
            commit, selector, who, email, message = row.split("\0")
            lines.append(LogLine(commit, selector.rpartition("{")[2].rstrip("}"), who, email, message))
        return lines

    def commits(self, tips: Sequence[str], but_for: Sequence[str] = ()) -> list[str]:
        """Those that `tips` reach and `but_for` do not, newest first."""
        wanted = "".join(f"{line}\n" for line in (*tips, *(f"^{tip}" for tip in but_for)))
        return self.git("rev-list", "--topo-order", "--ignore-missing", "--stdin", stdin=wanted).split() if tips else []

    def write(self, name: str, data: bytes) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(data)

    def read_back(self) -> dict[str, Entry]:
        """Its refs and reflogs as they are now. A new file gets the mode of the repository's HEAD."""
        known = self._repository.files
        usual = known["HEAD"].mode if "HEAD" in known else 0o644
        found = {}
        for path in self.folder.rglob("*"):
            name = str(path.relative_to(self.folder))
            if role_of(name) in ("refs", "reflog") and path.is_file():
                mode = known[name].mode if name in known else usual
                found[name] = Entry("file", mode, self._objects.put(path.read_bytes()))
        return found

    def _lay_out(self, sources: Sequence[str]) -> None:
        repository = self._repository
        (self.folder / "refs").mkdir(parents=True)
        for name, entry in repository.files.items():
            if entry.kind == "file" and (name == "shallow" or role_of(name) in ("refs", "reflog")):
                data = self._objects.get(entry.oid)
                # Git passes over a damaged ref, but then refuses to write one of that name.
                if not name.startswith("refs/") or name == "refs/heads" or REF_CONTENT.match(data):
                    self.write(name, data)
        if not REF_CONTENT.match(repository.read(self._objects, "HEAD")):
            self.write("HEAD", _NO_HEAD.encode())
        for worktree in self._worktrees()[1:]:
            self.write(f"{worktree}commondir", b"../..\n")
        self.write("objects/info/alternates", os.fsencode("".join(f"{source}\n" for source in sources)))
        settings = "[core]\nrepositoryformatversion = 1\nbare = true\nlogAllRefUpdates = true\n"
        settings += f"[extensions]\nobjectFormat = {self.hash_name}\n"
        if "reftable/tables.list" in repository.files:
            settings += "refStorage = reftable\n"
        self.write("config", settings.encode())

    def _worktrees(self) -> list[str]:
        others = {worktree_of(name) for name in self._repository.files if name == f"{worktree_of(name)}HEAD"}
        return sorted(others | {""})

    def _head(self, worktree: str) -> str:
        try:
            if branch := self.git("symbolic-ref", "--quiet", "HEAD", worktree=worktree, good=(0, 1)).strip():
                return SYMBOLIC + branch
            return self.git("rev-parse", "--verify", "HEAD", worktree=worktree).strip()
        except GitError as error:
            if error.status is None:
                raise
            return ""


def resolve(refs: Mapping[str, str], name: str) -> str:
    """The object behind a ref; "" for a branch with no commit yet."""
    value = refs.get(name, "")
    return refs.get(value.removeprefix(SYMBOLIC), "") if value.startswith(SYMBOLIC) else value
