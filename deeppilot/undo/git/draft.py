"""The plan for one repository while it is being worked out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from deeppilot.undo.git.spans import Span
from deeppilot.workspace.checkpoints.entries import Entry
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.git.call import GitError
from deeppilot.workspace.git.state.stored import Repository
from deeppilot.workspace.git.state.temporary_repository import Scratch


class Reader:
    """Lets git read the stored states of one repository."""

    def __init__(self, objects: Objects, git_folder: Path, temporary: Path) -> None:
        self.objects = objects
        self.git_folder = git_folder
        self._temporary = temporary
        self._made = 0
        self._views: dict[object, Scratch] = {}
        self._refs: dict[Scratch, dict[str, str] | None] = {}

    def scratch(self, repository: Repository, with_kept: bool = True) -> Scratch:
        """A new one, to change. It sees the objects in the user's repository, and the kept ones too unless told."""
        folders = [self.git_folder, self.objects.kept_folder] if with_kept else [self.git_folder]
        sources = [str(folder / "objects") for folder in folders]
        borrowed = repository.read(self.objects, "objects/info/alternates").decode(errors="replace").splitlines()
        sources += [str(self.git_folder / "objects" / line) for line in borrowed]
        self._made += 1
        return Scratch(self.objects, repository, self._temporary / str(self._made), sources)

    def view(self, repository: Repository) -> Scratch:
        """A shared one, whose refs must not be changed."""
        key = frozenset(repository.of_role("refs", "reflog").items())
        if key not in self._views:
            self._views[key] = self.scratch(repository)
        return self._views[key]

    def refs(self, repository: Repository) -> Mapping[str, str]:
        return self._readable_refs(repository) or {}

    def is_sound(self, repository: Repository) -> bool:
        """Whether git can work in it."""
        return repository.is_repository(self.objects) and self._readable_refs(repository) is not None

    def _readable_refs(self, repository: Repository) -> dict[str, str] | None:
        view = self.view(repository)
        if view not in self._refs:
            try:
                self._refs[view] = view.refs()
            except GitError as error:
                if error.status is None:
                    raise
                self._refs[view] = None
        return self._refs[view]


@dataclass
class Draft:
    reader: Reader
    spans: list[Span[Repository]]
    """What is still to be taken back, oldest first."""
    commits: bool
    """Whether commits and switches of branch are taken back too."""
    worktrees: frozenset[str]
    """Those that lie in the workspace."""
    files: dict[str, Entry]
    """The git folder as it is to be."""
    changes: list[str] = field(default_factory=list)
    staying: list[str] = field(default_factory=list)
    """What only `commits` would take back."""
    warnings: list[str] = field(default_factory=list)
    postponed: bool = False
    """The repository is gone or damaged, and not by these spans, so nothing of them can go back yet."""
    needs_objects: bool = False
    """A warning names a commit, which must be there even if no ref goes back to it."""

    @property
    def objects(self) -> Objects:
        return self.reader.objects

    @property
    def standing(self) -> list[Span[Repository]]:
        return [span for span in self.spans if not span.undone]

    def repository(self) -> Repository:
        return Repository(dict(self.files))

    def set_file(self, name: str, entry: Entry | None) -> None:
        if entry:
            self.files[name] = entry
        else:
            self.files.pop(name, None)
