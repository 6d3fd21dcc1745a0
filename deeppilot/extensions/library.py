"""The skills, custom slash commands and named subagents that the user and the repository bring."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from deeppilot.context.documents import Markdown, Reader, parse
from deeppilot.core.phrases import Phrase
from deeppilot.settings.inventory import Item, ItemKind
from deeppilot.settings.load import Configuration
from deeppilot.settings.other_agents import locations
from deeppilot.settings.other_agents.subagents import (
    ALLOWING_FIELDS,
    FORBIDDING_FIELDS,
    ToolChoice,
    is_model_tier,
    our_tool,
    split_tools,
)
from deeppilot.workspace.paths import Workspace

_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 1024
_MOST_PACKAGES = 500
_FOLDERS: dict[ItemKind, str] = {"skill": "skills", "command": "commands", "subagent": "agents"}
_FIELDS_IN_USE = {
    "skill": ("argument-hint", "arguments", "disable-model-invocation", "user-invocable", "when_to_use"),
    "command": ("argument-hint", "arguments", "disable-model-invocation"),
    "subagent": (*ALLOWING_FIELDS, *FORBIDDING_FIELDS, "model"),
}
_LABELS = ("name", "description", "license", "metadata", "version", "author", "tags", "compatibility", "color")


@dataclass(frozen=True)
class Document:
    name: str
    description: str
    body: str
    path: Path
    own: bool = False
    """It is the user's, not the repository's."""
    is_skill: bool = False
    for_model: bool = True
    for_user: bool = True
    argument_hint: str = ""
    argument_names: tuple[str, ...] = ()
    tools: ToolChoice = field(default_factory=ToolChoice)
    model: str = ""
    """This and `tools` are for a subagent. Empty for the session's model."""


@dataclass(frozen=True)
class Library:
    skills: dict[str, Document]
    """Those that the model is told of."""
    commands: dict[str, Document]
    """All that a slash calls, skills included."""
    subagents: dict[str, Document]
    inventory: tuple[Item, ...]


def find_library(
    workspace: Workspace, cwd: Path, configuration: Configuration, hides: Callable[[Path], bool] = lambda _: False
) -> Library:
    """`hides` tells whether a rule keeps a file from being read freely."""
    finder = _Finder(Reader(workspace, hides), cwd, configuration.settings.other_agents, configuration.switched_off)
    skills, commands, subagents = (finder.find(kind) for kind in _FOLDERS)
    return Library(
        skills={name: skill for name, skill in skills.items() if skill.for_model},
        commands={name: skill for name, skill in skills.items() if skill.for_user} | commands,
        subagents=subagents,
        inventory=tuple(finder.reader.items),
    )


@dataclass(frozen=True)
class _Finder:
    reader: Reader
    cwd: Path
    other_agents: bool
    switched_off: Mapping[tuple[ItemKind, str], str]

    def find(self, kind: ItemKind) -> dict[str, Document]:
        found: dict[str, Document] = {}
        real_paths = set()
        for folder, own in reversed(self._folders(kind)):
            for path in self.reader.files_under(kind, folder, own=own):
                if kind == "skill" and path.name.upper() != "SKILL.MD":
                    continue
                if (real := os.path.realpath(path)) in real_paths and kind != "command":
                    continue
                real_paths.add(real)
                if (text := self.reader.read(kind, path, own=own)) is not None:
                    self._add(found, kind, parse(text), path, folder, own)
        return dict(sorted(found.items()))

    def _folders(self, kind: ItemKind) -> list[tuple[Path, bool]]:
        """Each with whether it is the user's own. Where names clash, the later folder wins."""
        workspace = self.reader.workspace
        own = [Path(os.path.expanduser("~/.agents")), workspace.home.config]
        names = [".agents", ".deeppilot"]
        if self.other_agents:
            own.insert(0, locations.claude_home())
            names.insert(0, locations.FOLDER)
        above = [folder for folder in reversed(self.cwd.parents) if folder.is_relative_to(workspace.root)]
        places = [*(_packages(workspace.root) if kind == "skill" else ()), *above, self.cwd]
        folders = [(folder / _FOLDERS[kind], True) for folder in own]
        folders += [(place / name / _FOLDERS[kind], False) for place in places for name in names]
        return folders

    def _add(
        self, found: dict[str, Document], kind: ItemKind, markdown: Markdown, path: Path, folder: Path, own: bool
    ) -> None:
        reader = self.reader
        document = _document(kind, markdown, path, folder, own)
        name = document.name
        if forbidding := self.switched_off.get(("skill" if kind == "command" else kind, name)):
            reader.skip(kind, path, Phrase("setup.switched_off", file=forbidding), name=name, warns=False)
        elif kind == "subagent" and not markdown.text("description"):
            # A file with no front matter at all is most likely a README.
            reader.skip(kind, path, Phrase("setup.agent_without_description"), warns=bool(markdown.fields))
        elif not document.body and kind == "command":
            reader.skip(kind, path, Phrase("setup.no_prompt"))
        elif name in found:
            if os.path.realpath(found[name].path) != os.path.realpath(path):
                why = Phrase("setup.replaced_by", file=reader.workspace.display(found[name].path))
                reader.skip(kind, path, why, name=name, warns=False)
        else:
            found[name] = document
            item = Item(kind, name, reader.workspace.display(path))
            remarks = [replace(item, remark=remark, warns=warns) for remark, warns in _remarks(kind, markdown)]
            reader.items += remarks or [item]


def _document(kind: ItemKind, markdown: Markdown, path: Path, folder: Path, own: bool) -> Document:
    described = f"{markdown.text('description')} {markdown.text('when_to_use')}".strip()
    if kind == "command":
        name = ":".join(path.relative_to(folder).with_suffix("").parts)
    else:
        name = markdown.text("name") or (path.parent.name if kind == "skill" else path.stem)
    model = markdown.text("model")
    allowed, forbidden = _tools(markdown)
    return Document(
        name="-".join(name.split())[:_LONGEST_NAME],
        description=" ".join((described or markdown.body.partition("\n")[0].lstrip("# ")).split())[
            :_LONGEST_DESCRIPTION
        ],
        body=markdown.body,
        path=path,
        own=own,
        is_skill=kind == "skill",
        for_model=bool(described) and markdown.text("disable-model-invocation").lower() != "true",
        for_user=markdown.text("user-invocable").lower() != "false",
        argument_hint=markdown.text("argument-hint") or " ".join(f"[{x}]" for x in markdown.entries("argument-hint")),
        argument_names=tuple(word for entry in markdown.entries("arguments") for word in entry.split()),
        tools=ToolChoice(tuple(map(our_tool, allowed)) if allowed else ("*",), tuple(map(our_tool, forbidden))),
        model="" if model.lower() == "inherit" or is_model_tier(model) else model,
    )


def _tools(markdown: Markdown) -> tuple[list[str], list[str]]:
    """Those that a subagent may use, and those that it may not. A second list of allowed ones widens nothing."""
    allowed = next(filter(None, map(markdown.entries, ALLOWING_FIELDS)), [])
    return split_tools(allowed), split_tools([entry for name in FORBIDDING_FIELDS for entry in markdown.entries(name)])


def _remarks(kind: ItemKind, markdown: Markdown) -> Iterator[tuple[str, bool]]:
    """On the parts of a file that are not in use, each with whether it deserves a warning."""
    if kind == "skill" and not markdown.text("description"):
        yield Phrase("setup.skill_without_description"), True
    guards = [name for name in ("hooks", "disallowed-tools") if markdown.fields.get(name)]
    guards = [name for name in guards if name not in _FIELDS_IN_USE[kind]]
    # Its author counts on that subagent's fewer tools, and here it runs with all of the session's.
    if markdown.text("context") == "fork" and markdown.text("agent") not in ("", "general-purpose"):
        guards += ["context", "agent"]
    if markdown.text("permissionMode") in ("plan", "dontAsk"):
        guards.append("permissionMode")
    if guards:
        yield Phrase("setup.guard_fields", fields=guards), True
    if unused := [name for name in markdown.fields if name not in (*_FIELDS_IN_USE[kind], *_LABELS, *guards)]:
        yield Phrase("setup.fields_unused", fields=unused, count=len(unused)), False
    if kind == "subagent":
        tools, _ = _tools(markdown)
        if narrowed := [tool for tool in tools if "(" in tool and our_tool(tool) not in ("", "subagent")]:
            yield Phrase("setup.agent_tool_patterns", tools=narrowed), True
        if unknown := [tool for tool in tools if not our_tool(tool)]:
            yield Phrase("setup.agent_unknown_tools", tools=unknown), False
        if is_model_tier(markdown.text("model")):
            yield Phrase("setup.agent_model_alias", model=markdown.text("model")), False


def _packages(root: Path) -> list[Path]:
    """The folders one and two levels down, where the packages of a monorepo keep skills of their own."""
    found = _subfolders(root)[:_MOST_PACKAGES]
    for folder in tuple(found):
        if len(found) < _MOST_PACKAGES:
            found += _subfolders(folder)
    return found[:_MOST_PACKAGES][::-1]


def _subfolders(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        return [folder / name for name in sorted(names) if not name.startswith(".") and name != "node_modules"]
    return []
