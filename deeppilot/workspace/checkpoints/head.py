"""Where the user's HEAD stood when a snapshot was taken."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.git.call import ask_git

_SHORT = 12


@dataclass(frozen=True)
class Head:
    branch: str = ""
    """Empty when HEAD is detached."""
    commit: str = ""
    """Empty where there is none. Format 1 kept only the start."""

    def same_as(self, other: Head) -> bool:
        return self.branch == other.branch and self.commit[:_SHORT] == other.commit[:_SHORT]

    @property
    def phrase(self) -> Phrase:
        if not self.commit:
            return Phrase("checkpoints.head_unborn")
        if not self.branch:
            return Phrase("checkpoints.head_detached", commit=self.commit[:_SHORT])
        return Phrase("checkpoints.head_on_branch", branch=self.branch, commit=self.commit[:_SHORT])


def read_head(root: Path) -> Head:
    if not (root / ".git").exists():
        return Head()
    commit, _, rest = ask_git(root, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--").partition("\n")
    ref = rest.partition("\n")[0]
    return Head(ref.removeprefix("refs/heads/") if ref.startswith("refs/") else "", commit)


def head_from_format_1(text: str) -> Head:
    """It was stored as `main at 1a2b3c4d5e6f`, or `a detached HEAD at …`. No branch has a space in its name."""
    where, _, commit = text.rpartition(" at ")
    return Head("" if " " in where else where, commit)
