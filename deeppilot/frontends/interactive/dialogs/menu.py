"""One dialog for every choice: the agent's questions, the pickers, the preview of an undo, the first run."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from deeppilot.frontends.interactive.dialogs.hints import clickable, key_hints
from deeppilot.frontends.interactive.dialogs.typing_guard import Dialog, Draft, Entry
from deeppilot.frontends.language import tr, translatable
from deeppilot.frontends.render.lines import Line, cells, fit, hang, wrap
from deeppilot.frontends.render.text import one_line
from deeppilot.frontends.render.transcript import Block
from deeppilot.session.search import for_search

_LABELS = {
    "number": translatable("Choose"),
    "search": translatable("Search"),
    "answer": translatable("Answer"),
    "secret": translatable("Key"),
}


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
        self.entry = Entry(tr(_LABELS[menu.typing]), secret=menu.typing == "secret")
        self.typed = ""
        self._numbered = always_numbered or menu.typing != "search"
        self._shown = list(range(len(menu.choices)))
        self._place = menu.start
        self._ticked = {index for index, choice in enumerate(menu.choices) if choice.ticked}
        self._previews: dict[int, Block] = {}

    @property
    def current(self) -> int | None:
        """The index of the choice that the cursor is on."""
        return self._shown[self._place] if self._shown else None

    def document(self) -> Block | None:
        index = self.current
        if index is None or not (preview := self.menu.choices[index].preview):
            return self.about
        if index not in self._previews:
            self._previews[index] = preview()
        return self._previews[index]

    def choices(self, width: int, rows: int) -> list[Line]:
        rows = max(rows - 1, 1)
        first = max(min(self._place - rows // 2, len(self._shown) - rows), 0)
        in_sight = self._shown[first : first + rows]
        # What the agent offers is shown whole, and so is a list to tick if there is room. Other rows are cut.
        lines = self._rows(in_sight, width, whole=self.menu.unasked or self.menu.multiple)
        if len(lines) > rows and not self.menu.unasked:
            lines = self._rows(in_sight, width, whole=False)
        if not self._shown and (self.menu.choices or self.menu.typing == "search"):
            lines = [Line(((tr("Nothing matches."), "dim"),))]
        hints = key_hints(self._hints())
        if len(self._shown) > rows:
            place = tr("{number} of {total}", number=self._place + 1, total=len(self._shown))
            hints.append((f" · {place}", "dim"))
        return [*lines, *wrap(hints, width)]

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

    def choose(self, choice: str, confirmed: bool = False) -> None:
        """A click picks. But it ticks where several can be chosen, and first shows a choice that has a preview."""
        if not (choice.isdecimal() and int(choice) in self._shown):
            return
        index, was_on, document = int(choice), self.current, self.document()
        self._place = self._shown.index(index)
        if self.menu.multiple:
            self._ticked ^= {index}
        elif index == was_on or self.document() is document:
            self.finish(Picked((index,)))

    def entry_changed(self, text: str) -> None:
        self.typed = text
        if numbers := self._numbers(text):
            self._shown, self._place = list(range(len(self.menu.choices))), numbers[-1]
        elif self.menu.typing in ("search", "number"):
            words = for_search(text).split()
            self._shown = [index for index in range(len(self.menu.choices)) if self._holds(index, words)]
            self._place = 0

    def filter_again(self) -> None:
        """For when more can be searched. The cursor stays on its choice."""
        was_on = self.current
        self.entry_changed(self.typed)
        if was_on in self._shown:
            self._place = self._shown.index(was_on)

    def searchable(self, index: int) -> Sequence[str]:
        """The texts in which a search looks for that choice, as `for_search` gives them."""
        choice = self.menu.choices[index]
        return (for_search(f"{choice.label} {choice.detail}"),)

    def more_hints(self) -> list[tuple[str, str]]:
        return []

    def _holds(self, index: int, words: list[str]) -> bool:
        texts = self.searchable(index) if words else ()
        return all(any(word in text for text in texts) for word in words)

    def _hints(self) -> list[tuple[str, str]]:
        hints = [("↑↓", tr("move"))] if len(self._shown) > 1 else []
        if self.menu.multiple:
            hints.append(("Space", tr("ticks")))
        if not self.has_keys:
            return [*hints, ("Tab", tr("to answer"))]
        return [*hints, *self.more_hints(), ("Enter", tr("confirms")), ("Esc", tr("cancels"))]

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

    def _rows(self, indexes: Sequence[int], width: int, whole: bool) -> list[Line]:
        return [line for index in indexes for line in self._choice(index, width, whole)]

    def _choice(self, index: int, width: int, whole: bool) -> list[Line]:
        choice, current = self.menu.choices[index], index == self._shown[self._place]
        sign = ("❯ " if current else "  ") + (f"{index + 1}. " if self._numbered else "")
        if self.menu.multiple:
            sign += "[x] " if index in self._ticked else "[ ] "
        room = width - len(sign)
        fill = f"{'picked' if current and self.has_keys else ''} {clickable(str(index))}"
        label, detail = one_line(choice.label, 2000), one_line(choice.detail, 2000)
        if not whole:
            detail = fit(detail, max(room * 2 // 3, room - cells(label) - 2))
            label = fit(label, room - cells(detail) - 2)
        lines = wrap([(label, "bold" if current else ""), (f"  {detail}", "dim")], room, fill)
        return list(hang(lines, (f" {sign}", f"{fill} accent")))
