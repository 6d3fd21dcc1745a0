"""The settings in force, and what was loaded from the user's and the repository's files, and what was not."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from deeppilot.frontends.language import tr, tr_count, translatable, worded
from deeppilot.frontends.render.text import columns, one_line
from deeppilot.settings.inventory import Item, ItemKind

if TYPE_CHECKING:
    from deeppilot.session.live import LiveSession
    from deeppilot.session.status import SettingInForce

_KINDS: dict[ItemKind, str] = {
    "instructions": translatable("instructions"),
    "skill": translatable("skill"),
    "command": translatable("command"),
    "subagent": translatable("subagent"),
    "rule": translatable("rule"),
    "hook": translatable("hook"),
    "mcp_server": translatable("MCP server"),
    "setting": translatable("setting"),
    "file": translatable("file"),
}
_ALWAYS_SHOWN = ("model", "base_url", "effort", "mode")
_LONGEST_VALUE = 40
_LONGEST_NAME = 100
_MOST_NAMED = 12


@dataclass(frozen=True)
class InventoryLine:
    kind: str
    text: str
    in_use: bool
    warns: bool


def status_text(session: LiveSession) -> str:
    model = session.model
    # Where these are not set, the server's preset or the approach decides.
    decided = {"model": model.name, "base_url": model.host, "effort": model.effort}
    rows, defaults = [], []
    for setting in session.settings_in_force():
        value = _value(setting) or decided.get(setting.name, "")
        if setting.origins or setting.name in _ALWAYS_SHOWN:
            origins = ", ".join(map(worded, setting.origins)) or tr("default")
            rows.append((setting.name, _cut(value, _LONGEST_VALUE), origins))
        elif value and not isinstance(setting.value, dict):
            defaults.append(f"{setting.name}={value}")
    lines = inventory_lines(session.inventory())
    sections = [
        tr("Session {id} in {folder}", id=session.id, folder=session.workspace.root),
        _section(tr("Settings, and where each came from"), rows),
        tr("At their defaults: {settings}", settings=", ".join(defaults)),
        _section(tr("Loaded"), [(line.kind, line.text) for line in lines if line.in_use]),
        _section(tr("Not loaded"), [(line.kind, line.text) for line in lines if not line.in_use]),
    ]
    return session.without_keys("\n\n".join(filter(None, sections)))


def inventory_lines(items: Sequence[Item]) -> list[InventoryLine]:
    """What one file gives of one kind, for one reason, shares a line."""
    groups: dict[tuple[ItemKind, str, bool, str, bool, object], list[str]] = {}
    for item in sorted(items, key=lambda item: (not item.in_use, list(_KINDS).index(item.kind))):
        names = groups.setdefault((item.kind, item.file, item.in_use, item.remark, item.warns, _subgroup(item)), [])
        if item.name:
            names.append(_cut(one_line(item.name), _LONGEST_NAME))
    lines = []
    for (kind, file, in_use, remark, warns, _), names in groups.items():
        text = f"{_listed(names, whole=warns)} ({file})" if names else file
        lines.append(InventoryLine(tr(_KINDS[kind]), f"{text}: {worded(remark)}" if remark else text, in_use, warns))
    return lines


def _subgroup(item: Item) -> object:
    if item.kind == "hook":  # A command is long enough for a line of its own.
        return item.name
    if item.kind == "rule":  # By its effect, so that a long list of allow rules hides no deny rule.
        return item.name.partition(" ")[0]
    return bool(item.name)  # A file is apart from its imports.


def _listed(names: list[str], whole: bool) -> str:
    if whole or len(names) <= _MOST_NAMED:
        return ", ".join(names)
    shown = ", ".join(names[:_MOST_NAMED])
    return tr_count("{names} and {count} more", "{names} and {count} more", len(names) - _MOST_NAMED, names=shown)


def _section(title: str, rows: Sequence[tuple[str, ...]]) -> str:
    return "\n".join([title, *(f"  {line}" for line in columns(list(rows)).split("\n"))]) if rows else ""


def _value(setting: SettingInForce) -> str:
    """A table shows only its names, and an address no password or query, since those may be secret."""
    value = setting.value
    if isinstance(value, dict):
        return ", ".join(value)
    if isinstance(value, tuple):
        return ", ".join(each if isinstance(each, str) else each.event for each in value)
    if isinstance(value, str):
        return one_line(re.sub(r"(?<=//)[^/]*@|\?.*", "", value) if setting.name.endswith("_url") else value)
    return "" if value is None else json.dumps(value)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
