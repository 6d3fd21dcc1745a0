"""The difference between two versions of a file, as people read it."""

from __future__ import annotations

import difflib

from deeppilot.core.values import FileChange


def file_change(path: str, old: str | None, new: str | None) -> FileChange:
    """None stands for an absent file. The diff is unified, starts at its first `@@`, and has `\\n` line ends."""
    lines = list(difflib.unified_diff((old or "").splitlines(), (new or "").splitlines(), lineterm=""))[2:]
    added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
    return FileChange(
        path, "added" if old is None else "deleted" if new is None else "modified", "\n".join(lines), added, removed
    )
