"""The full-screen app, on Textual. Importing this package first adjusts Textual to our needs."""

from __future__ import annotations

import codecs
import os
import sys
from functools import partial
from types import SimpleNamespace


def _adjust_textual() -> None:
    # A frame is drawn at the next tick after a change, so quicker ticks only shorten the wait for a key's echo.
    wanted = {"TEXTUAL_FPS": "500", "ESCDELAY": "50"}
    # With the Kitty keyboard protocol, iTerm2 loses an input method's text.
    if os.environ.get("LC_TERMINAL") == "iTerm2" or os.environ.get("TERM_PROGRAM") == "iTerm.app":
        wanted["TEXTUAL_DISABLE_KITTY_KEY"] = "1"
    # Textual reads these as it is imported. The agent's commands must not inherit them.
    added = {name: value for name, value in wanted.items() if name not in os.environ}
    os.environ.update(added)
    try:
        from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
        from textual.drivers import linux_driver
    finally:
        for name in added:
            del os.environ[name]

    # Else Alt+Enter would arrive as Enter, and send the draft; and a byte that is not UTF-8 would end the app.
    names = {"\x1b\r": "alt+enter", "\x1b[27;2;13~": "shift+enter"}
    ANSI_SEQUENCES_KEYS.update({codes: (SimpleNamespace(value=key),) for codes, key in names.items()})  # type: ignore[attr-defined]
    vars(linux_driver)["getincrementaldecoder"] = lambda name: partial(codecs.getincrementaldecoder(name), "replace")
    # While a thread imports the SDK or takes a checkpoint, this is how long a key waits for the interpreter, each time.
    sys.setswitchinterval(0.0005)


_adjust_textual()
