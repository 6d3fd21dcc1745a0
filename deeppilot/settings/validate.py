"""Checks a table of settings against the schema's annotations, with errors that name the key and the cause."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from deeppilot.settings.addresses import is_web_address
from deeppilot.settings.schema import Settings

Key = tuple[str | int, ...]
"""The way to a setting: the names as they were written, and places in lists."""

_MAY_BE_ZERO = {"retries", "retry_delay", "hit", "miss", "output", "off_peak"}
_LARGEST_NUMBER = 10**15
_KINDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}
_SERVER_NAMES = ("base_url", "model", "profile", "local")
MISPLACED = " A top-level setting goes above the first [table]."
_hints = cache(get_type_hints)


class InvalidSettingError(ValueError):
    def __init__(self, key: Key, problem: str) -> None:
        super().__init__(f"{'.'.join(part for part in key if isinstance(part, str))} {problem}")
        self.key = key


def validate(table: dict[str, Any]) -> dict[str, Any]:
    """The settings in `table`, in the types of the schema. An empty server or model counts as unset."""
    settings = _record(Settings, table, ())
    named = {name: settings.pop(name).strip() for name in _SERVER_NAMES if name in settings}
    return settings | {name: value for name, value in named.items() if value}


def check_address(value: str, key: Key) -> None:
    _require(is_web_address(value), key, "an address like http://host:port/v1 or https://host", value)


def suggest(word: str, known: Iterable[str]) -> str:
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def _record(schema: Any, table: dict[str, Any], where: Key) -> dict[str, Any]:
    hints, record = _hints(schema), {}
    for written, value in table.items():
        name, key = written.replace("-", "_"), (*where, written)
        if name not in hints:
            advice = MISPLACED if name in _hints(Settings) else suggest(name.lower(), hints)
            raise InvalidSettingError(key, f"is not a setting.{advice}")
        if name in record:
            raise InvalidSettingError(key, "is set twice.")
        record[name] = _value(hints[name], value, key)
    return record


def _value(hint: Any, value: Any, key: Key) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return _value(arguments[0], value, key)
    if origin is Literal:
        _require(value in arguments, key, f"one of {', '.join(arguments)}", value)
        return value
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_value(arguments[0], item, (*key, place)) for place, item in enumerate(items))
    if origin is dict:
        _require(isinstance(value, dict), key, "a table", value)
        return {name: _value(arguments[1], item, (*key, name)) for name, item in value.items()}
    if isinstance(hint, type) and is_dataclass(hint):
        _require(isinstance(value, dict), key, "a table", value)
        record = _record(hint, value, key)
        for field in fields(hint):
            if field.default is MISSING and field.default_factory is MISSING and field.name not in record:
                raise InvalidSettingError(key, f"needs {field.name}.")
        return hint(**record)
    return _plain(hint, os.fspath(value) if isinstance(value, os.PathLike) else value, key)


def _plain(hint: Any, value: Any, key: Key) -> Any:
    if hint is Any:
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            _require(False, key, "something that JSON can hold", value)
        return value
    _require(type(value) is hint or (hint is float and type(value) is int), key, _KINDS[hint], value)
    if hint is str:
        _require("\0" not in value, key, "text with no NUL in it", value)
    elif hint is not bool:
        zero = str(key[-1]).replace("-", "_") in _MAY_BE_ZERO
        _require(value > 0 or (zero and value == 0), key, "0 or more" if zero else "above 0", value)
        _require(value < _LARGEST_NUMBER, key, "below 1e15", value)
    return value


def _require(holds: bool, key: Key, expected: str, value: object) -> None:
    if not holds:
        raise InvalidSettingError(key, f"must be {expected}, not {value!r:.60}.")
