"""The hunks of one file in an `apply_patch` patch, which are placed by their text and not by line numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from deeppilot.core.ports import ToolError
from deeppilot.workspace.files.matching import Match, line_numbers, only_near_match
from deeppilot.workspace.files.near_matches import near_matches, starts_of
from deeppilot.workspace.files.textfile import Change

_HEADER = re.compile(r"@@(?: -\d+(?:,\d+)? \+\d+(?:,\d+)? @@.*| ?(.*?)(?: ?@@)?)\s*")


@dataclass
class Hunk:
    anchors: list[str] = field(default_factory=list)
    """What follows each `@@`: lines, such as a class and its method, that come before the hunk."""
    old: str = ""
    new: str = ""
    at_end: bool = False


def parse_hunks(patch: str) -> list[Hunk]:
    hunks = [Hunk()]
    for line in patch.replace("\r\n", "\n").rstrip("\n").split("\n"):
        if header := _HEADER.fullmatch(line):
            if hunks[-1].old or hunks[-1].new:
                hunks.append(Hunk())
            hunks[-1].anchors += [header[1].strip()] if header[1] else []
        elif line.strip() == "*** End of File":
            hunks[-1].at_end = True
        elif line[:1] in ("", " ", "-", "+"):
            hunks[-1].old += "" if line.startswith("+") else f"{line[1:]}\n"
            hunks[-1].new += "" if line.startswith("-") else f"{line[1:]}\n"
        elif not line.startswith("\\ No newline"):
            raise ToolError(f"Each line of a hunk starts with a space, - or +, but this one does not: {line[:200]}")
    if all(hunk.old == hunk.new for hunk in hunks):
        raise ToolError("The patch adds and removes no line.")
    return [hunk for hunk in hunks if hunk.old or hunk.new]


def place_hunks(text: str, hunks: list[Hunk]) -> Match:
    """Each hunk is looked for after the one before it."""
    unended = bool(text) and not text.endswith("\n")
    whole = f"{text}\n" if unended else text
    position, matches = 0, []
    for number, hunk in enumerate(hunks, 1):
        matches.append(_place(whole, hunk, position, f"Hunk {number}"))
        position = matches[-1].changes[0].end
    changes = [match.changes[0] for match in matches]
    if unended and position == len(whole):
        # The file goes on without a final line end, as it was.
        start, rest = changes[0].start, whole[changes[0].start :]
        for first, last, new in reversed(changes):
            rest = rest[: first - start] + new + rest[last - start :]
        start = max(start - 1, 0)
        changes = [Change(start, len(text), (whole[start : changes[0].start] + rest).removesuffix("\n"))]
    remark = " ".join(match.remark for match in matches if match.remark)
    return Match(changes, remark, any(match.surprising for match in matches))


def _place(text: str, hunk: Hunk, position: int, called: str) -> Match:
    anchored, after_anchor = False, position
    for anchor in hunk.anchors:
        line = re.compile(rf"(?m)^[ \t]*{re.escape(anchor)}(?!\w).*\n").search(text, after_anchor)
        anchored = line is not None
        if line:
            position, after_anchor = line.start(), line.end()
    if not hunk.old:
        if hunk.anchors and not anchored:
            raise ToolError(f"{called} has no context, and its line {hunk.anchors[-1]!r} was not found.")
        place = after_anchor if anchored and not hunk.at_end else len(text)
        return Match([Change(place, place, hunk.new)], surprising=True)
    starts = [position + start for start in starts_of(f"\n{text[position:]}", f"\n{hunk.old}")]
    if hunk.at_end:
        starts = [start for start in starts if start + len(hunk.old) == len(text)] or starts
    if len(starts) > 1 and not anchored:
        raise ToolError(
            f"{called} fits at lines {line_numbers(text, starts)}. Nothing was changed. Give it more context."
        )
    if starts:
        return Match([Change(starts[0], starts[0] + len(hunk.old), hunk.new)], surprising=len(starts) > 1)
    near = [
        match
        for match in near_matches(text, hunk.old, hunk.new)
        if match.change.start >= position and text[match.change.start - 1] == "\n"
    ]
    return only_near_match(text, near, hunk.old, called)
