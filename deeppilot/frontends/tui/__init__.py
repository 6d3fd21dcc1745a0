"""The full-screen app, on Textual. Importing this package first adjusts Textual to our needs."""

from __future__ import annotations

import os
import sys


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
        from deeppilot.frontends.tui.internals import adjust_input
    finally:
        for name in added:
            del os.environ[name]
    adjust_input()
    # While a thread imports the SDK or takes a checkpoint, this is how long a key waits for the interpreter, each time.
    sys.setswitchinterval(0.0005)


_adjust_textual()
