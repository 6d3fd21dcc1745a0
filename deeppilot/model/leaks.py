"""Recovers tool calls that arrived as markup in the text."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any

from deeppilot.core.values import Call
from deeppilot.model.stream import new_call_id

_MARK = r"(?:[｜|‖]+ ?DSML ?[｜|‖]+ ?)?"
_WRAPPER = rf"</?{_MARK}(?:calls|tool_calls|function_calls)>"
_START = re.compile(
    rf"(?P<quoted>^ {{0,3}}(?P<fence>`{{3,}}|~{{3,}})(?s:.*?)(?:^ {{0,3}}(?P=fence)|\Z)|`[^`\n]+`)"
    rf"|(?P<wrapper>{_WRAPPER})|<{_MARK}invoke name=\"(?P<name>[^\"]+)\"\s*>|<tool_call>\s*(?=\{{)",
    re.MULTILINE,
)
_PARAMETER = re.compile(
    rf"\s*<{_MARK}parameter name=\"([^\"]+)\"(?: string=\"(true|false)\")?\s*>(.*?)</{_MARK}parameter>", re.DOTALL
)
_END = re.compile(rf"\s*(?:</{_MARK}invoke>|</tool_call>|\Z|(?={_WRAPPER}|<{_MARK}invoke ))")


def recover_calls(text: str) -> tuple[str, tuple[Call, ...]] | None:
    """The text without its markup, and the calls; None when a call is broken off. Quoted markup stays text."""
    if "<" not in text:
        return text, ()
    kept, calls, position, search_from = [], [], 0, 0
    while found := _START.search(text, search_from):
        search_from = found.end()
        if found["quoted"]:
            continue
        if not found["wrapper"]:
            parsed = _invoke(text, found.end(), found["name"]) if found["name"] else _json_call(text, found.end())
            if not (parsed and (end := _END.match(text, parsed[2]))):
                if "DSML" in found[0]:
                    return None
                continue
            calls.append(Call(new_call_id(), parsed[0], json.dumps(parsed[1], ensure_ascii=False)))
            search_from = end.end()
        kept.append(text[position : found.start()])
        position = search_from
    return ("".join((*kept, text[position:])).strip(), tuple(calls)) if calls else (text, ())


def _invoke(text: str, position: int, name: str) -> tuple[str, Any, int]:
    arguments = {}
    while parameter := _PARAMETER.match(text, position):
        key, is_string, value = parameter.groups()
        if is_string == "false" or (is_string is None and value.startswith("[{")):
            with suppress(ValueError):
                value = json.loads(value)
        arguments[key], position = value, parameter.end()
    return name, arguments, position


def _json_call(text: str, position: int) -> tuple[str, Any, int] | None:
    with suppress(ValueError, KeyError, RecursionError):
        call, end = json.JSONDecoder(strict=False).raw_decode(text, position)
        return str(call["name"]), call.get("arguments", {}), end
    return None
