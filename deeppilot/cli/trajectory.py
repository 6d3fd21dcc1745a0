"""`deeppilot show` and `deeppilot replay`. They only read the log, so the session may be open elsewhere."""

from __future__ import annotations

import argparse
import gc
import sys
from collections.abc import Iterable, Iterator
from itertools import islice

from deeppilot.core.events import Event
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.plain_text import plain_text
from deeppilot.frontends.render.text import moment
from deeppilot.frontends.render.transcript import Block, Transcript
from deeppilot.session.log import events_in, read_log
from deeppilot.session.saved import SessionInfo, find_session
from deeppilot.settings.load import load
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace

_SHORT_ROWS = 40
_WHOLE = 1 << 30
_PIPE_WIDTH = 200
_BLOCKS_IN_A_WRITE = 200
_MOST_STEPS_DRAWN = 500
"""Drawing takes a few milliseconds a step, so a longer session is printed as plain text."""


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    session = find_session(workspace, args.session)
    log, settings = read_log(session.path), load(workspace.root, workspace.home, {}).settings
    if args.command == "show":
        _show(session, log, settings.currency, _WHOLE if args.full else _SHORT_ROWS)
    elif sys.stdin.isatty() and sys.stdout.isatty():
        from deeppilot.frontends.tui.replay import run_replay

        run_replay(list(events_in(log)), settings)
    else:
        raise SettingsError(tr("replay needs a terminal. `deeppilot show` prints the same steps."))
    return 0


def _show(session: SessionInfo, log: bytes, currency: str, rows: int) -> None:
    heading = Block("report", tr("session {id} · {time}", id=session.id, time=moment(session.updated)), session.title)
    more = tr("--full prints it whole.")
    if log.count(b'{"type":"reply"') > _MOST_STEPS_DRAWN:
        gc.disable()  # It would only walk the blocks again and again, which all stay until the end.
        print(plain_text(heading, rows, more), end="", flush=True)
        texts = (plain_text(block, rows, more) for block in _as_they_settle(events_in(log), currency))
        while batch := list(islice(texts, _BLOCKS_IN_A_WRITE)):
            sys.stdout.write("".join(batch))
    else:
        _draw([heading, *Transcript(currency, events_in(log)).blocks], rows, more)


def _as_they_settle(events: Iterable[Event], currency: str) -> Iterator[Block]:
    """Each block as soon as no later record can change its text, so that printing starts at once."""
    transcript, given = Transcript(currency), 0
    blocks = transcript.blocks
    for event in events:
        transcript.apply(event)
        while given < len(blocks) and blocks[given].settled:
            yield blocks[given]
            given += 1
    yield from blocks[given:]


def _draw(blocks: Iterable[Block], rows: int, more: str) -> None:
    from rich.console import Console

    from deeppilot.frontends.render.blocks import draw_block
    from deeppilot.frontends.render.scrollback import print_lines

    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    for block in blocks:
        print_lines(console, draw_block(block, console.width, rows, more))
