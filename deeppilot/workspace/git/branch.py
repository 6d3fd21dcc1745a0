"""Where the user's repository stands."""

from __future__ import annotations

from pathlib import Path

from deeppilot.workspace.git.call import ask_git


def current_branch(root: Path) -> str:
    """The branch's name, a short hash when HEAD is detached, or "" where there is no repository."""
    if not (root / ".git").exists():
        return ""
    branch = ask_git(root, "symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
    return branch or ask_git(root, "rev-parse", "--short", "--quiet", "--verify", "HEAD")


def branch_in_head_file(root: Path) -> str:
    """Quick, since it starts no process; "" wherever only git could tell."""
    folder = root / ".git"
    try:
        if folder.is_file():  # A worktree.
            folder = root / _first_line(folder).removeprefix("gitdir: ")
        kind, _, name = _first_line(folder / "HEAD").partition("refs/heads/")
    except (OSError, ValueError):
        return ""
    return name if kind == "ref: " and name != ".invalid" else ""


def _first_line(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(4096).strip()
