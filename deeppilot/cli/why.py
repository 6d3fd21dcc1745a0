"""`deeppilot why PATH:LINE`: the request, thought, action and approval behind a line."""

from __future__ import annotations

import argparse
import asyncio
import sys
from pathlib import Path

from deeppilot.frontends.language import tr
from deeppilot.frontends.render.text import visible
from deeppilot.frontends.reports.why import describe, parse_location
from deeppilot.undo.why import WhyError, explain
from deeppilot.workspace.paths import Workspace


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    location = parse_location(args.location, Path(), workspace.root)
    if not location:
        advice = tr("Give the place as PATH:LINE, such as src/app.py:12, not {given}.", given=repr(args.location))
        print(visible(advice), file=sys.stderr)
        return 2
    path, line = location
    try:
        explanation = asyncio.run(explain(workspace, path, line))
    except WhyError as error:
        print(visible(str(error)), file=sys.stderr)
        return 1
    print(visible(describe(explanation, workspace.display(path), line)))
    return 0
