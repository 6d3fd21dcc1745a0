"""Finding a line of one version of a file in another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from deeppilot.charsets import decode
from deeppilot.workspace.files.diffs import changed_ranges

_TELLING_LETTERS = 3


def split_file(data: bytes) -> list[str]:
    return decode(data).removesuffix("\n").split("\n") if data else []


def is_telling(line: str) -> bool:
    """A line such as `}` says nothing by itself, so it counts as moved only along with a neighbour."""
    return sum(map(str.isalnum, line)) >= _TELLING_LETTERS


def follow(old: Sequence[str], new: Sequence[str], index: int) -> int | None:
    """The place in `old` of line `index` of `new`."""
    if new[index] not in old:
        return None
    places = kept_lines(old, new)
    if index in places:
        return places[index]
    if (source := moved_from(old, set(places.values()), new, index)) is None:
        return None
    # One line cannot have moved to two places: the likelier is the move, and the other a copy.
    rivals = (j for j, line in enumerate(new) if line == new[index] and j not in places)
    return source if max(rivals, key=lambda j: (_context(old, source, new, j), j == index)) == index else None


def kept_lines(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each line of `new` that was neither changed nor moved, its place in `old`."""
    places: dict[int, int] = {}
    i = j = 0
    for start, end, new_start, new_end in (*changed_ranges(old, new), (len(old), 0, len(new), 0)):
        places.update(zip(range(j, new_start), range(i, start), strict=True))
        i, j = end, new_end
    return places


def moved_from(old: Sequence[str], stayed: set[int], new: Sequence[str], index: int) -> int | None:
    sources = [i for i, line in enumerate(old) if line == new[index] and i not in stayed]
    best = max(sources, key=lambda i: _context(old, i, new, index), default=None)
    return best if best is not None and (is_telling(new[index]) or _context(old, best, new, index)) else None


def _context(old: Sequence[str], i: int, new: Sequence[str], j: int) -> int:
    """How many of the lines round the two places are the same."""
    near = (step for step in (-3, -2, -1, 1, 2, 3) if 0 <= i + step < len(old) and 0 <= j + step < len(new))
    return sum(old[i + step] == new[j + step] != "" for step in near)


def alike(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether one file could be the other under a new name."""
    olds, news = Counter(filter(str.strip, old)), Counter(filter(str.strip, new))
    return bool(olds) and 2 * (olds & news).total() >= max(olds.total(), news.total())
