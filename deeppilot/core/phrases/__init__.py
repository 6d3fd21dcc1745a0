"""What the user is told, as a code and its values, so that the log holds facts and no logic reads a sentence.

Each module here words the codes of one topic: `undo.py` has those that start with `undo.`. A code is part of the
stored format. Its wording may change, but it keeps its meaning and the names of its values.
"""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from functools import cache, partial
from operator import is_
from typing import Any, Self

Wording = str | tuple[str, str]
"""A template for `str.format`. A pair is the singular and the plural, chosen by the value `count`."""


class Phrase(str):
    """English text that remembers its code and values. It goes wherever text goes, and the log keeps all three.

    A value is text, a number, another phrase, or a tuple of those, which is shown with commas. Joining or formatting
    a phrase gives plain text, so build a longer one by passing it as a value.
    """

    code: str
    values: Mapping[str, Any]

    def __new__(cls, code: str, /, **values: Any) -> Self:
        values = {name: _storable(value) for name, value in values.items()}
        wording = english(code)
        template = wording if isinstance(wording, str) else wording[0 if values["count"] == 1 else 1]
        shown = {name: _listed(value) if isinstance(value, tuple) else value for name, value in values.items()}
        self = super().__new__(cls, template.format_map(shown))
        self.code, self.values = code, values
        return self

    def __str__(self) -> str:
        return self  # So that `str(error)` is still the phrase that the error was raised with.

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Phrase, self.code, **self.values), ()


def code_of(text: str) -> str:
    """Empty for plain text, such as all that a format 1 log holds."""
    return text.code if isinstance(text, Phrase) else ""


def without_phrases(value: Any) -> Any:
    """`value` with a plain `str` for each phrase in it. It is the same object if it holds none."""
    if isinstance(value, Phrase):
        return str.__str__(value)
    if isinstance(value, tuple | list):
        items = [without_phrases(item) for item in value]
        return value if all(map(is_, items, value)) else type(value)(items)
    if isinstance(value, dict):
        entries = {name: without_phrases(item) for name, item in value.items()}
        return value if all(map(is_, entries.values(), value.values())) else entries
    if is_dataclass(value) and not isinstance(value, type):
        fields = {name: getattr(value, name) for name in value.__dataclass_fields__}
        plain = without_phrases(fields)
        return value if plain is fields else replace(value, **plain)
    return value


def english(code: str) -> Wording:
    """KeyError for a code that does not exist."""
    topic, _, name = code.partition(".")
    return _topic(topic)[name]


@cache
def _topic(topic: str) -> Mapping[str, Wording]:
    try:
        wordings: Mapping[str, Wording] = importlib.import_module(f"{__name__}.{topic}").WORDINGS
    except (ImportError, AttributeError):
        raise KeyError(topic) from None
    return wordings


def _listed(items: tuple[Any, ...]) -> str:
    return ", ".join(map(str, items))


def _storable(value: object) -> Any:
    """As JSON can hold it. A path or an exception becomes its text."""
    if isinstance(value, tuple | list):
        return tuple(map(_storable, value))
    return value if isinstance(value, str | int | float) else str(value)
