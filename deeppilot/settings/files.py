"""Reads each kind of settings file into a table. A fault names the file, the line and the cause."""

from __future__ import annotations

import io
import json
import re
from pathlib import Path
from typing import Any

from deeppilot import charsets
from deeppilot.settings.schema import SettingsError
from deeppilot.settings.validate import InvalidSettingError, validate

KEY_VARIABLES = ("DEEPPILOT_API_KEY", "DEEPSEEK_API_KEY")
SETTING_VARIABLES = {"DEEPPILOT_BASE_URL": "base_url", "DEEPPILOT_MODEL": "model"}
_LARGEST_FILE = 1 << 20


def read_config(path: Path) -> dict[str, Any]:
    if not (text := read_small(path)):
        return {}
    import tomllib

    try:
        return _validated(tomllib.loads(text), path, text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path}: this is not valid TOML: {error}") from None


def read_mcp_json(path: Path) -> dict[str, Any]:
    """Other programs share this file, so fields that are not ours are passed over."""
    if not (text := read_small(path)).strip():
        return {}
    ours = ("command", "args", "env", "url", "headers", "disabled_tools")
    try:
        servers = {
            name: {field: server[field] for field in ours if field in server}
            | ({"disabled_tools": server["disabledTools"]} if "disabledTools" in server else {})
            for name, server in json.loads(text).get("mcpServers", {}).items()
            if not server.get("disabled")
        }
    except (json.JSONDecodeError, RecursionError) as error:
        raise SettingsError(f"{path}: this is not valid JSON: {error}") from None
    except (AttributeError, TypeError):
        raise SettingsError(f'{path}: expected {{"mcpServers": {{"NAME": {{…}}}}}}.') from None
    return _validated({"mcp_servers": servers}, path, text) if servers else {}


def read_dotenv(path: Path) -> dict[str, str]:
    """Our own variables alone. The rest of the file is the project's business, even where it is broken."""
    ours = (*KEY_VARIABLES, *SETTING_VARIABLES)
    text = read_small(path)
    if not any(name in text for name in ours):
        return {}
    from dotenv.parser import parse_stream

    variables = {}
    for binding in parse_stream(io.StringIO(text)):
        source = binding.original.string
        if binding.key in ours and binding.value is not None:
            variables[binding.key] = binding.value.strip()
        elif meant := re.search(rf"(?m)^[^#\w\n]*(?:\w+ +)?({'|'.join(ours)})\b", source):
            line = binding.original.line + source[: meant.start(1)].count("\n")
            raise SettingsError(f"{path}, line {line}: write it as {meant[1]}=value, and close any quote above it.")
    return {name: value for name, value in variables.items() if value}


def read_small(path: Path) -> str:
    """The text, in whatever encoding; "" where there is no such file. `.env` is often a virtual environment."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > _LARGEST_FILE:
        raise SettingsError(f"{path} is larger than 1 MiB, the limit for settings and instructions.")
    return charsets.decode(data)


def _validated(table: dict[str, Any], path: Path, text: str) -> dict[str, Any]:
    try:
        return validate(table)
    except InvalidSettingError as error:
        name = re.escape(error.key.rpartition(".")[2])
        found = re.search(rf"(?m)^[^#\n]*?(?<![\w-]){name}[\"']?\s*[=:\].]", text)
        where = f", line {text.count(chr(10), 0, found.end()) + 1}" if found else ""
        raise SettingsError(f"{path}{where}: {error}") from None
