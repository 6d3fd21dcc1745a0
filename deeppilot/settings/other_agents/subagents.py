"""The fields of a subagent's file, as ours."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from deeppilot.settings.other_agents.tool_names import our_name

_MODEL_TIERS = re.compile(r"(?i)(sonnet|opus|opusplan|haiku|fable|default|best)(\[1m\])?")
# The first of each is Claude Code's. People also use a skill's spelling, and mean the same limit by it.
ALLOWING_FIELDS = ("tools", "allowed-tools", "allowed_tools", "allowedTools")
FORBIDDING_FIELDS = ("disallowedTools", "disallowed-tools", "disallowed_tools")
# These are of no use without the tool that they go with.
_COMPANIONS = {"job_output": "bash", "job_kill": "bash", "job_input": "bash"}


@dataclass(frozen=True)
class ToolChoice:
    """By our names. One may hold `*`, and `mcp__server` stands for all of that server's tools."""

    allowed: tuple[str, ...] = ("*",)
    forbidden: tuple[str, ...] = ()

    def includes(self, tool: str) -> bool:
        names = (tool, _COMPANIONS.get(tool, tool))
        is_allowed = any(_covers(pattern, name) for pattern in self.allowed for name in names)
        return is_allowed and not any(_covers(pattern, name) for pattern in self.forbidden for name in names)


def split_tools(entries: Sequence[str]) -> list[str]:
    """Some write the list with spaces in place of commas."""
    return [tool for entry in entries for tool in re.findall(r"[^\s(]+(?:\([^)]*\))?", entry)]


def our_tool(written: str) -> str:
    """Without its pattern. Empty where we have no such tool."""
    name = written.partition("(")[0]
    return "*" if name.lower() in ("*", "all") else our_name(name)


def is_model_tier(model: str) -> bool:
    """Such a name means a model only to Claude Code."""
    return bool(_MODEL_TIERS.fullmatch(model))


def _covers(pattern: str, tool: str) -> bool:
    return fnmatchcase(tool, pattern) or (pattern.startswith("mcp__") and tool.startswith(f"{pattern}__"))
