"""The full screen: it joins the controller to the layout and the keys, and decides when a frame is drawn."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult

from deeppilot.frontends.interactive import desktop
from deeppilot.frontends.interactive.controller import Controller
from deeppilot.frontends.interactive.dialogs.typing_guard import Dialogs
from deeppilot.frontends.interactive.guide import Guide
from deeppilot.frontends.interactive.pastes import would_start_command
from deeppilot.frontends.interactive.status_line import window_title
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.lines import Line
from deeppilot.frontends.render.transcript import Block
from deeppilot.frontends.tui import layout, prompt_area
from deeppilot.frontends.tui.completions import Completions
from deeppilot.frontends.tui.controls import Controls
from deeppilot.frontends.tui.key_bindings import Keymap
from deeppilot.frontends.tui.overlays import Reader
from deeppilot.frontends.tui.prompt import Prompt
from deeppilot.frontends.tui.side_panel import SidePanel
from deeppilot.frontends.tui.terminal import KeyedScreen, TerminalApp
from deeppilot.frontends.tui.viewport import Viewport
from deeppilot.session.launch import Launch

if TYPE_CHECKING:
    from deeppilot.frontends.review.loading import ReviewSource
    from deeppilot.frontends.review.state import Review, Verdicts

_ECHO_SECONDS = 0.005
_FRAME_SECONDS = 1 / 20
_ABSENT_SECONDS = 30


def run_app(launch: Launch, first_inputs: Sequence[str], guide: Guide | None = None) -> Path | None:
    """Returns the log of the session that was open at the end."""
    app = DeepPilotApp(launch, first_inputs, guide)
    asyncio.run(app.serve())
    return app.controller.view.session.path if app.controller.view else None


class DeepPilotApp(TerminalApp):
    CSS = f"""{layout.CSS}
    CommandList:nocolor > .option-list--option-highlighted {{ text-style: underline !important; }}
    SearchIcon {{ display: none; }}
    """
    AUTO_FOCUS = "#prompt"
    numbers_menus = False

    def __init__(self, launch: Launch, first_inputs: Sequence[str], guide: Guide | None = None) -> None:
        settings = launch.configuration.settings
        super().__init__(settings.theme)
        self.keymap = Keymap(settings.keys)
        self.controller: Controller = Controller(launch, self, guide)
        self.prompt: Prompt = Prompt(self.controller.sent, lambda: self.dialogs.draft_changed())
        self.dialogs: Dialogs = Dialogs(self.prompt, self._draw_soon)
        self.completions = Completions(self.controller, self.prompt)
        self.parts = layout.Layout(self.controller, self.keymap, self.prompt, self.completions)
        self.transcript, self.document = self.parts.transcript, self.parts.document
        self.controls = Controls(
            terminal=self,
            controller=self.controller,
            keymap=self.keymap,
            prompt=self.prompt,
            completions=self.completions,
            layout=self.parts,
        )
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
        return self.parts.widgets()

    def on_mount(self) -> None:
        if not self.controller.launch.log:
            self.transcript.when_empty = self._welcome
        for widget in (self.transcript, self.document):
            widget.copy, widget.open_whole, widget.changed = self.controls.copy, self.controls.read, self.draw
        self.parts.choices.clicked, self.parts.side.clicked = self._click_choice, self.controller.submit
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
        if character and not self.dialogs.top:
            # The prompt paints itself, and the letter shows sooner if the rest of the frame comes after that.
            self._next_frame = max(self._next_frame, time.monotonic() + _ECHO_SECONDS)
            self._draw_soon()
        else:
            self.draw()

    def paste(self, text: str) -> None:
        if not text:  # As some terminals paste an image.
            self.controls.paste_clipboard()
        elif self.controller.takes_paste(text) and not isinstance(self.dialogs.top, Reader):
            if not (self.prompt.entry or self.prompt.before_cursor) and would_start_command(text):
                self.prompt.type(" ")
            self.prompt.type(text)
            self.completions.update()
            self.draw()

    # What the controller needs of a front end.

    def show_session(self) -> None:
        assert self.controller.view
        more = tr("{key} or a click shows it whole.", key=self.keymap.name("whole"))
        self.transcript.viewport = Viewport(self.controller.view.transcript.blocks, more)
        self.transcript.when_empty = self._welcome
        self.parts.side_panel = SidePanel(self.controller.view)
        self.completions.update(again=True)
        self._draw_soon()

    def show(self, blocks: Sequence[Block]) -> None:
        if self.parts.side_panel:
            self.parts.side_panel.note_changes(blocks)
        self._draw_soon()

    def restore_draft(self, text: str) -> None:
        self.prompt.restore(text)
        self._draw_soon()

    def call_user(self, message: str) -> None:
        away = self.looked_away or time.monotonic() > self._last_key + _ABSENT_SECONDS
        if away and self.controller.settings.notify:
            self.send_codes(desktop.notice_codes(message))

    async def edit_text(self, text: str) -> str:
        return await self.lend_terminal(lambda: desktop.edit(text))

    async def review(self, source: ReviewSource, review: Review) -> Verdicts | None:
        from deeppilot.frontends.tui.review_screen import review_over

        return await review_over(self, self.dialogs, source, review)

    def describe_keys(self) -> list[tuple[str, str]]:
        return self.keymap.described()

    def leave(self) -> None:
        self.exit()

    # Drawing.

    def draw(self) -> None:
        """One frame."""
        if self._frame:
            self._frame.cancel()
        self._frame, started = None, time.monotonic()
        if not self.is_running:
            return
        view, dialog = self.controller.view, self.dialogs.top
        self.parts.draw(self.size.width, self.size.height, self.controls.hint)
        if view:
            self.show_title(window_title(view))
        if isinstance(self.screen, KeyedScreen):
            waits = tr("the agent is waiting for you") if self.dialogs.holds_up_agent else ""
            self.screen.show_banner(next(iter(self.controller.banner()), waits))

        # After slow frames, wait longer, so that keys get their turn. One slow frame alone was probably an import.
        earlier, self._frame_cost = self._frame_cost, time.monotonic() - started
        self._next_frame = started + max(_FRAME_SECONDS, 3 * min(earlier, self._frame_cost))
        if view and view.activity and not dialog:
            self._frame = asyncio.get_running_loop().call_later(1 - (started - view.busy_since) % 1, self.draw)

    def _welcome(self, width: int) -> list[Line]:
        return prompt_area.welcome(self.controller.launch.workspace.root, self.keymap, width)

    def _click_choice(self, choice: str) -> None:
        self.dialogs.click(choice)
        self.draw()

    def _draw_soon(self) -> None:
        loop = asyncio.get_running_loop()
        when = loop.time() + max(self._next_frame - time.monotonic(), 0)
        if not self._frame or self._frame.when() > when + _FRAME_SECONDS:
            if self._frame:
                self._frame.cancel()
            self._frame = loop.call_at(when, self.draw)
