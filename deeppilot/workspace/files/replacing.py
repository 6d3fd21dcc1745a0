"""The ways to revise a file's text: by a replacement, by a patch's hunks, or whole."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from deeppilot.core.masking import MASK, masked, real_keys
from deeppilot.core.ports import ToolError
from deeppilot.workspace.files.matching import Match, find_changes
from deeppilot.workspace.files.notebooks import NotebookFile
from deeppilot.workspace.files.opening import WHOLE_BYTES
from deeppilot.workspace.files.patch_hunks import parse_hunks, place_hunks
from deeppilot.workspace.files.textfile import Change, TextFile

Document = TextFile | NotebookFile


class Replacement(NamedTuple):
    old: str
    new: str
    everywhere: bool = False


class Revision(NamedTuple):
    document: Document
    remark: str = ""
    surprising: bool = False
    """The model should see the new lines."""


def replaced(document: Document, replacements: Sequence[Replacement], keys: Collection[str]) -> Revision:
    """Each applies to the result of the one before. ToolError if any does not."""
    remarks, surprising = [], False
    for number, replacement in enumerate(replacements, 1):
        which = f"Edit {number} of {len(replacements)}: " if len(replacements) > 1 else ""
        try:
            match = _match(document, replacement, keys)
        except ToolError as error:
            raise type(error)(f"{which}{error}") from None
        document, surprising = document.after(match.changes), surprising or match.surprising
        remarks += [f"{which}{match.remark}"] if match.remark else []
    return Revision(document, "\n".join(remarks), surprising)


def patched(document: Document, patch: str, keys: Collection[str]) -> Revision:
    hunks = parse_hunks(patch)
    for hunk in hunks:
        hunk.old, hunk.new = _unmasked(document.text, document.plain(hunk.old), document.plain(hunk.new), keys)
    match = place_hunks(document.text, hunks)
    return Revision(document.after(match.changes), match.remark, match.surprising)


def rewritten(document: Document, content: str, keys: Collection[str]) -> Revision:
    content = document.plain(content.removeprefix("\ufeff") if document.charset.bom else content)
    if MASK in content:
        # A line that holds a key can only be repeated as it was shown.
        stored = {masked(line, keys): line for line in document.text.split("\n")}
        content = "\n".join(stored.get(line, line) for line in content.split("\n"))
    return Revision(document.after([Change(0, len(document.text), content)]))


def _match(document: Document, replacement: Replacement, keys: Collection[str]) -> Match:
    text, old, new = document.text, document.plain(replacement.old), document.plain(replacement.new)
    if not old:
        if text:
            raise ToolError("old_string is empty, but the file is not. Give the text to replace.")
        return Match([Change(0, 0, new)])
    if "\r\n" in old and "\r\n" not in text:
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if old == new:
        raise ToolError("old_string and new_string are the same, so there is nothing to change.")
    match = find_changes(text, *_unmasked(text, old, new, keys), replacement.everywhere)
    if len(match.changes) * len(new) > WHOLE_BYTES:
        raise ToolError(f"The file would grow past the limit of {WHOLE_BYTES:,} bytes.")
    return match


def _unmasked(text: str, old: str, new: str, keys: Collection[str]) -> tuple[str, str]:
    """With the keys that the masks in `old` stand for. In `new`, a mask is a key only on a line that stays the same."""
    if MASK not in old:
        return old, new
    present = [key for key in real_keys(keys) if key in text]
    if not present and MASK not in text:
        raise ToolError(f"{MASK} only stands for a key, and is not in the file. Edit around that text.")
    hidden = "|".join(map(re.escape, (*present, MASK)))
    fits = {*re.findall(f"(?:{hidden})".join(map(re.escape, old.split(MASK))), text)}
    if len(fits) > 1:
        raise ToolError("old_string fits several different keys. Include more of the text around the one you mean.")
    real = fits.pop() if fits else old.replace(MASK, (*present, MASK)[0])
    stored = dict(zip(old.split("\n"), real.split("\n"), strict=True))
    return real, "\n".join(stored.get(line, line) for line in new.split("\n"))
