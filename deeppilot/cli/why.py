"""`deeppilot why PATH:LINE`: the request, thought, action and approval behind a line."""

from __future__ import annotations

import argparse
import asyncio
import os
import re
import sys
import time
from pathlib import Path

from deeppilot.frontends.render.text import one_line, visible
from deeppilot.undo.why import Origin, WhyError, explain
from deeppilot.workspace.paths import Workspace

_LONGEST_PART = 4000


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    if not (location := _parse(args.location, workspace.root)):
        print(visible(f"Give the place as PATH:LINE, such as src/app.py:12, not {args.location!r}."), file=sys.stderr)
        return 2
    path, line = location
    try:
        explanation = asyncio.run(explain(workspace, path, line))
    except WhyError as error:
        print(visible(str(error)), file=sys.stderr)
        return 1
    name = workspace.display(path)
    lines = [f"{name}:{line}  {one_line(explanation.text)}", ""]
    if explanation.origin:
        lines += _describe(explanation.origin, (name, line))
    else:
        lines.append("The agent did not write this line, in any session of this workspace that is on record.")
    print(visible("\n".join([*lines, *(f"Warning: {warning}" for warning in explanation.warnings)])))
    return 0


def _parse(location: str, root: Path) -> tuple[Path, int] | None:
    """A path is from the current folder, or else from `root`. A compiler's column after the line is passed over."""
    patterns = (r"(.+):([0-9]{1,12}):?", r"(.+):([0-9]{1,12}):[0-9]+:?")
    matches = [match for pattern in patterns if (match := re.fullmatch(pattern, location, re.DOTALL))]
    places = [
        (Path(os.path.realpath(base / os.path.expanduser(match[1]))), int(match[2]))
        for base in (Path(), root)
        for match in matches
    ]
    return next((place for place in places if os.path.exists(place[0])), places[len(matches) - 1] if places else None)


def _describe(origin: Origin, now: tuple[str, int]) -> list[str]:
    action, intent, started = origin.action, origin.action.intent, origin.action.started
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(started.at if started else 0))
    who = "a subagent in " if action.parent else "" if action.call else "a command that DeepPilot ran for you after "
    place = "" if (origin.path, origin.line) == now else f", as {origin.path}:{origin.line}"
    parts = {
        "Request": action.request if action.call else "",
        "Thought": action.reply.thought if action.reply else "",
        "Said": action.reply.text if action.reply else "",
        "Action": f"{intent.tool} {intent.command or intent.title}" if intent else "",
        "Approved by": started.approved_by if started else "",
    }
    lines = [f"Written by {who}step {action.step} of session {origin.session.id} on {when}{place}.", ""]
    for label, text in parts.items():
        if text := text.strip():
            text = text if len(text) <= _LONGEST_PART else f"{text[:_LONGEST_PART]}… (cut)"
            lines.append(f"{label + ':':<13}" + text.replace("\n", "\n" + " " * 13))
    return [*lines, "", f"`deeppilot show {origin.session.id}` prints the whole session."]
