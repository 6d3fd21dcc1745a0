"""A call's arguments under our names and with our types. One that would change what happens is never dropped."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any

from deeppilot.core.lenient_json import read_arguments, read_json
from deeppilot.core.ports import Tool
from deeppilot.core.values import Json
from deeppilot.tools.base import TypedTool
from deeppilot.tools.repair.given import Given
from deeppilot.tools.repair.meanings import MEANINGS
from deeppilot.tools.repair.names import ARGUMENT_ALIASES, REMARKS, USUAL_VALUES, plain_name

_WRAPPERS = ("arguments", "parameters", "params", "args", "input")
_ONLY_LOOK = ("read", "glob", "grep")
"""These can run without an argument that they lack, since that harms nothing and the model is told."""


def repaired_arguments(tool: Tool, arguments: Json, notes: list[str]) -> Json:
    """ValueError if two of them contradict each other. What is left unknown is for the tool to refuse."""
    schemas = tool.spec.parameters.get("properties")
    schemas = schemas if isinstance(schemas, dict) else {}
    if not (isinstance(tool, TypedTool) and tool.name in ARGUMENT_ALIASES):
        # Another's tool may take any name, so only the types that its own schema asks for are put right.
        return {name: _typed(name, value, schemas.get(name), notes) for name, value in arguments.items()}

    given = Given(_unwrapped(arguments, notes), tool.argument_names, notes)
    given.rename(ARGUMENT_ALIASES[tool.name])
    if tool.name == "read" and "file_path" not in given.values:  # No list can hold every name for a path.
        paths = [name for name in given.unknown() if plain_name(name).endswith(("path", "file", "filename"))]
        if len(paths) == 1:
            given.put("file_path", given.values.pop(paths[0]), instead_of=paths[0])
    for name, value in given.values.items():
        given.values[name] = _typed(name, value, schemas.get(name), notes)
    if tool.name in MEANINGS:
        MEANINGS[tool.name](given)
    is_complete = all(name in given.values for name in tool.spec.parameters.get("required", ()))
    for name in given.unknown():
        value = given.values[name]
        if plain_name(name) in REMARKS or value in USUAL_VALUES.get(plain_name(name), ()):
            notes.append(f"{name} is not needed")
            del given.values[name]
        elif tool.name in _ONLY_LOOK and is_complete:
            notes.append(f"there is no {name}, so it ran WITHOUT {name}={json.dumps(value, ensure_ascii=False):.80}")
            del given.values[name]
    return given.values


def _unwrapped(arguments: Json, notes: list[str]) -> Json:
    name = next((name for name in _WRAPPERS if arguments.keys() - {"name"} == {name}), None)
    if name:
        inner = arguments[name]
        with suppress(ValueError):
            inner, _ = read_arguments(inner if isinstance(inner, str) else json.dumps(inner))
            notes.append(f"the arguments need no {name} round them")
            return dict(inner)
    return arguments


def _typed(name: str, value: Any, schema: Any, notes: list[str]) -> Any:
    """A value of the schema's type, from a string that holds its JSON or from a list of just one."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if kind == "string" and isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        notes.append(f"{name} is a string, not a list")
        return value[0]
    if not isinstance(value, str) or kind not in ("array", "object", "integer", "number", "boolean"):
        return value
    try:
        inner, _ = read_json(re.sub(r"(?i)^(true|false)$", lambda word: word[0].lower(), value.strip()))
    except ValueError:
        return value
    kinds = {list: ("array",), dict: ("object",), int: ("integer", "number"), float: ("number",), bool: ("boolean",)}
    if kind not in kinds.get(type(inner), ()):
        return value
    notes.append(f"{name} is JSON of type {kind}, not a string")
    return inner
