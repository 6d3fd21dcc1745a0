"""The transcript as lines to print. Scrollback cannot be taken back, so each block waits until it is settled."""

from __future__ import annotations

from collections.abc import Iterator

from deeppilot.frontends.language import tr
from deeppilot.frontends.render.blocks import FOLDED, LABELS, WHOLE, draw_block, inner_width, placed
from deeppilot.frontends.render.lines import Line
from deeppilot.frontends.render.markdown import Markdown
from deeppilot.frontends.render.transcript import Block


class Printer:
    def __init__(self) -> None:
        self.whole = False
        self._printed: set[Block] = set()
        self._announced: set[Block] = set()
        self._answers: dict[Block, tuple[Markdown, int]] = {}
        """Those that are streaming, with how many of their lines are out."""

    def news(self, block: Block, width: int) -> Iterator[Line]:
        if block.kind == "answer" and block not in self._printed:
            yield from self._answer(block, width)
        elif block.settled and block not in self._printed:
            self._printed.add(block)
            rows = FOLDED if block.kind in LABELS and not self.whole else WHOLE
            yield from draw_block(block, width, rows, tr("`deeppilot show --full` prints it whole."))
        elif block.state == "running" and block.kind == "action" and block.intent and block not in self._announced:
            self._announced.add(block)
            if block.intent.kind not in ("read", "edit"):  # It may take a while.
                yield from draw_block(block, width, FOLDED)

    def _answer(self, block: Block, width: int) -> Iterator[Line]:
        markdown, done = self._answers.pop(block, (Markdown(inner_width(block, width)), 0))
        if block.hidden:
            yield from draw_block(Block("notice", tr("The answer above is withdrawn.")), width, WHOLE) if done else ()
        elif block.settled:
            self._printed.add(block)
            yield from draw_block(block, width, WHOLE, markdown=markdown)[done:]
        else:
            markdown.draw(block.text, growing=True)
            lines = placed(block, markdown.finished) if markdown.finished else []
            self._answers[block] = markdown, len(lines)
            yield from lines[done:]
