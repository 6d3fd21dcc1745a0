"""What a session runs with: its settings with their origins, and all that was found in the user's files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from deeppilot.context.instructions import Instructions
from deeppilot.core.phrases import Phrase
from deeppilot.extensions.library import Library, find_library
from deeppilot.permissions.rules import parse_rule
from deeppilot.session.launch import Launch
from deeppilot.settings.inventory import Item
from deeppilot.settings.load import Configuration
from deeppilot.settings.other_agents.unread import find_unread
from deeppilot.settings.schema import Settings


@dataclass(frozen=True)
class SettingInForce:
    name: str
    value: Any
    origins: tuple[Phrase, ...]
    """Empty for a default."""


def settings_in_force(configuration: Configuration, current: Settings) -> list[SettingInForce]:
    found = []
    for name in (field.name for field in fields(Settings)):
        value = getattr(current, name)
        origins = configuration.origins.get(name, ())
        if value != getattr(configuration.settings, name):
            origins = (Phrase("settings.from_session"),)
        found.append(SettingInForce(name, value, origins))
    return found


def inventory(
    configuration: Configuration, instructions: Instructions, library: Library, mcp_faults: Mapping[str, str]
) -> list[Item]:
    items = [*instructions.inventory(), *library.inventory]
    for item in configuration.inventory:
        fault = mcp_faults.get(item.name) if item.kind == "mcp_server" and item.in_use else None
        if fault:
            item = replace(item, in_use=False, remark=Phrase("mcp.server", name=item.name, state=fault))
        items.append(item)
    if configuration.settings.other_agents:
        items += find_unread(configuration.root, configuration.settings.mcp_servers, items)
    return items


def inventory_without_session(launch: Launch) -> Sequence[Item]:
    """It starts no MCP server."""
    workspace, configuration = launch.workspace, launch.configuration
    settings = configuration.settings
    rules = [parse_rule(text, "deny") for text in (*settings.deny, *settings.ask)]

    def hides(path: Path) -> bool:
        return any(rule.pattern and rule.names("grep") and rule.matches_path(path, workspace.root) for rule in rules)

    instructions = Instructions(workspace, launch.cwd, hides, settings.other_agents)
    return inventory(configuration, instructions, find_library(workspace, launch.cwd, configuration, hides), {})
