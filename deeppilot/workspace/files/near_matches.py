"""Places that differ from an edit's old text only in white space or look-alike punctuation.

The new text is then written as the file has it: with its indentation, and with its quotes and trailing spaces
wherever the edit only repeats them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from itertools import islice
from typing import NamedTuple

from deeppilot.workspace.files.diffs import changed_ranges
from deeppilot.workspace.files.lookalikes import with_plain_punctuation
from deeppilot.workspace.files.textfile import Change

_BLANK = " \t"
_TAB_WIDTHS = (4, 2, 8, 3)  # The likeliest first.
_MOST_PLACES = 200
_LONGEST_COMPARISON = 2_000  # difflib takes quadratic time.


class NearMatch(NamedTuple):
    change: Change
    differences: tuple[str, ...]
    """In words for the model."""
    shifted: bool
    """It lies deeper or shallower than the old text."""


@dataclass(frozen=True)
class _Indenting:
    """From the model's indentation to the file's."""

    tab_width: int
    tabs: bool
    shift: int = 0
    factor: float = 1

    def columns(self, line: str) -> float:
        return len(_indent(line).expandtabs(self.tab_width)) * self.factor + self.shift

    def fits(self, given: str, found: str) -> bool:
        return self.columns(given) == len(_indent(found).expandtabs(self.tab_width))

    def applied(self, line: str) -> str:
        if not line.strip():
            return line
        spaces = " " * int(self.columns(line))
        return (spaces.replace(" " * self.tab_width, "\t") if self.tabs else spaces) + line.lstrip(_BLANK)


def starts_of(text: str, part: str, step: int = 1) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + step)


def near_matches(text: str, old: str, new: str) -> list[NearMatch]:
    """In order. Where some lie at the depth of `old`, only those."""
    # Indentation after the last line end belongs to a line that is not part of the edit.
    tail = old[len(old.rstrip(_BLANK)) :]
    if old.removesuffix(tail).endswith("\n") and new.endswith(f"\n{tail}"):
        old, new = old.removesuffix(tail), new.removesuffix(tail)
    if not old.strip():
        return []
    lines, given, replacement = text.split("\n"), old.split("\n"), new.split("\n")
    bare, probe = _bare(text), _bare(old)
    matches, number, counted, offset = [], 0, 0, 0
    places = list(islice(starts_of(bare, probe), _MOST_PLACES))
    for at in places:
        passed = bare.count("\n", counted, at)
        offset += sum(len(line) + 1 for line in lines[number : number + passed])
        number, counted = number + passed, at
        column = at - bare.rfind("\n", 0, at) - 1
        place = _matched_part(lines[number : number + len(given)], given, column)
        if place and (match := _rewrite(offset + place[0], place[1], given, replacement, mid_line=column > 0)):
            matches.append(match)
    if len(places) == _MOST_PLACES:  # Others were not looked at, so none of these is known to be the only one.
        return matches if len(matches) > 1 else []
    return [match for match in matches if not match.shifted] or matches


def _bare(text: str) -> str:
    return "\n".join(line.strip(_BLANK) for line in with_plain_punctuation(text).split("\n"))


def _indent(line: str) -> str:
    return line[: _margins(line)[0]]


def _margins(line: str) -> tuple[int, int]:
    """Where the line's text starts and ends, within the white space round it."""
    plain = with_plain_punctuation(line)
    start = len(plain) - len(plain.lstrip(_BLANK))
    return start, max(start, len(plain.rstrip(_BLANK)))


def _matched_part(lines: list[str], given: Sequence[str], column: int) -> tuple[int, list[str]] | None:
    """Where in the first of `lines` the match starts, and its lines. `column` counts from the end of the indentation.

    None if `given` has white space at an edge that lies inside a line, since that space is then a real difference.
    """
    first, last = given[0], given[-1]
    text_start, text_end = _margins(lines[-1])
    reach = text_start + len(_bare(last)) + (column if len(given) == 1 else 0)
    if not last.strip():
        if last:
            return None
        lines[-1] = ""
    elif reach < text_end:
        if _margins(last)[1] < len(last):
            return None
        lines[-1] = lines[-1][:reach]
    if not first.strip():
        start = len(lines[0])
    elif column:
        if _indent(first):
            return None
        start = _margins(lines[0])[0] + column
    else:
        start = 0
    return start, [lines[0][start:], *lines[1:]]


def _rewrite(start: int, found: list[str], given: list[str], new: list[str], mid_line: bool) -> NearMatch | None:
    if match := _rewrite_evenly(start, found, given, new, mid_line):
        return match
    # A file may have a stray space, which a model tidies as it quotes. That is harmless in a line that it only repeats.
    given, new, done, new_done = list(given), list(new), 0, 0
    for begin, end, _, new_end in [*changed_ranges(given, new), (len(given), 0, 0, 0)]:
        for number in range(max(done, 1), begin):
            if abs(len(_indent(given[number])) - len(_indent(found[number]))) == 1 and "\t" not in found[number]:
                given[number] = new[new_done + number - done] = _indent(found[number]) + given[number].lstrip(_BLANK)
        done, new_done = end, new_end
    match = _rewrite_evenly(start, found, given, new, mid_line)
    if match is None or match.shifted:
        return None
    return match._replace(differences=tuple(dict.fromkeys(("indentation", *match.differences))), shifted=True)


def _rewrite_evenly(start: int, found: list[str], given: list[str], new: list[str], mid_line: bool) -> NearMatch | None:
    pairs = [(mine, theirs) for mine, theirs in zip(given, found, strict=True) if mine.strip()]
    # Text that starts without indentation may be quoted from its first character, with the later lines in full.
    from_first_character = bool(given[0].strip()) and not _indent(given[0]) and bool(_indent(found[0]))
    indenting = _indenting(pairs[1:] if from_first_character else pairs)
    if from_first_character and indenting and not (indenting.shift or indenting.factor != 1):
        start, found = start + len(_indent(found[0])), [found[0][len(_indent(found[0])) :], *found[1:]]
        pairs, mid_line = pairs[1:], True
    else:
        pairs = pairs[1:] if mid_line and given[0].strip() else pairs
        indenting = _indenting(pairs)
    if not indenting:
        return None
    indented = list(new)
    reindented = any(_indent(mine) != _indent(theirs) for mine, theirs in pairs)
    if reindented:
        kept = 1 if mid_line else 0
        if any(line.strip() and indenting.columns(line) < 0 for line in new[kept:]):
            return None
        indented[kept:] = map(indenting.applied, new[kept:])
    written = "\n".join(_restyled_lines(given, found, new, indented))
    change = Change(start, start + len("\n".join(found)), written)
    differences = _differences(given, found, indenting if reindented else None)
    return NearMatch(change, differences, shifted=bool(indenting.shift) or indenting.factor != 1)


def _indenting(pairs: Sequence[tuple[str, str]]) -> _Indenting | None:
    """The simplest that takes each given line to the line found."""
    tabs = any("\t" in _indent(found) for _, found in pairs)
    options = [_Indenting(width, tabs) for width in _TAB_WIDTHS]
    if pairs:
        given, found = pairs[0]
        options += [_Indenting(o.tab_width, tabs, shift=int(o.columns(found) - o.columns(given))) for o in options]
        options += [_Indenting(_TAB_WIDTHS[0], tabs, factor=factor) for factor in (2, 0.5)]
    return next((option for option in options if all(option.fits(*pair) for pair in pairs)), None)


def _differences(given: Sequence[str], found: Sequence[str], indenting: _Indenting | None) -> tuple[str, ...]:
    differences: dict[str, None] = {}
    if indenting:
        differences["indentation (the file has tabs)" if indenting.tabs else "indentation"] = None
    for mine, theirs in zip(given, found, strict=True):
        (start, end), (their_start, their_end) = _margins(mine), _margins(theirs)
        if mine[start:end] != theirs[their_start:their_end]:
            differences["look-alike quotes, dashes or spaces"] = None
        if mine[end:] != theirs[their_end:] or (start == end and mine != theirs):
            differences["white space at line ends"] = None
    return tuple(differences)


def _restyled_lines(given: list[str], found: list[str], new: list[str], indented: list[str]) -> Iterator[str]:
    """`indented` is `new` with the file's indentation. Lines that the edit only repeats stay as the file has them."""
    done = 0
    for start, end, new_start, new_end in changed_ranges(given, new):
        yield from found[done:start]
        done = end
        for number in range(new_start, new_end):
            if end - start == new_end - new_start:
                source: int | None = start + number - new_start
            else:
                source = _likest(new[number], given, range(start, min(end, start + 20)))
            line = indented[number]
            yield line if source is None else _restyled(line, given[source], found[source])
    yield from found[done:]


def _likest(line: str, lines: Sequence[str], among: range) -> int | None:
    numbers = {lines[number][:200]: number for number in among}
    return next((numbers[close] for close in get_close_matches(line[:200], numbers, 1)), None)


def _restyled(line: str, given: str, found: str) -> str:
    """`line` replaces the one that the model gave as `given` and that the file has as `found`."""
    if not (line.strip() and given.strip()):
        return line
    start, end = _margins(line)
    text, mine, theirs = list(line[start:end]), given[slice(*_margins(given))], found[slice(*_margins(found))]
    for char in {typed for typed, stored in zip(mine, theirs, strict=True) if typed != stored}:
        for old_place, new_place in _repeats(char, mine, line[start:end]):
            text[new_place] = theirs[old_place]
    ends_alike = line[end:] == given[_margins(given)[1] :]
    return line[:start] + "".join(text) + (found[_margins(found)[1] :] if ends_alike else line[end:])


def _repeats(char: str, old: str, new: str) -> list[tuple[int, int]]:
    """The places in `old` and in `new` at which the second repeats that character of the first."""
    if old.count(char) == new.count(char):
        return list(zip(starts_of(old, char), starts_of(new, char), strict=True))
    blocks = SequenceMatcher(None, old[:_LONGEST_COMPARISON], new[:_LONGEST_COMPARISON], False).get_matching_blocks()
    return [(a + n, b + n) for a, b, size in blocks for n in range(size) if old[a + n] == char]
