"""A unified diff with line numbers, syntax colours and its changed words marked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate

from deeppilot.frontends.render.code import highlight, language_of
from deeppilot.frontends.render.lines import Line, Span, hang, mark, split_lines, wrap

Ranges = list[tuple[int, int]]

_HUNK = re.compile(r"^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@\n", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z0-9_]+|\s+|.")
_LONGEST_COMPARED = 400
_KINDS = {"+": ("added", "good"), "-": ("removed", "bad")}


def draw_diff(diff: str, path: str, width: int) -> Iterator[Line]:
    remark, *parts = _HUNK.split(diff)
    if remark:
        yield from wrap([(remark.rstrip("\n"), "dim")], width)
    hunks = [(int(parts[n]), int(parts[n + 1]), parts[n + 2].removesuffix("\n")) for n in range(0, len(parts), 3)]
    digits = max((len(str(max(old, new) + body.count("\n"))) for old, new, body in hunks), default=0)
    for number, (old, new, body) in enumerate(hunks):
        if number:
            yield Line(margin=(("⋮".rjust(digits), "dim"),))
        yield from _hunk(old, new, body.split("\n"), language_of(path), digits, width)


def _hunk(old: int, new: int, lines: list[str], language: str, digits: int, width: int) -> Iterator[Line]:
    # Each side is coloured as a whole, as a string or a comment can span lines.
    before, after = (
        split_lines(highlight("\n".join(line[1:] for line in lines if line[:1] in (" ", sign)), language))
        for sign in "-+"
    )
    partners = _partners(lines)
    for index, line in enumerate(lines):
        sign = line[:1]
        if sign not in (" ", "-", "+"):
            yield from hang(wrap([(line, "dim")], width - digits - 3), (" " * (digits + 3), ""))
            continue
        number = old if sign == "-" else new
        spans: Sequence[Span] = ()
        if sign != "+":
            spans, old = next(before), old + 1
        if sign != "-":
            spans, new = next(after), new + 1
        fill, colour = _KINDS.get(sign, ("", "dim"))
        if index in partners:
            spans = mark(spans, _changed(line[1:], lines[partners[index]][1:]), f"{fill}-word")
        margin = (f"{number:>{digits}} {sign} ", f"{fill} {colour}")
        yield from hang(wrap(spans, width - digits - 3, fill), margin, (" " * (digits + 3), fill))


def _partners(lines: list[str]) -> dict[int, int]:
    """Pairs each removed line with the added line that took its place, both ways."""
    partners: dict[int, int] = {}
    for run in re.finditer(r"(-+)\\?(\+*)", "".join(line[:1] or " " for line in lines)):
        for removed, added in zip(range(*run.span(1)), range(*run.span(2)), strict=False):
            partners |= {removed: added, added: removed}
    return partners


def _changed(text: str, other: str) -> Ranges:
    """The words of `text` that `other` lacks; none where the two have little in common."""
    if max(len(text), len(other)) > _LONGEST_COMPARED:
        return []
    words = _WORD.findall(text)
    matcher = SequenceMatcher(None, words, _WORD.findall(other))
    if matcher.ratio() < 0.5:
        return []
    offsets = [0, *accumulate(map(len, words))]
    return [(offsets[start], offsets[end]) for kind, start, end, _, _ in matcher.get_opcodes() if kind != "equal"]
