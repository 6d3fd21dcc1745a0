"""With many MCP tools the model gets only their names. It loads a schema when it needs one, so the cache holds."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from pydantic import AliasChoices, Field, field_validator

from deeppilot.core.ports import Action, CallContext, Tool, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool

CATALOG_TOOLS = ("mcp_schema", "mcp_call")
_MOST_TOOLS_IN_FULL = 40
_MOST_BYTES_IN_FULL = 40_000
_ROOM_FOR_NAMES = 3100
_MOST_FOUND = 8


def are_many(tools: Sequence[Tool]) -> bool:
    size = sum(len(tool.spec.description) + len(json.dumps(tool.spec.parameters)) for tool in tools)
    return len(tools) > _MOST_TOOLS_IN_FULL or size > _MOST_BYTES_IN_FULL


def listing(names: Mapping[str, Sequence[str]]) -> str:
    """`names` holds each server's short names, by its prefix. They are shortened only as far as they have to be."""
    lists = {prefix: list(short) for prefix, short in names.items() if short}
    if _size(lists) > _ROOM_FOR_NAMES:
        lists = {prefix: _folded(short) for prefix, short in lists.items()}
    lines, room = [], _ROOM_FOR_NAMES
    # The shortest list first, so that the room which it leaves goes to the others.
    for place, (prefix, entries) in enumerate(sorted(lists.items(), key=lambda pair: len(" ".join(pair[1])))):
        line, share = f"{prefix}: {' '.join(entries)}", room // (len(lists) - place)
        if len(line) > share:
            line = f"{line[: max(share - 24, len(prefix) + 1)].rsplit(maxsplit=1)[0]} ... {len(names[prefix])} in all"
        lines.append(line)
        room -= len(line) + 1
    return "MCP tools, by prefix. Load a schema with mcp_schema, then use mcp_call:\n" + "\n".join(sorted(lines))


def _size(lists: Mapping[str, Sequence[str]]) -> int:
    return sum(len(prefix) + 3 + len(" ".join(entries)) for prefix, entries in lists.items())


def _folded(names: Sequence[str]) -> list[str]:
    """Sorted names that share their first word, as `get_{ issue user }`."""
    entries: list[str] = []
    for start, group in groupby(names, lambda name: re.split(r"(?<=[_-])(?=.)", name, maxsplit=1)[0]):
        members = list(group)
        rests = [name.removeprefix(start) for name in members]
        entries += [f"{start}{{", *rests, "}"] if len(members) > 1 and all(rests) else members
    return entries


def _find(tools: Mapping[str, Tool], name: str) -> Tool | None:
    """By its full name, or by a shorter one that fits just one."""
    if name in tools:
        return tools[name]
    fitting = [tool for full, tool in tools.items() if full.endswith(f"__{name}")]
    return fitting[0] if len(fitting) == 1 else None


class SchemaArguments(Arguments):
    query: str = Field(
        description="Names, or words to search for", validation_alias=AliasChoices("query", "name", "names", "tool")
    )

    @field_validator("query", mode="before")
    @classmethod
    def _joined(cls, given: object) -> object:
        return " ".join(map(str, given)) if isinstance(given, list) else given


class SchemaTool(TypedTool[SchemaArguments]):
    name = CATALOG_TOOLS[0]
    description = "Load the descriptions and schemas of MCP tools."
    arguments = SchemaArguments
    parallel = True

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self._tools = tools

    async def plan(self, arguments: SchemaArguments, context: CallContext) -> Action:
        async def run() -> Observation:
            return Observation(self._describe(arguments.query))

        return Action(Intent(self.name, "internal", arguments.query), run)

    def _describe(self, query: str) -> str:
        words = re.findall(r"[\w-]+", query)
        named = [_find(self._tools, word) for word in words]
        if named and all(named):
            found, others = [tool for tool in named if tool], []
        else:
            ranked = self._search(words)
            found, others = ranked[:_MOST_FOUND], ranked[_MOST_FOUND:]
        if not found:
            return f"No tool fits. The tools are: {' '.join(self._tools)}"
        texts = [
            f"{tool.name}: {tool.spec.description}\n{json.dumps(tool.spec.parameters, ensure_ascii=False)}"
            for tool in found
        ]
        if others:
            texts.append(f"These fit too: {' '.join(tool.name for tool in others)}")
        return "\n\n".join(texts)

    def _search(self, words: Sequence[str]) -> list[Tool]:
        scores = dict.fromkeys(self._tools, 0)
        for name, tool in self._tools.items():
            for word in map(str.lower, words):
                if word in name.lower():
                    scores[name] += 3
                elif word in tool.spec.description.lower():
                    scores[name] += 1
        return [self._tools[name] for name in sorted(scores, key=lambda name: -scores[name]) if scores[name]]


class CallArguments(Arguments):
    name: str = Field(description="With its prefix", validation_alias=AliasChoices("name", "tool"))
    arguments: dict[str, Any] = Field(default_factory=dict)

    @field_validator("arguments", mode="before")
    @classmethod
    def _parsed(cls, given: object) -> object:
        with suppress(TypeError, ValueError, RecursionError):
            return json.loads(given)  # type: ignore[arg-type]
        return given


class CallTool(TypedTool[CallArguments]):
    """Rules, hooks and the user see the tool that is called, and never this one."""

    name = CATALOG_TOOLS[1]
    description = "Call an MCP tool."
    arguments = CallArguments

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self._tools = tools

    async def plan(self, arguments: CallArguments, context: CallContext) -> Action:
        tool = _find(self._tools, arguments.name)
        if tool is None:
            fitting = [name for name in self._tools if name.endswith(f"__{arguments.name}")]
            similar = " ".join(fitting or difflib.get_close_matches(arguments.name, list(self._tools), cutoff=0.4))
            raise ToolError(f"There is no one MCP tool named {arguments.name!r}. Similar: {similar or 'none'}")
        return await tool.prepare(arguments.arguments, context)
