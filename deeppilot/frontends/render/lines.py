"""Lines of spans, measured in terminal cells. Text here is never markup, and `wrap` makes control codes visible."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rich.cells import cell_len, get_character_cell_size

from deeppilot.frontends.language import tr, worded
from deeppilot.frontends.render.text import visible

Span = tuple[str, str]
"""Text, and its roles with spaces between them. A theme gives each role a style."""

_TAB = ("    ", "tab")
_NEVER_FIRST = "，。、；：？！）》”"
_NEVER_LAST = "（《“"


class Line(NamedTuple):
    spans: tuple[Span, ...] = ()
    margin: tuple[Span, ...] = ()
    """Drawn before the spans, and never copied."""
    fill: str = ""
    """The role that the spans, and the rest of the row, are drawn on."""
    wrapped: bool = False
    """It continues the line before."""
    toggles: bool = False
    """A click on it opens or closes its panel."""

    @property
    def text(self) -> str:
        return text_of(self.spans)

    def indented(self, *margin: Span) -> Line:
        return Line(self.spans, margin + self.margin, self.fill, self.wrapped, self.toggles)

    def shaded(self, role: str) -> Line:
        """On that background, margin and all, wherever it has none of its own."""
        margin = tuple((text, f"{role} {roles}") for text, roles in self.margin)
        return Line(self.spans, margin, f"{role} {self.fill}".strip(), self.wrapped, self.toggles)


def text_of(spans: Iterable[Span]) -> str:
    return "".join(text for text, _ in spans)


def source_of(spans: Iterable[Span]) -> str:
    """The text, with its tabs back."""
    return "".join("\t" if roles.startswith("tab") else text for text, roles in spans)


def cells(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def reach(text: str, start: int, width: int) -> int:
    """The end of the longest piece from `start` that fits in `width` cells."""
    if text[start : start + width + 1].isascii():
        return min(start + width, len(text))
    end, used, limit = start, 0, min(len(text), start + width * 8)
    while end < limit and (used := used + get_character_cell_size(text[end])) <= width:
        end += 1
    # Some emoji are wider than the sum of their parts.
    while end > start and cell_len(text[start:end]) > width:
        end -= 1
    return end


def fit(text: str, width: int) -> str:
    return text if reach(text, 0, max(width, 0)) == len(text) else text[: reach(text, 0, max(width - 1, 0))] + "…"


def fit_spans(spans: Iterable[Span], width: int) -> list[Span]:
    """As `fit`, and with control codes made visible."""
    safe = list(_safe((worded(text).replace("\n", "␊"), roles) for text, roles in spans))
    whole = text_of(safe)
    if fit(whole, width) == whole:
        return safe
    return [*next(cut(safe, [reach(whole, 0, max(width - 1, 0))])), ("…", "dim")]


def capped(lines: Iterable[Line], rows: int, more: str) -> list[Line]:
    """The first rows, and one that says so if there are more. `more` says how to see them."""
    shown = list(islice(lines, rows + 2))
    if len(shown) <= rows + 1:
        return shown
    return [*shown[:rows], Line(((f"{tr('… there is more.')} {more}".rstrip(), "aside more faint"),))]


def spread(left: Sequence[Span], right: Sequence[Span], width: int, filler: Span = (" ", "")) -> Line:
    """One row with a part at each end. The right one is dropped where both do not fit."""
    gap = width - cells(text_of(left)) - cells(text_of(right))
    if gap < 1:
        right, gap = (), width - cells(text_of(left))
    return Line((*left, (filler[0] * gap, filler[1]), *right))


def mark(spans: Iterable[Span], ranges: Sequence[tuple[int, int]], role: str) -> tuple[Span, ...]:
    """Adds a role to the characters in each range."""
    marked = tuple(spans)
    for start, end in ranges:
        before, inside, after = cut(marked, (start, end, len(text_of(marked))))
        marked = (*before, *((text, f"{roles} {role}") for text, roles in inside), *after)
    return marked


def cut(spans: Iterable[Span], ends: Iterable[int]) -> Iterator[tuple[Span, ...]]:
    """The pieces up to each of these rising offsets."""
    remaining = iter(spans)
    text, roles, used, position = "", "", 0, 0
    for end in ends:
        piece = []
        while position < end:
            if used == len(text):
                if (span := next(remaining, None)) is None:
                    break
                (text, roles), used = span, 0
                continue
            part = text[used : used + end - position]
            piece.append((part, roles))
            used, position = used + len(part), position + len(part)
        yield tuple(piece)


def split_lines(spans: Iterable[Span]) -> Iterator[list[Span]]:
    line: list[Span] = []
    for text, roles in spans:
        for number, part in enumerate(worded(text).split("\n")):
            if number:
                yield line
                line = []
            if part:
                line.append((part, roles))
    yield line


def wrap(spans: Iterable[Span], width: int, fill: str = "") -> Iterator[Line]:
    """Lazily, so that the first rows of a huge text cost little. No character is dropped, not even a space."""
    for line in split_lines(spans):
        safe = list(_safe(line))
        for number, row in enumerate(cut(safe, _row_ends(text_of(safe), max(width, 2)))):
            yield Line(row, (), fill, number > 0)


def hang(lines: Iterable[Line], first: Span, rest: Span | None = None) -> Iterator[Line]:
    """Puts `first` before the first line, and `rest`, or as much space, before the others."""
    rest = rest or (" " * cells(first[0]), "")
    for number, line in enumerate(lines):
        yield line.indented(rest if number else first)


def _safe(spans: Iterable[Span]) -> Iterator[Span]:
    for text, roles in spans:
        for number, part in enumerate(visible(text).split("\t")):
            if number:
                yield _TAB[0], f"{_TAB[1]} {roles}"
            yield part, roles


def _row_ends(text: str, width: int) -> Iterator[int]:
    start = 0
    while (end := max(reach(text, start, width), start + 1)) < len(text):
        if text[end] == " ":
            end += 1  # It hangs over the edge, unseen.
        elif not _is_wide(text[end]):
            space = text.rfind(" ", start + 1, end) + 1
            word = text[space or start : end]
            after_wide = (n for n in range(end, space or start, -1) if _is_wide(text[n - 1]))
            end = (0 if word.isascii() else next(after_wide, 0)) or space or end
        if start + 2 < end < len(text) and (text[end] in _NEVER_FIRST or text[end - 1] in _NEVER_LAST):
            end = _before_last_word(text, start, end)
        if end == len(text):
            break
        yield (start := end)
    yield len(text)


def _before_last_word(text: str, start: int, end: int) -> int:
    """Chinese punctuation stays with the character, or the Latin word, that it follows or opens."""
    for before in range(end - 1, max(start, end - 20), -1):
        can_break = _is_wide(text[before]) or _is_wide(text[before - 1]) or text[before - 1] == " "
        if can_break and text[before] not in _NEVER_FIRST and text[before - 1] not in _NEVER_LAST:
            return before
    return end


def _is_wide(character: str) -> bool:
    """Chinese and Japanese have no spaces, and may break anywhere."""
    return get_character_cell_size(character) == 2
