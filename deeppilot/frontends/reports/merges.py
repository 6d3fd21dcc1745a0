"""What applying a copy's work would do, as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from deeppilot.frontends.language import tr, translatable, worded
from deeppilot.frontends.reports.plans import concerns, file_rows

if TYPE_CHECKING:
    from deeppilot.undo.applying_copy import Merge

_VERBS = {"added": translatable("add"), "modified": translatable("change"), "deleted": translatable("remove")}


def describe_merge(merge: Merge, diffs: bool = False) -> str:
    lines = []
    for file in sorted(merge.files, key=lambda file: bool(file.conflict)):
        verb = tr("conflict") if file.conflict else tr(_VERBS[file.change.status])
        lines += file_rows(verb, file, [*concerns(file), worded(file.change.diff) if diffs else ""])
    return "\n".join([*lines, *(tr("Warning: {warning}", warning=worded(each)) for each in merge.warnings)])
