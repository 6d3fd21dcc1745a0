"""The lines round the prompt: the to-do list, waiting messages, completions, what is going on, and the welcome."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.render.lines import Line, Span, cells, fit, spread, text_of, wrap
from deeppilot.frontends.render.text import TODO_SIGNS, duration, one_line
from deeppilot.frontends.tui.keys import Keymap
from deeppilot.version import __version__

_MOST_ROWS = 6
_TODO_ROLES = {"completed": "dim", "in_progress": "bold", "pending": ""}
_THINGS_TO_TRY = (
    ("fix the failing test", "it looks, edits and runs, and asks you first"),
    ("explain @README.md", "@ attaches a file"),
    ("!git status", "! runs a command and shares its output"),
    ("/init", "drafts an AGENTS.md; / lists all commands"),
    ("/undo", "puts files back, also after a command"),
)


def welcome(root: Path, keys: Keymap, width: int) -> list[Line]:
    place = fit(f" {__version__} in {one_line(str(root))}", width - 14)
    spans = [("\nDeepPilot", "accent bold"), (f"{place}\n\n", "dim")]
    spans += [("Things to try\n", "bold")]
    for example, effect in _THINGS_TO_TRY:
        spans += [(f"  {example:<24}", "literal"), (f"{effect}\n", "dim")]
    spans += [(f"\n{keys.name('mode')} changes the mode. {keys.name('help')} lists the keys.", "dim")]
    return [line.indented(("    ", "")) for line in wrap(spans, width - 5)]


def todos(view: SessionView, width: int, rows: int) -> list[Line]:
    """Round the item in hand, until all are done. Between turns one row is enough."""
    items = view.session.todos
    open_items = [number for number, item in enumerate(items) if item.status != "completed"]
    if not open_items:
        return []
    rows = min(rows, _MOST_ROWS) if view.activity else 1
    first = max(min(open_items[0] - (rows > 2), len(items) - rows), 0)
    lines = [
        Line(((fit(f"    {TODO_SIGNS[item.status]} {one_line(item.content)}", width - 1), _TODO_ROLES[item.status]),))
        for item in items[first : first + rows]
    ]
    return [rule([(f"To do · {len(items) - len(open_items)} of {len(items)} done", "dim")], "", width), *lines]


def waiting(view: SessionView, width: int) -> list[Line]:
    hint = [("waiting · Up takes back ", "dim")]
    texts = [fit(one_line(text), width - 32) for text in view.waiting[-3:]]
    return [spread([("    ❯ ", "accent"), (text, "")], hint, width) for text in texts]


def activity(view: SessionView, keys: Keymap) -> list[Span]:
    if not view.activity:
        return []
    seconds = int(time.monotonic() - view.busy_since)
    elapsed = duration(seconds).replace(".0", "")
    return [(one_line(view.activity), "accent"), (f" · {elapsed} · {keys.name('interrupt')} interrupts", "dim")]


def rule(left: Sequence[Span], right: str, width: int, role: str = "rule") -> Line:
    """A line across the screen, with words set into it."""
    ending = [(f" {right} ", "dim"), ("─", role)] if right else []
    room, start = width - cells(text_of(ending)) - 5, [("──", role)]
    for text, roles in [(" ", ""), *left] if left else ():
        start.append((piece := fit(text, room) if room > 0 else "", roles))
        room -= cells(piece)
    return spread([*start, (" " if left else "", "")], ending, width, ("─", role))
