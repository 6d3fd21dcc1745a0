"""Finding and reading the Markdown files that users bring: instructions, skills, commands and subagents."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.settings.files import read_small
from deeppilot.settings.inventory import Item, ItemKind, unused
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace, is_secret

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_LONGEST_FRONT_MATTER = 16_384
_MOST_FOLDERS = 2000
_NEVER_SEARCHED = (".git", ".venv", "node_modules", "__pycache__")
# A comma inside brackets or braces belongs to its entry: `Bash(git add, git commit)`, `*.{ts,tsx}`.
_LIST_ENTRY = re.compile(r"(?:\([^()]*\)|\{[^{}]*\}|[^,\n])+")


@dataclass(frozen=True)
class Markdown:
    fields: dict[str, object]
    """Of the front matter. Every plain value is text."""
    body: str

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return value.strip() if isinstance(value, str) else ""

    def entries(self, name: str) -> list[str]:
        """A list, whether it is written as one or with commas."""
        value = self.fields.get(name)
        if isinstance(value, list):
            return [entry.strip() for entry in value if isinstance(entry, str) and entry.strip()]
        text = self.text(name)
        if text.startswith("[") and text.endswith("]"):
            text = text[1:-1]
        entries = (entry.strip().removeprefix("- ").strip().strip("\"'") for entry in _LIST_ENTRY.findall(text))
        return [entry for entry in entries if entry]


def parse(text: str) -> Markdown:
    if not (front := _FRONT_MATTER.match(text, 0, _LONGEST_FRONT_MATTER)):
        return Markdown({}, text.strip())
    import yaml

    try:
        fields = yaml.load(front[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # People write `description: Use when: …` and `paths: **/*.py`, which are not YAML but are clear enough.
        entries = re.findall(r"(?m)^([\w-]+):[ \t]*(?:[>|][+-]?$)?(.*(?:\n[ \t-].*)*)", front[1])
        fields = {key: value.strip().strip("\"'") for key, value in entries}
    return Markdown(fields if isinstance(fields, dict) else {}, text[front.end() :].strip())


@dataclass
class Reader:
    """These files are read unasked, so a repository's links and imports must lead to nothing private."""

    workspace: Workspace
    hides: Callable[[Path], bool]
    """Whether a rule keeps a file from being read freely."""
    items: list[Item] = field(default_factory=list)
    """What was passed over, and whatever else the caller records."""

    def is_private(self, real: Path) -> bool:
        """Whether the repository's files may not bring in the one at this real path."""
        if self.workspace.is_ours(real) or not self.workspace.contains(real) or is_secret(real):
            return True
        return ".git" in Path(self.workspace.display(real)).parts or self.hides(real)

    def read(self, kind: ItemKind, path: Path, *, own: bool) -> str | None:
        """None where it is skipped. `own` says that the file is the user's, and not the repository's."""
        if not self._may_follow(kind, path, own):
            return None
        try:
            return read_small(path)
        except SettingsError as error:
            self.skip(kind, path, Phrase("setup.skipped", cause=str(error)))
            return None

    def files_under(self, kind: ItemKind, top: Path, *, own: bool) -> Iterator[Path]:
        """Every `.md` file, the shallowest first. Linked folders are followed, once."""
        waiting = deque([top] if os.path.isdir(top) else [])
        searched: set[str] = set()
        while waiting:
            folder = waiting.popleft()
            real = os.path.realpath(folder)
            if real in searched or not self._may_follow(kind, folder, own):
                continue
            if len(searched) == _MOST_FOLDERS:
                self.skip(kind, top, Phrase("setup.too_many_folders", count=_MOST_FOLDERS))
                return
            searched.add(real)
            try:
                names = sorted(os.listdir(folder))
            except OSError as error:
                self.skip(kind, folder, Phrase("setup.skipped", cause=f"{error.strerror}."))
                continue
            for name in names:
                if name.lower().endswith(".md") and os.path.isfile(folder / name):
                    yield folder / name
                elif name not in _NEVER_SEARCHED and os.path.isdir(folder / name):
                    waiting.append(folder / name)

    def skip(self, kind: ItemKind, path: Path, why: str, *, name: str = "", warns: bool = True) -> None:
        self.items.append(unused(kind, name, self.workspace.display(path), why, warns=warns))

    def _may_follow(self, kind: ItemKind, path: Path, own: bool) -> bool:
        real = Path(os.path.realpath(path))
        if own or real == path or not self.is_private(real):
            return True
        self.skip(kind, path, Phrase("setup.private_link", target=real))
        return False


def outside_code(text: str, *, spans: bool = True) -> str:
    """The text without its fenced blocks and, with `spans`, without its code spans."""
    kept, fence = [], ""
    for line in text.splitlines():
        opening = re.match(r"\s*(`{3,}+(?!.*`)|~{3,})", line)
        if fence:
            if opening and opening[1].startswith(fence) and line.strip() == opening[1]:
                fence = ""
        elif opening:
            fence = opening[1]
        else:
            kept.append(re.sub(r"``[^`].{0,2000}?``|`[^`]*`", " ", line) if spans else line)
    return "\n".join(kept)
