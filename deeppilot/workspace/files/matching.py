"""Finding the place that an edit means, or the nearest thing to it."""

from __future__ import annotations

import heapq
import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from deeppilot.core.ports import ToolError
from deeppilot.workspace.files.lookalikes import appearance
from deeppilot.workspace.files.near_matches import NearMatch, near_matches, starts_of
from deeppilot.workspace.files.textfile import Change

MOST_REPLACEMENTS = 100_000
_LISTED = 20
SHOWN_LINES = 30
SHOWN_WIDTH = 300
_LINE_NUMBER = re.compile(r"(?m)^(?: *\d+\t|[\w./-]{1,300}?\.\w{1,20}(?::\d+:|-\d+-)|\d+[:-](?![\d:-]))")
"""As `read`, our `grep` and `grep -n` put them."""
_INSIDE_A_WORD = re.compile(r"\w\w", re.ASCII)


class NotFoundError(ToolError):
    """The text to replace is not in the file."""


class Match(NamedTuple):
    changes: list[Change]
    remark: str = ""
    """A sentence for the model."""
    surprising: bool = False
    """The result may not be what the model pictured, so it should see the new lines."""


def find_changes(text: str, old: str, new: str, everywhere: bool) -> Match:
    # Occurrences that overlap leave it just as open which one was meant.
    step, most = (len(old), MOST_REPLACEMENTS + 1) if everywhere else (1, 99)
    starts = list(islice(starts_of(text, old, step), most))
    if len(starts) > MOST_REPLACEMENTS:
        raise ToolError(f"old_string occurs more than {MOST_REPLACEMENTS:,} times. Use a command for this.")
    if len(starts) > 1 and not everywhere:
        count = max(len(starts), text.count(old))
        raise ToolError(
            f"old_string occurs {count:,} times, at lines {line_numbers(text, starts)}. Nothing was changed. "
            "Include more of the text around the one you mean, or set replace_all."
        )
    changes = [Change(start, start + len(old), new) for start in starts]
    if len(changes) > 1:
        return Match(changes, f"Replaced {len(changes):,} occurrences.", surprising=True)
    if changes:
        return Match(changes, surprising=_may_surprise(text, changes[0]))
    if plain := _without_line_numbers(text, old, new):
        match = find_changes(text, *plain, everywhere)
        return Match(match.changes, f"The line numbers before your lines were left out. {match.remark}".strip(), True)
    if old.endswith("\n") and text.endswith(old[:-1]) and old.strip():
        change = Change(len(text) - len(old) + 1, len(text), new.removesuffix("\n"))
        return Match([change], "The file has no line end after its last line.", surprising=True)
    return only_near_match(text, near_matches(text, old, new), old, "old_string")


def only_near_match(text: str, matches: Sequence[NearMatch], old: str, called: str) -> Match:
    """ToolError unless there is just one. `called` is what the model knows `old` as."""
    if not matches:
        raise NotFoundError(f"{called} was not found. Nothing was changed. {_nearest(text, old)}")
    if len(matches) > 1:
        lines = line_numbers(text, [match.change.start for match in matches])
        raise ToolError(
            f"{called} is not in the file exactly, and nearly matches at lines {lines}. Nothing was changed. "
            f"Include more of the text around the one you mean. {_nearest(text, old)}"
        )
    differences = " and ".join(matches[0].differences) or "white space"
    remark = f"{called} was a near match: it differs in {differences}. The edit was made in the file's own style."
    return Match([matches[0].change], remark, surprising=True)


def line_numbers(text: str, starts: Sequence[int]) -> str:
    lines = ", ".join(dict.fromkeys(str(text.count("\n", 0, start) + 1) for start in starts[:_LISTED]))
    return f"{lines} and later" if len(starts) > _LISTED else lines


def _may_surprise(text: str, change: Change) -> bool:
    """Whether it splits a word or an indentation, or adds, joins or parts lines from the middle of one."""
    start, end, new = change
    old = text[start:end]
    if any(edge and _INSIDE_A_WORD.fullmatch(text[edge - 1 : edge + 1]) for edge in (start, end)):
        return True
    mid_line = start > 0 and "\n" not in text[start - 1 : start + 1]
    if mid_line and ("\n" in old + new or old[0] in " \t" or new[:1] in (" ", "\t")):
        return True
    return bool(new) and old.endswith("\n") and not new.endswith("\n")


def _without_line_numbers(text: str, old: str, new: str) -> tuple[str, str] | None:
    """If every line of `old` was copied with its number."""
    if not all(_LINE_NUMBER.match(line) for line in old.removesuffix("\n").split("\n")):
        return None
    bare = _LINE_NUMBER.sub("", old)
    # Where the rest does not start a line, as in a table with numbers of its own, they were part of the text.
    if not bare.strip() or f"\n{bare}" not in f"\n{text}":
        return None
    return bare, _LINE_NUMBER.sub("", new)


def _nearest(text: str, old: str) -> str:
    lines, wanted = text.removesuffix("\n").split("\n"), old.strip("\n").split("\n")
    first = _likeliest_start(lines, wanted)
    if first is None:
        return "Nothing like it is in the file."
    # In a long passage, what matters is where it starts to differ.
    same = next((n for n, line in enumerate(wanted) if lines[first + n : first + n + 1] != [line]), 0)
    start = first + (same - 3 if same > SHOWN_LINES - 5 else 0)
    numbers = range(max(0, start - 1), min(len(lines), first + len(wanted) + 1, start + SHOWN_LINES))
    word = max(old.split(), key=len, default="")
    rows = (f"{n + 1}\t{excerpt(lines[n], max(0, lines[n].find(word)), SHOWN_WIDTH)}" for n in numbers)
    hint = _hidden_difference(lines[first : first + len(wanted)], wanted, first + 1)
    return "\n".join((f"{hint}The closest text is:", *rows))


def _hidden_difference(found: list[str], wanted: list[str], first_number: int) -> str:
    """Names a difference that is easy to miss in the rows, or the same edit would come again."""
    for number, (theirs, mine) in enumerate(zip(found, wanted, strict=False), first_number):
        if mine in theirs:
            continue
        if mine.strip() == theirs.strip():
            return f"Line {number} differs in its indentation or trailing space. "
        if "".join(mine.split()) == "".join(theirs.split()):
            return f"Line {number} differs in the white space inside it. "
        if appearance(mine.strip()) in appearance(theirs):
            odd = ", ".join(f"U+{ord(char):04X}" for char in sorted({*mine} ^ {*theirs}) if not char.isascii())
            return f"Line {number} differs in invisible or look-alike characters ({odd}). "
        break
    return ""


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
    probe = longest.strip()[:SHOWN_WIDTH]
    size = 3 if probe.isascii() else 2
    pieces = {probe[n : n + size] for n in range(0, len(probe), 1 + len(probe) // 16)}
    shared = [sum(piece in line for piece in pieces) for line in lines]
    likeness = {
        n: SequenceMatcher(None, probe, lines[n].strip(), autojunk=False).ratio()
        if len(lines[n]) <= SHOWN_WIDTH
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
    head, tail = "…" if before + start else "", "…" if start + width < len(line) else ""
    return f"{head}{line[start : start + width]}{tail} [part of a long line, from column {before + start + 1}]"
