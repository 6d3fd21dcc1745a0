"""The row of keys beneath a dialog, and the marks by which a click finds what it landed on."""

from __future__ import annotations

from collections.abc import Iterable

from deeppilot.frontends.render.lines import Line, Span, cells, text_of, wrap

_CLICK = "click:"


def key_hints(pairs: Iterable[tuple[str, str]]) -> list[Span]:
    """Each pair is a key's name and what it does."""
    spans: list[Span] = []
    for key, words in pairs:
        spans += [(" · ", "dim"), (key, "accent bold"), (f" {words}", "dim")]
    return spans[1:]


def clickable(choice: str) -> str:
    """A role that changes no colour. A click on a span that has it calls `Dialog.choose(choice)`."""
    return _CLICK + choice


def choice_at(line: Line, column: int) -> str:
    """What a click there chooses, or ""."""
    roles = ""
    for text, span_roles in (*line.margin, *line.spans):
        if 0 <= column < cells(text):
            roles = span_roles
        column -= cells(text)
    marks = (role for role in f"{roles} {line.fill}".split() if role.startswith(_CLICK))
    return next(marks, "").removeprefix(_CLICK)


def packed(groups: Iterable[list[Span]], width: int) -> list[Line]:
    """Side by side, in as few rows as they fit in whole. Each starts with a space, which may hang in the margin."""
    rows: list[list[Span]] = [[]]
    for group in groups:
        if rows[-1] and cells(text_of((*rows[-1], *group))) > width:
            rows.append([])
        rows[-1] += [(" ", ""), *group] if rows[-1] else group
    return [line.indented(row[0]) for row in rows for line in wrap(row[1:], width)]
