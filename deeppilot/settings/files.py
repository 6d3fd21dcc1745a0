"""Reads each kind of settings file into a table. A fault names the file, the line and the cause."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deeppilot import charsets
from deeppilot.core.phrases import Phrase
from deeppilot.settings.schema import SettingsError
from deeppilot.settings.validate import InvalidSettingError, Key, check_address, most_similar, validate

KEY_VARIABLES = ("DEEPPILOT_API_KEY", "DEEPSEEK_API_KEY")
SETTING_VARIABLES = {"DEEPPILOT_BASE_URL": "base_url", "DEEPPILOT_MODEL": "model", "DEEPPILOT_LANGUAGE": "language"}
_OURS = (*KEY_VARIABLES, *SETTING_VARIABLES)
# One of ours where a value is meant to follow: before a sign such as `=`, or opening a line as in `setx NAME value`.
_MEANT = re.compile(
    r"(?im)(?<![\w$])(?<!\$\{)(NAME)[\"']?[ \t]*[=:＝：]|^[^#\w\n]*+(?:\w++ +)?(NAME)\b".replace(
        "NAME", "|".join(_OURS)
    )
)
_FREE_TABLES = ("keys", "local_servers", "env", "headers", "extra_body")
_LARGEST_FILE = 1 << 20


def read_config(path: Path) -> dict[str, Any]:
    if not (text := read_small(path)):
        if os.path.lexists(path) and (path.is_dir() or not path.exists()):
            raise SettingsError(Phrase("settings.not_a_file", path=path))
        return {}
    import tomllib

    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        last_line = text.rstrip("\n").count("\n") + 1
        cause = str(error).replace("at end of document", f"at its end, line {last_line}")
        raise SettingsError(Phrase("settings.bad_toml", path=path, cause=cause)) from None
    with _naming_the_line(path, text):
        settings = validate(table)
        _check_servers(table, ())
    return settings


def read_dotenv(path: Path) -> dict[str, str]:
    """Our own variables alone. The rest of the file is the project's business, even where it is broken."""
    text = read_small(path)
    if not re.search("(?i)DEEPPILOT|DEEPSEEK_API_KEY", text):
        return {}
    from dotenv.parser import parse_stream

    variables = {}
    for binding in parse_stream(io.StringIO(text)):
        source, name = binding.original.string, (binding.key or "").upper()
        with _naming_the_line(path, source, binding.original.line):
            if name in _OURS and binding.value is not None:
                variables[name] = value = binding.value.strip()
                if value and name == "DEEPPILOT_BASE_URL":
                    check_address(value, (name,))
            elif meant := _MEANT.search(re.sub(r"(?m)(?<!\S)#.*", "", source)):
                raise InvalidSettingError((meant[1] or meant[2],), "settings.bad_variable_line")
            elif name.startswith("DEEPPILOT") and name != "DEEPPILOT_HOME":
                if similar := most_similar(name, _OURS):
                    raise InvalidSettingError((name,), "settings.unknown_variable_similar", similar=similar)
                raise InvalidSettingError((name,), "settings.unknown_variable")
    return {name: value for name, value in variables.items() if value}


def read_small(path: Path) -> str:
    """The text, in whatever encoding; "" where there is no such file. `.env` is often a virtual environment."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise SettingsError(Phrase("settings.unreadable", path=path, cause=error.strerror)) from None
    if len(data) > _LARGEST_FILE:
        raise SettingsError(Phrase("settings.too_large", path=path))
    return charsets.decode(data).removesuffix("\x1a")  # Windows' `copy` ends a file with Ctrl+Z.


def line_of(text: str, key: Key) -> int:
    """Where `key` is written, counted from 1. No parser tells, so each of its names is sought after the one before."""
    text = re.sub(r"(?m)^[ \t]*#.*", "", text)
    position, name = 0, ""
    for part in key:
        # In a list of tables, each table repeats the list's name.
        name, times = (part, 1) if isinstance(part, str) else (name, part)
        pattern = re.compile(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])(?=[\"']?[ \t]*[=:＝：\].])")
        for _ in range(times):
            if found := pattern.search(text, position):
                position = found.end()
    return text.count("\n", 0, position or len(text) - len(text.lstrip())) + 1


@contextmanager
def _naming_the_line(path: Path, text: str, first_line: int = 1) -> Iterator[None]:
    try:
        yield
    except InvalidSettingError as error:
        line = first_line - 1 + line_of(text, error.key)
        raise SettingsError(Phrase("settings.at_line", path=path, line=line, problem=str(error))) from None


def _check_servers(table: dict[str, Any], where: Key) -> None:
    """A line added at the end of a file falls into its last table, and some tables would take it without a word."""
    for written, value in table.items():
        name, key = written.replace("-", "_"), (*where, written)
        if name in ("base_url", "profile", "local") and where and str(where[-1]).replace("-", "_") in _FREE_TABLES:
            raise InvalidSettingError(key, "settings.wrong_table")
        if isinstance(value, dict):
            _check_servers(value, key)
        elif name == "base_url" and isinstance(value, str) and value.strip():
            check_address(value, key)
