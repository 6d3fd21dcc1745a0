"""Reads one written action, such as `read(file_path="a.py")`, as leniently as models write it."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from deeppilot.core.values import Json, ToolSpec

_NAME = re.compile(r"[\s*`]*(?:(?:json|python)\s*\n\s*)?([\w.-]+)?[`*]*[ \t]*")
_INPUT_LABEL = re.compile(r"\s*\**Action[ _]?Input\s*\d*\**\s*[:：]\**\s*(?:```\w*\s*)?", re.IGNORECASE)
_KEYWORD = re.compile(r"""\s*["']?([A-Za-z_]\w*)["']?\s*(?:=|:(?=\s*["'\d\[{]))\s*""")
_STRING = re.compile(
    r'''(r?)(?:"""((?:\\.|[^\\])*?)"""(?!")|\'\'\'((?:\\.|[^\\])*?)\'\'\'|"((?:\\.|[^\\"])*+)"|'((?:\\.|[^\\'])*+)')''',
    re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(u[0-9a-fA-F]{4}|[nrt"'\\])""")
_BARE = re.compile(r"(?:[^,()\n]|\([^()\n]*\))*+")
_SEPARATOR = re.compile(r"\s*([,，]?)\s*")


def parse_action(text: str, start: int, tools: Sequence[ToolSpec]) -> tuple[str, Json, int]:
    """The tool's name, its arguments, and where the action ends. ValueError says what is wrong with it."""
    head = _NAME.match(text, start)
    assert head, "every part of the pattern is optional"
    name, position = head[1] or "", head.end()
    if label := _INPUT_LABEL.match(text, position):
        position = label.end()
    positional: list[Any] = []
    named: Json = {}
    if text.startswith(("(", "（"), position):
        position = _arguments(text, position + 1, positional, named)
    elif text[position:].lstrip().startswith("{"):
        value, position = _value(text, text.index("{", position))
        positional.append(value)
    elif name and not label and name.lower() not in (tool.name.lower() for tool in tools):
        raise ValueError(f"it calls none of the tools, which are {', '.join(tool.name for tool in tools)}")
    else:
        line = text[position:].partition("\n")[0]
        position += len(line)
        if bare := line.strip().removeprefix("[").removesuffix("]") if line.startswith("[") else line.strip():
            positional.append(_value(bare, 0)[0] if _STRING.fullmatch(bare) else bare)
    if len(positional) == 1 and isinstance(positional[0], dict) and not named:
        named = positional.pop()
    if not name:
        name = str(next((named.pop(key) for key in ("name", "tool", "action") if key in named), ""))
        inner = (named[key] for key in ("arguments", "args", "parameters", "input", "action_input") if key in named)
        named = next((value for value in inner if isinstance(value, dict)), named)
    if not name:
        raise ValueError("it names no tool")
    spec = next((tool for tool in tools if tool.name.lower() == name.lower()), None)
    properties = spec.parameters.get("properties", {}) if spec else {}
    free = [key for key in properties if key not in named]
    if spec and len(positional) > len(free):
        raise ValueError("it has too many arguments")
    for key, value in zip(free, positional, strict=False):
        named[key] = [value] if properties[key].get("type") == "array" and not isinstance(value, list) else value
    return spec.name if spec else name, named, position


def _arguments(text: str, position: int, positional: list[Any], named: Json) -> int:
    bare = False
    while True:
        separator = _SEPARATOR.match(text, position)
        assert separator, "every part of the pattern is optional"
        position = separator.end()
        if text.startswith((")", "）"), position):
            return position + 1
        keyword = _KEYWORD.match(text, position)
        start = keyword.end() if keyword else position
        value, position = _value(text, start)
        if keyword:
            named[keyword[1]] = value
        # Taking the rest of a command for a second argument would run only its first half.
        elif named or (positional and (bare or not separator[1])):
            raise ValueError("a value has no name or no quotes, or a quote inside a string is not escaped")
        else:
            positional.append(value)
            bare = not _STRING.match(text, start)


def _value(text: str, position: int) -> tuple[Any, int]:
    if string := _STRING.match(text, position):
        body = next(group for group in string.groups()[1:] if group is not None)
        return body if string[1] else _ESCAPE.sub(_unescape, body), string.end()
    if text.startswith(("[", "{"), position):
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder(strict=False).raw_decode(text, position)
        for closing in list(re.finditer(r"[\]}]", text[position:]))[:200]:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                literal = ast.literal_eval(text[position : position + closing.end()])
                return json.loads(json.dumps(literal)), position + closing.end()
        raise ValueError("a list or an object is not closed")
    bare = _BARE.match(text, position)
    if not bare or not (word := bare[0].strip()) or word[0] in "\"'":
        raise ValueError("a quote or a bracket is not closed")
    constants = {"true": True, "false": False, "null": None, "none": None}
    return int(word) if re.fullmatch(r"-?[0-9]{1,18}", word) else constants.get(word.lower(), word), bare.end()


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "r": "\r", "t": "\t"}.get(code, code)
