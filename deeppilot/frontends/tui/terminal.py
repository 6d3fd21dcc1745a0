"""An app that always gives the terminal back, and takes its keys one at a time, in order."""

from __future__ import annotations

import asyncio
import os
import signal
from typing import Any

from textual import events, on
from textual.driver import Driver
from textual.screen import Screen
from textual.theme import Theme as TextualTheme

from deeppilot.frontends.interactive import desktop
from deeppilot.frontends.render.theme import Theme, style
from deeppilot.frontends.tui.internals import AppWithInternals
from deeppilot.frontends.tui.views import Canvas


class KeyedScreen(Screen[None], inherit_bindings=False):
    """A screen over the app's own. While it is on top it gets the keys, in the same way as the app does."""

    async def press_key(self, key: str, character: str) -> None:
        raise NotImplementedError

    def paste(self, text: str) -> None:
        pass


class TerminalApp(AppWithInternals, inherit_bindings=False):
    ALLOW_SELECT = False
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, theme: str) -> None:
        self._colourless = bool(os.environ.get("NO_COLOR"))
        super().__init__(ansi_color=self._colourless or None)
        self.looked_away = False
        self.lent_out = False
        """Another program has the terminal."""
        self.colours: Theme = "none"
        self.use_theme(theme)

    async def press_key(self, key: str, character: str) -> None:
        raise NotImplementedError

    def paste(self, text: str) -> None:
        pass

    async def serve(self) -> None:
        """Runs until it is left. A fault is raised here, once the terminal is as it was."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            loop.add_signal_handler(number, self._on_signal, number)
        await self.run_async()
        if self.failure:
            raise self.failure

    def fail(self, error: BaseException) -> None:
        self.failure = self.failure or error
        self.exit()

    def use_theme(self, theme: str) -> None:
        self.colours = "none" if self._colourless else "light" if theme == "light" else "dark"
        if self._colourless:
            self.theme = "ansi-dark"
            return
        page, accent = style("", self.colours), style("accent", self.colours)
        ink, paper, primary = (colour and colour.name for colour in (page.color, page.bgcolor, accent.color))
        colours: dict[str, Any] = {"primary": primary, "foreground": ink, "background": paper}
        self.register_theme(TextualTheme(f"deeppilot-{theme}", **colours, dark=self.colours == "dark"))
        self.theme = f"deeppilot-{theme}"
        if self.is_running:
            self.colour_canvases()

    def colour_canvases(self) -> None:
        for canvas in self.screen_stack[0].query(Canvas):
            canvas.colours = self.colours
            canvas.refresh()

    def send_codes(self, codes: str) -> None:
        if self.is_running and not self.lent_out:
            self.write_to_terminal(codes)

    def copy_to_clipboard(self, text: str) -> None:
        self.remember_copied(text)
        desktop.copy(text, self.send_codes)

    async def on_event(self, event: events.Event) -> None:
        top = self.screen_stack[-1] if self.screen_stack else None
        target = top if isinstance(top, KeyedScreen) else self
        ours = target is top or len(self.screen_stack) == 1
        if isinstance(event, events.AppBlur | events.AppFocus):
            # Textual would restyle every widget, and take the focus from the prompt.
            self.looked_away = isinstance(event, events.AppBlur)
        elif isinstance(event, events.Key) and ours and not event.is_forwarded:
            typed = event.is_printable and not {"alt", "ctrl", "super"} & {*event.key.split("+")[:-1]}
            await target.press_key(event.key, (typed and event.character) or "")
        elif isinstance(event, events.Paste) and ours and not event.is_forwarded:
            target.paste(event.text)
        else:
            await super().on_event(event)

    @on(Driver.SignalResume)
    def _repaint(self) -> None:
        self.refresh(layout=True)  # After Ctrl+Z and `fg` the screen is blank.

    def _on_signal(self, number: int) -> None:
        if not (self.lent_out and number == signal.SIGINT):
            self.exit()
