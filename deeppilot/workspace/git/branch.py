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


def current_head(root: Path) -> str:
    """The branch and the commit, as in `main at 1a2b3c4d5e6f`; "" where there is no commit."""
    if not (root / ".git").exists():
        return ""
    commit, _, name = ask_git(root, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--").partition("\n")
    branch = name.partition("\n")[0]
    where = branch.removeprefix("refs/heads/") if branch.startswith("refs/") else "a detached HEAD"
    return f"{where} at {commit[:12]}" if commit else ""
