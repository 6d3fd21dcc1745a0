"""A unified diff with line numbers, syntax colours and its changed words marked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from deeppilot.core.values import FileChange
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.code import highlight, language_of
from deeppilot.frontends.render.lines import Line, Span, hang, mark, split_lines, wrap

Ranges = list[tuple[int, int]]

_HUNK = re.compile(r"^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@\n", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z0-9_]+|\s+|.")
_LONGEST_COMPARED = 400
_KINDS = {"+": ("added", "good"), "-": ("removed", "bad")}
_GENERATED_PATH = re.compile(
    r"(^|/)(node_modules|dist|__generated__|__snapshots__)/"
    r"|(^|/)(go\.sum|npm-shrinkwrap\.json|Package\.resolved|pylock\.toml)$"
    r"|[.-]lock(b|file|\.json|\.yaml|\.hcl)?$|\.(min\.js|min\.css|js\.map|css\.map|pb\.go|g\.dart|snap)$"
    r"|_pb2(_grpc)?\.pyi?$|\.generated\.\w+$"
)
_GENERATED_MARK = re.compile(r"@generated\b|(?i:generated)\b.{0,120}\bDO NOT EDIT")


def is_generated(path: str, diff: str) -> bool:
    """A lock file, or one that a program wrote. Its diff is long, and nobody reads it."""
    return bool(_GENERATED_PATH.search(path) or _GENERATED_MARK.search(diff, 0, 400))


def change_title(change: FileChange) -> list[Span]:
    status = {"added": tr("added"), "deleted": tr("deleted")}.get(change.status)
    return [
        (change.path.replace("\n", "␊"), "bold"),
        (f" {status}" if status else "", "dim"),
        *line_counts(change.added, change.removed),
    ]


def line_counts(added: int, removed: int) -> list[Span]:
    """Each after a space. A count of none is left out."""
    counts = (("+", added, "good"), ("−", removed, "bad"))
    return [(f" {sign}{count:,}", role) for sign, count, role in counts if count]


class DiffLine(NamedTuple):
    sign: str
    """A space, `+` or `-`; or "" for a remark, such as that the last line has no end."""
    old: int
    new: int
    spans: Sequence[Span]


def draw_diff(diff: str, path: str, width: int) -> Iterator[Line]:
    remark, *parts = _HUNK.split(diff)
    if remark:
        yield from wrap([(remark.rstrip("\n"), "dim")], width)
    hunks = [(int(parts[n]), int(parts[n + 1]), parts[n + 2].removesuffix("\n")) for n in range(0, len(parts), 3)]
    digits = max((len(str(max(old, new) + body.count("\n"))) for old, new, body in hunks), default=0)
    is_new = diff.startswith("@@ -0,0 ")
    for number, (old, new, body) in enumerate(hunks):
        if number:
            yield Line(margin=(("⋮".rjust(digits), "dim"),))
        for line in hunk_lines(old, new, body, path):
            yield from draw_line(line, line.old if line.sign == "-" else line.new, digits, width, shaded=not is_new)


def draw_line(line: DiffLine, number: int, digits: int, width: int, shaded: bool = True) -> Iterator[Line]:
    """A new file is not `shaded`: with no old lines to tell apart, it reads better as plain code."""
    fill, colour = _KINDS.get(line.sign, ("", "faint"))
    fill = fill if shaded else ""
    indent = (" " * (digits + 3), fill)
    margin = (f"{number:>{digits}} {line.sign} ", f"{fill} {colour}") if line.sign else indent
    return hang(wrap(line.spans, width - digits - 3, fill), margin, indent)


def hunk_lines(old: int, new: int, body: str, path: str) -> Iterator[DiffLine]:
    """`old` and `new` are the numbers of the first line, on each side."""
    lines, language = body.split("\n"), language_of(path)
    # Each side is coloured as a whole, as a string or a comment can span lines.
    before, after = (
        split_lines(highlight("\n".join(line[1:] for line in lines if line[:1] in (" ", sign)), language))
        for sign in "-+"
    )
    partners = _partners(lines)
    for index, line in enumerate(lines):
        sign = line[:1]
        if sign not in (" ", "-", "+"):
            yield DiffLine("", old, new, [(line, "dim")])
            continue
        spans: Sequence[Span] = next(before) if sign != "+" else ()
        spans = next(after) if sign != "-" else spans
        if index in partners:
            spans = mark(spans, _changed(line[1:], lines[partners[index]][1:]), f"{_KINDS[sign][0]}-word")
        yield DiffLine(sign, old, new, spans)
        old += 0 if sign == "+" else 1
        new += 0 if sign == "-" else 1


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
    words, other_words = _WORD.findall(text), _WORD.findall(other)
    # With the common ends set aside, an insertion is marked in one piece, wherever its brackets could match.
    head = _common_length(words, other_words)
    tail = _common_length(words[head:][::-1], other_words[head:][::-1])
    matcher = SequenceMatcher(None, words[head : len(words) - tail], other_words[head : len(other_words) - tail])
    same = head + tail + sum(match.size for match in matcher.get_matching_blocks())
    if 4 * same < len(words) + len(other_words):
        return []
    offsets = [0, *accumulate(map(len, words))][head:]
    return [(offsets[start], offsets[end]) for kind, start, end, _, _ in matcher.get_opcodes() if kind != "equal"]


def _common_length(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((number for number, (mine, theirs) in pairs if mine != theirs), min(len(one), len(other)))
