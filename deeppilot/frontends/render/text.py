"""Words and figures as every front end shows them."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from itertools import zip_longest

from deeppilot.core.events import TurnEnded
from deeppilot.core.values import Money
from deeppilot.frontends.language import tr, tr_count, translatable, worded

# Control codes, lone surrogates, and the marks that reorder a line or hide in it, so that a command reads as it runs.
# The two joiners stay, since emoji and several scripts need them.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u2064\u2066-\u206f"
    "\ud800-\udfff\ufeff\ufff9-\ufffb\U000e0000-\U000e007f]"
)
TODO_SIGNS = {"completed": "[x]", "in_progress": "[>]", "pending": "[ ]"}
_SIGNS = {"USD": "$", "CNY": "¥"}
_ENDINGS = {
    "completed": translatable("done"),
    "max_steps": translatable("step budget spent"),
    "max_tokens": translatable("token budget spent"),
    "max_cost": translatable("money budget spent"),
    "max_time": translatable("time budget spent"),
    "check_failed": translatable("check failed"),
    "stuck": translatable("stuck"),
    "interrupted": translatable("interrupted"),
    "error": translatable("error"),
}


def visible(text: str) -> str:
    """Outside text made safe for a terminal. Line feeds and tabs stay; other control codes become signs."""
    return _UNSAFE.sub(_sign, worded(text))


def _sign(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code < 0x20:
        return chr(0x2400 + code)
    return "␡" if code == 0x7F else f"<U+{code:04X}>"


def one_line(text: str, limit: int = 200) -> str:
    text = worded(text)
    line = " ".join(text[: limit * 4].split())
    return visible(line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…")


def backticks(text: str, least: int = 1) -> str:
    """A run of them that nothing in `text` can close."""
    return (max(re.findall("`+", text), key=len, default="") + "`").ljust(least, "`")


def columns(rows: Sequence[Sequence[str]]) -> str:
    """A plain table. An empty row is a blank line."""
    rows = [[worded(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip_longest(*rows, fillvalue="")]
    return "\n".join("  ".join(map(padded, row, widths)).rstrip() for row in rows)


def padded(text: str, width: int) -> str:
    """As `str.ljust`, but in a terminal's cells, of which a Chinese character takes two."""
    return text + " " * (width - _width(text))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # Headless runs seldom need it.

    return cell_len(text)


def duration(seconds: float) -> str:
    if seconds < 60:
        return tr("{seconds} s", seconds=f"{seconds:.1f}")
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return tr("{minutes} min {seconds} s", minutes=minutes, seconds=rest)
    return tr("{hours} h {minutes} min", hours=minutes // 60, minutes=minutes % 60)


def moment(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(timestamp))


def compact_number(number: int) -> str:
    if number < 1000:
        return str(number)
    return f"{number / 1e3:.3g}k" if number < 999_500 else f"{number / 1e6:.3g}M"


def money(cost: Money, currency: str) -> str:
    if currency not in cost:
        return tr("cost unknown")
    return f"{_SIGNS[currency]}{cost[currency]:.{2 if cost[currency] >= 1 else 4}f}"


def turn_summary(end: TurnEnded, currency: str) -> str:
    ending = tr(_ENDINGS[end.reason]) if end.reason in _ENDINGS else end.reason
    parts = [ending, tr_count("{count} step", "{count} steps", end.steps), duration(end.seconds)]
    if end.steps:
        parts.append(money(end.cost, currency))
    if end.files_changed:
        parts.append(files_changed(len(end.files_changed)))
    return " · ".join(parts)


def files_changed(count: int) -> str:
    return tr_count("{count} file changed", "{count} files changed", count)
