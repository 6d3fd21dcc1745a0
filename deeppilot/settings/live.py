"""The settings of an open session: one value, which changes only by an event in the log."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from deeppilot.core.events import Event, ModeChanged, Prefix, SettingsChanged
from deeppilot.core.journal import Journal
from deeppilot.settings.load import Configuration
from deeppilot.settings.schema import Settings

SERVER = ("model", "profile", "base_url", "local", "api")
MODEL = (*SERVER, "effort", "approach", "protocol")
"""A change of one of these needs another connection."""
CHANGEABLE = (*MODEL, "mode", "check", "theme", "language")
_RESTORED = (*MODEL, "tools", "mode", "check")


class LiveSettings:
    """Parts that depend on a changeable setting hold this, and read `current` each time."""

    def __init__(self, configuration: Configuration, journal: Journal, carried: Mapping[str, Any]) -> None:
        """`carried` comes from the session that the user has just left, and wins over all else."""
        self._journal = journal
        last_used = _last_used(journal.events)
        self.current: Settings = replace(configuration.settings, **_restored(configuration, last_used))
        journal.listeners.append(self._follow_mode)
        mode = carried.get("mode", self.current.mode)
        if mode != last_used.get("mode"):
            journal.record(ModeChanged(mode))
        self.change(carried)

    def change(self, values: Mapping[str, Any]) -> None:
        changed = {name: value for name, value in values.items() if value != getattr(self.current, name)}
        if "mode" in changed:
            self._journal.record(ModeChanged(changed.pop("mode")))
        if changed:
            # From the values as they were given, since the log's copy has any key masked.
            self.current = replace(self.current, **changed)
            self._journal.record(SettingsChanged(changed))

    def changeable(self) -> dict[str, Any]:
        return {name: getattr(self.current, name) for name in CHANGEABLE}

    def _follow_mode(self, event: Event) -> None:
        """An accepted plan changes the mode too."""
        if isinstance(event, ModeChanged):
            self.current = replace(self.current, mode=event.mode)


def _last_used(events: Iterable[Event]) -> dict[str, Any]:
    used: dict[str, Any] = {}
    for event in events:
        match event:
            case Prefix():
                used |= {name: getattr(event, name) for name in MODEL} | {"tools": event.toolset}
            case ModeChanged():
                used["mode"] = event.mode
            case SettingsChanged():
                used |= {name: value for name, value in event.values.items() if name in _RESTORED}
    return used


def _restored(configuration: Configuration, last_used: dict[str, Any]) -> dict[str, Any]:
    """What a resumed session last used wins over the settings files, and options win over that."""
    settings, options = configuration.settings, configuration.options
    dropped = set(options)
    if last_used.get("mode") == "yolo":
        dropped.add("mode")
    if "approach" in options:
        dropped.add("effort")
    same_profile = last_used.get("profile", settings.profile) == settings.profile
    if "local" in options or ("profile" in options and not same_profile):
        dropped.update(SERVER)
    elif "base_url" in options or (settings.base_url and same_profile and not last_used.get("local")):
        # An address that is set now holds, as long as it is for the same kind of server.
        dropped.update(("profile", "base_url", "local"))
    return {name: value for name, value in last_used.items() if name not in dropped}
