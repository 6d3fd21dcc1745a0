"""Lines printed into a terminal's own scrollback, or into a pipe."""

from __future__ import annotations

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from deeppilot.frontends.render.lines import Line
from deeppilot.frontends.render.theme import style


def print_lines(console: Console, lines: Iterable[Line]) -> None:
    rows = []
    for line in lines:
        spans = (*line.margin, *((text, f"{line.fill} {roles}") for text, roles in line.spans))
        rows.append(row := Text.assemble(*((text, style(roles, "terminal")) for text, roles in spans)))
        row.rstrip()
    if rows:
        console.print(Text("\n").join(rows), soft_wrap=True)
