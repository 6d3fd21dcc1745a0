"""`deeppilot -p`: one turn, with nobody to ask."""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Sequence
from contextlib import aclosing, suppress

from deeppilot.api import SessionWithPhrases
from deeppilot.core.attempts import last_round
from deeppilot.core.events import (
    Activity,
    AttemptEnded,
    AttemptsCompared,
    Event,
    InAttempt,
    Notice,
    SessionStarted,
    TurnEnded,
    TurnStarted,
    is_live,
)
from deeppilot.core.trajectory import actions
from deeppilot.core.values import Json
from deeppilot.frontends.jsonout import print_json
from deeppilot.frontends.render.headlines import headline
from deeppilot.frontends.render.text import turn_summary, visible
from deeppilot.frontends.render.transcript import Transcript

EXIT_STATUS = {"completed": 0, "error": 1, "interrupted": 130}
STOPPED = 3


async def run_headless(session: SessionWithPhrases, prompt: str, piped: str) -> int:
    """Returns the exit status."""
    signalled = _interrupt_on_signals(session)
    printer = _Printer(session)
    async with session:
        start = len(session.events)
        async with aclosing(session.turn(prompt, data=piped)) as events:
            async for event in events:
                if signalled.is_set():  # It may have come while the session opened, with no turn to interrupt.
                    session.interrupt()
                printer.show(event)
        assert isinstance(event, TurnEnded)
        for later in session.events[start:]:
            if later.seq > event.seq and isinstance(later, Notice):  # The turn's end could not be saved.
                _progress(later.text)
        if session.settings.output == "json":
            print_json(_result(session, event, session.events[start:]))
        elif session.settings.output == "text" and event.answer:
            print(visible(event.answer) if sys.stdout.isatty() else event.answer, flush=True)
    return EXIT_STATUS.get(event.reason, STOPPED)


def _interrupt_on_signals(session: SessionWithPhrases) -> asyncio.Event:
    signalled = asyncio.Event()

    def interrupt() -> None:
        signalled.set()
        session.interrupt()

    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *(() if under_nohup else (signal.SIGHUP,))):
        asyncio.get_running_loop().add_signal_handler(number, interrupt)
    return signalled


def _attempts(events: Sequence[Event]) -> dict[int, list[Event]]:
    by_number: dict[int, list[Event]] = {}
    for event in events:
        if isinstance(event, InAttempt):
            by_number.setdefault(event.number, []).append(event.event)
    return by_number


def _about_attempts(events: Sequence[Event]) -> Json:
    made = last_round(events)
    if made is None:
        return {}
    attempts = [
        {
            "number": number,
            "reason": each.reason,
            "applied": number == made.chosen,
            "steps": each.steps,
            "files_changed": [change.path for change in each.changes],
            "weakened_tests": each.weakened,
        }
        for number, each in sorted(made.ended.items())
    ]
    compared = (event for event in events if isinstance(event, AttemptsCompared))
    comparisons = [{"winner": each.winner, "loser": each.loser, "reason": each.reason} for each in compared]
    return {"attempts": attempts, "comparisons": comparisons}


def _result(session: SessionWithPhrases, end: TurnEnded, events: Sequence[Event]) -> Json:
    denied = [
        {"tool": action.call.name, "arguments": action.call.portable_arguments()}
        for action in actions(events) + [each for steps in _attempts(events).values() for each in actions(steps)]
        if action.call and action.finished and action.finished.observation.status == "denied"
    ]
    return {
        "session_id": session.id,
        "reason": end.reason,
        "answer": end.answer,
        "steps": end.steps,
        "usage": end.usage,
        "cost": end.cost.get(session.settings.currency),
        "files_changed": end.files_changed,
        "denied": denied,
        "detail": end.detail,
        "warnings": [event.text for event in events if isinstance(event, Notice) and event.level != "info"],
    } | _about_attempts(events)


class _Printer:
    """Progress goes to standard error, so that standard output holds only the result."""

    def __init__(self, session: SessionWithPhrases) -> None:
        self._output, self._currency = session.settings.output, session.settings.currency
        self._transcript = Transcript(self._currency, _last_turn(session.events) if self._output == "text" else ())
        # For a resumed session too, so that a reader learns the id; but not before the turn has begun.
        self._header = session.events[0] if self._output == "jsonl" else None

    def show(self, event: Event) -> None:
        if self._header:
            print_json(self._header)
            self._header = None
        if isinstance(event, Activity) and event.text not in ("", "working"):
            _progress(event.text)
        if is_live(event) or isinstance(event, SessionStarted):
            return
        if self._output == "jsonl":
            print_json(event)
        if self._output == "text":
            for block in self._transcript.apply(event):
                if block.attempt and isinstance(event, AttemptEnded):
                    _progress(headline(block))
                elif block.kind == "action" and block.settled:
                    _progress(f"{'  ' * block.depth}{headline(block)}")
                elif block.kind == "notice" and not isinstance(event, Notice | TurnEnded):
                    _progress(block.text)
        if isinstance(event, Notice) and (self._output == "text" or event.level != "info"):
            _progress(event.text)
        elif isinstance(event, TurnEnded):
            if event.detail:
                _progress(event.detail)
            if self._output == "text" and event.reason != "error":
                _progress(turn_summary(event, self._currency))


def _last_turn(events: Sequence[Event]) -> Sequence[Event]:
    """All that is needed to name the calls that a crash left open."""
    starts = (index for index in reversed(range(len(events))) if isinstance(events[index], TurnStarted))
    return events[next(starts, 0) :]


def _progress(text: str) -> None:
    # A terminal that has hung up, or a reader that has left, is no reason to lose the result.
    with suppress(OSError):
        print(visible(text), file=sys.stderr, flush=True)
