"""Which of a repository's settings need the user's trust, and what the user answered."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, get_args

from deeppilot.core.values import Json, Mode
from deeppilot.settings.other_agents.locations import SETTINGS_FILES
from deeppilot.settings.places import write_private
from deeppilot.settings.schema import OAuth, Settings

_VERSION = 1
SERVER_SETTINGS = ("base_url", "profile", "profiles", "local")
# A setting that is not listed needs trust, so a new one is safe by default.
_HARMLESS = {
    *("api", "models", "language"),
    *("model", "effort", "approach", "protocol", "tools", "context_window", "max_output_tokens", "compact_at"),
    *("deny", "ask", "theme", "notify", "plain", "output", "retries", "retry_delay", "check_attempts"),
}
_BUDGETS = ("max_steps", "max_tokens", "max_cost", "max_time")
# Claude Code rewrites its files as it works. Each has an answer of its own, so that this takes no trust from the rest.
_MAIN_GROUP = ""


@dataclass(frozen=True)
class UntrustedSetting:
    """A setting in a repository's file that takes effect only once the user trusts it."""

    file: str
    name: str
    value: Any

    @property
    def group(self) -> str:
        """The settings of one group are trusted together."""
        return self.file if self.file in SETTINGS_FILES else _MAIN_GROUP

    def __str__(self) -> str:
        value = json.dumps(self.value, default=_fields_that_are_set, ensure_ascii=False, sort_keys=True)
        return f"{self.file}: {self.name} = {value}"


def needing_trust(files: Mapping[str, Mapping[str, Any]], own: Settings) -> tuple[UntrustedSetting, ...]:
    """`own` holds the user's own settings, which any repository may tighten."""
    found = (UntrustedSetting(file, name, value) for file, table in files.items() for name, value in table.items())
    return tuple(setting for setting in found if _needs_trust(setting.name, setting.value, own))


def not_yet_trusted(project: Path, settings: Sequence[UntrustedSetting]) -> tuple[UntrustedSetting, ...]:
    answers = _answers(project, settings)
    return tuple(setting for setting in settings if not answers[setting.group])


def recall(project: Path, settings: Sequence[UntrustedSetting]) -> bool | None:
    """What the user said to exactly these settings; None if there are some that they were never asked about."""
    answers = _answers(project, settings).values()
    return None if None in answers else all(answers)


def remember(project: Path, settings: Sequence[UntrustedSetting], trusted: bool) -> None:
    stored = _stored(project)
    for group, members in _groups(settings).items():
        stored["groups"][group] = {"digest": _digest(members), "trusted": trusted}
    write_private(project / "trust.json", json.dumps(stored))


def _needs_trust(name: str, value: Any, own: Settings) -> bool:
    if name in _HARMLESS:
        return False
    if name == "mode":
        return get_args(Mode).index(value) > get_args(Mode).index(own.mode)
    if name in _BUDGETS:
        return getattr(own, name) is not None and bool(value > getattr(own, name))
    # An empty list or table adds nothing, but "" or false takes away what the user has set, such as the check.
    return bool(value) or (isinstance(value, str | bool) and bool(getattr(own, name)))


def _groups(settings: Sequence[UntrustedSetting]) -> dict[str, list[UntrustedSetting]]:
    groups: dict[str, list[UntrustedSetting]] = {}
    for setting in settings:
        groups.setdefault(setting.group, []).append(setting)
    return groups


def _answers(project: Path, settings: Sequence[UntrustedSetting]) -> dict[str, bool | None]:
    stored = _stored(project)
    return {group: _answer(stored, group, members) for group, members in _groups(settings).items()}


def _answer(stored: Json, group: str, members: list[UntrustedSetting]) -> bool | None:
    if isinstance(answer := stored["groups"].get(group), dict):
        return answer.get("trusted") is True if answer.get("digest") == _digest(members) else None
    # The first release stored one answer at the top, with its digest under this key.
    if group == _MAIN_GROUP and stored.get("wishes") == _digest([*map(_as_first_release_read, members)]):
        return stored.get("trusted") is True
    return None


def _as_first_release_read(setting: UntrustedSetting) -> UntrustedSetting:
    """It passed over some fields of `.mcp.json`, so they are not in its digest."""
    if setting.file != ".mcp.json":
        return setting
    servers = {name: replace(one, cwd="", transport="http", oauth=OAuth()) for name, one in setting.value.items()}
    return replace(setting, value=servers)


def _stored(project: Path) -> Json:
    """A file that cannot be read holds no answer, so the user is asked again."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored: Json = json.loads((project / "trust.json").read_bytes())
        if stored["version"] == _VERSION and isinstance(stored.setdefault("groups", {}), dict):
            return stored
    return {"version": _VERSION, "groups": {}}


def _fields_that_are_set(table: Any) -> Json:
    """Without what is empty or at its default, so that a field which a later version adds does not ask again."""
    values = ((field, getattr(table, field.name)) for field in fields(table))
    return {field.name: value for field, value in values if value not in (field.default, {})}


def _digest(settings: Sequence[UntrustedSetting]) -> str:
    return hashlib.sha256("\n".join(sorted(map(str, settings))).encode(errors="replace")).hexdigest()
