"""The app's keys. The setting `[keys]` gives any of these actions other ones."""

from __future__ import annotations

from collections.abc import Mapping

from deeppilot.frontends.language import tr, translatable
from deeppilot.settings.schema import SettingsError
from deeppilot.settings.validate import suggest

ACTIONS = {
    "send": ("enter", translatable("send, or steer a turn; open or close the picked panel")),
    "new_line": ("ctrl+j,shift+enter,alt+enter", translatable("add a line")),
    "interrupt": ("escape", translatable("interrupt")),
    "clear": ("ctrl+c", translatable("clear the draft or interrupt; twice quits")),
    "quit": ("ctrl+q", translatable("quit")),
    "mode": ("shift+tab", translatable("change the mode")),
    "history": ("ctrl+r", translatable("search earlier messages")),
    "editor": ("ctrl+g", translatable("write the draft in $EDITOR")),
    "paste": ("ctrl+v,alt+v", translatable("paste the clipboard's image or text")),
    "side_panel": ("f2", translatable("show or hide the side panel")),
    "all_panels": ("ctrl+o", translatable("open or close all panels")),
    "previous_panel": ("ctrl+up,alt+up", translatable("pick the panel before")),
    "next_panel": ("ctrl+down,alt+down", translatable("pick the panel after")),
    "whole": ("ctrl+t", translatable("show the picked panel, or an approval, whole")),
    "copy": ("ctrl+y", translatable("copy the picked panel, or the last answer")),
    "search": ("ctrl+f", translatable("search the transcript")),
    "page_up": ("pageup", translatable("scroll up")),
    "page_down": ("pagedown", translatable("scroll down")),
    "top": ("ctrl+home", translatable("go to the start")),
    "bottom": ("ctrl+end", translatable("go to the end")),
    "palette": ("ctrl+p", translatable("open the command palette")),
    "suspend": ("ctrl+z", translatable("suspend to the shell")),
    "help": ("f1", translatable("help")),
}
_FIXED = [
    ("Up", translatable("take back a waiting message, or recall one")),
    ("Tab", translatable("complete; open a paste; go to a waiting approval")),
    ("y a p n r e", translatable("answer an approval")),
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
                advice = suggest(action, ACTIONS).strip() or tr("The actions are: {names}.", names=", ".join(ACTIONS))
                raise SettingsError(tr("keys: there is no action named {name!r}. {advice}", name=action, advice=advice))
        usual = {action: keys for action, (keys, _) in ACTIONS.items() if action not in chosen}
        for action, keys in (*usual.items(), *chosen.items()):
            for key in filter(None, keys.lower().replace(" ", "").split(",")):
                *held, last = key.split("+")
                if not {*held} <= {"ctrl", "alt", "shift", "super"} or not (last in named or (held and len(last) == 1)):
                    raise SettingsError(
                        tr("keys: {name} = {keys!r} is not a list of keys such as 'ctrl+e,f2'.", name=action, keys=keys)
                    )
                self.actions["+".join((*sorted(held), last))] = action

    def name(self, action: str) -> str:
        return next(iter(self._names(action)), tr("(no key)"))

    def described(self) -> list[tuple[str, str]]:
        remappable = [(", ".join(self._names(action)[:2]), words) for action, (_, words) in ACTIONS.items()]
        return [(keys, tr(words)) for keys, words in (*remappable, *_FIXED)]

    def _names(self, action: str) -> list[str]:
        keys = (key for key, its_action in self.actions.items() if its_action == action)
        return ["+".join(_NAMES.get(part, part.capitalize()) for part in key.split("+")) for key in keys]
