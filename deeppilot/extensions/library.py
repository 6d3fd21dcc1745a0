"""Markdown files that users bring: skills (`SKILL.md`) and custom slash commands."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from deeppilot.settings.files import read_small
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace, is_secret

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_LONGEST_DESCRIPTION = 1024


@dataclass(frozen=True)
class Document:
    name: str
    description: str
    body: str
    path: Path


@dataclass(frozen=True)
class Library:
    skills: dict[str, Document]
    commands: dict[str, Document]
    problems: tuple[str, ...]


def find_library(workspace: Workspace) -> Library:
    """Where names clash, the repository's file wins over the user's."""
    problems: list[str] = []

    def documents(kind: str, pattern: str, folders: tuple[str, ...]) -> Iterator[Document]:
        for folder in (workspace.home.config / kind, *(workspace.root / name / kind for name in folders)):
            for path in sorted(folder.glob(pattern)):
                try:
                    yield _read(path, workspace)
                except SettingsError as error:
                    problems.append(f"{error} It is skipped.")

    skills = {found.name: found for found in documents("skills", "*/SKILL.md", (".claude", ".agents"))}
    commands = {found.name: found for found in documents("commands", "*.md", (".claude", ".agents", ".deeppilot"))}
    return Library(skills, commands, tuple(problems))


def expand(command: Document, arguments: str) -> str:
    """The prompt that a custom command stands for."""
    if "$ARGUMENTS" in command.body:
        return command.body.replace("$ARGUMENTS", arguments)
    return f"{command.body}\n\n{arguments}".strip()


def _read(path: Path, workspace: Workspace) -> Document:
    real = path.resolve()
    if not path.is_relative_to(workspace.home.config) and (not workspace.contains(real) or is_secret(real)):
        raise SettingsError(f"{path} links to {real}, which is secret or outside the workspace.")
    text, is_skill = read_small(path), path.name == "SKILL.md"
    front = _FRONT_MATTER.match(text)
    fields, body = (_fields(front[1]), text[front.end() :].strip()) if front else ({}, text.strip())
    description = fields.get("description") or ("" if is_skill else body.partition("\n")[0].lstrip("# "))
    if is_skill and not description:
        raise SettingsError(f"{path} needs a description, between two `---` lines at its top.")
    name = fields.get("name") or path.parent.name if is_skill else path.stem
    return Document(name, " ".join(description.split())[:_LONGEST_DESCRIPTION], body, path)


def _fields(front_matter: str) -> dict[str, str]:
    import yaml

    try:
        fields = yaml.load(front_matter, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # People write `description: Use when: …`, which is not YAML but is clear enough.
        fields = dict(re.findall(r"(?m)^(\w+):[ \t]*(.+)$", front_matter))
    return {key: value for key, value in fields.items() if isinstance(value, str)} if isinstance(fields, dict) else {}
