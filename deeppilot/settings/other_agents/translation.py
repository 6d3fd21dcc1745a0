"""What reading one of their JSON files gives, and the reading itself."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Json
from deeppilot.settings.files import read_small
from deeppilot.settings.inventory import Item, ItemKind
from deeppilot.settings.schema import SettingsError

# Each pattern matches strings first, so that what looks like a comment or a comma inside one is kept.
_STRING = r'("(?:\\.|[^"\\])*+"?)'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*+[}\]])", re.DOTALL)


@dataclass
class Translation:
    file: str
    """Its path in the workspace."""
    settings: dict[str, Any] = field(default_factory=dict)
    """By the names and in the types of our schema."""
    items: list[tuple[str, Item]] = field(default_factory=list)
    """Each with the name of the setting that holds it, if one does. That setting may yet need trust."""
    switched_off: set[tuple[ItemKind, str]] = field(default_factory=set)
    """The skills, subagents and MCP servers that the file forbids, by name."""

    def add(
        self, setting: str, value: object, kind: ItemKind, name: str, remark: str = "", *, warns: bool = False
    ) -> None:
        """Appends to a setting that is a list."""
        self.settings.setdefault(setting, []).append(value)
        self.items.append((setting, Item(kind, name, self.file, remark=remark, warns=warns)))

    def pass_over(self, kind: ItemKind, name: str, why: str, *, warns: bool = False) -> None:
        self.items.append(("", Item(kind, name, self.file, in_use=False, remark=why, warns=warns)))


def read_json_object(path: Path) -> Json:
    """With the comments and trailing commas that editors allow. Empty where there is no file; else SettingsError."""
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), read_small(path))
    if not text.strip():
        return {}
    try:
        document = json.loads(_TRAILING_COMMA.sub(lambda found: found[1] or "", text), strict=False)
    except (ValueError, RecursionError) as error:
        raise SettingsError(Phrase("settings.bad_json", path=path, cause=error)) from None
    if not isinstance(document, dict):
        raise SettingsError(Phrase("settings.not_an_object", path=path))
    return document
