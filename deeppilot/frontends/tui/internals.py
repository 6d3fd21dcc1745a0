"""All our uses of Textual's private names. pyproject.toml admits only the minor version that they were tested with."""

from __future__ import annotations

from collections.abc import Callable
from encodings import utf_8
from functools import partial
from types import SimpleNamespace
from typing import Any

from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual.app import App
from textual.drivers import linux_driver


def adjust_input() -> None:
    # Without these, Alt+Enter would arrive as Enter, and send the draft.
    keys = {"\x1b\r": "alt+enter", "\x1b[27;2;13~": "shift+enter"}
    ANSI_SEQUENCES_KEYS.update({codes: (SimpleNamespace(value=key),) for codes, key in keys.items()})  # type: ignore[attr-defined]


def filter_input(mend: Callable[[str], str]) -> None:
    """Passes the text of each read from the terminal through `mend`, in the thread that reads it."""

    class Decoder(utf_8.IncrementalDecoder):
        def decode(self, input: Any, final: bool = False) -> str:
            return mend(super().decode(input, final))

    # Without "replace", a byte that is not UTF-8 would end the app.
    vars(linux_driver)["getincrementaldecoder"] = lambda name: partial(Decoder, "replace")


class AppWithInternals(App[None], inherit_bindings=False):
    failure: BaseException | None = None
    """The first error that nothing handled."""

    def write_to_terminal(self, codes: str) -> None:
        if self._driver:
            self._driver.write(codes)

    def remember_copied(self, text: str) -> None:
        """So that the prompt's own paste key finds it."""
        self._clipboard = text

    def _handle_exception(self, error: Exception) -> None:
        # Textual would print a traceback with every local variable, and so perhaps a key.
        self.failure = self.failure or error
        self._close_messages_no_wait()
