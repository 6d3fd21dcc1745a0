"""What no checkpoint could bring back. The sandbox keeps it out of reach, and an approval names it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Intent
from deeppilot.workspace.checkpoints.describing import some, with_reason
from deeppilot.workspace.checkpoints.entries import ABSENT, Kind
from deeppilot.workspace.checkpoints.reading import LARGEST_NAMED_FILE
from deeppilot.workspace.checkpoints.scan import Survey
from deeppilot.workspace.checkpoints.snapshots import Delta
from deeppilot.workspace.paths import Workspace

_PRECIOUS = ("oversized", "capped", "unreadable")


@dataclass(frozen=True)
class Uncovered:
    path: Path
    kind: Kind
    is_folder: bool

    @property
    def reason(self) -> Phrase:
        return Phrase(f"checkpoints.reason_{self.kind}")


def find_uncovered(survey: Survey, workspace: Workspace, made: Mapping[str, str]) -> tuple[Uncovered, ...]:
    """Something that the agent made is among them again once anyone else has changed it."""
    return tuple(
        Uncovered(Path(path), entry.kind, path in survey.closed_folders)
        for path, entry in sorted(survey.omitted.items())
        if entry.kind in _PRECIOUS and made.get(workspace.display(Path(path))) != entry.mark
    )


def uncovered_in_git(paths: Sequence[str]) -> list[Uncovered]:
    """For what the capture of git's state had to leave out."""
    return [
        Uncovered(Path(path), "oversized" if os.access(path, os.R_OK) else "unreadable", os.path.isdir(path))
        for path in sorted(paths)
    ]


def made_by_agent(deltas: Sequence[Delta], survey: Survey, made: Mapping[str, str]) -> dict[str, str]:
    """The marks of what one action made that is left out. `survey` was taken after it."""
    fresh = [delta for delta in deltas if delta.new.kind in _PRECIOUS]
    if not fresh or any(delta.lost and made.get(delta.path) != delta.old.mark for delta in deltas):
        return {}  # What is new may be the last copy of what was lost.
    names = Counter(entry.mark for entry in survey.omitted.values())  # A hard link has the mark of its other name.
    return {
        delta.path: delta.new.mark
        for delta in fresh
        if names[delta.new.mark] == 1
        and (delta.old == ABSENT or delta.undoable or made.get(delta.path) == delta.old.mark)
    }


def promise(intent: Intent, workspace: Workspace, uncovered: Sequence[Uncovered], failure: str) -> str:
    """A sentence on how far the action could be undone."""
    if intent.kind not in ("edit", "command", "external"):
        return ""
    if failure:
        return Phrase("checkpoints.promise_failed", cause=failure)
    if intent.kind == "edit":
        with suppress(OSError):
            if any(Path(path).stat().st_size > LARGEST_NAMED_FILE for path in intent.paths):
                return Phrase("checkpoints.promise_too_large")
        return Phrase("checkpoints.promise_edit")
    if uncovered:
        names = some((with_reason(workspace.display(each.path), each.kind) for each in uncovered), most=5)
        return Phrase("checkpoints.promise_but_for", paths=names)
    return Phrase("checkpoints.promise_workspace")
