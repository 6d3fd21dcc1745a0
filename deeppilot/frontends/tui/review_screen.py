"""The review screen's keys and mouse. `frontends/review` keeps its state, and draws it."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.containers import HorizontalGroup

from deeppilot.frontends.interactive import desktop
from deeppilot.frontends.interactive.dialogs.hints import choice_at
from deeppilot.frontends.interactive.dialogs.typing_guard import Dialog, Dialogs, Draft, Entry
from deeppilot.frontends.interactive.sent_messages import SentMessages
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.lines import Line, cells, fit
from deeppilot.frontends.review.loading import ReviewSource
from deeppilot.frontends.review.page import CHANGING_KEYS, ReviewPage
from deeppilot.frontends.review.state import Review, Verdicts
from deeppilot.frontends.tui.prompt import Prompt
from deeppilot.frontends.tui.terminal import KeyedScreen, TerminalApp
from deeppilot.frontends.tui.views import Canvas
from deeppilot.undo.operations import UndoError

_WHEEL_ROWS = 3


async def review_over(terminal: TerminalApp, dialogs: Dialogs, source: ReviewSource, review: Review) -> Verdicts:
    """Covers the app until the review is over."""
    dialog = _UnderReview("")

    def done(verdicts: Verdicts) -> None:
        terminal.pop_screen()
        dialog.finish(verdicts)

    terminal.push_screen(ReviewScreen(terminal, source, review, done))
    return await dialogs.run(dialog)


class _UnderReview(Dialog[Verdicts]):
    """Stands on top of the dialogs meanwhile, so that an approval is not armed before it can be seen."""

    def choices(self, width: int, rows: int) -> list[Line]:
        return []

    def press(self, key: str, character: str, draft: Draft) -> bool:
        return True


class ReviewScreen(KeyedScreen):
    DEFAULT_CSS = """
    ReviewScreen { overflow: hidden; }
    ReviewScreen #page { height: 1fr; }
    ReviewScreen #entry { display: none; }
    ReviewScreen #prompt, ReviewScreen #prompt:focus { padding: 0; background: $surface; scrollbar-size: 0 0; }
    """
    AUTO_FOCUS = ""

    def __init__(
        self,
        terminal: TerminalApp,
        source: ReviewSource,
        review: Review,
        done: Callable[[Verdicts], None],
    ) -> None:
        super().__init__()
        self._terminal, self._source, self._done = terminal, source, done
        self._page, self._banner = ReviewPage(review), ""
        self._canvas, self._sign = Canvas("page"), Canvas()
        self._canvas.colours = self._sign.colours = terminal.colours
        self._prompt = Prompt(SentMessages(Path(os.devnull)), self._draw_later)
        self._entry = HorizontalGroup(self._sign, self._prompt, id="entry")

    def compose(self) -> ComposeResult:
        yield from (self._canvas, self._entry)

    def on_mount(self) -> None:
        sign = f" {tr('Comment')} ❯ "
        self._sign.styles.width = cells(sign)
        self._sign.show([Line(((sign, "accent bold"),), fill="user")])
        self._draw()

    def on_resize(self) -> None:
        self._draw()

    async def press_key(self, key: str, character: str) -> None:
        self._page.remark = ""
        if self._page.is_commenting:
            await self._type_comment(key, character)
        elif not self._move(character or key):
            await self._act(character or key)
        self._draw()

    def paste(self, text: str) -> None:
        if self._page.is_commenting:
            self._prompt.type(text)

    def show_banner(self, text: str) -> None:
        if text != self._banner:
            self._banner = text
            self._draw_later()

    async def on_click(self, event: events.Click) -> None:
        lines, review = self._canvas.lines, self._page.review
        choice = choice_at(lines[event.screen_y], event.screen_x) if event.screen_y < len(lines) else ""
        kind, _, index = choice.partition(":")
        if not index:
            await self.press_key(choice, "")
        elif not self._page.is_commenting:
            if kind == "file":
                review.go_to_file(int(index))
            else:
                review.item_index = int(index)
            self._draw()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event, 1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event, -1)

    def _wheel(self, event: events.MouseEvent, direction: int) -> None:
        lines, review = self._canvas.lines, self._page.review
        if self._page.is_commenting or event.screen_y >= len(lines):
            return
        if choice_at(lines[event.screen_y], event.screen_x).startswith("file:"):
            review.go_to_file(review.file_index + direction)
        else:
            self._page.pane.scroll(direction * _WHEEL_ROWS)
        self._draw()

    def _move(self, key: str) -> bool:
        page, review = self._page, self._page.review
        match key:
            case "j" | "down" | "k" | "up":
                review.move_by_hunk(1 if key in ("j", "down") else -1)
            case "]" | "】" | "right":
                review.go_to_file(review.file_index + 1)
            case "[" | "【" | "left":
                review.go_to_file(review.file_index - 1)
            case "home" | "end":
                review.go_to_file(0 if key == "home" else len(review.files) - 1)
            case " " | "pagedown" | "pageup":
                page.pane.scroll(max(page.pane_height - 1, 1) * (-1 if key == "pageup" else 1))
            case _:
                return False
        return True

    async def _act(self, key: str) -> None:
        page, review = self._page, self._page.review
        match key:
            case _ if review.attempt and key in CHANGING_KEYS:
                page.remark = tr("This is an attempt's own diff. Take it first, or go back to your files with a.")
            case "a" | "tab" if review.attempts:
                await self._show_other(lambda: self._source.next_attempt(review))
            case "d":
                review.toggle_hunk()
            case "D":
                review.toggle_file()
            case "c":
                self._show_entry(Entry("", review.comments.get(review.item, "")))
            case "w":
                page.shows_why = not page.shows_why
            case "e":
                self.run_worker(self._open_editor())
            case "t":
                await self._show_other(lambda: self._source.next_scope(review.turn))
            case "enter":
                self._done(review.verdicts())
            case "escape" | "ctrl+c" | "ctrl+q":
                self._done(review.abandoned())
            case "q" if not (review.dropped or review.comments):
                self._done(review.abandoned())

    async def _type_comment(self, key: str, character: str) -> None:
        if key == "enter":
            self._page.review.comment(self._prompt.typed)
        if key in ("enter", "escape", "ctrl+c"):
            self._show_entry(None)
        elif key in ("ctrl+j", "shift+enter", "alt+enter"):
            self._prompt.type("\n")
        else:
            await self._prompt.press(key, character)

    def _show_entry(self, entry: Entry | None) -> None:
        self._page.is_commenting = self._entry.display = entry is not None
        self._prompt.lend(entry)
        self.set_focus(self._prompt if entry else None)

    async def _show_other(self, load: Callable[[], Awaitable[Review | None]]) -> None:
        review = self._page.review
        if review.dropped or review.comments:
            self._page.remark = tr("Finish with Enter first: your marks and comments belong to this view.")
            return
        try:
            self._page = ReviewPage(await load() or review)
        except UndoError as error:
            self._page.remark = str(error)

    async def _open_editor(self) -> None:
        review = self._page.review
        item, path = review.item, self._source.root / review.item.file.path
        try:
            if not path.is_file():
                self._page.remark = tr("There is no such file now.")
                return
            await self._terminal.lend_terminal(lambda: desktop.open_at_line(path, item.line))
            self._page = ReviewPage(review.renewed(await self._source.load(review.turn)))
        except (OSError, UndoError) as error:
            self._page.remark = str(error)
        finally:
            self._draw()

    def _draw_later(self) -> None:
        self.call_next(self._draw)

    def _draw(self) -> None:
        width, height = self._terminal.size
        entry_rows = max(self._prompt.size.height, 1) if self._page.is_commenting else 0
        banner = [Line(((f" {fit(self._banner, width - 1)}", "accent bold"),), fill="picked")] if self._banner else []
        self._canvas.paint([*banner, *self._page.rows(width, height - entry_rows - len(banner))])
