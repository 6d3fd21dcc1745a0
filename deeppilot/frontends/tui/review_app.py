"""`deeppilot diff` on a terminal: the review screen by itself."""

from __future__ import annotations

import asyncio

from deeppilot.frontends.review.loading import ReviewSource
from deeppilot.frontends.review.state import Review, Verdicts
from deeppilot.frontends.tui.review_screen import ReviewScreen
from deeppilot.frontends.tui.terminal import TerminalApp


def run_review(source: ReviewSource, review: Review, theme: str) -> Verdicts | None:
    app = _ReviewApp(source, review, theme)
    asyncio.run(app.serve())
    return app.verdicts


class _ReviewApp(TerminalApp):
    def __init__(self, source: ReviewSource, review: Review, theme: str) -> None:
        super().__init__(theme)
        self.verdicts: Verdicts | None = None
        self._source, self._review = source, review

    def on_mount(self) -> None:
        self.push_screen(ReviewScreen(self, self._source, self._review, self._leave))

    async def press_key(self, key: str, character: str) -> None:
        """The review screen has the keys from the first frame on."""

    def _leave(self, verdicts: Verdicts | None) -> None:
        self.verdicts = verdicts
        self.exit()
