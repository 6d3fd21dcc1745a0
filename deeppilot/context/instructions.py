"""Standing instructions, from the user and from the repository: `AGENTS.md`, and Claude Code's files and rules."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from deeppilot.context.documents import Reader, parse
from deeppilot.context.imports import Imports
from deeppilot.core.phrases import Phrase
from deeppilot.settings.inventory import Item
from deeppilot.settings.other_agents import locations
from deeppilot.workspace import globs
from deeppilot.workspace.paths import Workspace

TOPIC = "instructions:"
_AGENTS = "AGENTS.md"

_Stamp = tuple[int, ...]


@dataclass(frozen=True)
class _ScopedRule:
    """It applies once the agent works on a path that it names."""

    file: Path
    covers: re.Pattern[str]
    """For absolute paths."""
    text: str


@dataclass
class _FolderInstructions:
    """All that one folder gives, as it was last read."""

    files: list[Path]
    stamps: dict[Path, _Stamp] = field(default_factory=dict)
    text: str = ""
    rules: list[_ScopedRule] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)


class Instructions:
    def __init__(
        self,
        workspace: Workspace,
        cwd: Path,
        hides: Callable[[Path], bool] = lambda _: False,
        other_agents: bool = True,
        in_workspace: Callable[[Path], Path] = lambda path: path,
    ) -> None:
        """`hides` tells whether a rule keeps a file from being read freely. `in_workspace` is for work in a copy."""
        self._workspace, self._in_workspace = workspace, in_workspace
        self._hides = hides
        self._other_agents = other_agents
        self._folders = dict.fromkeys([workspace.home.config, workspace.root])
        self._read: dict[Path, _FolderInstructions] = {}
        self._new_paths: set[str] = set()
        self._rules_in_force: set[Path] = set()
        self._warned: set[Item] = set()
        self.problems: list[str] = []
        """For the user. Whoever shows one takes it out."""
        self.visit([str(cwd)])

    def visit(self, paths: Iterable[str]) -> None:
        """The agent works at these paths, so the instructions in their folders, and the rules on them, now apply."""
        root = self._workspace.root
        for path in (self._in_workspace(Path(each)) for each in paths):
            self._new_paths.add(str(path))
            for folder in (*reversed(path.parents), path) if path.is_relative_to(root) else ():
                if folder not in self._folders and folder.is_relative_to(root) and self._has_instructions(folder):
                    self._folders[folder] = None

    def facts(self) -> dict[str, str]:
        """By topic. Read again whenever a file has changed."""
        facts = {}
        for folder in self._folders:
            found = self._current(folder)
            if found.text:
                facts[f"{TOPIC}{folder}"] = found.text
            for rule in found.rules:
                # A resumed session visits the rule's own file, which its topic names.
                if str(rule.file) in self._new_paths or any(map(rule.covers.fullmatch, self._new_paths)):
                    self._rules_in_force.add(rule.file)
                if rule.file in self._rules_in_force:
                    facts[f"{TOPIC}{rule.file}"] = rule.text
        self._new_paths.clear()
        return facts

    def inventory(self) -> list[Item]:
        return [item for folder in self._folders for item in self._current(folder).items]

    def _has_instructions(self, folder: Path) -> bool:
        if folder.name == locations.FOLDER:  # Its files count as those of the folder above.
            return False
        names = (_AGENTS, locations.INSTRUCTIONS, *locations.MORE_INSTRUCTIONS, locations.RULES)
        return any(os.path.exists(folder / name) for name in names)

    def _current(self, folder: Path) -> _FolderInstructions:
        reader = Reader(self._workspace, self._hides)
        files = self._files_in(folder, reader)
        known = self._read.get(folder)
        if known and known.files == files and all(_stamp(path) == stamp for path, stamp in known.stamps.items()):
            return known
        found = self._read[folder] = _FolderInstructions(files, items=reader.items)
        already_read: set[Path] = set()
        for file in files:
            self._add(found, file, folder, reader, already_read)
        self._note_unread(folder, reader, already_read)
        for item in found.items:
            if item.warns and item not in self._warned:
                self._warned.add(item)
                self.problems.append(item.warning)
        return found

    def _files_in(self, folder: Path, reader: Reader) -> list[Path]:
        own = folder == self._workspace.home.config
        # Only the first of these that exists is read.
        main = [folder / _AGENTS]
        more: list[Path] = []
        if self._other_agents and own:
            main += [folder / locations.INSTRUCTIONS, locations.claude_home() / locations.INSTRUCTIONS]
            more += reader.files_under("instructions", locations.claude_home() / "rules", own=True)
        elif self._other_agents:
            main.append(folder / locations.INSTRUCTIONS)
            more += [folder / name for name in locations.MORE_INSTRUCTIONS if os.path.isfile(folder / name)]
            more += reader.files_under("instructions", folder / locations.RULES, own=False)
        return [file for file in main if os.path.isfile(file)][:1] + more

    def _add(
        self, found: _FolderInstructions, file: Path, folder: Path, reader: Reader, already_read: set[Path]
    ) -> None:
        own, real = folder == self._workspace.home.config, Path(os.path.realpath(file))
        found.stamps[file] = _stamp(file)
        if real in already_read or not (text := (reader.read("instructions", file, own=own) or "").strip()):
            return
        item = Item("instructions", "", self._workspace.display(file))
        covers = None
        if "rules" in file.relative_to(folder if file.is_relative_to(folder) else locations.claude_home()).parts:
            rule = parse(text)
            text, patterns = rule.body, rule.entries("paths") or rule.entries("globs")
            if patterns:
                covers = _covering(patterns, self._workspace.root if own else folder)
                remark = Phrase("setup.read_on_demand", paths=patterns) if covers else Phrase("setup.bad_paths")
                item = replace(item, remark=remark)
        reader.items.append(item)
        already_read.add(real)
        # What a scoped rule imports is not given to the model until the rule is, so others may import it too.
        imports = Imports(reader, own, set(already_read) if covers else already_read)
        imports.follow(real, text)
        found.stamps |= {path: _stamp(path) for path in imports.looked_at}
        source = "the user's own AGENTS.md" if own and file.parent == folder else item.file
        told = f"\nInstructions from {source}, as it now stands:\n{text}"
        for path, imported in imports.texts:
            told += f"\n\nImported from {self._workspace.display(path)}:\n{imported}"
        if covers:
            found.rules.append(_ScopedRule(file, covers, told))
        else:
            found.text += f"\n{told}" if found.text else told

    def _note_unread(self, folder: Path, reader: Reader, already_read: set[Path]) -> None:
        own = folder == self._workspace.home.config
        theirs = [folder / locations.INSTRUCTIONS, *([locations.claude_home() / locations.INSTRUCTIONS] if own else [])]
        if not self._other_agents:
            for path in filter(os.path.exists, [*theirs, folder / locations.FOLDER]):
                reader.skip("file", path, Phrase("setup.turned_off"), warns=False)
        elif os.path.isfile(folder / _AGENTS):
            for path in filter(os.path.isfile, theirs):
                if Path(os.path.realpath(path)) not in already_read:
                    why = Phrase("setup.replaced_by", file=self._workspace.display(folder / _AGENTS))
                    reader.skip("instructions", path, why, warns=False)


def _covering(patterns: list[str], base: Path) -> re.Pattern[str] | None:
    """As in .gitignore: a pattern with no slash matches at any depth, and a folder stands for all that it holds."""
    with suppress(ValueError, re.error):
        choices = [choice.rstrip("/") for pattern in patterns for choice in globs.expand_braces(pattern)]
        anchored = [choice.removeprefix("./").lstrip("/") if "/" in choice else f"**/{choice}" for choice in choices]
        either = "|".join(map(globs.translate, anchored))
        return re.compile(f"{re.escape(str(base).rstrip('/'))}/(?:{either})(?:/.*)?", re.DOTALL)
    return None


def _stamp(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
