"""An app that always gives the terminal back, and takes its keys one at a time, in order."""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Callable
from typing import TypeVar

from rich.color import Color
from textual import events, on
from textual.driver import Driver
from textual.screen import Screen
from textual.theme import Theme as TextualTheme

from deeppilot.frontends.interactive import desktop
from deeppilot.frontends.interactive.raw_input import ASK_BACKGROUND, RawInput
from deeppilot.frontends.render.theme import Theme, style
from deeppilot.frontends.tui.internals import AppWithInternals, filter_input
from deeppilot.frontends.tui.views import Canvas

T = TypeVar("T")
_FIRST_GREY = 232


class KeyedScreen(Screen[None], inherit_bindings=False):
    """A screen over the app's own. While it is on top it gets the keys, in the same way as the app does."""

    async def press_key(self, key: str, character: str) -> None:
        raise NotImplementedError

    def paste(self, text: str) -> None:
        pass

    def show_banner(self, text: str) -> None:
        """What the user must not miss of the screen beneath."""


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
        self._wanted_theme = theme
        # Some terminals name their background here. Most answer a question instead, a moment after the start.
        self._terminal_is_light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
        self._title = desktop.WindowTitle(self.send_codes)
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
        filter_input(RawInput(lambda is_light: loop.call_soon_threadsafe(self._on_background, is_light)))
        try:
            await self.run_async()
        finally:
            self._title.put_back()
        if self.failure:
            raise self.failure

    def fail(self, error: BaseException) -> None:
        self.failure = self.failure or error
        self.exit()

    def use_theme(self, theme: str) -> None:
        self._wanted_theme = theme
        self._ask_background()
        self._colour_screen()

    def colour_canvases(self) -> None:
        for canvas in (canvas for screen in self.screen_stack for canvas in screen.query(Canvas)):
            canvas.colours = self.colours
            canvas.refresh()

    def send_codes(self, codes: str) -> None:
        if self.is_running and not self.lent_out:
            self.write_to_terminal(codes)

    def show_title(self, title: str) -> None:
        if not self.lent_out:
            self._title.show(title)

    async def lend_terminal(self, program: Callable[[], T]) -> T:
        """Runs it in a thread, with the terminal as it was. The turn goes on meanwhile, unseen."""
        with self.suspend(), self.batch_update():
            self.lent_out = True
            # An error must not pass through `suspend`, which would then not take the terminal back.
            running = asyncio.ensure_future(asyncio.to_thread(program))
            await asyncio.wait([running])
            self.lent_out = False
        return running.result()

    def copy_to_clipboard(self, text: str) -> None:
        self.remember_copied(text)
        desktop.copy(text, self.send_codes)

    async def on_event(self, event: events.Event) -> None:
        top = self.screen_stack[-1] if self.screen_stack else None
        target = top if isinstance(top, KeyedScreen) else self
        ours = target is top or len(self.screen_stack) == 1
        if isinstance(event, events.AppBlur | events.AppFocus):
            # Textual would restyle every widget, and take the focus from the prompt.
            was_away, self.looked_away = self.looked_away, isinstance(event, events.AppBlur)
            if was_away and not self.looked_away:  # The system may have gone dark or light meanwhile.
                self._ask_background()
        elif isinstance(event, events.Compose):
            self._ask_background()
            await super().on_event(event)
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

    def _ask_background(self) -> None:
        if self._wanted_theme == "auto" and not self._colourless:
            self.send_codes(ASK_BACKGROUND)

    def _on_background(self, is_light: bool) -> None:
        if is_light != self._terminal_is_light:
            self._terminal_is_light = is_light
            self._colour_screen()

    def _colour_screen(self) -> None:
        is_light = self._terminal_is_light if self._wanted_theme == "auto" else self._wanted_theme == "light"
        if self._colourless or self.console.color_system == "standard":
            self.colours = "none" if self._colourless else "terminal"
            self.ansi_color, self.theme = True, "ansi-light" if is_light else "ansi-dark"
        else:
            if self.console.color_system == "256":
                self.colours = "light-256" if is_light else "dark-256"
            else:
                self.colours = "light" if is_light else "dark"
            self.register_theme(_textual_theme(self.colours, is_light))
            self.theme = f"deeppilot-{self.colours}"
        if self.is_running:
            self.colour_canvases()

    def _on_signal(self, number: int) -> None:
        if not (self.lent_out and number == signal.SIGINT):
            self.exit()


def _textual_theme(theme: Theme, is_light: bool) -> TextualTheme:
    """For the two parts that Textual draws itself: the prompt and the command palette."""
    return TextualTheme(
        f"deeppilot-{theme}",
        primary=_as_hex(style("accent", theme).color),
        foreground=_as_hex(style("", theme).color),
        background=_as_hex(style("", theme).bgcolor),
        surface=_as_hex(style("user", theme).bgcolor),
        dark=not is_light,
    )


def _as_hex(colour: Color | None) -> str:
    assert colour
    if colour.number is None or colour.number < _FIRST_GREY:
        return colour.get_truecolor().hex
    # Rich spaces the greys evenly when it turns them back into numbers, which terminals do not.
    level = round((colour.number - _FIRST_GREY + 1) * 255 / 25)
    return f"#{level:02x}{level:02x}{level:02x}"
