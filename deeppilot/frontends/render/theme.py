"""What each role looks like."""

from __future__ import annotations

from functools import lru_cache
from typing import Literal

from rich.style import Style

Theme = Literal["dark", "light", "terminal", "none"]
"""`terminal` keeps to the terminal's own sixteen colours and its background; `none` has no colour at all."""

_THEMES: tuple[Theme, ...] = ("dark", "light", "terminal", "none")
_ROLES = {
    "page": ("#d8dee6 on #14181d", "#22272e on #ffffff", "", ""),
    "dim": ("#8791a0", "#636c78", "dim", "dim"),
    "rule": ("#3d4551", "#c9d0d8", "dim", "dim"),
    "accent": ("#6cb1ff", "#0b5fcc", "blue", ""),
    "thought": ("#b9a3e8", "#7044bd", "magenta", ""),
    "good": ("#6fcb84", "#187a38", "green", ""),
    "bad": ("#ff8078", "#c62a2f", "red", "bold"),
    "warning": ("#e8bd5a", "#8f6000", "yellow", "bold"),
    "user": ("on #222b37", "on #e8f0fb", "", ""),
    "picked": ("on #2e3d52", "on #d5e5fb", "reverse", "reverse"),
    "button": ("on #222b37", "on #e8edf3", "", ""),
    "selected": ("#ffffff on #345b93", "#000000 on #b1d3ff", "reverse", "reverse"),
    "found": ("#000000 on #e8bd5a", "#000000 on #ffdf70", "reverse", "reverse"),
    "code": ("on #1c222a", "on #f3f5f7", "", ""),
    "literal": ("#7fd0d8", "#0a6c78", "cyan", "bold"),
    "added": ("on #16301f", "on #e3f8e8", "green", ""),
    "removed": ("on #391c1e", "on #fdeaea", "red", ""),
    "added-word": ("on #245c36", "on #a9ebb9", "underline", "underline"),
    "removed-word": ("on #722b2f", "on #f9bcbc", "underline", "underline"),
    "keyword": ("#f592b5", "#b42366", "magenta", ""),
    "string": ("#a5d6a0", "#27702f", "green", ""),
    "number": ("#f0b27a", "#9a4d00", "yellow", ""),
    "function": ("#8fbfff", "#1c55b8", "blue", ""),
    **{name: (name,) * 4 for name in ("bold", "italic", "underline", "strike")},
}


@lru_cache(1024)
def style(roles: str, theme: Theme) -> Style:
    """Later roles win."""
    column = _THEMES.index(theme)
    return sum((Style.parse(_ROLES[role][column]) for role in ("page", *roles.split()) if role in _ROLES), Style())
