"""Tool schemas as the stricter servers take them. One schema that a server dislikes fails the whole request."""

from __future__ import annotations

from typing import Any

from deeppilot.core.values import Json
from deeppilot.model.dialects import Dialect

_COMBINATORS = ("anyOf", "oneOf", "allOf")
_STRICT_MODELS = ("kimi", "moonshot", "gemini")
"""Their demands follow them to any relay."""
_TYPE_OF: dict[type, str] = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_KEYWORDS_OF_TYPE = {"object": ("properties", "required", "additionalProperties"), "array": ("items",)}


def schema_for(schema: Json, dialect: Dialect, model: str) -> Json:
    """A schema that is already sound keeps every byte. The tool itself still checks what it is given."""
    if any(name in schema for name in _COMBINATORS):
        schema = _flat_root(schema)
    if dialect.typed_schemas or any(name in model.lower() for name in _STRICT_MODELS):
        return _typed(schema)
    return schema


def _flat_root(schema: Json) -> Json:
    """Neither Messages nor Responses takes a choice of schemas at the root."""
    properties = dict(schema.get("properties") or {})
    for name in _COMBINATORS:
        for option in schema.get(name, ()):
            properties = (option.get("properties") or {}) | properties
    kept = {name: value for name, value in schema.items() if name not in _COMBINATORS}
    return kept | {"type": "object", "properties": properties}


def _typed(given: Any) -> Json:
    """Each part has one type or an `anyOf`, never both; an array has items; only defined names are required."""
    schema: Json = dict(given) if isinstance(given, dict) else {}
    if "$ref" in schema:
        return schema
    if "anyOf" in schema or isinstance(schema.get("type"), list):
        return _choice(schema)
    schema.setdefault("type", _likely_type(schema))
    if schema["type"] == "array":
        schema["items"] = _typed(schema.get("items"))
    if "properties" in schema:
        schema["properties"] = {name: _typed(part) for name, part in schema["properties"].items()}
    if isinstance(schema.get("additionalProperties"), dict):
        if schema["additionalProperties"]:
            schema["additionalProperties"] = _typed(schema["additionalProperties"])
        else:
            del schema["additionalProperties"]
    if "required" in schema:
        schema["required"] = [name for name in schema["required"] if name in schema.get("properties", {})]
    if not all(isinstance(value, str) for value in schema.get("enum", ())):
        # Gemini takes only text in an `enum`.
        values = ", ".join(map(str, schema.pop("enum")))
        schema["description"] = f"{schema.get('description', '')} One of: {values}.".strip()
    return schema


def _choice(schema: Json) -> Json:
    """Moves all that the options share into each of them."""
    outer = {name: schema.pop(name) for name in ("description", "default") if name in schema}
    options = schema.pop("anyOf", None) or [{"type": name} for name in schema.pop("type", ())]
    typed = []
    for option in options:
        merged = schema | (option if isinstance(option, dict) else {})
        for kind, keywords in _KEYWORDS_OF_TYPE.items():
            if merged.get("type", kind) != kind:
                merged = {name: value for name, value in merged.items() if name not in keywords}
        typed.append({"type": "null"} if merged.get("type") == "null" else _typed(merged))
    return outer | {"anyOf": typed} if typed else _typed(outer | schema)


def _likely_type(schema: Json) -> str:
    for kind, keywords in _KEYWORDS_OF_TYPE.items():
        if any(keyword in schema for keyword in keywords):
            return kind
    if "minimum" in schema or "maximum" in schema:
        return "number"
    sample = schema["enum"][0] if schema.get("enum") else schema.get("default")
    return _TYPE_OF.get(type(sample), "string")
