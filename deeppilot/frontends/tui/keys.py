"""The app's keys. The setting `[keys]` gives any of these actions other ones."""

from __future__ import annotations

from collections.abc import Mapping

from deeppilot.settings.schema import SettingsError
from deeppilot.settings.validate import suggest

ACTIONS = {
    "send": ("enter", "send, or steer a turn; open or close the picked panel"),
    "new_line": ("ctrl+j,shift+enter,alt+enter", "add a line"),
    "interrupt": ("escape", "interrupt"),
    "clear": ("ctrl+c", "clear the draft or interrupt; twice quits"),
    "quit": ("ctrl+q", "quit"),
    "mode": ("shift+tab", "change the mode"),
    "history": ("ctrl+r", "search earlier messages"),
    "editor": ("ctrl+g", "write the draft in $EDITOR"),
    "all_panels": ("ctrl+o", "open or close all panels"),
    "previous_panel": ("ctrl+up,alt+up", "pick the panel before"),
    "next_panel": ("ctrl+down,alt+down", "pick the panel after"),
    "whole": ("ctrl+t", "show the picked panel, or an approval, whole"),
    "copy": ("ctrl+y", "copy the picked panel, or the last answer"),
    "search": ("ctrl+f", "search the transcript"),
    "page_up": ("pageup", "scroll up"),
    "page_down": ("pagedown", "scroll down"),
    "top": ("ctrl+home", "go to the start"),
    "bottom": ("ctrl+end", "go to the end"),
    "palette": ("ctrl+p", "open the command palette"),
    "suspend": ("ctrl+z", "suspend to the shell"),
    "help": ("f1", "help"),
}
_FIXED = [
    ("Up", "take back a waiting message, or recall one"),
    ("Tab", "complete; open a paste; go to a waiting approval"),
    ("y a p n r e", "answer an approval"),
]
_NAMES = {"escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn"}


class Keymap:
    def __init__(self, chosen: Mapping[str, str]) -> None:
        from textual.keys import Keys

        named = {key.value for key in Keys}
        self.actions: dict[str, str] = {}
        """By key."""
        for action in chosen:
            if action not in ACTIONS:
                advice = suggest(action, ACTIONS) or f" The actions are: {', '.join(ACTIONS)}."
                raise SettingsError(f"keys: there is no action named {action!r}.{advice}")
        usual = {action: keys for action, (keys, _) in ACTIONS.items() if action not in chosen}
        for action, keys in (*usual.items(), *chosen.items()):
            for key in filter(None, keys.lower().replace(" ", "").split(",")):
                *held, last = key.split("+")
                if not {*held} <= {"ctrl", "alt", "shift", "super"} or not (last in named or (held and len(last) == 1)):
                    raise SettingsError(f"keys: {action} = {keys!r} is not a list of keys such as 'ctrl+e,f2'.")
                self.actions["+".join((*sorted(held), last))] = action

    def name(self, action: str) -> str:
        return next(iter(self._names(action)), "(no key)")

    def described(self) -> list[tuple[str, str]]:
        return [*((", ".join(self._names(action)[:2]), words) for action, (_, words) in ACTIONS.items()), *_FIXED]

    def _names(self, action: str) -> list[str]:
        keys = (key for key, its_action in self.actions.items() if its_action == action)
        return ["+".join(_NAMES.get(part, part.capitalize()) for part in key.split("+")) for key in keys]
