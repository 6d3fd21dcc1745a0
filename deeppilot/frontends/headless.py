"""`deeppilot -p`: one turn, with nobody to ask."""

from __future__ import annotations

import asyncio
import json
import signal
import sys
from collections.abc import Sequence
from dataclasses import asdict

from deeppilot.api import Session
from deeppilot.core import codec
from deeppilot.core.events import Activity, Event, Notice, TurnEnded, is_live
from deeppilot.core.trajectory import actions
from deeppilot.core.values import Json
from deeppilot.frontends.text import turn_summary, visible
from deeppilot.frontends.transcript import Transcript

EXIT_STATUS = {"completed": 0, "error": 1, "interrupted": 130}
STOPPED = 3


async def run_headless(session: Session, prompt: str, piped: str) -> int:
    """Returns the exit status."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, session.interrupt)
    output, currency = session.settings.output, session.settings.currency
    printer = _Printer(output, currency, session.events)
    async with session:
        start = len(session.events)
        async for event in session.turn(prompt, data=piped):
            printer.show(event)
        assert isinstance(event, TurnEnded)
        if output == "json":
            print(json.dumps(_result(session, event, session.events[start:], currency), ensure_ascii=False))
        elif output == "text" and event.answer:
            print(visible(event.answer) if sys.stdout.isatty() else event.answer)
        sys.stdout.flush()
    return EXIT_STATUS.get(event.reason, STOPPED)


def _result(session: Session, end: TurnEnded, events: Sequence[Event], currency: str) -> Json:
    denied = [
        {"tool": action.call.name, "arguments": action.call.parse_or_empty()}
        for action in actions(events)
        if action.call and action.finished and action.finished.observation.status == "denied"
    ]
    return {
        "session_id": session.id,
        "reason": end.reason,
        "answer": end.answer,
        "steps": end.steps,
        "usage": asdict(end.usage),
        "cost": end.cost.get(currency),
        "files_changed": end.files_changed,
        "denied": denied,
        "detail": end.detail,
    }


class _Printer:
    """Progress goes to standard error, so that standard output holds only the result."""

    def __init__(self, output: str, currency: str, past: Sequence[Event]) -> None:
        self._output = output
        self._currency = currency
        self._transcript = Transcript(currency, past if output == "text" else ())

    def show(self, event: Event) -> None:
        if isinstance(event, Activity) and event.text not in ("", "working"):
            _progress(event.text)
        if is_live(event):
            return
        if self._output == "jsonl":
            print(codec.encode(event), flush=True)
        if self._output == "text":
            for block in self._transcript.apply(event):
                if block.kind == "action" and block.settled:
                    _progress(f"{'  ' * block.depth}{block.headline()}")
                elif block.kind == "notice" and not isinstance(event, Notice | TurnEnded):
                    _progress(block.text)
        if isinstance(event, Notice) and (self._output == "text" or event.level != "info"):
            _progress(event.text)
        elif isinstance(event, TurnEnded):
            if event.detail:
                _progress(event.detail)
            if self._output == "text" and event.reason != "error":
                _progress(turn_summary(event, self._currency))


def _progress(text: str) -> None:
    print(visible(text), file=sys.stderr, flush=True)
