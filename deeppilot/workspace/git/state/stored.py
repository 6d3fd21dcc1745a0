"""Git's state as the store holds it: one tree for the workspace, and in it one flat tree for each git folder."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.git.state.git_folder import Role, role_of

_ABOUT = ""  # No file has this name.
REF_CONTENT = re.compile(rb"ref: *refs/|[0-9a-f]{40}")


@dataclass(frozen=True)
class Repository:
    """One git folder at one moment. One that is not there has no files."""

    files: Mapping[str, Entry] = field(default_factory=dict)
    """By name, with the folders. The git folder itself is `.`."""
    object_lists: Mapping[str, str] = field(default_factory=dict)
    """For each folder of objects, the blob that names the files in it."""
    worktrees: tuple[str, ...] = ()
    """Those that lie in the workspace, as `GitFolder.worktree` spells them."""
    complete: bool = True
    """Whether all of it could be kept."""

    def of_role(self, *roles: Role) -> dict[str, Entry]:
        return {name: entry for role in roles for name, entry in self._by_role.get(role, {}).items()}

    def read(self, objects: Objects, name: str) -> bytes:
        entry = self.files.get(name)
        return objects.get(entry.oid) if entry and entry.kind == "file" else b""

    def is_repository(self, objects: Objects) -> bool:
        """Whether it has the three things by which git knows a repository."""
        return "objects" in self.files and "refs" in self.files and bool(REF_CONTENT.match(self.read(objects, "HEAD")))

    def object_files(self, objects: Objects, but_for: Repository | None = None) -> set[str]:
        """Without those that `but_for` has too."""
        others = but_for.object_lists if but_for else {}
        found: set[str] = set()
        for folder, oid in self.object_lists.items():
            if others.get(folder) != oid:
                names = read_names(objects, oid) - read_names(objects, others.get(folder, ""))
                found.update(f"{folder}/{name}" for name in names)
        return found

    @cached_property
    def _by_role(self) -> dict[Role, dict[str, Entry]]:
        sorted_out: dict[Role, dict[str, Entry]] = {}
        for name, entry in self.files.items():
            if entry.kind != "folder":
                sorted_out.setdefault(role_of(name), {})[name] = entry
        return sorted_out


@dataclass(frozen=True)
class GitState:
    """Paths are relative to the workspace root; those outside it are absolute."""

    repositories: Mapping[str, str] = field(default_factory=dict)
    """The tree of each git folder."""
    pointers: Mapping[str, Entry] = field(default_factory=dict)
    """Each `.git` that is a file or a link, as in a worktree or a submodule."""


def write_state(objects: Objects, state: GitState) -> str:
    trees = {path: Entry("folder", oid=oid) for path, oid in state.repositories.items()}
    return objects.put_tree({**trees, **state.pointers})


def read_state(objects: Objects, oid: str) -> GitState:
    entries = objects.get_tree(oid)
    return GitState(
        {path: entry.oid for path, entry in entries.items() if entry.kind == "folder"},
        {path: entry for path, entry in entries.items() if entry.kind != "folder"},
    )


def write_repository(objects: Objects, repository: Repository) -> str:
    about = json.dumps({"worktrees": repository.worktrees, "complete": repository.complete})
    lists = {f"{folder}/": Entry("file", oid=oid) for folder, oid in repository.object_lists.items()}
    return objects.put_tree({**repository.files, **lists, _ABOUT: Entry("file", oid=objects.put(about.encode()))})


def read_repository(objects: Objects, oid: str) -> Repository:
    """An empty `oid` gives one that is not there."""
    if not oid:
        return Repository()
    entries = dict(objects.get_tree(oid))
    about = json.loads(objects.get(entries.pop(_ABOUT).oid))
    return Repository(
        {name: entry for name, entry in entries.items() if not name.endswith("/")},
        {name[:-1]: entry.oid for name, entry in entries.items() if name.endswith("/")},
        tuple(about["worktrees"]),
        about["complete"],
    )


def write_names(objects: Objects, names: Iterable[str]) -> str:
    return objects.put(os.fsencode("\0".join(sorted(names))))


def read_names(objects: Objects, oid: str) -> set[str]:
    return set(os.fsdecode(objects.get(oid)).split("\0")) - {""} if oid else set()
