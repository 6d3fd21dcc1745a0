"""The list of completions over the prompt."""

from __future__ import annotations

from deeppilot.frontends.interactive.completion import Completer, Completion
from deeppilot.frontends.interactive.controller import Controller
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.lines import Line, cells, fit
from deeppilot.frontends.render.text import one_line, padded
from deeppilot.frontends.tui.prompt import Prompt
from deeppilot.frontends.tui.prompt_area import rule

_MOST_ROWS = 6


class Completions:
    def __init__(self, controller: Controller, prompt: Prompt) -> None:
        self._controller, self._prompt, self._completer = controller, prompt, Completer(controller)
        self._offered: list[Completion] = []
        self._place = 0
        self._has_moved = False
        self._asked_for = self._offered_for = ""
        """They differ while a search is under way."""

    @property
    def _text(self) -> str:
        return "" if self._prompt.entry else self._prompt.before_cursor

    def update(self, again: bool = False) -> None:
        if again or self._text != self._asked_for:
            self._asked_for = self._text
            if self._completer.applies(self._text):
                self._controller.spawn(self._search)
            else:
                self._offered, self._offered_for = [], ""

    async def press(self, key: str) -> bool:
        """Whether it took the key. Enter runs a command as it completes it, and sends a path that is whole."""
        if key == "tab" and self._completer.applies(self._text) and self._offered_for != self._text:
            await self._search()
        if not self._offered or self._offered_for != self._text or key not in ("up", "down", "tab", "enter", "escape"):
            return False
        if key in ("up", "down"):
            self._place = (self._place + (1 if key == "down" else -1)) % len(self._offered)
            self._has_moved = True
            return True
        chosen, self._offered, self._offered_for = self._offered[self._place], [], ""
        if key == "escape":
            return True
        if key == "enter" and (self._text.endswith(chosen.text) or (chosen.is_argument and not self._has_moved)):
            return False
        # A path after a command may go on with `:LINE`.
        is_path_argument = chosen.is_argument and not chosen.detail
        self._prompt.complete(chosen.replaces, chosen.text if is_path_argument else f"{chosen.text} ")
        return key == "tab" or not chosen.is_whole_input

    def lines(self, width: int) -> list[Line]:
        first = max(min(self._place - _MOST_ROWS // 2, len(self._offered) - _MOST_ROWS), 0)
        lines = []
        for number, completion in enumerate(self._offered[first : first + _MOST_ROWS], first):
            sign, fill = ("❯ ", "picked") if number == self._place else ("  ", "")
            name = fit(padded(completion.text, 14), width - 4)
            detail = fit(f" {one_line(completion.detail)}", width - 2 - cells(name))
            lines.append(Line(((name, ""), (detail, "dim")), ((sign, f"{fill} accent"),), fill))
        return [rule([], tr("Tab completes"), width), *lines] if lines else []

    async def _search(self) -> None:
        text = self._text
        found = await self._completer.complete(text)
        if self._text == text and self._offered_for != text:
            self._offered, self._offered_for, self._place = found, text if found else "", 0
            self._has_moved = False
            self._controller.frontend.show(())
