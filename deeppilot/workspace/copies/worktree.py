"""A git worktree that starts from the user's files as they are, and remembers what those were.

Each has a folder below `Home.worktrees`. That holds the checkout, a store with the first snapshot, and `worktree.json`.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import threading
from collections.abc import Collection
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.settings.places import private_folder, write_private
from deeppilot.workspace.checkpoints.coverage import Limits
from deeppilot.workspace.checkpoints.describing import some
from deeppilot.workspace.checkpoints.head import read_head
from deeppilot.workspace.checkpoints.objects import CheckpointError, Objects, open_objects
from deeppilot.workspace.checkpoints.scan import Scanner, Survey
from deeppilot.workspace.checkpoints.snapshots import Contents, write_snapshot
from deeppilot.workspace.copies.environments import move_node_scripts, move_virtual_environment, variables_for
from deeppilot.workspace.copies.original import Original
from deeppilot.workspace.copies.tree import CopyError, copy_tree, remove_tree
from deeppilot.workspace.git.call import GitError, ask_git, run_git
from deeppilot.workspace.git.state.git_folder import find_git_folder
from deeppilot.workspace.locks import FileLock
from deeppilot.workspace.paths import Workspace

_NAME = re.compile(r"\w([\w.-]{0,62}\w)?")
_RECORD = "worktree.json"
_LARGEST_IGNORED = Limits().total_bytes
_MOST_IGNORED = 500_000
_TIED_TO_ITS_PATH = ("CMakeCache.txt", "build.ninja", "conda-meta")


@dataclass(frozen=True)
class Application:
    """One `apply`."""

    log: str
    key: str
    """Of its call in that log."""
    snapshot: str
    """The worktree as it was then."""
    replaced: dict[str, str]
    """Each path that it brought, with what identifies the user's version of just before."""


@dataclass
class WorktreeRecord:
    checkout: str
    """The name of its folder, which is that of the user's."""
    branch: str
    commit: str
    rebuildable: list[str]
    start: str = ""
    """The snapshot that its changes are counted from. Empty until that has been taken."""
    files: int | None = None
    """How many were copied. None until the copy is whole."""
    applications: list[Application] = field(default_factory=list)


@dataclass(frozen=True)
class Worktree:
    name: str
    original: Workspace
    record: WorktreeRecord

    @property
    def folder(self) -> Path:
        return _folder(self.original, self.name)

    @property
    def root(self) -> Path:
        return self.folder / self.record.checkout

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.root, self.original.home)

    def store(self) -> AbstractContextManager[Objects]:
        """Apart from its sessions' checkpoints, so that no pruning loses the start."""
        return open_objects(self.folder / ".start" / "checkpoints")

    def snapshot(self, objects: Objects, survey: Survey) -> str:
        return write_snapshot(objects, Contents(survey.tops, read_head(self.root)))

    def new_repositories(self, survey: Survey) -> list[str]:
        """The `.git` of each that was made in the worktree. Applying brings its files, but not its history."""
        paths = (Path(folder, ".git").relative_to(self.root) for folder in survey.repositories)
        return [str(path) for path in paths if not os.path.lexists(self.original.root / path)]

    def scan(self, objects: Objects) -> Survey:
        scanner = Scanner(self.workspace, Limits(), self.record.rebuildable)
        survey = scanner.scan(objects, (), threading.Event())
        if scanner.is_worth_saving:
            scanner.save(objects)
        return survey

    def mark_start(self) -> None:
        # The copied index describes other files. Until it is refreshed, each `git status` reads them all.
        refreshing = threading.Thread(target=ask_git, args=(self.root, "update-index", "-q", "--refresh"))
        refreshing.start()
        try:
            with self.store() as objects:
                self.record.start = self.snapshot(objects, self.scan(objects))
        finally:
            refreshing.join()
        self.save()

    def mark_start_meanwhile(self, held: ExitStack) -> threading.Thread:
        """So that a session can begin. Until it is done, actions there wait, and `held` stays open."""
        held.enter_context(FileLock(self.workspace.state / "actions.lock"))
        self.save()

        def mark() -> None:
            with held, suppress(OSError, CheckpointError):  # `apply` then says that the start is unknown.
                self.mark_start()

        thread = threading.Thread(target=mark, name="worktree's start")
        thread.start()
        return thread

    def save(self) -> None:
        write_private(self.folder / _RECORD, json.dumps(asdict(self.record)), durable=True)

    def reconnect(self) -> None:
        """Git loses a worktree when the repository is moved."""
        if not self.root.is_dir():
            raise CopyError(Phrase("copies.worktree_gone", name=self.name, root=self.root))
        if find_git_folder(str(self.root)) is None:
            ask_git(self.original.root, "worktree", "repair", str(self.root))

    def remove(self) -> str:
        """Returns the branch that stays, if there are commits that no other has."""
        root, branch, kept = self.original.root, self.record.branch, ""
        if self.root.is_dir():
            self.reconnect()
            head = read_head(self.root)
            if head.commit and not head.branch and self._has_own_commits(head.commit):
                kept = _unused_branch(root, self.name)
                run_git(root, "branch", kept, head.commit)
            remove_tree(self.root)
        ask_git(root, "worktree", "remove", "--force", str(self.root))
        if self._has_own_commits(f"refs/heads/{branch}", f"--exclude={branch}"):
            kept = kept or branch
        else:
            ask_git(root, "branch", "-D", branch)
        remove_tree(self.folder)
        return kept

    def _has_own_commits(self, tip: str, *excluded: str) -> bool:
        others = (self.record.commit, *excluded, "--branches", "--tags", "--remotes")
        return bool(ask_git(self.original.root, "rev-list", "-1", tip, "--not", *others))


def making_lock(original: Workspace, name: str) -> FileLock:
    """Held while one is made, applied or removed."""
    return FileLock(_folder(original, name).with_name(f".{name}.lock"))


def read_worktree(original: Workspace, name: str) -> Worktree | None:
    path = _folder(original, name) / _RECORD
    try:
        fields = json.loads(path.read_bytes())
        fields["applications"] = [Application(**each) for each in fields["applications"]]
        return Worktree(name, original, WorktreeRecord(**fields))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError) as error:
        raise CopyError(Phrase("copies.record_damaged", path=path, cause=error)) from None


def worktree_names(original: Workspace) -> list[str]:
    return sorted(path.parent.name for path in (original.home.worktrees / original.state.name).glob(f"*/{_RECORD}"))


def worktree_at(workspace: Workspace) -> Worktree | None:
    """The one whose checkout this workspace is."""
    original = _original_of(workspace)
    return read_worktree(original, workspace.root.parent.name) if original else None


def as_worktree(workspace: Workspace) -> Workspace:
    """With what its commands and its sandbox need to know of the user's own folder."""
    original = _original_of(workspace)
    if original is None:
        return workspace
    return replace(
        workspace, worktree_of=original.root, variables=variables_for(original.root, workspace.root, os.environ)
    )


def make_worktree(
    original: Workspace, name: str, rebuildable: Collection[str], will_be_set_up: bool
) -> tuple[Worktree, list[str]]:
    """With the warnings for the user. It is ready after `mark_start`."""
    root = original.root
    if not os.path.lexists(root / ".git"):
        raise CopyError(Phrase("copies.no_repository", root=root))
    commit = ask_git(root, "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
    if not commit:
        raise CopyError(Phrase("copies.no_commit", root=root))
    source = Original(original, rebuildable)
    original.home.projects.register(original.state, root)
    record = WorktreeRecord(root.name, _unused_branch(root, name), commit, list(rebuildable))
    worktree = Worktree(name, original, record)
    private_folder(worktree.folder)
    worktree.save()
    try:
        run_git(root, "worktree", "add", "--no-checkout", "-b", record.branch, str(worktree.root), commit)
        _copy_index(root, worktree.root)
        record.files, warnings = _Filling(source, worktree.root, will_be_set_up).fill()
        return worktree, warnings
    except BaseException as error:
        with suppress(OSError, CopyError):
            worktree.remove()
        if isinstance(error, OSError):
            cause = error.complaint if isinstance(error, GitError) else error
            raise CopyError(Phrase("copies.worktree_failed", name=name, cause=cause)) from error
        raise


class _Filling:
    """Copies the user's files, the ignored ones too, and makes the environments among them work in the new place."""

    def __init__(self, original: Original, root: Path, will_be_set_up: bool) -> None:
        self._original, self._root, self._will_be_set_up = original, root, will_be_set_up
        self._virtual_environments: list[str] = []
        self._node_modules: list[str] = []
        self._left_out: dict[str, list[str]] = {"too_large": [], "tied_to_path": []}

    def fill(self) -> tuple[int, list[str]]:
        """The number of files, and the warnings."""
        old, new = self._original.root, self._root
        copied = copy_tree(old, new, self._choose)
        for folder in self._virtual_environments:
            move_virtual_environment(new / folder, old, new)
        for folder in self._node_modules:
            move_node_scripts(new / folder, old, new)
        for link in copied.links_leading_out:
            (new / link).unlink()
            (new / link).symlink_to(os.path.normpath((old / link).parent / (old / link).readlink()))
        lists = self._left_out | {"unreadable": copied.unreadable}
        return copied.files, [Phrase(f"copies.{code}", paths=some(paths)) for code, paths in lists.items() if paths]

    def _choose(self, folder: str, names: list[str]) -> list[str] | None:
        original = self._original
        if original.is_never_copied(folder) or (self._will_be_set_up and original.can_be_rebuilt(folder, names)):
            return None
        if original.is_ignored(folder):
            if any(name in names for name in _TIED_TO_ITS_PATH):
                self._left_out["tied_to_path"].append(folder)
                return None
            if original.holds_more(folder, names=_MOST_IGNORED, size=_LARGEST_IGNORED):
                self._left_out["too_large"].append(folder)
                return None
        if "pyvenv.cfg" in names:
            self._virtual_environments.append(folder)
        elif os.path.basename(folder) == "node_modules":
            self._node_modules.append(folder)
        # A submodule's `.git` leads to the user's own index and HEAD.
        if ".git" in names and not (folder and (original.root / folder / ".git").is_dir()):
            names.remove(".git")
        return names


def _original_of(workspace: Workspace) -> Workspace | None:
    root, home = workspace.root, workspace.home
    if root.parents[2:3] != (home.worktrees,):
        return None
    state = home.state / "projects" / root.parents[1].name
    original = home.projects.root_of(state)
    return Workspace(original, home, saved_in=state) if original else None


def _folder(original: Workspace, name: str) -> Path:
    if not _NAME.fullmatch(name) or ".." in name or name.endswith(".lock"):
        raise CopyError(Phrase("copies.bad_name", name=repr(name)))
    return original.home.worktrees / original.state.name / name


def _unused_branch(root: Path, name: str) -> str:
    taken = set(ask_git(root, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n"))
    # Git cannot have both a branch `deeppilot` and branches below it.
    stem = f"deeppilot-{name}" if "deeppilot" in taken else f"deeppilot/{name}"
    choices = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
    return next(choice for choice in choices if choice not in taken)


def _copy_index(old: Path, new: Path) -> None:
    """So that what the user has staged is staged there too."""
    source, target = (Path(ask_git(root, "rev-parse", "--absolute-git-dir")) for root in (old, new))
    for path in (*source.glob("index"), *source.glob("sharedindex.*")):
        shutil.copy2(path, target / path.name)
