"""Merges two sets of changes to a text file. Every byte that neither side changed comes through as it was."""

from __future__ import annotations

import io
from dataclasses import dataclass

from deeppilot.charsets import detect
from deeppilot.workspace.files.diffs import changed_ranges


@dataclass(frozen=True)
class Overlap:
    """Lines that both sides changed. `line` counts from 1 in the user's version."""

    line: int
    users: list[str]
    restored: list[str]


@dataclass(frozen=True)
class _Edit:
    start: int
    end: int
    lines: list[str]
    by_user: bool


def merge(base: bytes, users: bytes, restored: bytes) -> tuple[bytes, list[Overlap]] | None:
    """Both sides' changes to `base`, with `restored` winning where they overlap; None unless all three are text."""
    versions = (base, users, restored)
    charsets = [detect(data) for data in versions]
    # Latin-1 gives each byte a character, so whatever the narrow encoding is, a wrong guess at it does no harm.
    encoding, *others = {charset.name if charset.wide else "latin-1" for charset in charsets}
    try:
        texts = [
            data[len(c.bom) :].decode(encoding, "surrogatepass") for data, c in zip(versions, charsets, strict=True)
        ]
    except UnicodeError:
        return None
    if others or any("\0" in text for text in texts):
        return None
    merged, overlaps = _merge_lines(*(io.StringIO(text, newline="").readlines() for text in texts))

    def readable(lines: list[str], side: int) -> list[str]:
        raw = (line.encode(encoding, "surrogatepass") for line in lines)
        return [line.decode(charsets[side].name, "replace").rstrip("\r\n") for line in raw]

    bom = charsets[1 if charsets[2].bom == charsets[0].bom else 2].bom
    shown = [Overlap(overlap.line, readable(overlap.users, 1), readable(overlap.restored, 2)) for overlap in overlaps]
    return bom + "".join(merged).encode(encoding, "surrogatepass"), shown


def _merge_lines(base: list[str], users: list[str], restored: list[str]) -> tuple[list[str], list[Overlap]]:
    edits = [
        _Edit(block.start, block.end, lines[block.new_start : block.new_end], lines is users)
        for lines in (users, restored)
        for block in changed_ranges(base, lines)
    ]
    groups: list[list[_Edit]] = []
    end = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if groups and (edit.start < end or _clash_at_one_point(groups[-1][-1], edit)):
            groups[-1].append(edit)
        else:
            groups.append([edit])
        end = max(end, edit.end)
    merged: list[str] = []
    overlaps, done, shift = [], 0, 0
    for group in groups:
        start, end = group[0].start, max(edit.end for edit in group)
        mine, theirs = (_edited(base, start, end, [e for e in group if e.by_user == side]) for side in (True, False))
        if len(group) > 1 and mine != theirs:
            overlaps.append(Overlap(start + shift + 1, mine, theirs))
        merged += base[done:start] + (mine if len(group) == 1 and group[0].by_user else theirs)
        done, shift = end, shift + len(mine) - (end - start)
    return merged + base[done:], overlaps


def _clash_at_one_point(first: _Edit, second: _Edit) -> bool:
    """Two insertions there have no order, and nothing can follow a last line that has no end."""
    unended = bool(first.lines) and not first.lines[-1].endswith(("\n", "\r"))
    return first.end == second.start and (first.start == second.end or unended)


def _edited(base: list[str], start: int, end: int, edits: list[_Edit]) -> list[str]:
    lines: list[str] = []
    for edit in edits:
        lines += [*base[start : edit.start], *edit.lines]
        start = edit.end
    return lines + base[start:end]
