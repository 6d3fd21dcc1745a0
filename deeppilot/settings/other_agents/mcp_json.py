"""`.mcp.json`, in the layouts that the programs which share it write."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Json
from deeppilot.settings.inventory import Item
from deeppilot.settings.other_agents.translation import Translation, read_json_object
from deeppilot.settings.schema import McpServer, SettingsError
from deeppilot.settings.validate import InvalidSettingError, validate

FILE = ".mcp.json"
_FIELDS = {
    **{name: name for name in ("command", "args", "env", "cwd", "url", "headers", "disabled_tools")},
    "disabledTools": "disabled_tools",
    "environment": "env",
    "httpUrl": "url",
    "serverUrl": "url",
}
_OAUTH_FIELDS = {"clientId": "client_id", "clientSecret": "client_secret", "callbackPort": "port", "scopes": "scopes"}
_OTHER_KNOWN_FIELDS = ("type", "transport", "oauth", "disabled", "enabled", "name", "description")
_TRANSPORTS = ("", "stdio", "local", "http", "streamablehttp", "remote", "sse")


def read_mcp_json(root: Path) -> Translation:
    result = Translation(FILE)
    try:
        document = read_json_object(root / FILE)
    except SettingsError as error:
        result.pass_over("file", "", Phrase("setup.skipped", cause=str(error)), warns=True)
        return result
    listed = document.get("mcpServers", document.get("servers", document))
    if not isinstance(listed, dict):
        result.pass_over("file", "", Phrase("setup.no_server_table"), warns=True)
        return result
    for name, entry in listed.items():
        if name.startswith(("$", "//", "_")) and not isinstance(entry, dict):  # A schema's address, or a comment.
            continue
        if isinstance(entry, dict) and (entry.get("disabled") is True or entry.get("enabled") is False):
            result.pass_over("mcp_server", name, Phrase("setup.switched_off", file=FILE))
            continue
        try:
            server = _server(name, entry)
        except SettingsError as error:
            result.pass_over("mcp_server", name, str(error), warns=True)
            continue
        result.settings.setdefault("mcp_servers", {})[name] = server
        unknown = [field for field in entry if field not in (*_FIELDS, *_OTHER_KNOWN_FIELDS)]
        remark = Phrase("setup.fields_unused", fields=unknown, count=len(unknown)) if unknown else ""
        result.items.append(("mcp_servers", Item("mcp_server", name, FILE, remark=remark)))
    return result


def _server(name: str, entry: object) -> McpServer:
    """SettingsError says why it cannot be used."""
    if not isinstance(entry, dict):
        raise SettingsError(Phrase("setup.no_server"))
    table = _renamed(entry, _FIELDS)
    if not (table.get("command") or table.get("url")):
        raise SettingsError(Phrase("setup.no_server"))
    written = str(entry.get("type") or entry.get("transport") or "")
    transport = written.lower().replace("-", "").replace("_", "")
    if transport not in _TRANSPORTS:
        raise SettingsError(Phrase("setup.unknown_transport", transport=written))
    if transport == "sse":
        table["transport"] = "sse"
    if isinstance(entry.get("oauth"), dict):
        table["oauth"] = _renamed(entry["oauth"], _OAUTH_FIELDS)
    if isinstance(table.get("command"), list) and table["command"] and not table.get("args"):
        table["command"], *table["args"] = table["command"]
    if isinstance(table.get("args"), list):
        table["args"] = [_as_text(argument) for argument in table["args"]]
    for field in ("env", "headers"):
        if isinstance(table.get(field), dict):
            table[field] = {key: _as_text(value) for key, value in table[field].items() if value is not None}
    try:
        server: McpServer = validate({"mcp_servers": {name: table}})["mcp_servers"][name]
    except InvalidSettingError as error:
        raise SettingsError(Phrase("setup.skipped", cause=str(error))) from None
    return server


def _renamed(entry: Json, names: dict[str, str]) -> Json:
    return {ours: entry[theirs] for theirs, ours in names.items() if entry.get(theirs) is not None}


def _as_text(value: Any) -> Any:
    """People write a port as a number, and a flag as a boolean."""
    return json.dumps(value) if isinstance(value, int | float) else value
