"""What git ignores and what it tracks. Git itself is asked, and each repository, nested or not, answers for itself."""

from __future__ import annotations

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deeppilot.workspace.git.call import ask_git, global_ignore_file, start_git

_LARGEST_RULE_FILE = 1 << 20
_QUESTION_BYTES = 8192  # Less than any pipe holds, so that writing never waits for git, which may be waiting for us.
_NOTHING: frozenset[str] = frozenset()


@dataclass(frozen=True)
class RepositoryState:
    """What a scan has to know of a repository that no event in the work tree would tell."""

    exists: bool
    rules: str
    tracked: Mapping[str, set[str]]


class Repository:
    """The judge for `folder` and all below it, down to the next `.git`. Folders are absolute, and end in `/`.

    Where there is no repository, `.gitignore` files still count. Git then reads them with `stand_in` as its folder.
    """

    def __init__(self, folder: str, stand_in: Path) -> None:
        self.folder = folder
        self.exists = False
        self.rules = ""
        """A digest of the rules that lie outside the work tree."""
        self._stand_in = stand_in
        self._settings_stamp: object = None
        self._index = ""
        self._rule_files: list[str] = []
        self._index_stamp: object = None
        self._tracked: dict[str, set[str]] = {}
        self._tracked_digest = ""
        self._asker: Any = None

    def refresh(self) -> RepositoryState:
        """Asks git only when the index or the settings have changed."""
        dot_git = f"{self.folder}.git"
        stamp = (_stamp(f"{dot_git}/config") or _stamp(dot_git), os.path.exists(f"{dot_git}/HEAD"))
        if stamp != self._settings_stamp:
            self._settings_stamp = stamp
            self._find_places()
        self.rules = digest(*map(read_rules, self._rule_files)) if self.exists else ""
        index_stamp = _stamp(self._index)
        if index_stamp != self._index_stamp:
            self._index_stamp = index_stamp
            self._learn_tracked(self.ask("ls-files", "-z") if index_stamp else "")
        return RepositoryState(self.exists, self.rules, self._tracked)

    @property
    def index_written(self) -> int:
        """When git last wrote the index, in nanoseconds; 0 without one."""
        try:
            return os.stat(self._index).st_mtime_ns
        except OSError:
            return 0

    def ask(self, *arguments: str) -> str:
        return ask_git(self.folder, *self._aim(), *arguments)

    def tracked_in(self, folder: str) -> set[str] | frozenset[str]:
        """The names in `folder` that are tracked, or that lead to something tracked."""
        return self._tracked.get(folder, _NOTHING)

    def matching(self, folder: str, names: Sequence[str]) -> list[str]:
        """The names that a rule ignores, tracked or not. OSError when git cannot say."""
        prefix = os.fsencode("./" + folder[len(self.folder) :])
        matched = []
        try:
            for batch in _batches(names, len(prefix)):
                patterns = self._rules_for([prefix + os.fsencode(name) for name in batch])
                for name, pattern in zip(batch, patterns, strict=True):
                    if pattern and not pattern.startswith(b"!"):
                        matched.append(name)
        except OSError:
            self.close()
            raise
        return matched

    def close(self) -> None:
        """Git remembers the rules that it has read, so each scan needs a new process."""
        asker, self._asker = self._asker, None
        if asker:
            with suppress(OSError):
                asker.communicate()

    def _rules_for(self, paths: list[bytes]) -> list[bytes]:
        """The rule that decides each path, or nothing."""
        if not self._asker:
            arguments = [*self._aim(), "check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching"]
            if not self.exists:
                arguments[:0] = [f"--git-dir={self._stand_in}", "--work-tree=.", "-c", "core.excludesFile=/dev/null"]
            self._asker = start_git(self.folder, arguments, {"GIT_FLUSH": "1"})
        self._asker.stdin.write(b"".join(path + b"\0" for path in paths))
        self._asker.stdin.flush()
        answer, fields = bytearray(), 0
        while fields < 4 * len(paths):  # Each answer is the rule's file, its line, the rule, and the path.
            part = self._asker.stdout.read1()
            if not part:
                raise OSError("git check-ignore ended early")
            answer += part
            fields += part.count(0)
        return bytes(answer).split(b"\0")[2::4]

    def _aim(self) -> list[str]:
        """Named outright, so that a damaged `.git` does not send git to a repository further up."""
        return ["--git-dir=.git", "--work-tree=."] if self.exists else []

    def _find_places(self) -> None:
        self.exists = os.path.lexists(f"{self.folder}.git")
        self._index, self._rule_files = "", []
        # A repository above still says what is tracked. Its rules do not count: one for dotfiles ignores everything.
        if not (self.exists or any(os.path.lexists(above / ".git") for above in Path(self.folder).parents)):
            return
        asked = self.ask("rev-parse", "--git-path", "index", "--git-path", "info/exclude")
        found = asked.split("\n")
        if len(found) != 2:
            self.exists = False
            return
        self._index = os.path.join(self.folder, found[0])
        self._rule_files = [str(global_ignore_file(self.folder)), os.path.join(self.folder, found[1])]

    def _learn_tracked(self, listed: str) -> None:
        listed_digest = digest(listed)
        if listed_digest == self._tracked_digest:  # Most commands that write the index add and remove no name.
            return
        names: defaultdict[str, set[str]] = defaultdict(set)
        for path in listed.split("\0"):
            while path:
                path, _, name = path.rpartition("/")
                beside = names[path]
                beside.add(name)
                if len(beside) > 1:
                    break  # The folders above have been seen.
        self._tracked = {f"{self.folder}{path}/" if path else self.folder: found for path, found in names.items()}
        self._tracked_digest = listed_digest


def read_rules(path: str) -> str:
    """Something that changes whenever the rules in the file do."""
    with suppress(OSError):
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_RULE_FILE:
            return str(_stamp(path))
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    return ""


def digest(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:20]


def _batches(names: Sequence[str], overhead: int) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for name in names:
        batch.append(name)
        size += overhead + 4 * len(name) + 1
        if size > _QUESTION_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_ino, status.st_size
