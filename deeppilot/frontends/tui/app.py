"""The full screen: the transcript, then whatever is being asked, then the prompt and the status line."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textual.app import ComposeResult
from textual.containers import HorizontalGroup

from deeppilot.frontends.interactive import desktop
from deeppilot.frontends.interactive.controller import Controller
from deeppilot.frontends.interactive.dialogs.stack import Dialog, Dialogs
from deeppilot.frontends.interactive.status_line import status
from deeppilot.frontends.render.lines import Line, spread
from deeppilot.frontends.render.transcript import Block
from deeppilot.frontends.tui import prompt_area
from deeppilot.frontends.tui.completions import Completions
from deeppilot.frontends.tui.controls import Controls
from deeppilot.frontends.tui.keys import Keymap
from deeppilot.frontends.tui.overlays import Reader
from deeppilot.frontends.tui.prompt import Prompt
from deeppilot.frontends.tui.terminal import TerminalApp
from deeppilot.frontends.tui.viewport import Viewport
from deeppilot.frontends.tui.views import Canvas, ViewportWidget
from deeppilot.session.launch import Launch

_FRAME_SECONDS = 1 / 20
_ABSENT_SECONDS = 30
_LEAST_TRANSCRIPT_ROWS = 4


def run_app(launch: Launch, first_inputs: Sequence[str]) -> Path | None:
    """Returns the log of the session that was open at the end."""
    app = DeepPilotApp(launch, first_inputs)
    asyncio.run(app.serve())
    return app.controller.view.session.path if app.controller.view else None


class DeepPilotApp(TerminalApp):
    CSS = """
    Screen { overflow: hidden; }
    #transcript { height: 1fr; }
    CommandList:nocolor > .option-list--option-highlighted { text-style: underline !important; }
    SearchIcon { display: none; }
    #sign { width: 2; height: 100%; }
    #prompt, #prompt:focus { height: 1; padding: 0; background: $background; scrollbar-size: 0 0; }
    """
    AUTO_FOCUS = "#prompt"
    numbers_menus = False

    def __init__(self, launch: Launch, first_inputs: Sequence[str]) -> None:
        settings = launch.configuration.settings
        super().__init__(settings.theme)
        self.keymap = Keymap(settings.keys)
        self.controller: Controller = Controller(launch, self)
        self.prompt: Prompt = Prompt(self.controller.sent, lambda: self.dialogs.draft_changed())
        self.dialogs: Dialogs = Dialogs(self.prompt, self._draw_soon)
        self.transcript, self.document = (
            ViewportWidget(Viewport([]), "transcript"),
            ViewportWidget(Viewport([]), "document"),
        )
        self.completions = Completions(self.controller, self.prompt)
        self.controls = Controls(
            terminal=self,
            controller=self.controller,
            keymap=self.keymap,
            prompt=self.prompt,
            completions=self.completions,
            transcript=self.transcript,
            document=self.document,
        )
        self._above, self._below, self._sign, self._status = Canvas(), Canvas(), Canvas("sign"), Canvas()
        self._first_inputs = first_inputs
        self._starting: asyncio.Task[None] | None = None
        self._frame: asyncio.TimerHandle | None = None
        self._next_frame = self._last_key = time.monotonic()
        self._frame_cost = 0.0

    async def serve(self) -> None:
        try:
            await super().serve()
        finally:
            if self._starting:
                self._starting.cancel()
            await self.controller.close()

    def compose(self) -> ComposeResult:
        yield from (self.transcript, self._above, self.document, self._below)
        yield HorizontalGroup(self._sign, self.prompt)
        yield self._status

    def on_mount(self) -> None:
        if not self.controller.launch.log:
            self.transcript.when_empty = self._welcome
        for widget in (self.transcript, self.document):
            widget.copy, widget.open_whole, widget.changed = self.controls.copy, self.controls.read, self.draw
        self.colour_canvases()
        self.draw()
        # The session opens only once the prompt is there to type in.
        self.call_after_refresh(self._start)

    def _start(self) -> None:
        def check(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        self._starting = asyncio.create_task(self.controller.start(self._first_inputs))
        self._starting.add_done_callback(check)

    async def press_key(self, key: str, character: str) -> None:
        self._last_key, self.looked_away = time.monotonic(), False
        self.transcript.clear_selection()
        await self.controls.press(key, character)
        self.draw()

    def paste(self, text: str) -> None:
        if self.controller.takes_paste(text) and not isinstance(self.dialogs.top, Reader):
            self.prompt.type(text)
            self.completions.update()
            self.draw()

    # What the controller needs of a front end.

    def show_session(self) -> None:
        assert self.controller.view
        more = f"{self.keymap.name('whole')} or a click shows it whole."
        self.transcript.viewport = Viewport(self.controller.view.transcript.blocks, more)
        self.transcript.when_empty = self._welcome
        self.completions.update(again=True)
        self._draw_soon()

    def show(self, blocks: Sequence[Block]) -> None:
        self._draw_soon()

    def restore_draft(self, text: str) -> None:
        self.prompt.restore(text)
        self._draw_soon()

    def call_user(self, message: str) -> None:
        away = self.looked_away or time.monotonic() > self._last_key + _ABSENT_SECONDS
        if away and self.controller.settings.notify:
            self.send_codes(desktop.notice_codes(message))

    def describe_keys(self) -> list[tuple[str, str]]:
        return self.keymap.described()

    def leave(self) -> None:
        self.exit()

    # Drawing.

    def draw(self) -> None:
        """One frame. Its cost depends on what is in sight, and each widget repaints only the rows that changed."""
        if self._frame:
            self._frame.cancel()
        self._frame, started = None, time.monotonic()
        if not self.is_running:
            return
        width, dialog, prompt = self.size.width, self.dialogs.top, self.prompt
        completions = self.completions.lines(width)
        view = self.controller.view
        above = prompt_area.todos(view, width, self.size.height // 8 or 1) if view and not dialog else []
        above += prompt_area.waiting(view, width) if view else []
        if dialog:
            self._draw_dialog(dialog, above, completions)
        else:
            self._show_document(None, 0)
            further = "" if self.transcript.viewport.following else f"↓ more below · {self.keymap.name('bottom')}"
            activity = prompt_area.activity(view, self.keymap) if view else []
            self._above.show(above)
            self._below.show([*completions, prompt_area.rule(activity, self.controls.hint or further, width)])
        sign = f"{prompt.entry.label} ❯ " if prompt.entry else "❯ "
        if self._sign.lines != (lines := [Line(((sign, "accent bold"),))]):
            self._sign.styles.width = len(sign)
            self._sign.paint(lines)
        help_key = [(f"{self.keymap.name('help')} help ", "dim")]
        self._status.show([spread(status(view, width), help_key, width)])
        self.transcript.draw()

        # After slow frames, wait longer, so that keys get their turn. One slow frame alone was probably an import.
        earlier, self._frame_cost = self._frame_cost, time.monotonic() - started
        self._next_frame = started + max(_FRAME_SECONDS, 3 * min(earlier, self._frame_cost))
        if view and view.activity and not dialog:
            self._frame = asyncio.get_running_loop().call_later(1 - (started - view.busy_since) % 1, self.draw)

    def _welcome(self, width: int) -> list[Line]:
        return prompt_area.welcome(self.controller.launch.workspace.root, self.keymap, width)

    def _draw_dialog(self, dialog: Dialog[Any], above: list[Line], completions: list[Line]) -> None:
        width, height = self.size
        choices = [line.indented((" ", "")) for line in dialog.choices(width - 2, max(height // 3, 3))]
        beneath = "the agent is waiting for you" if self.dialogs.holds_up_agent and not dialog.unasked else ""
        below = [*choices, *completions, prompt_area.rule([], self.controls.hint or beneath, width)]
        # The transcript, the title and the status line each keep a row. In a tiny window the keys stay in sight.
        room = height - len(above) - self.prompt.size.height - 3
        below = below[-max(room - 1, 2) :]
        room -= len(below)
        kept = 0 if isinstance(dialog, Reader) else max(_LEAST_TRANSCRIPT_ROWS, height // 4)
        place = self._show_document(dialog.document(), max(room - kept, min(room, 3), 1))
        role = "warning" if dialog.unasked else "accent"
        self._above.show([*above, prompt_area.rule([(dialog.title, f"{role} bold")], place, width, role)])
        self._below.show(below)

    def _show_document(self, block: Block | None, most_rows: int) -> str:
        """Returns which of its lines are in sight, if not all are."""
        if self.document.viewport.blocks != (blocks := [block] if block else []):
            self.document.viewport = Viewport(blocks, document=True)
            self.document.clear_selection()
        viewport = self.document.viewport
        viewport.width = self.size.width
        total = len(viewport.lines(block)) if block else 0
        viewport.height = min(total, most_rows)
        self.document.set_height(viewport.height)
        self.document.draw(self.size.width, viewport.height)
        if total <= most_rows:
            return ""
        rows = viewport.rows()
        return (
            f"lines {rows[0].place.line + 1}–{rows[-1].place.line + 1} of {total:,} · {self.keymap.name('page_down')}"
        )

    def _draw_soon(self) -> None:
        loop = asyncio.get_running_loop()
        when = loop.time() + max(self._next_frame - time.monotonic(), 0)
        if not self._frame or self._frame.when() > when + _FRAME_SECONDS:
            if self._frame:
                self._frame.cancel()
            self._frame = loop.call_at(when, self.draw)
