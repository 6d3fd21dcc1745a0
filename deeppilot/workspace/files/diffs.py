"""The difference between two versions of a file, as people read it."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from deeppilot.core.values import FileChange

_CONTEXT = 3
_REACH = 48
"""How many changed lines one search looks ahead. It keeps the time linear, at the price of a longer diff past it."""


class ChangedRange(NamedTuple):
    """The old lines `start:end` became the new lines `new_start:new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


def file_change(path: str, old: str | None, new: str | None) -> FileChange:
    """None stands for an absent file. The diff is unified, starts at its first `@@`, and has `\\n` line ends."""
    texts = old or "", new or ""
    start, cut = _far_from_changes(*texts)
    before, after = (split_lines(text[start : len(text) - cut], "\n" if "\n" in text else "\r") for text in texts)
    skipped = texts[0].count("\n", 0, start)
    blocks = changed_ranges(before, after)
    hunks: list[list[ChangedRange]] = []
    for block in blocks:
        if hunks and block.start - hunks[-1][-1].end <= 2 * _CONTEXT:
            hunks[-1].append(block)
        else:
            hunks.append([block])
    return FileChange(
        path,
        "added" if old is None else "deleted" if new is None else "modified",
        "\n".join(line for hunk in hunks for line in _hunk(hunk, before, after, skipped)),
        sum(block.new_end - block.new_start for block in blocks),
        sum(block.end - block.start for block in blocks),
    )


def split_lines(text: str, end: str = "\n") -> list[str]:
    """With their ends. `str.splitlines` would also split at form feeds and U+2028."""
    return re.findall(f"[^{end}]*{end}|[^{end}]+", text)


def shared_ends(one: str, other: str) -> tuple[int, int]:
    """The lengths of their common start, and of the common end of what is left."""

    def reach(most: int, same: Callable[[int, int], bool]) -> int:
        done, step = 0, min(most, 1 << 16)
        while step:
            if done + step <= most and same(done, done + step):
                done += step
            else:
                step //= 2
        return done

    shorter = min(len(one), len(other))
    head = reach(shorter, lambda near, far: one[near:far] == other[near:far])
    return head, reach(shorter - head, lambda near, far: one[-far : -near or None] == other[-far : -near or None])


def _far_from_changes(old: str, new: str) -> tuple[int, int]:
    """How many characters at each end no hunk will show. As a list of lines they would take many times their size."""
    start, tail = shared_ends(old, new)
    end = len(old) - tail
    for _ in range(_CONTEXT + 1):
        start, end = old.rfind("\n", 0, max(start, 0)), old.find("\n", end) + 1 or len(old)
    return start + 1, len(old) - end


def changed_ranges(old: Sequence[str], new: Sequence[str]) -> list[ChangedRange]:
    """In order, and with at least one equal line between any two."""
    blocks: list[ChangedRange] = []
    i = j = 0
    for x, y in chain(_equal_lines(old, new), [(len(old), len(new))]):
        if x > i or y > j:
            blocks.append(ChangedRange(i, x, j, y))
        i, j = x + 1, y + 1
    return blocks


def _equal_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    head, tail, shorter = 0, 0, min(len(old), len(new))
    while head < shorter and old[head] == new[head]:
        head += 1
    while head + tail < shorter and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    yield from zip(range(head), range(head), strict=True)
    a, b = old[head : len(old) - tail], new[head : len(new) - tail]
    i = j = 0
    for x, y in (*_anchors(a, b), (len(a), len(b))):
        if x > i and y > j and not set(a[i:x]).isdisjoint(b[j:y]):
            yield from ((head + i + p, head + j + q) for p, q in _myers(a[i:x], b[j:y]))
        if x < len(a):
            yield head + x, head + y
        i, j = x + 1, y + 1
    yield from zip(range(len(old) - tail, len(old)), range(len(new) - tail, len(new)), strict=True)


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest rising chain of lines that occur once on each side (patience diff)."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: y for y, line in enumerate(new) if in_new[line] == 1 and in_old[line] == 1}
    piles: list[int] = []
    links: dict[int, tuple[int, int]] = {}
    for x, line in enumerate(old):
        if (y := place.get(line, -1)) >= 0:
            pile = bisect_left(piles, y)
            links[y] = (x, piles[pile - 1] if pile else -1)
            piles[pile : pile + 1] = [y]
    rising, y = [], piles[-1] if piles else -1
    while y >= 0:
        rising.append((links[y][0], y))
        y = links[y][1]
    return rising[::-1]


class _Path(NamedTuple):
    x: int
    y: int
    equal: int
    """How many equal lines end at `x` and `y`."""
    before: _Path | None


def _myers(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Myers's search for the fewest changes, which every `_REACH` changes settles on the path that got furthest."""

    def slide(x: int, y: int, before: _Path | None) -> _Path:
        start = x
        while x < len(old) and y < len(new) and old[x] == new[y]:
            x, y = x + 1, y + 1
        return _Path(x, y, x - start, before)

    pairs: list[tuple[int, int]] = []
    best = slide(0, 0, None)
    while True:
        front = [best]
        for _ in range(_REACH):
            if best.x >= len(old) and best.y >= len(new):
                break
            # Each diagonal is reached by removing a line or by adding one, whichever comes from further along.
            low, high = front[0], front[-1]
            between = (
                slide(add.x, add.y + 1, add) if add.x > remove.x else slide(remove.x + 1, remove.y, remove)
                for remove, add in pairwise(front)
            )
            front = [slide(low.x, low.y + 1, low), *between, slide(high.x + 1, high.y, high)]
            best = max(front, key=lambda path: min(path.x, len(old)) + min(path.y, len(new)))
        found: list[tuple[int, int]] = []
        path: _Path | None = best
        while path:
            found += ((path.x - back, path.y - back) for back in range(1, path.equal + 1))
            path = path.before
        pairs += reversed(found)
        if best.x >= len(old) or best.y >= len(new):
            return pairs
        best = _Path(best.x, best.y, 0, None)


def _hunk(blocks: Sequence[ChangedRange], old: Sequence[str], new: Sequence[str], skipped: int) -> Iterator[str]:
    first, last = blocks[0], blocks[-1]
    above, below = min(_CONTEXT, first.start), min(_CONTEXT, len(old) - last.end)
    position = first.start - above
    removed = _range(skipped + position, skipped + last.end + below)
    added = _range(skipped + first.new_start - above, skipped + last.new_end + below)
    yield f"@@ -{removed} +{added} @@"
    for block in blocks:
        yield from _marked(" ", old[position : block.start])
        yield from _marked("-", old[block.start : block.end])
        yield from _marked("+", new[block.new_start : block.new_end])
        position = block.end
    yield from _marked(" ", old[position : position + below])


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(sign: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line.removesuffix("\n").removesuffix("\r")
        if not line.endswith(("\n", "\r")):
            yield "\\ No newline at end of file"
