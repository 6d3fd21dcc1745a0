"""Words and figures as every front end shows them."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from itertools import zip_longest

from deeppilot.core.events import TurnEnded
from deeppilot.core.plurals import count
from deeppilot.core.values import Money

# Control codes, lone surrogates, and the marks that reorder a line or hide in it, so that a command reads as it runs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")
UNDO_VERBS = {"added": "bring back", "modified": "restore", "deleted": "remove"}
TODO_SIGNS = {"completed": "[x]", "in_progress": "[>]", "pending": "[ ]"}
_SIGNS = {"USD": "$", "CNY": "¥"}
_ENDINGS = {
    "completed": "done",
    "max_steps": "step budget spent",
    "max_tokens": "token budget spent",
    "max_cost": "money budget spent",
    "max_time": "time budget spent",
    "check_failed": "check failed",
}


def visible(text: str) -> str:
    """Outside text made safe for a terminal. Line feeds and tabs stay; other control codes become signs."""
    return _UNSAFE.sub(_sign, text)


def _sign(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "␡" if code == 0x7F else f"<U+{code:04X}>"


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(text[: limit * 4].split())
    return visible(line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…")


def backticks(text: str, least: int = 1) -> str:
    """A run of them that nothing in `text` can close."""
    return (max(re.findall("`+", text), key=len, default="") + "`").ljust(least, "`")


def columns(rows: Sequence[Sequence[str]]) -> str:
    """A plain table. An empty row is a blank line."""
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def moment(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(timestamp))


def compact_number(number: int) -> str:
    return str(number) if number < 1000 else f"{number / 1e3:.3g}k" if number < 999_500 else f"{number / 1e6:.3g}M"


def money(cost: Money, currency: str) -> str:
    if currency not in cost:
        return "cost unknown"
    return f"{_SIGNS[currency]}{cost[currency]:.{2 if cost[currency] >= 1 else 4}f}"


def turn_summary(end: TurnEnded, currency: str) -> str:
    parts = [_ENDINGS.get(end.reason, end.reason), count(end.steps, "step"), duration(end.seconds)]
    if end.steps:
        parts.append(money(end.cost, currency))
    if end.files_changed:
        parts.append(f"{count(len(end.files_changed), 'file')} changed")
    return " · ".join(parts)
