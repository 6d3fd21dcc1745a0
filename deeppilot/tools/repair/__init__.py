"""Puts right a call that is not quite ours but has only one meaning, such as one written for another agent's tools.

This happens before hooks and rules see the call, so they judge what really runs. The reply stays as it was written.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace

from deeppilot.core.lenient_json import read_arguments
from deeppilot.core.ports import Repair, Tool
from deeppilot.core.supervisor import Supervisor
from deeppilot.core.values import Call
from deeppilot.tools.repair import apply_patch
from deeppilot.tools.repair.apply_patch import Meant
from deeppilot.tools.repair.arguments import repaired_arguments
from deeppilot.tools.repair.names import EDITOR_COMMANDS, EDITOR_TOOLS, TOOL_ALIASES, plain_name

_MOST_READS = 20


class CallRepairs(Supervisor):
    def repair(self, call: Call, tools: Mapping[str, Tool]) -> Repair:
        return repair_call(call, tools)


def repair_call(call: Call, tools: Mapping[str, Tool]) -> Repair:
    """A call that cannot be put right comes back with a `fault` that says how to make it."""
    if call.fault:
        return Repair((call,))
    notes: list[str] = []
    try:
        meant = _meant(call, tools, notes)
    except ValueError as error:
        return Repair((replace(call, fault=str(error)),))
    if not notes:
        return Repair((call,))
    calls = [replace(call, name=name, arguments=json.dumps(given, ensure_ascii=False)) for name, given in meant.calls]
    return Repair(tuple(calls), f"[Your call was put right: {'; '.join(dict.fromkeys(notes))}.]", meant.has_follow_up)


def _meant(call: Call, tools: Mapping[str, Tool], notes: list[str]) -> Meant:
    name = _real_name(call.name, tools)
    if name is None and plain_name(call.name) in apply_patch.TOOL_NAMES and "edit" in tools:
        return apply_patch.calls_for_tool(call.arguments, tools, notes)
    if name is None and not (plain_name(call.name) in EDITOR_TOOLS and "edit" in tools):
        raise _no_such_tool(call.name, tools)
    try:
        arguments, slips = read_arguments(call.arguments)
    except ValueError as error:
        sent = call.arguments[:300]
        raise ValueError(f"The arguments must be one JSON object ({error}). You sent: {sent}") from None
    if slips:
        notes.append(f"its JSON had {', '.join(slips)}")
    if name is None:
        name = EDITOR_COMMANDS.get(str(arguments.pop("command", "str_replace")))
        if name is None or name not in tools:
            raise _no_such_tool(call.name, tools)
    if name != call.name:
        notes.insert(0, f"{call.name} is {name} here")
    arguments = repaired_arguments(tools[name], arguments, notes)
    if name == "bash" and "edit" in tools and (patch := apply_patch.calls_for_command(arguments, tools, notes)):
        return patch
    paths = arguments.get("file_path")
    if name == "read" and isinstance(paths, list) and 1 < len(paths) <= _MOST_READS:
        notes.append("read takes one file, so each is a part, in your order")
        return Meant([(name, arguments | {"file_path": path}) for path in paths])
    return Meant([(name, arguments)])


def _real_name(given: str, tools: Mapping[str, Tool]) -> str | None:
    """A real tool's name beats an alias, however it is spelt."""
    if given in tools:
        return given
    alike = [name for name in tools if plain_name(name) == plain_name(given)]
    if alike:
        return alike[0] if len(alike) == 1 else None
    name = TOOL_ALIASES.get(plain_name(given))
    return name if name in tools else None


def _no_such_tool(name: str, tools: Mapping[str, Tool]) -> ValueError:
    advice = " read shows a notebook as cells, and edit changes them." if "notebook" in name.lower() else ""
    return ValueError(f"There is no tool named {name!r}. The tools are: {', '.join(tools) or 'none'}.{advice}")
