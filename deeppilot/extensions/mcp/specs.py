"""Names and schemas that every model server accepts. It refuses the whole request for one that it does not."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from deeppilot.core.conversation import digest
from deeppilot.core.values import Json

LONGEST_NAME = 64
_LONGEST_SERVER_NAME = 32
_DEEPEST = 16
_MOST_REFERENCES = 200
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
# The server checks the arguments itself, so a keyword that is left out costs the model a hint at most.
_PLAIN_KEYWORDS: dict[str, tuple[type, ...]] = {
    "description": (str,),
    "enum": (list,),
    "default": (str, int, float, bool, list, dict),
    **dict.fromkeys(("minimum", "maximum"), (int, float)),
}


def server_prefixes(servers: Iterable[str]) -> dict[str, str]:
    """`mcp__SERVER__` for each. SERVER holds no `__`, so that a rule for one server never covers another."""
    names = {name: re.sub(r"[^a-zA-Z0-9-]+", "_", name).strip("_") for name in servers}
    return {name: f"mcp__{short}__" for name, short in _distinct(names, _LONGEST_SERVER_NAME).items()}


def tool_names(prefix: str, tools: Iterable[str]) -> dict[str, str]:
    names = {name: re.sub(r"[^a-zA-Z0-9_-]", "_", name) for name in tools}
    return {name: prefix + short for name, short in _distinct(names, LONGEST_NAME - len(prefix)).items()}


def _distinct(names: dict[str, str], room: int) -> dict[str, str]:
    """A name that is too long, or that lost what told it apart, ends in a digest of the original."""
    cleaned = list(names.values())

    def is_fit(name: str, clean: str) -> bool:
        return 0 < len(clean) <= room and (name == clean or (name.isascii() and cleaned.count(clean) == 1))

    return {
        name: clean if is_fit(name, clean) else f"{clean[: room - 9].strip('_')}_{digest(name)[:8]}".lstrip("_")
        for name, clean in names.items()
    }


def plain_schema(schema: Json) -> Json:
    """An object at the root, with no references and only the keywords that all servers know."""
    root = _Simplifier(schema).simplify(schema, 0, ())
    properties = root.get("properties", {})
    for option in root.pop("anyOf", ()):
        properties = option.get("properties", {}) | properties
    kept = {key: root[key] for key in ("required", "additionalProperties") if key in root}
    return {"type": "object", "properties": properties} | kept


class _Simplifier:
    def __init__(self, document: Json) -> None:
        self._document = document
        self._references_left = _MOST_REFERENCES  # Writing them out can take exponential room.

    def simplify(self, schema: Any, depth: int, followed: tuple[str, ...]) -> Json:
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return {}

        def inner(part: Any) -> Json:
            return self.simplify(part, depth + 1, followed)

        plain: Json = {}
        if isinstance(reference := schema.get("$ref"), str) and reference not in followed and self._references_left:
            self._references_left -= 1
            plain = self.simplify(self._target(reference), depth + 1, (*followed, reference))
        for part in _list(schema.get("allOf")):
            plain = _merged(plain, inner(part))
        own = {key: schema[key] for key, types in _PLAIN_KEYWORDS.items() if type(schema.get(key)) in types}
        if "const" in schema:
            own["enum"] = [schema["const"]]
        if types := [name for name in _TYPES if name in (schema.get("type"), *_list(schema.get("type")))]:
            own["type"] = types[0] if len(types) == 1 else types
        if options := _list(schema.get("anyOf")) or _list(schema.get("oneOf")):
            own["anyOf"] = [inner(option) for option in options]
        if isinstance(properties := schema.get("properties"), dict):
            own["properties"] = {name: inner(value) for name, value in properties.items()}
        if required := [name for name in _list(schema.get("required")) if isinstance(name, str)]:
            own["required"] = required
        if isinstance(schema.get("additionalProperties"), dict):
            own["additionalProperties"] = inner(schema["additionalProperties"])
        if "array" in types and ("items" in schema or "items" not in plain):
            own["items"] = inner(schema.get("items"))
        return _merged(plain, own)

    def _target(self, reference: str) -> Any:
        """Only within the document: nothing is fetched."""
        found: Any = self._document if reference.startswith("#") else None
        for step in reference.split("/")[1:]:
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found


def _merged(first: Json, second: Json) -> Json:
    merged = first | second
    if "properties" in merged:
        merged["properties"] = first.get("properties", {}) | second.get("properties", {})
    if "required" in merged:
        merged["required"] = list(dict.fromkeys(first.get("required", []) + second.get("required", [])))
    return merged


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
