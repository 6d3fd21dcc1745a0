"""JSON with the slips that models make, where the slip leaves only one meaning. Nothing cut short is completed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

_FENCE = re.compile(r"```\w*\s*(.*?)\s*```", re.DOTALL)
_TOKEN = re.compile(r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[-+\w.$]+|\S""", re.DOTALL)
_ESCAPE = re.compile(r"""\\(?:u[0-9a-fA-F]{4}|.)|\"""", re.DOTALL)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def read_json(text: str) -> tuple[Any, list[str]]:
    """The value, and in words for the model each kind of slip that was put right. ValueError if there is no telling."""
    try:
        return _loads(text), []
    except json.JSONDecodeError as error:
        slips: list[str] = []
        try:
            return _loads(_mended(text.strip(), slips)), list(dict.fromkeys(slips))
        except json.JSONDecodeError:
            raise ValueError(str(error)) from None


def read_arguments(text: str) -> tuple[dict[str, Any], list[str]]:
    """As `read_json`, for what must be one object."""
    value, slips = read_json(text.strip() or "{}")
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value, inner = read_json(value)
        slips += ["an object inside a string", *inner]
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value, slips = value[0], [*slips, "a list round the object"]
    if not isinstance(value, dict):
        raise ValueError(f"found {type(value).__name__}")
    return value, slips


def _loads(text: str) -> Any:
    try:
        return json.loads(text, strict=False, object_pairs_hook=_without_conflicts)
    except RecursionError:
        raise ValueError("they are nested too deeply") from None


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if members.setdefault(name, value) is not value and members[name] != value:
            raise ValueError(f"{name} is given twice, with different values")
    return members


def _mended(text: str, slips: list[str]) -> str:
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1]
        slips.append("a code fence")
    given = list(_tokens(text))
    tokens: list[str] = []
    for token, following in zip(given, [*given[1:], ""], strict=False):
        if token[0] in "'\"":
            tokens.append(_string(token, slips))
        elif token == "," and following in ("}", "]"):
            slips.append("a comma before a closing bracket")
        elif following == ":" and re.fullmatch(r"[-\w$]+", token):
            tokens.append(f'"{token}"')
            slips.append("a name without quotes")
        elif token in _PYTHON_WORDS:
            tokens.append(_PYTHON_WORDS[token])
            slips.append(f"{token} for {_PYTHON_WORDS[token]}")
        else:
            tokens.append(token)
    return " ".join(_balanced(tokens, slips))


def _tokens(text: str) -> Iterator[str]:
    for token in _TOKEN.finditer(text):
        if token[0] in ("'", '"'):
            raise ValueError("a string never ends: the call was cut short, or a quote in it lacks its backslash")
        yield token[0]


def _string(token: str, slips: list[str]) -> str:
    quote, inside = token[0], token[1:-1]
    escapes = {escape for escape in _ESCAPE.findall(inside) if len(escape) == 2}
    unknown = {escape for escape in escapes if escape[1] not in f'{quote}"\\/bfnrt'}
    if "\\'" in unknown:
        raise ValueError("\\' is no JSON escape, and could mean ' or \\'. Write ' or \\\\'")
    if unknown and re.search(r"\b[A-Za-z]:\\\w", inside) and escapes & {"\\n", "\\r", "\\t"}:
        raise ValueError("a Windows path needs each backslash doubled")
    if quote == "'":
        slips.append("single quotes")
    if unknown:
        slips.append("a backslash that was not doubled")
        unknown |= {"\\b", "\\f"}  # Beside \d, a \b is a word boundary and no backspace.

    def as_json(found: re.Match[str]) -> str:
        if found[0] in unknown or found[0] == '"':
            return f"\\{found[0]}"
        return "'" if found[0] == "\\'" else found[0]

    return f'"{_ESCAPE.sub(as_json, inside)}"'


def _balanced(tokens: list[str], slips: list[str]) -> list[str]:
    if tokens[:3] == ["{", "}", "{"]:  # Some servers stream an empty object first.
        slips.append("an empty object before the real one")
        tokens = tokens[2:]
    depth = 0
    for length, token in enumerate(tokens, 1):
        depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(token, 0)
        if depth == 0:
            value, rest = tokens[:length], tokens[length:]
            if rest and (rest == value or {*rest} <= {"}", "]"}):
                slips.append("the same object twice" if rest == value else "a bracket too many")
                return value
            return tokens
    # A number or an open list may have gone on, so only the outer brace is closed, and only after a whole value.
    if depth == 1 and tokens[0] == "{" and (tokens[-1][-1] in '"]}' or tokens[-1] in _PYTHON_WORDS.values()):
        slips.append("no closing brace")
        return [*tokens, "}"]
    return tokens
