"""Markdown files that users bring: skills (`SKILL.md`) and custom slash commands."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from deeppilot.settings.files import read_small
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace, is_secret

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_LONGEST_FRONT_MATTER = 16_384
_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 1024


@dataclass(frozen=True)
class Document:
    name: str
    description: str
    body: str
    path: Path
    own: bool = False
    """It is the user's, not the repository's."""
    for_model: bool = True


@dataclass(frozen=True)
class Library:
    skills: dict[str, Document]
    commands: dict[str, Document]
    problems: tuple[str, ...]

    def command_in(self, text: str) -> Document | None:
        """The custom command that `/name arguments` names."""
        name = re.match(r"/(\S+)", text)
        return self.commands.get(name[1]) if name else None

    def prompt_for(self, text: str) -> str:
        """What that command stands for; or else `text` itself."""
        if not (command := self.command_in(text)):
            return text
        arguments = text[len(command.name) + 1 :].strip()
        if "$ARGUMENTS" in command.body:
            return command.body.replace("$ARGUMENTS", arguments)
        return f"{command.body}\n\n{arguments}".strip()


def find_library(workspace: Workspace) -> Library:
    """Where names clash, the repository's file wins over the user's. A skill kept from the model is a command."""
    problems: list[str] = []

    def documents(kind: str, pattern: str, folders: tuple[str, ...]) -> Iterator[Document]:
        own = workspace.home.config / kind
        for folder in (own, *(workspace.root / name / kind for name in folders)):
            for path in sorted(folder.glob(pattern)):
                try:
                    if folder is not own:
                        _refuse_private(path, workspace)
                    yield _skill(path, folder is own) if kind == "skills" else _command(path, folder, folder is own)
                except SettingsError as error:
                    problems.append(f"{error} It is skipped.")

    skills = {found.name: found for found in documents("skills", "*/SKILL.md", (".claude", ".agents"))}
    commands = {found.name: found for found in documents("commands", "**/*.md", (".claude", ".agents", ".deeppilot"))}
    return Library(
        {name: skill for name, skill in skills.items() if skill.for_model},
        {name: skill for name, skill in skills.items() if not skill.for_model} | commands,
        tuple(problems),
    )


def _refuse_private(path: Path, workspace: Workspace) -> None:
    """These files are read unasked, so a stranger's link must not lead to something private."""
    real = Path(os.path.realpath(path))
    if real != path and (not workspace.contains(real) or is_secret(real)):
        raise SettingsError(f"{path} links to {real}, which is secret or outside the workspace.")


def _skill(path: Path, own: bool) -> Document:
    fields, body = _split(read_small(path))
    if not (description := _one_line(fields.get("description", ""))):
        raise SettingsError(f"{path} needs a description, between two `---` lines at its top.")
    name = _word(fields.get("name", "")) or _word(path.parent.name)
    return Document(name, description, body, path, own, fields.get("disable-model-invocation", "").lower() != "true")


def _command(path: Path, folder: Path, own: bool) -> Document:
    fields, body = _split(read_small(path))
    if not body:
        raise SettingsError(f"{path} holds no prompt.")
    description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
    name = _word(":".join(path.relative_to(folder).with_suffix("").parts))
    return Document(name, _one_line(description), body, path, own)


def _one_line(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_DESCRIPTION]


def _word(text: str) -> str:
    return "-".join(text.split())[:_LONGEST_NAME]


def _split(text: str) -> tuple[dict[str, str], str]:
    """The front matter's text fields, and the body."""
    if not (front := _FRONT_MATTER.match(text, 0, _LONGEST_FRONT_MATTER)):
        return {}, text.strip()
    import yaml

    try:
        fields = yaml.load(front[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # People write `description: Use when: …`, which is not YAML but is clear enough.
        entries = re.findall(r"(?m)^([\w-]+):[ \t]*(?:[>|][+-]?$)?(.*(?:\n[ \t].*)*)", front[1])
        fields = {key: value.strip().strip("\"'") for key, value in entries}
    texts = {key: value for key, value in fields.items() if isinstance(value, str)} if isinstance(fields, dict) else {}
    return texts, text[front.end() :].strip()
