"""Checks a table of settings against the schema's annotations, with errors that name the key and the cause."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from deeppilot.core.phrases import Phrase
from deeppilot.settings.addresses import is_web_address
from deeppilot.settings.schema import Settings

Key = tuple[str | int, ...]
"""The way to a setting: the names as they were written, and places in lists."""

_MAY_BE_ZERO = {"retries", "retry_delay", "hit", "miss", "output", "off_peak", "write"}
_LARGEST_NUMBER = 10**15
_KINDS = {
    str: "settings.expect_text",
    int: "settings.expect_whole_number",
    float: "settings.expect_number",
    bool: "settings.expect_boolean",
}
_SERVER_NAMES = ("base_url", "model", "profile", "local")
_hints = cache(get_type_hints)


class InvalidSettingError(ValueError):
    def __init__(self, key: Key, code: str, **values: object) -> None:
        """`code` and `values` are those of a Phrase, which also gets the key."""
        super().__init__(Phrase(code, key=".".join(part for part in key if isinstance(part, str)), **values))
        self.key = key


def validate(table: dict[str, Any]) -> dict[str, Any]:
    """The settings in `table`, in the types of the schema. An empty server or model counts as unset."""
    settings = _record(Settings, table, ())
    named = {name: settings.pop(name).strip() for name in _SERVER_NAMES if name in settings}
    return settings | {name: value for name, value in named.items() if value}


def check_address(value: str, key: Key) -> None:
    _require(is_web_address(value), key, "settings.expect_address", value)


def most_similar(word: str, known: Iterable[str]) -> str:
    """Empty where none is close."""
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1)
    return close[0] if close else ""


def suggest(word: str, known: Iterable[str]) -> str:
    similar = most_similar(word, known)
    return Phrase("settings.did_you_mean", similar=similar) if similar else ""


def _record(schema: Any, table: dict[str, Any], where: Key) -> dict[str, Any]:
    hints, record = _hints(schema), {}
    for written, value in table.items():
        name, key = written.replace("-", "_"), (*where, written)
        if name not in hints:
            raise _unknown(key, name, hints)
        if name in record:
            raise InvalidSettingError(key, "settings.set_twice")
        record[name] = _value(hints[name], value, key)
    return record


def _unknown(key: Key, name: str, known: Iterable[str]) -> InvalidSettingError:
    if name in _hints(Settings):
        return InvalidSettingError(key, "settings.unknown_here")
    if similar := most_similar(name.lower(), known):
        return InvalidSettingError(key, "settings.unknown_similar", similar=similar)
    return InvalidSettingError(key, "settings.unknown")


def _value(hint: Any, value: Any, key: Key) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return _value(arguments[0], value, key)
    if origin is Literal:
        _require(value in arguments, key, "settings.expect_choice", value, choices=arguments)
        return value
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_value(arguments[0], item, (*key, place)) for place, item in enumerate(items))
    if origin is dict:
        _require(isinstance(value, dict), key, "settings.expect_table", value)
        return {name: _value(arguments[1], item, (*key, name)) for name, item in value.items()}
    if isinstance(hint, type) and is_dataclass(hint):
        _require(isinstance(value, dict), key, "settings.expect_table", value)
        record = _record(hint, value, key)
        for field in fields(hint):
            if field.default is MISSING and field.default_factory is MISSING and field.name not in record:
                raise InvalidSettingError(key, "settings.field_missing", field=field.name)
        return hint(**record)
    return _plain(hint, os.fspath(value) if isinstance(value, os.PathLike) else value, key)


def _plain(hint: Any, value: Any, key: Key) -> Any:
    if hint is Any:
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            _require(False, key, "settings.expect_json", value)
        return value
    _require(type(value) is hint or (hint is float and type(value) is int), key, _KINDS[hint], value)
    if hint is str:
        _require("\0" not in value, key, "settings.expect_no_nul", value)
    elif hint is not bool:
        if str(key[-1]).replace("-", "_") in _MAY_BE_ZERO:
            _require(value >= 0, key, "settings.expect_not_negative", value)
        else:
            _require(value > 0, key, "settings.expect_positive", value)
        _require(value < _LARGEST_NUMBER, key, "settings.expect_smaller", value)
    return value


def _require(holds: bool, key: Key, expected: str, value: object, **details: object) -> None:
    """`expected` is the code of a Phrase, and `details` are its values."""
    if not holds:
        wanted = Phrase(expected, **details)
        raise InvalidSettingError(key, "settings.wrong_value", expected=wanted, value=f"{value!r:.60}")
