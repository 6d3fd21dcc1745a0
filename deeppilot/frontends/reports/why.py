"""What `why` found, as plain text."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING

from deeppilot.frontends.language import tr, worded
from deeppilot.frontends.render.text import one_line, padded

if TYPE_CHECKING:
    from deeppilot.undo.why import Explanation, Origin

_LONGEST_PART = 4000
_LABEL_CELLS = 13


def parse_location(location: str, cwd: Path, root: Path) -> tuple[Path, int] | None:
    """`PATH:LINE`, from `cwd` or else from `root`. A compiler's column after the line is passed over."""
    patterns = (r"(.+):([0-9]{1,12}):?", r"(.+):([0-9]{1,12}):[0-9]+:?")
    matches = [match for pattern in patterns if (match := re.fullmatch(pattern, location, re.DOTALL))]
    places = [
        (Path(os.path.realpath(base / os.path.expanduser(match[1]))), int(match[2]))
        for base in (cwd, root)
        for match in matches
    ]
    return next((place for place in places if os.path.exists(place[0])), places[len(matches) - 1] if places else None)


def describe(explanation: Explanation, name: str, line: int, longest_request: int = _LONGEST_PART) -> str:
    """`name` is the file as the workspace shows it."""
    lines = [f"{name}:{line}  {one_line(explanation.text)}", "", verdict(explanation)]
    if origin := explanation.origin:
        if (origin.path, origin.line) != (name, line):
            lines.append(tr("It was then {path}:{line}.", path=origin.path, line=origin.line))
        hint = tr("`deeppilot show {session}` prints the whole session.", session=origin.session.id)
        if origin.merged and origin.merged.worktree:
            hint = tr(
                "While the worktree exists, `deeppilot show -w {name} {session}` prints the whole session.",
                name=origin.merged.worktree,
                session=origin.session.id,
            )
        lines += ["", *_details(origin, longest_request), "", hint]
    return "\n".join([*lines, *(tr("Warning: {warning}", warning=worded(each)) for each in explanation.warnings)])


def verdict(explanation: Explanation) -> str:
    """Who wrote the line, or that this is not known."""
    origin = explanation.origin
    if origin is None and explanation.from_git:
        return tr("The agent did not write this line, in any session of this workspace that is on record. Git had it.")
    if origin is None:
        return tr("The agent did not write this line, in any session of this workspace that is on record.")
    action, when = origin.action, time.strftime("%Y-%m-%d %H:%M", time.localtime(origin.at))
    values = {"step": action.step, "session": origin.session.id, "when": when}
    if not origin.certain:
        return tr(
            "It is not known who wrote this line. It appeared while the command of step {step} of session {session} "
            "ran on {when}, so it may be that command's work, or yours.",
            **values,
        )
    if origin.merged and origin.merged.worktree:
        return tr(
            "Written by step {step} of session {session} on {when}, in the worktree {name}, and applied from there.",
            name=origin.merged.worktree,
            **values,
        )
    if origin.merged:
        return tr(
            "Written by step {step} of attempt {number} in session {session} on {when}.",
            number=origin.merged.attempt,
            **values,
        )
    if action.intent and action.intent.tool == "apply" and not action.call:
        return tr(
            "Applied from {source} in session {session} on {when}. No step on record wrote it there.",
            source=worded(action.intent.title),
            **values,
        )
    if action.parent:
        return tr("Written by a subagent in step {step} of session {session} on {when}.", **values)
    if action.call:
        return tr("Written by step {step} of session {session} on {when}.", **values)
    return tr(
        "Written by a command that DeepPilot ran for you after step {step} of session {session} on {when}.", **values
    )


def _details(origin: Origin, longest_request: int) -> list[str]:
    action, intent, started = origin.action, origin.action.intent, origin.action.started
    parts = {
        tr("Request:"): action.request if action.call else "",
        tr("Thought:"): action.reply.thought if action.reply else "",
        tr("Said:"): action.reply.text if action.reply else "",
        tr("Action:"): f"{intent.tool} {intent.command or intent.title}" if intent else "",
        tr("Approved by:"): worded(started.approved_by) if started else "",
    }
    lines = []
    for label, whole in parts.items():
        text = whole.strip()
        longest = longest_request if label == tr("Request:") else _LONGEST_PART
        if len(text) > longest:
            text = tr("{text}… (cut)", text=text[:longest])
        if text:
            lines.append(padded(label, _LABEL_CELLS) + text.replace("\n", "\n" + " " * _LABEL_CELLS))
    return lines
