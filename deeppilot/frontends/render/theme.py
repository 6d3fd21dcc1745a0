"""What each role looks like."""

from __future__ import annotations

from functools import lru_cache
from typing import Literal, get_args

from rich.style import Style

Theme = Literal["dark", "light", "dark-256", "light-256", "terminal", "none"]
"""`terminal` keeps to the terminal's own sixteen colours and its background; `none` has no colour at all."""

# In the order of `Theme`. A bare number is one of the 256 colours. They are chosen, and not computed, since the nearest
# ones to a faint red or green are either grey or glaring.
_ROLES = {
    "page": ("#d8dee6 on #101318", "#22272e on #ffffff", "253 on 233", "235 on 231", "", ""),
    "dim": ("#98a2b1", "#57606b", "248", "240", "dim", "dim"),
    "faint": ("#748092", "#757e89", "243", "244", "dim", "dim"),
    "rule": ("#333b47", "#d0d7de", "238", "251", "dim", "dim"),
    "accent": ("#6cb1ff", "#0b5fcc", "75", "26", "blue", ""),
    "thought": ("#a595cc", "#7044bd", "140", "97", "magenta", ""),
    "good": ("#6fcb84", "#187a38", "114", "28", "green", ""),
    "bad": ("#ff8078", "#c62a2f", "210", "160", "red", "bold"),
    "warning": ("#e8bd5a", "#8f6000", "179", "130", "yellow", "bold"),
    "card": ("on #181d24", "on #f5f7f9", "on 234", "on 255", "", ""),
    "user": ("on #1e2633", "on #e8f0fb", "on 236", "on 254", "", ""),
    "button": ("on #2a3442", "on #e1e7ee", "on 237", "on 253", "", ""),
    "picked": ("on #2e3d52", "on #d5e5fb", "on 238", "on 189", "reverse", "reverse"),
    "selected": ("#ffffff on #345b93", "#000000 on #b1d3ff", "231 on 25", "16 on 153", "reverse", "reverse"),
    "found": ("#000000 on #e8bd5a", "#000000 on #ffdf70", "16 on 179", "16 on 222", "reverse", "reverse"),
    "code": ("on #181d24", "on #f5f7f9", "on 234", "on 255", "", ""),
    "literal": ("#7fd0d8", "#0a6c78", "116", "30", "cyan", "bold"),
    "added": ("on #172d22", "on #e3f8e8", "151 on 235", "on 194", "green", ""),
    "removed": ("on #341d22", "on #fdeaea", "181 on 235", "on 224", "red", ""),
    "added-word": ("on #1d4a2c", "on #a9ebb9", "194 on 22", "on 157", "underline", "underline"),
    "removed-word": ("on #62262a", "on #f9bcbc", "224 on 52", "on 217", "underline", "underline"),
    "keyword": ("#e39ac0", "#b42366", "175", "125", "magenta", ""),
    "string": ("#a5d6a0", "#27702f", "150", "28", "green", ""),
    "number": ("#f0b27a", "#9a4d00", "216", "130", "yellow", ""),
    "function": ("#8fbfff", "#1c55b8", "111", "25", "blue", ""),
    **{name: (name,) * 6 for name in ("bold", "italic", "underline", "strike")},
}
_SYNTAX = {"keyword", "string", "number", "function", "literal"}
_DIFFS_BY_INK = ("dark-256", "terminal")
"""These have no faint backgrounds, so the colour of a changed line's text says what became of it."""


@lru_cache(1024)
def style(roles: str, theme: Theme) -> Style:
    """Later roles win."""
    known = [role for role in ("page", *roles.split()) if role in _ROLES]
    if theme in _DIFFS_BY_INK and {"added", "removed"} & {*known}:
        known = [role for role in known if role not in _SYNTAX]
    column = get_args(Theme).index(theme)
    return sum((_parse(_ROLES[role][column]) for role in known), Style())


def _parse(words: str) -> Style:
    return Style.parse(" ".join(f"color({word})" if word.isdigit() else word for word in words.split()))
