"""Events to and from JSON, driven by their type annotations."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass, replace
from functools import cache, partial
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from deeppilot.core import events
from deeppilot.core.events import Event
from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Json

_TYPES: dict[str, type[Event]] = {
    re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower(): member
    for name, member in vars(events).items()
    if isinstance(member, type) and issubclass(member, Event) and member not in (Event, events.Live)
}
_NAMES = {event_type: name for name, event_type in _TYPES.items()}
# JSON allows these bare, but terminals act on the first and some readers split lines at the second.
_ESCAPED = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def _fields(value: Any) -> Json:
    fields = {name: getattr(value, name) for name in value.__dataclass_fields__}
    if phrases := {name: _facts(text) for name, text in fields.items() if isinstance(text, Phrase)}:
        fields["phrases"] = phrases
    return {"type": _NAMES[type(value)], **fields} if isinstance(value, Event) else fields


def _facts(value: Any) -> Any:
    """A phrase as its code and values. Those may be phrases too."""
    if isinstance(value, Phrase):
        return {"code": value.code, "values": {name: _facts(item) for name, item in value.values.items()}}
    return [_facts(item) for item in value] if isinstance(value, tuple | list) else value


def _from_facts(value: Any) -> Any:
    if isinstance(value, dict):
        return Phrase(value["code"], **{name: _from_facts(item) for name, item in value["values"].items()})
    return tuple(map(_from_facts, value)) if isinstance(value, list) else value


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_fields)


def encode(value: object) -> str:
    """An event, or any value made of ours, as one line of JSON."""
    line = _ENCODER.encode(value)
    if line.isascii() and "\x7f" not in line:
        return line
    return _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy with `change` applied to all free text. Field names and fixed words, such as a status, stay."""
    match value:
        case Phrase():
            changed = Phrase(value.code, **{name: map_text(item, change) for name, item in value.values.items()})
            # What is to be hidden may also lie in the wording itself, or across two values.
            return changed if change(changed) == changed else change(value)
        case str():
            return change(value)
        case tuple() | list():
            return type(value)(map_text(item, change) for item in value)
        case dict():
            return {map_text(name, change): map_text(item, change) for name, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        free = (name for name, hint in get_type_hints(type(value)).items() if not _is_choice(hint))
        return replace(value, **{name: map_text(getattr(value, name), change) for name in free})
    return value


def _is_choice(hint: Any) -> bool:
    return get_origin(hint) is Literal


def decode(line: str | bytes) -> Event:
    """ValueError when the line is no whole event. Unknown fields are ignored."""
    try:
        return _read_event(json.loads(line))
    except (TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ValueError(f"not an event: {error}") from error


def _read_event(record: Json) -> Event:
    hint: Any = _TYPES[record["type"]]
    event: Event = _reader(hint)(record)
    return event


def _read_record(hint: Any, readers: dict[str, Callable[[Any], Any]], record: Json) -> Any:
    fields = {name: readers[name](item) for name, item in record.items() if name in readers}
    if "phrases" in record:
        for name, facts in record["phrases"].items():
            # A code or a value that this version does not know leaves the English that was logged.
            with suppress(LookupError, TypeError, ValueError):
                if isinstance(fields[name], str):
                    fields[name] = _from_facts(facts)
    return hint(**fields)


@cache
def _reader(hint: Any) -> Callable[[Any], Any]:
    """A function that checks a JSON value against `hint` and builds it."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Event:
        return _read_event
    if isinstance(hint, type) and is_dataclass(hint):
        readers = {name: _reader(field) for name, field in get_type_hints(hint).items()}
        return partial(_read_record, hint, readers)
    if origin is UnionType:
        present = _reader(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin is tuple:
        element, sequence = _reader(arguments[0]), _reader(list)
        return lambda value: tuple(map(element, sequence(value)))
    if origin is dict:
        entry = _reader(arguments[1])
        return lambda value: {name: entry(item) for name, item in value.items()}

    accepted = object if hint is Any else (int, float) if hint is float else hint

    def plain(value: Any) -> Any:
        if value in arguments if origin is Literal else isinstance(value, accepted):
            return value
        raise TypeError(f"{value!r:.40} is no {hint}")

    return plain
