"""Calls in a form that every server takes. Some refuse all later requests for one broken call in the history."""

from __future__ import annotations

import json
import os
import re

from deeppilot.core.values import Call

_FORBIDDEN = re.compile(r"[^a-zA-Z0-9_-]")
_LONGEST = 64


def new_call_id() -> str:
    return f"call_{os.urandom(8).hex()}"


def portable_name(name: str) -> str:
    """For a tool's name, or a call's id."""
    return _FORBIDDEN.sub("_", name)[:_LONGEST] or "unnamed"


def portable_arguments(call: Call) -> str:
    """As the model wrote them, where they are sound. Otherwise the call's result quotes the original."""
    if _is_strict_object(call.arguments):
        return call.arguments
    return json.dumps(call.portable_arguments(), ensure_ascii=False, separators=(",", ":"))


def is_whole(arguments: str) -> bool:
    return arguments.strip() == "{}" or bool(Call("", "", arguments).parse_or_empty())


def _is_strict_object(text: str) -> bool:
    """Python also reads NaN and lone surrogates, which other parsers refuse."""
    try:
        return isinstance(json.loads(text, parse_constant=int), dict) and not re.search(r"(?i)\\ud[89a-f]", text)
    except (ValueError, RecursionError):
        return False
