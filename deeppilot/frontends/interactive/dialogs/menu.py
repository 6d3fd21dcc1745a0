"""One dialog for every choice: the agent's questions, the pickers, the preview of an undo, the first run."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from deeppilot.frontends.interactive.dialogs.hints import key_hints
from deeppilot.frontends.interactive.dialogs.stack import Dialog, Draft, Entry
from deeppilot.frontends.render.lines import Line, cells, fit, hang, wrap
from deeppilot.frontends.render.text import one_line
from deeppilot.frontends.render.transcript import Block

_LABELS = {"number": "Choose", "search": "Search", "answer": "Answer", "secret": "Key"}


@dataclass(frozen=True)
class Choice:
    label: str
    detail: str = ""
    preview: Callable[[], Block] | None = None
    ticked: bool = False


@dataclass(frozen=True)
class Menu:
    title: str
    choices: Sequence[Choice] = ()
    document: Block | None = None
    multiple: bool = False
    typing: Literal["number", "search", "answer", "secret"] = "number"
    """What typed text is. Wherever the choices are numbered, a number picks one."""
    start: int = 0
    unasked: bool = False


@dataclass(frozen=True)
class Picked:
    indexes: tuple[int, ...] = ()
    words: str = ""


class MenuDialog(Dialog[Picked | None]):
    def __init__(self, menu: Menu, always_numbered: bool = False) -> None:
        super().__init__(one_line(menu.title), menu.document, menu.unasked)
        self.menu = menu
        self.entry = Entry(_LABELS[menu.typing], secret=menu.typing == "secret")
        self._numbered = always_numbered or menu.typing != "search"
        self._shown = list(range(len(menu.choices)))
        self._place = menu.start
        self._ticked = {index for index, choice in enumerate(menu.choices) if choice.ticked}
        self._previews: dict[int, Block] = {}

    def document(self) -> Block | None:
        if self._shown and (preview := self.menu.choices[index := self._shown[self._place]].preview):
            return self._previews.get(index) or self._previews.setdefault(index, preview())
        return self.about

    def choices(self, width: int, rows: int) -> list[Line]:
        rows = max(rows - 1, 1)
        first = max(min(self._place - rows // 2, len(self._shown) - rows), 0)
        lines = [line for index in self._shown[first : first + rows] for line in self._choice(index, width)]
        if self.menu.choices and not self._shown:
            lines = [Line((("Nothing matches.", "dim"),))]
        hints = [("↑↓", "move")] * (len(self._shown) > 1) + [("Space", "ticks")] * self.menu.multiple
        hints += [("Enter", "confirms"), ("Esc", "cancels")] if self.has_keys else [("Tab", "to answer")]
        place = [(f" · {self._place + 1} of {len(self._shown)}", "dim")] if len(self._shown) > rows else []
        return [*lines, *wrap([*key_hints(hints), *place], width)]

    def press(self, key: str, character: str, draft: Draft) -> bool:
        if key in ("up", "down") and self._shown:
            self._place = (self._place + (1 if key == "down" else -1)) % len(self._shown)
        elif character == " " and self.menu.multiple and self._shown and not draft.typed:
            self._ticked ^= {self._shown[self._place]}
        elif key == "enter":
            if picked := self._picked(draft.typed.strip()):
                self.finish(picked)
        elif key == "escape":
            self.finish(None)
        else:
            return False
        return True

    def entry_changed(self, text: str) -> None:
        if numbers := self._numbers(text):
            self._shown, self._place = list(range(len(self.menu.choices))), numbers[-1]
        elif self.menu.typing in ("search", "number"):
            words = text.casefold().split()
            haystacks = (f"{choice.label} {choice.detail}".casefold() for choice in self.menu.choices)
            self._shown = [index for index, hay in enumerate(haystacks) if all(word in hay for word in words)]
            self._place = 0

    def _picked(self, text: str) -> Picked | None:
        if numbers := self._numbers(text):
            return Picked(numbers)
        if text and self.menu.typing in ("answer", "secret"):
            return Picked(words=text)
        if self.menu.multiple:
            return None if text else Picked(tuple(sorted(self._ticked)))
        return Picked((self._shown[self._place],)) if self._shown else None

    def _numbers(self, text: str) -> tuple[int, ...]:
        if labelled := [index for index, choice in enumerate(self.menu.choices) if choice.label == text]:
            return (labelled[0],)  # Where the labels are numbers themselves, "2" means the one that says 2.
        if not (self._numbered and re.fullmatch(r"[\d\s,，]{1,999}" if self.menu.multiple else r"\d{1,6}", text)):
            return ()
        indexes = tuple(dict.fromkeys(int(number) - 1 for number in re.findall(r"\d+", text)))
        return indexes if all(0 <= index < len(self.menu.choices) for index in indexes) else ()

    def _choice(self, index: int, width: int) -> list[Line]:
        choice, current = self.menu.choices[index], index == self._shown[self._place]
        sign = ("❯ " if current else "  ") + (f"{index + 1}. " if self._numbered else "")
        sign += ("[x] " if index in self._ticked else "[ ] ") if self.menu.multiple else ""
        room, fill = width - len(sign), "picked" if current and self.has_keys else ""
        label, detail = one_line(choice.label, 2000), one_line(choice.detail, 2000)
        if not self.menu.unasked:  # A picker's rows are cut; what the agent offers is shown whole.
            detail = fit(detail, max(room * 2 // 3, room - cells(label) - 2))
            label = fit(label, room - cells(detail) - 2)
        lines = wrap([(label, "bold" if current else ""), (f"  {detail}", "dim")], room, fill)
        return list(hang(lines, (sign, f"{fill} accent")))
