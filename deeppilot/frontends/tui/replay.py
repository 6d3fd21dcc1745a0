"""`deeppilot replay`: a session's log, a step at a time. There is no model here, and nothing runs."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from textual.app import ComposeResult

from deeppilot.core.events import Event, Reply, TurnStarted
from deeppilot.frontends.interactive.dialogs.hints import key_hints
from deeppilot.frontends.language import tr, translatable
from deeppilot.frontends.render.blocks import WHOLE
from deeppilot.frontends.render.lines import Line
from deeppilot.frontends.render.transcript import Block, Transcript
from deeppilot.frontends.tui import prompt_area
from deeppilot.frontends.tui.terminal import TerminalApp
from deeppilot.frontends.tui.viewport import OPEN_ROWS, Place, Viewport
from deeppilot.frontends.tui.views import Canvas, ViewportWidget
from deeppilot.settings.schema import Settings

_MOVES = {"right": 1, "space": 1, "n": 1, "left": -1, "p": -1, "home": -WHOLE, "end": WHOLE}
_HINTS = (
    ("→", translatable("next")),
    ("←", translatable("back")),
    ("Home End", translatable("first, last")),
    ("↑↓", translatable("scroll")),
    ("Ctrl+O", translatable("all")),
    ("q", translatable("quit")),
)


def run_replay(events: Sequence[Event], settings: Settings) -> None:
    asyncio.run(ReplayApp(events, settings).serve())


class ReplayApp(TerminalApp):
    CSS = "#transcript { height: 1fr; }"

    def __init__(self, events: Sequence[Event], settings: Settings) -> None:
        super().__init__(settings.theme)
        self._events, self._currency = events, settings.currency
        self._ends = _step_ends(events)
        self._step = -1
        self._transcript = Transcript(self._currency)
        self._view, self._foot = ViewportWidget(Viewport([]), "transcript"), Canvas()

    def compose(self) -> ComposeResult:
        yield from (self._view, self._foot)

    def on_mount(self) -> None:
        self._view.copy, self._view.open_whole, self._view.changed = self.copy_to_clipboard, self._open, self._draw
        self.colour_canvases()
        self._go_to(0)
        self._draw()

    async def press_key(self, key: str, character: str) -> None:
        viewport = self._view.viewport
        distances = {"up": -1, "down": 1, "pageup": 1 - viewport.height, "pagedown": viewport.height - 1}
        if key in _MOVES:
            self._go_to(max(min(self._step + _MOVES[key], len(self._ends) - 1), 0))
        elif key in distances:
            viewport.scroll(distances[key])
        elif key in ("ctrl+up", "ctrl+down"):
            viewport.pick(1 if key == "ctrl+down" else -1)
        elif key == "enter" and viewport.picked:
            viewport.toggle(viewport.picked)
        elif key == "ctrl+o":
            viewport.toggle_all()
        elif key in ("q", "escape", "ctrl+c", "ctrl+q"):
            self.exit()
        self._draw()

    def _go_to(self, step: int) -> None:
        """The step's own panels are open, and its start is in sight."""
        start = self._ends[step - 1] if step else 0
        if step != self._step + 1:
            self._transcript = Transcript(self._currency, self._events[:start])
        blocks, first = self._transcript.blocks, len(self._transcript.blocks)
        for event in self._events[start : self._ends[step]]:
            self._transcript.apply(event)
        self._step, self._view.viewport = step, Viewport(blocks, tr("A click shows it whole."))
        self._view.viewport.rows_wanted = dict.fromkeys(blocks[first:], OPEN_ROWS)
        self._view.viewport.go_to(Place(first, 0) if first < len(blocks) else None)

    def _open(self, block: Block) -> None:
        self._view.viewport.rows_wanted[block] = WHOLE

    def _draw(self) -> None:
        self._view.draw()
        title = [(tr("Replay: step {step} of {steps}", step=self._step + 1, steps=len(self._ends)), "accent bold")]
        further = "" if self._view.viewport.following else tr("↓ more below")
        self._foot.show(
            [
                prompt_area.rule(title, further, self.size.width),
                Line(tuple(key_hints((key, tr(words)) for key, words in _HINTS)), ((" ", ""),)),
            ]
        )


def _step_ends(events: Sequence[Event]) -> list[int]:
    """Where each step's events end. A turn's prompt goes with its first step."""
    starts, turn_start = [], None
    for index, event in enumerate(events):
        if isinstance(event, TurnStarted) and turn_start is None:
            turn_start = index
        elif isinstance(event, Reply):
            starts.append(index if turn_start is None else turn_start)
            turn_start = None
    return [*starts[1:], len(events)]
