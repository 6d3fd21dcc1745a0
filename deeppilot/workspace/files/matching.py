"""Finding the place that an edit means, or the nearest thing to it."""

from __future__ import annotations

import heapq
import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice

from deeppilot.core.ports import ToolError
from deeppilot.workspace.files.textfile import Change

MOST_REPLACEMENTS = 100_000
_LISTED = 20
_SHOWN_LINES = 30
_SHOWN_WIDTH = 300


def find_changes(text: str, old: str, new: str, everywhere: bool) -> tuple[list[Change], str]:
    """The changes, and a sentence for the model if the match was not exact."""
    # Occurrences that overlap leave it just as open which one was meant.
    starts = list(
        islice(_starts(text, old, len(old) if everywhere else 1), MOST_REPLACEMENTS + 1 if everywhere else 99)
    )
    if len(starts) > MOST_REPLACEMENTS:
        raise ToolError(f"old_string occurs more than {MOST_REPLACEMENTS:,} times. Use a command for this.")
    if len(starts) > 1 and not everywhere:
        lines = ", ".join(dict.fromkeys(str(text.count("\n", 0, start) + 1) for start in starts[:_LISTED]))
        count = max(len(starts), text.count(old))
        lines += " and later" * (count > _LISTED)
        raise ToolError(
            f"old_string occurs {count:,} times, at lines {lines}. Nothing was changed. "
            "Include more of the text around the one you mean, or set replace_all."
        )
    if starts:
        return [Change(start, start + len(old), new) for start in starts], ""
    others = dict(_reindented(text, old, new))
    if len(others) == 1:
        change, kind = others.popitem()[1]
        return [change], f"The file is indented with {kind}, so your text was matched and written with {kind}."
    raise ToolError(f"old_string was not found. Nothing was changed. {_nearest(text, old)}")


def _starts(text: str, part: str, step: int) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + step)


def _reindented(text: str, old: str, new: str) -> Iterator[tuple[int, tuple[Change, str]]]:
    """The matches, by their start, if tabs are taken for spaces or spaces for tabs."""
    for width in (3, 8, 2, 4):  # The likeliest comes last, and so wins.
        for kind in ("tabs", "spaces"):
            wanted = _indent(old, width, kind)
            # Without the line end before it, one tab would also match the last of two.
            lead = "\n" if old[0] in " \t" else ""
            for start in islice(_starts(lead + text, lead + wanted, 1), 2):
                yield start, (Change(start, start + len(wanted), _indent(new, width, kind)), kind)


def _indent(text: str, width: int, kind: str) -> str:
    def convert(found: re.Match[str]) -> str:
        spaces = found[0].expandtabs(width)
        return spaces.replace(" " * width, "\t") if kind == "tabs" else spaces

    return re.sub(r"(?m)^[ \t]+", convert, text)


def _nearest(text: str, old: str) -> str:
    lines, wanted = text.removesuffix("\n").split("\n"), old.strip("\n").split("\n")
    first = _likeliest_start(lines, wanted)
    if first is None:
        return "Nothing like it is in the file."
    # In a long passage, what matters is where it starts to differ.
    same = next((n for n, line in enumerate(wanted) if lines[first + n : first + n + 1] != [line]), 0)
    start = first + (same - 3 if same > _SHOWN_LINES - 5 else 0)
    numbers = range(max(0, start - 1), min(len(lines), first + len(wanted) + 1, start + _SHOWN_LINES))
    word = max(old.split(), key=len, default="")
    rows = (f"{n + 1}\t{excerpt(lines[n], max(0, lines[n].find(word)), _SHOWN_WIDTH)}" for n in numbers)
    # Such a difference is easy to miss in the rows, and the same edit would come again.
    blank = "".join(old.split()) in "".join("".join(lines[first : first + len(wanted)]).split())
    hint = "Only white space differs, perhaps at the end of a line. " * blank
    return "\n".join((f"{hint}The closest text is:", *rows))


def _likeliest_start(lines: list[str], wanted: list[str]) -> int | None:
    places = {"".join(line.split()): n for n, line in enumerate(wanted) if line.strip()}
    votes: Counter[int] = Counter()
    for number, line in enumerate(lines):
        if (bare := "".join(line.split())) in places and len(bare) > 3:
            votes[max(0, number - places[bare])] += len(bare)
    if votes:
        return votes.most_common(1)[0][0]
    # No line is the same, so a cheap count of shared pieces picks the few that are worth comparing.
    longest = max(wanted, key=len)
    probe = longest.strip()[:_SHOWN_WIDTH]
    size = 3 if probe.isascii() else 2
    pieces = {probe[n : n + size] for n in range(0, len(probe), 1 + len(probe) // 16)}
    shared = [sum(piece in line for piece in pieces) for line in lines]
    likeness = {
        n: SequenceMatcher(None, probe, lines[n].strip(), autojunk=False).ratio()
        if len(lines[n]) <= _SHOWN_WIDTH
        else shared[n] / max(1, len(pieces))
        for n in heapq.nlargest(30, range(len(lines)), key=shared.__getitem__)
    }
    best = max(likeness, key=likeness.__getitem__)
    return max(0, best - wanted.index(longest)) if likeness[best] > 0.3 else None


def excerpt(line: str, position: int, width: int, before: int = 0) -> str:
    """A window of a long line round `position`. `before` characters of the line were not given."""
    if len(line) <= width and not before:
        return line
    start = max(0, min(position - width // 3, len(line) - width))
    shown = "…" * bool(before + start) + line[start : start + width] + "…" * (start + width < len(line))
    return f"{shown} [part of a long line, from column {before + start + 1}]"
