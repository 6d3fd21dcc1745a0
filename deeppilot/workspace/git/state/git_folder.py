"""Where a checkout's git folder is, and what each file in one is for. Names are relative to the git folder."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import Literal

Role = Literal["refs", "reflog", "index", "config", "setting", "operation", "passing", "other"]

_OBJECT_FOLDERS = re.compile(r"objects/(pack|[0-9a-f]{2})|(lfs|annex)/objects(/.*)?")
# Locks, drafts, and caches that git makes anew. A `commondir` at the top is the sandbox's stand-in for none.
_NOT_KEPT = re.compile(
    r"(?!hooks/).*\.lock|gc\.pid|commondir|lfs/(tmp|incomplete|cache)|(.*/)?fsmonitor--daemon.*|objects/(?!info|pack$|..$).*"
    r"|objects/info/(commit-graph.*|packs)"
)
_NOT_AN_OBJECT = ("tmp_", ".tmp", "multi-pack-index")
_WORKTREE = re.compile(r"worktrees/[^/]+/")
_ROLES: tuple[tuple[Role, re.Pattern[str]], ...] = (
    ("refs", re.compile(r"HEAD|packed-refs|(refs|reftable)(/.*)?")),
    ("reflog", re.compile(r"logs(/.*)?")),
    ("index", re.compile(r"index|sharedindex\..*")),
    ("config", re.compile(r"config(\.worktree)?")),
    ("passing", re.compile(r"(FETCH|ORIG)_HEAD|[A-Z]+_EDITMSG|gc\.log|info/refs")),
    ("setting", re.compile(r"(hooks|info)(/.*)?|description")),
    ("operation", re.compile(r"[A-Z_]+|(rebase-merge|rebase-apply|sequencer)(/.*)?")),
)


@dataclass(frozen=True)
class GitFolder:
    path: str
    """Absolute: the folder that holds the objects and the refs."""
    worktree: str = ""
    """Where in it this checkout's HEAD and index are: "" or `worktrees/NAME/`."""


def find_git_folder(checkout: str) -> GitFolder | None:
    """Follows `checkout/.git`. Anyone may write that file, so what it names must look like a git folder."""
    own = os.path.join(checkout, ".git")
    if os.path.isdir(own) and not os.path.islink(own):
        return GitFolder(own)
    named = own if os.path.isdir(own) else os.path.join(checkout, first_line(own).removeprefix("gitdir: "))
    folder = os.path.realpath(named)
    common = os.path.realpath(os.path.join(folder, first_line(f"{folder}/commondir")))
    if not (os.path.isfile(f"{folder}/HEAD") and os.path.isdir(f"{common}/objects")):
        return None
    if folder == common:
        return GitFolder(common)
    worktree = os.path.relpath(folder, common) + "/"
    return GitFolder(common, worktree) if _WORKTREE.fullmatch(worktree) else None


def first_line(path: str) -> str:
    """Empty unless it is a regular file that can be read."""
    try:
        if not os.path.isfile(path):
            return ""
        with open(path, "rb") as file:
            return os.fsdecode(file.readline(4096)).rstrip("\r\n").replace("\0", "")
    except OSError:
        return ""


def is_kept(name: str) -> bool:
    return not _NOT_KEPT.fullmatch(name)


def holds_objects(name: str) -> bool:
    """Whether the files in this folder are named after their content, and so are never meant to change."""
    return bool(_OBJECT_FOLDERS.fullmatch(name))


def is_object_file(base_name: str) -> bool:
    return not base_name.startswith(_NOT_AN_OBJECT) and not base_name.endswith((".lock", ".keep"))


def worktree_of(name: str) -> str:
    """The `worktrees/NAME/` in which it lies, or ""."""
    match = _WORKTREE.match(name + "/")
    return match[0] if match else ""


def role_of(name: str) -> Role:
    inner = name[len(worktree_of(name)) :]
    return next((role for role, pattern in _ROLES if pattern.fullmatch(inner)), "other")
