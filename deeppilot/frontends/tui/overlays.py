"""The dialogs that only the full screen has: reading something whole, and searching the transcript."""

from __future__ import annotations

import re
from collections.abc import Iterator

from deeppilot.frontends.interactive.dialogs.hints import key_hints
from deeppilot.frontends.interactive.dialogs.typing_guard import Dialog, Draft, Entry
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.blocks import LABELS, WHOLE
from deeppilot.frontends.render.headlines import headline
from deeppilot.frontends.render.lines import Line, wrap
from deeppilot.frontends.render.transcript import Block
from deeppilot.frontends.tui.viewport import Place
from deeppilot.frontends.tui.views import ViewportWidget


class Reader(Dialog[None]):
    fills_screen = True

    def choices(self, width: int, rows: int) -> list[Line]:
        return [*wrap(key_hints([("↑↓ PgUp PgDn Home End", tr("scroll")), ("Esc", tr("closes"))]), width)]

    def press(self, key: str, character: str, draft: Draft) -> bool:
        if key in ("escape", "enter", "q"):
            self.finish(None)
        return key in ("escape", "enter") or bool(character)


class Search(Dialog[None]):
    """It looks inside folded panels too, and opens the one that it stops at."""

    def __init__(self, view: ViewportWidget) -> None:
        super().__init__(tr("Search the transcript"))
        self.entry = Entry(tr("Find"))
        self._view, self._viewport = view, view.viewport
        self._at: Place | None = None
        self._opened: Block | None = None
        self._missed = False

    def choices(self, width: int, rows: int) -> list[Line]:
        hints = key_hints([("Enter ↑", tr("earlier")), ("↓", tr("later")), ("Esc", tr("closes"))])
        if self._missed:
            hints.append((f"   {tr('No further match.')}", "warning"))
        return [*wrap(hints, width)]

    def press(self, key: str, character: str, draft: Draft) -> bool:
        if key == "escape":
            self._view.found = None
            self.finish(None)
        elif key in ("enter", "up", "down"):
            self._go(1 if key == "down" else -1)
        return key in ("escape", "enter", "up", "down")

    def entry_changed(self, text: str) -> None:
        self._view.found, self._at = re.compile(re.escape(text), re.IGNORECASE) if text else None, None
        self._go(-1)

    def _go(self, direction: int) -> None:
        pattern, viewport = self._view.found, self._viewport
        place = next(self._matches(pattern, direction), None) if pattern else None
        self._missed = bool(pattern and not place)
        if place:
            self._at, block = place, viewport.blocks[place.block]
            viewport.picked = block if block.kind in LABELS else None
            viewport.go_to(place)
            viewport.scroll(-viewport.height // 3)
            viewport.reveal(place)

    def _matches(self, pattern: re.Pattern[str], direction: int) -> Iterator[Place]:
        blocks, at = self._viewport.blocks, self._at or Place(len(self._viewport.blocks) - 1, WHOLE)
        for index in range(at.block, len(blocks) if direction > 0 else -1, direction):
            block = blocks[index]
            if block.hidden or not pattern.search(f"{block.source()}\n{headline(block)}"):
                continue
            self._open(block)
            # Where the match runs over two rows, none holds it.
            numbers = [n for n, line in enumerate(self._viewport.lines(block)) if pattern.search(line.text)] or [0]
            places = [Place(index, number) for number in numbers[::direction]]
            yield from (place for place in places if (place > at if direction > 0 else place < at))

    def _open(self, block: Block) -> None:
        wanted = self._viewport.rows_wanted
        if self._opened:
            wanted.pop(self._opened, None)
        self._opened, wanted[block] = block, WHOLE
