"""`@path` in a file of instructions, which brings in another file."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from deeppilot.context.documents import Reader, outside_code
from deeppilot.core.phrases import Phrase
from deeppilot.settings.inventory import Item
from deeppilot.settings.other_agents import locations
from deeppilot.workspace.paths import is_secret

_IMPORT = re.compile(r"(?<![A-Za-z0-9_.@/\\-])@((?:\\ |[^\s,;()\[\]<>*\"'，。；：、！？（）]){1,400})")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_PLAINLY_A_FILE = re.compile(r"(?i)(?:\.\.?|~)/.+|.+\.(?:md[cx]?|txt|rst|json|toml|ya?ml)")
_DEEPEST = 5
_MOST_CHARACTERS = 1 << 20


@dataclass
class Imports:
    """Follows the imports of one file, and theirs."""

    reader: Reader
    own: bool
    """The first file is the user's, so it may import from anywhere."""
    already_read: set[Path]
    texts: list[tuple[Path, str]] = field(default_factory=list)
    looked_at: list[Path] = field(default_factory=list)
    """The result holds until one of these changes, appears or goes."""

    def follow(self, file: Path, text: str, depth: int = 1) -> None:
        for written in dict.fromkeys(_IMPORT.findall(_COMMENT.sub("", outside_code(text)))):
            name = written.partition("#")[0].rstrip(".:!?").replace("\\ ", " ").replace("\0", "")
            places = [folder / os.path.expanduser(name) for folder in self._bases(file)]
            if not (path := next(filter(os.path.isfile, places), None)):
                # Any other `@word` is a package, a decorator or a person.
                if _PLAINLY_A_FILE.fullmatch(name):
                    self.looked_at += places
                    why, holds_instructions = Phrase("setup.missing_import"), name.lower().endswith(".md")
                    self.reader.skip("instructions", file, why, name=f"@{name}", warns=holds_instructions)
                continue
            self.looked_at += places
            real = Path(os.path.realpath(path))
            if real not in self.already_read and (imported := self._read(file, name, real, depth)):
                self.already_read.add(real)
                self.texts.append((real, imported))
                display = self.reader.workspace.display
                self.reader.items.append(Item("instructions", f"@{name}", display(file)))
                self.follow(real, imported, depth + 1)

    def _bases(self, file: Path) -> list[Path]:
        """A repository's files in `.claude` speak for the folder above, and people write paths from there."""
        above = [folder.parent for folder in file.parents if folder.name == locations.FOLDER and not self.own]
        return [file.parent, *filter(self.reader.workspace.contains, above[:1])]

    def _read(self, file: Path, name: str, real: Path, depth: int) -> str:
        """Empty where it is skipped."""
        forbidden = is_secret(real) if self.own else self.reader.is_private(real)
        if forbidden:
            return self._skip(file, name, Phrase("setup.private_import"))
        if depth > _DEEPEST:
            return self._skip(file, name, Phrase("setup.deep_import", depth=_DEEPEST))
        text = (self.reader.read("instructions", real, own=self.own) or "").strip()
        if "\0" in text:
            return self._skip(file, name, Phrase("setup.binary_import"))
        if len(text) + sum(len(earlier) for _, earlier in self.texts) > _MOST_CHARACTERS:
            return self._skip(file, name, Phrase("setup.too_much_imported"))
        return text

    def _skip(self, file: Path, name: str, why: str) -> str:
        self.reader.skip("instructions", file, why, name=f"@{name}")
        return ""
