"""Recovers tool calls that arrived as markup in the text."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from deeppilot.core.values import Call, Json, ToolSpec
from deeppilot.model.calls import new_call_id

_DSML = r"[｜|‖]+ ?DSML ?[｜|‖]+ ?"
_MARK = rf"(?:{_DSML})?"
_WRAPPER = rf"</?{_MARK}(?:calls|tool_calls|function_calls)>"
_START = re.compile(
    r"(?P<quoted>^[ \t>]*(?P<fence>`{3,}|~{3,})(?s:.*?)(?:^[ \t>]*(?P=fence)|\Z)|`[^`\n]+`)"
    rf"|(?P<stump><{_DSML}[^<>\n]*(?:>\s*(?:<[^<>\n]*)?)?\Z)"
    rf"|(?P<wrapper>{_WRAPPER})|<{_MARK}invoke name=\"(?P<name>[^\"]+)\"\s*>|<tool_call>\s*(?=\{{)"
    # Small models forget the tags.
    r'|^\{\s*"name":\s*"(?P<untagged>[^"]+)",\s*"arguments":',
    re.MULTILINE,
)
_PARAMETER = re.compile(
    rf"\s*<{_MARK}parameter name=\"([^\"]+)\"(?: string=\"(true|false)\")?\s*>(.*?)</{_MARK}parameter>", re.DOTALL
)
_INVOKE_END = re.compile(rf"\s*(?:</{_MARK}invoke>|(?={_WRAPPER}|<{_MARK}invoke ))")
_JSON_END = re.compile(r"\s*</tool_call>")

_Parsed = tuple[str, Any, int] | None
"""A tool's name, its arguments, and where the call ends."""


@dataclass(frozen=True)
class Leak:
    text: str
    """Without the markup."""
    calls: tuple[Call, ...] = ()
    broken: bool = False
    """A call was begun and not ended, so none can be trusted."""


def recover_calls(text: str, tools: Sequence[ToolSpec]) -> Leak:
    """Markup in a code fence or in backticks stays text."""
    schemas = {tool.name: tool.parameters.get("properties", {}) for tool in tools}
    kept, calls, position, search_from = [], [], 0, 0
    while found := _START.search(text, search_from):
        search_from, name = found.end(), found["name"] or found["untagged"]
        # Without DeepSeek's mark and without the name of a tool, it is somebody's XML or JSON.
        if found["quoted"] or (name and name not in schemas and "DSML" not in found[0]):
            continue
        kept.append(text[position : found.start()])
        if not (found["wrapper"] or (found["stump"] or "").startswith("</")):
            if found["name"]:
                parsed = _invoke(text, search_from, name, schemas.get(name, {}))
            else:
                parsed = _json_call(text, found.start() if name else search_from)
            if not parsed:
                return Leak("".join(kept).strip(), broken=True)
            arguments = parsed[1] if isinstance(parsed[1], str) else json.dumps(parsed[1], ensure_ascii=False)
            calls.append(Call(new_call_id(), parsed[0], arguments))
            search_from = parsed[2]
        position = search_from
    return Leak("".join((*kept, text[position:])).strip(), tuple(calls)) if calls else Leak(text)


def _invoke(text: str, position: int, name: str, properties: Mapping[str, Json]) -> _Parsed:
    arguments = {}
    while parameter := _PARAMETER.match(text, position):
        key, is_string, value = parameter.groups()
        if is_string == "false" or (not is_string and properties.get(key, {}).get("type", "string") != "string"):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        arguments[key], position = value, parameter.end()
    end = _INVOKE_END.match(text, position)
    return (name, arguments, end.end()) if end else None


def _json_call(text: str, position: int) -> _Parsed:
    with suppress(ValueError, KeyError, RecursionError):
        call, position = json.JSONDecoder(strict=False).raw_decode(text, position)
        end = _JSON_END.match(text, position)
        return str(call["name"]), call.get("arguments", {}), end.end() if end else position
    return None
