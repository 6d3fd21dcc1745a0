"""Events to and from JSON, driven by their type annotations."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import is_dataclass, replace
from functools import cache, lru_cache, partial
from types import NoneType, UnionType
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
_SIMPLE = frozenset((str, int, float))
_simple_phrase = lru_cache(1024, typed=True)(Phrase)  # A log says the same few things over and over.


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
        if _SIMPLE.issuperset(map(type, value["values"].values())):
            return _simple_phrase(value["code"], **value["values"])
        return Phrase(value["code"], **{name: _from_facts(item) for name, item in value["values"].items()})
    return tuple(map(_from_facts, value)) if isinstance(value, list) else value


_DECODER = json.JSONDecoder()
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
        return _read_event(_loads(line))
    except (TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ValueError(f"not an event: {error}") from error


def _loads(line: str | bytes) -> Any:
    """As `json.loads`, which spends a third of its time on encodings and white space that our own lines never have."""
    try:
        text = line if isinstance(line, str) else line.decode()
        value, end = _DECODER.raw_decode(text)
    except ValueError:
        return json.loads(line)
    return value if end == len(text) else json.loads(line)


def _read_event(record: Json) -> Event:
    hint: Any = _TYPES[record["type"]]
    event: Event = _reader(hint)(record)
    return event


def _read_record(hint: Any, readers: dict[str, Callable[[Any], Any]], exact: dict[str, Any], record: Json) -> Any:
    """A value of exactly the type in `exact` needs no reader. Most are, and a long log has a million."""
    fields = {
        name: item if type(item) is exact[name] else readers[name](item)
        for name, item in record.items()
        if name in readers
    }
    if "phrases" in record:
        for name, facts in record["phrases"].items():
            try:
                if isinstance(fields[name], str):
                    fields[name] = _from_facts(facts)
            except (LookupError, TypeError, ValueError):
                continue  # A code or a value that this version does not know leaves the English that was logged.
    if len(fields) < len(readers) or not issubclass(hint, Event):
        return hint(**fields)
    event = object.__new__(hint)  # A frozen class sets its fields one by one, which takes as long as parsing them.
    event.__dict__.update(fields)
    return event


@cache
def _reader(hint: Any) -> Callable[[Any], Any]:
    """A function that checks a JSON value against `hint` and builds it."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Event:
        return _read_event
    if isinstance(hint, type) and is_dataclass(hint):
        hints = get_type_hints(hint)
        exact = {name: NoneType if get_origin(field) is UnionType else field for name, field in hints.items()}
        return partial(_read_record, hint, {name: _reader(field) for name, field in hints.items()}, exact)
    if origin is UnionType:
        present = _reader(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin is tuple:
        element, sequence = _reader(arguments[0]), _reader(list)
        return lambda value: () if value == [] else tuple(map(element, sequence(value)))
    if origin is dict:
        entry = _reader(arguments[1])
        return lambda value: {name: entry(item) for name, item in value.items()}

    accepted = object if hint is Any else (int, float) if hint is float else hint

    def plain(value: Any) -> Any:
        if value in arguments if origin is Literal else isinstance(value, accepted):
            return value
        raise TypeError(f"{value!r:.40} is no {hint}")

    return plain
