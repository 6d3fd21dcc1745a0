"""Checks a table of settings against the schema's annotations, with errors that name the key and the cause."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from deeppilot.settings.schema import Settings

_MAY_BE_ZERO = {"retries", "retry_delay", "hit", "miss", "output", "off_peak"}
_KINDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}
_hints = cache(get_type_hints)


class InvalidSettingError(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key} {problem}")
        self.key = key


def validate(table: dict[str, Any]) -> dict[str, Any]:
    """The settings in `table`, in the types of the schema."""
    return _record(Settings, table, "")


def _record(schema: Any, table: dict[str, Any], where: str) -> dict[str, Any]:
    hints, record = _hints(schema), {}
    for written, value in table.items():
        name = written.replace("-", "_")
        if name not in hints:
            raise InvalidSettingError(where + written, f"is not a setting.{suggest(name, hints)}")
        record[name] = _value(hints[name], value, where + written)
    return record


def suggest(word: str, known: Iterable[str]) -> str:
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def _value(hint: Any, value: Any, key: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return value
    if origin in (Union, UnionType):
        return _value(arguments[0], value, key)
    if origin is Literal:
        _require(value in arguments, key, f"one of {', '.join(arguments)}", value)
        return value
    if origin is tuple:
        return tuple(
            _value(arguments[0], item, key) for item in (value if isinstance(value, list | tuple) else [value])
        )
    if origin is dict:
        _require(isinstance(value, dict), key, "a table", value)
        return {name: _value(arguments[1], item, f"{key}.{name}") for name, item in value.items()}
    if isinstance(hint, type) and is_dataclass(hint):
        _require(isinstance(value, dict), key, "a table", value)
        record = _record(hint, value, f"{key}.")
        for field in fields(hint):
            if field.default is MISSING and field.default_factory is MISSING and field.name not in record:
                raise InvalidSettingError(key, f"needs {field.name}.")
        return hint(**record)
    _require(type(value) is hint or (hint is float and type(value) is int), key, _KINDS[hint], value)
    if hint in (int, float):
        zero = key.rpartition(".")[2].replace("-", "_") in _MAY_BE_ZERO
        _require(0 < value < math.inf or (zero and value == 0), key, "0 or more" if zero else "above 0", value)
    return value


def _require(holds: bool, key: str, expected: str, value: object) -> None:
    if not holds:
        raise InvalidSettingError(key, f"must be {expected}, not {value!r:.60}.")
