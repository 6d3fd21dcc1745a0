"""`deeppilot show` and `deeppilot replay`. They only read the log, so the session may be open elsewhere."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from deeppilot.core.events import Event
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.text import moment
from deeppilot.frontends.render.transcript import Block, Transcript
from deeppilot.session.log import read_events
from deeppilot.session.saved import SessionInfo, find_session
from deeppilot.settings.load import load
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace

_SHORT_ROWS = 40
_PIPE_WIDTH = 200


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    session = find_session(workspace, args.session)
    events, settings = read_events(session.path), load(workspace.root, workspace.home, {}).settings
    if args.command == "show":
        _show(session, events, settings.currency, args.full)
    elif sys.stdin.isatty() and sys.stdout.isatty():
        from deeppilot.frontends.tui.replay import run_replay

        run_replay(events, settings)
    else:
        raise SettingsError(tr("replay needs a terminal. `deeppilot show` prints the same steps."))
    return 0


def _show(session: SessionInfo, events: Sequence[Event], currency: str, full: bool) -> None:
    from rich.console import Console

    from deeppilot.frontends.render.blocks import WHOLE, draw_block
    from deeppilot.frontends.render.scrollback import print_lines

    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    heading = Block("report", tr("session {id} · {time}", id=session.id, time=moment(session.updated)), session.title)
    for block in (heading, *Transcript(currency, events).blocks):
        print_lines(
            console, draw_block(block, console.width, WHOLE if full else _SHORT_ROWS, tr("--full prints it whole."))
        )
