"""`.claude/settings.json` and `.claude/settings.local.json`."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Json
from deeppilot.settings.inventory import Item, unused
from deeppilot.settings.other_agents.hook_settings import add_hooks
from deeppilot.settings.other_agents.locations import SETTINGS_FILES, claude_home
from deeppilot.settings.other_agents.rules import add_rule
from deeppilot.settings.other_agents.translation import Translation, read_json_object
from deeppilot.settings.schema import Settings, SettingsError

_RULE_LISTS = ("deny", "ask", "allow")
_GUARDS = ("sandbox", "ignorePatterns", "deniedMcpServers", "allowedMcpServers", "disableBypassPermissionsMode")


def read_claude_settings(root: Path, unread: Collection[str] = ()) -> list[Translation]:
    """The weaker file first."""
    results, documents = [Translation(file) for file in SETTINGS_FILES], []
    for result in results:
        try:
            documents.append({} if result.file in unread else read_json_object(root / result.file))
        except SettingsError as error:
            result.pass_over("file", "", Phrase("setup.guards_unread", cause=str(error)), warns=True)
            documents.append({})
    without_hooks = (documents[0] | documents[1]).get("disableAllHooks") is True
    for result, document in zip(results, documents, strict=True):
        if without_hooks and document.pop("hooks", None):
            result.pass_over("setting", "hooks", Phrase("setup.switched_off", file="disableAllHooks"))
        _translate(result, document, root)
        result.settings = {name: tuple(values) for name, values in result.settings.items()}
    return results


def check_user_settings(root: Path, in_force: Settings) -> list[Item]:
    """The user's own settings for Claude Code are not applied. The guards in them that we lack are named."""
    path = claude_home() / "settings.json"
    if not os.path.isfile(path) or os.path.realpath(path) == os.path.realpath(root / SETTINGS_FILES[0]):
        return []
    theirs = Translation(str(path))
    with suppress(SettingsError):
        _translate(theirs, read_json_object(path), root)
    commands = {hook.command for hook in in_force.hooks}
    guards = [f"deny {rule}" for rule in theirs.settings.get("deny", ()) if rule not in in_force.deny]
    for hook in theirs.settings.get("hooks", ()):
        if hook.event == "before_tool" and hook.command not in commands:
            guards.append(hook.command)
    if guards:
        return [unused("file", "", str(path), Phrase("setup.user_guards", guards=guards), warns=True)]
    return [unused("file", "", str(path), Phrase("setup.user_settings"))]


def _translate(result: Translation, document: Json, root: Path) -> None:
    for name, value in document.items():
        if name in ("$schema", "disableAllHooks") or value in (None, {}, []):
            continue
        if name == "hooks":
            add_hooks(result, value)
        elif name == "permissions" and isinstance(value, dict):
            _translate_permissions(result, value, root)
        elif name == "disabledMcpjsonServers" and isinstance(value, list):
            result.switched_off.update(("mcp_server", str(server)) for server in value)
        elif name in ("permissions", "disabledMcpjsonServers", "deny", "ask"):
            result.pass_over("setting", name, Phrase("setup.wrong_shape"), warns=True)
        else:
            _pass_over(result, name, value)


def _translate_permissions(result: Translation, permissions: Json, root: Path) -> None:
    for name, value in permissions.items():
        if value is None:
            continue
        entries = value if isinstance(value, list) else [value]
        if name in _RULE_LISTS:
            for rule in entries:
                add_rule(result, name, rule)
        elif name == "additionalDirectories":
            for folder in map(str, entries):
                if "\0" not in folder and os.path.isdir(root / os.path.expanduser(folder)):
                    result.add("add_dir", folder, "setting", f"{name} {folder}")
                else:
                    result.pass_over("setting", f"{name} {folder}", Phrase("setup.no_such_folder"))
        else:
            _pass_over(result, name, value)


def _pass_over(result: Translation, name: str, value: object) -> None:
    is_off = isinstance(value, dict) and value.get("enabled") is False
    if name == "defaultMode":
        result.pass_over("setting", name, Phrase("setup.default_mode"), warns=True)
    elif name == "env":
        result.pass_over("setting", name, Phrase("setup.env"), warns=True)
    elif name in _GUARDS and not is_off:
        result.pass_over("setting", name, Phrase("setup.guard_without_counterpart"), warns=True)
    else:
        result.pass_over("setting", name, Phrase("setup.no_counterpart"))
