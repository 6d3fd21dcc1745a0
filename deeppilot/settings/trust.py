"""A repository is a stranger until the user trusts it: what its files may set before that, and the user's word."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_args

from deeppilot.core.values import Mode
from deeppilot.settings.places import write_private
from deeppilot.settings.schema import Settings

_VERSION = 1
SERVER_SETTINGS = ("base_url", "profile", "profiles", "local")
# A setting that is not listed needs trust, so a new one is safe by default.
_HARMLESS = {
    *("model", "effort", "approach", "protocol", "tools", "context_window", "max_output_tokens", "compact_at"),
    *("deny", "ask", "theme", "notify", "plain", "output", "retries", "retry_delay", "check_attempts"),
}
_BUDGETS = ("max_steps", "max_tokens", "max_cost", "max_time")


@dataclass(frozen=True)
class UntrustedSetting:
    """A setting in a repository's file that goes beyond what a stranger gets."""

    file: str
    name: str
    value: Any

    def __str__(self) -> str:
        return f"{self.file}: {self.name} = {json.dumps(self.value, default=_set, ensure_ascii=False, sort_keys=True)}"


def needing_trust(files: Mapping[str, Mapping[str, Any]], own: Settings) -> tuple[UntrustedSetting, ...]:
    """`own` holds the user's own settings. A stranger may tighten them."""
    found = (UntrustedSetting(file, name, value) for file, table in files.items() for name, value in table.items())
    return tuple(setting for setting in found if _needs_trust(setting.name, setting.value, own))


def _needs_trust(name: str, value: Any, own: Settings) -> bool:
    if name == "mode":
        return get_args(Mode).index(value) > get_args(Mode).index(own.mode)
    if name in _BUDGETS:
        return getattr(own, name) is not None and bool(value > getattr(own, name))
    # An empty list or table adds nothing, but an empty text takes away what the user has set, such as the check.
    return name not in _HARMLESS and bool(value or (value == "" and getattr(own, name)))


def recall(project: Path, untrusted: tuple[UntrustedSetting, ...]) -> bool | None:
    """What the user said to exactly these untrusted; None if they were never asked."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads((project / "trust.json").read_bytes())
        if stored["version"] == _VERSION and stored["wishes"] == _digest(untrusted):
            return stored["trusted"] is True
    return None


def remember(project: Path, untrusted: tuple[UntrustedSetting, ...], trusted: bool) -> None:
    stored = {"version": _VERSION, "wishes": _digest(untrusted), "trusted": trusted}
    write_private(project / "trust.json", json.dumps(stored))


def _set(table: Any) -> dict[str, Any]:
    """Without what is empty or at its default, so that a field which a later version adds does not ask again."""
    values = ((field, getattr(table, field.name)) for field in fields(table))
    return {field.name: value for field, value in values if value not in (field.default, {})}


def _digest(untrusted: tuple[UntrustedSetting, ...]) -> str:
    return hashlib.sha256("\n".join(sorted(map(str, untrusted))).encode(errors="replace")).hexdigest()
