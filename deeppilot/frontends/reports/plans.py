"""A plan to undo, redo or rewind, as text. Files that may be the user's are set apart from the agent's own."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from deeppilot.frontends.language import tr, translatable, worded
from deeppilot.frontends.render.text import padded
from deeppilot.undo.git.plans import GitPlan
from deeppilot.undo.plans import Plan, PlannedFile, is_among

_VERBS = {"added": translatable("bring back"), "modified": translatable("restore"), "deleted": translatable("remove")}
_MOST_QUOTED = 12
_MOST_IN_GIT = 40
_VERB_CELLS = 10


def describe_plan(
    plan: Plan,
    skipped: Collection[str] = (),
    chosen: Sequence[PlannedFile] | None = None,
    diffs: bool = False,
    git: GitPlan | None = None,
) -> str:
    """`chosen` and `git` are what would be done, if that is not the plan's own choice."""
    chosen = plan.chosen(skipped) if chosen is None else chosen
    going, included = {file.path for file in chosen}, {file.path for file in chosen if file.held}
    left = [file for file in plan.files if file.held and file.path not in included]
    taken = [file for file in plan.files if bool(file.held) == (file.path in included)]
    groups = (
        ("", [file for file in taken if not file.while_running]),
        (
            tr("Changed while a command ran, so it is not known whether by the agent or by you:"),
            [file for file in taken if file.while_running],
        ),
    )
    lines = [worded(plan.title)]
    for heading, files in groups:
        if heading and files:
            lines.append(heading)
        for file in files:
            if is_among(file.path, skipped):
                lines += file_rows(tr("skip"), file, [])
            elif file.path not in going:
                why = tr("It is a copy of {original}, which is not brought back.", original=", ".join(file.originals))
                lines += file_rows(tr("leave"), file, [why])
            else:
                lines += file_rows(verb(file), file, [*concerns(file), worded(file.change.diff) if diffs else ""])
    if left:
        lines.append(tr("Left as they are:"))
    for file in left:
        lines += file_rows(tr("leave"), file, [*concerns(file), worded(file.change.diff) if diffs else ""])
    lines += describe_git(plan, plan.git.chosen(skipped) if git is None else git)
    lines += [tr("Warning: {warning}", warning=worded(warning)) for warning in plan.warnings]
    return "\n".join(lines)


def describe_git(plan: Plan, chosen: GitPlan) -> list[str]:
    offer = plan.git
    held = [change for change in offer.held_changes if change not in chosen.changes]
    groups = (
        (tr("In git:"), chosen.changes),
        (tr("Skipped in git:"), [change for change in offer.usual.changes if change not in chosen.changes]),
        (tr("The agent's commits and switches of branch stay. With --git, this would also:"), chosen.staying),
        (tr("Left in git, unless you add --include .git. {reason}", reason=worded(offer.held)), held),
    )
    return [line for heading, changes in groups if changes for line in (heading, *git_rows(changes))]


def git_rows(changes: Sequence[str]) -> list[str]:
    rows = [f"  {worded(change)}" for change in changes[:_MOST_IN_GIT]]
    if len(changes) > _MOST_IN_GIT:
        rows.append(f"  {tr('and {count} more', count=len(changes) - _MOST_IN_GIT)}")
    return rows


def verb(file: PlannedFile) -> str:
    return tr(_VERBS[file.change.status])


def concerns(file: PlannedFile) -> list[str]:
    """The lines that say why a file is held, or what it would overwrite."""
    lines = [worded(file.held)] if file.held else []
    if file.conflict:
        lines.append(tr("Conflict: {conflict}", conflict=worded(file.conflict)))
    for overlap in file.overlaps:
        lines += [f"  {tr('You have, at line {line}:', line=overlap.line)}", *_quoted(overlap.users)]
        lines += [f"  {tr('It would become:')}", *_quoted(overlap.restored)]
    return lines


def file_rows(action: str, file: PlannedFile, details: Sequence[str]) -> list[str]:
    label, change = file.path.replace("\n", "␊"), file.change
    if change.added or change.removed:
        label = f"{label} +{change.added} −{change.removed}"
    if file.while_running and not file.held:
        label = tr("{file} (changed while this ran)", file=label)
    below = [f"      {line}" for text in details if text for line in text.split("\n")]
    return [f"  {padded(action, _VERB_CELLS)}  {label}", *below]


def _quoted(lines: Sequence[str]) -> list[str]:
    shown = [line[:200] for line in lines[:_MOST_QUOTED]] or [tr("(nothing)")]
    if len(lines) > _MOST_QUOTED:
        shown.append(tr("(and more lines)"))
    return [f"    {line}" for line in shown]
