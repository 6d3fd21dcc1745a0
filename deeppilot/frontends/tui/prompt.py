"""The draft: a text area with history and folded pastes, which a dialog can borrow."""

from __future__ import annotations

from collections.abc import Callable

from rich.style import Style
from textual.binding import Binding
from textual.widgets import TextArea
from textual.widgets.text_area import Selection

from deeppilot.frontends.interactive.dialogs.typing_guard import Entry
from deeppilot.frontends.interactive.pastes import Pastes
from deeppilot.frontends.interactive.sent_messages import SentMessages
from deeppilot.frontends.render.text import visible

_MOST_ROWS = 10
_EDITING = {binding.key: binding.action for binding in Binding.make_bindings(TextArea.BINDINGS)}
_EDITING |= {
    "ctrl+underscore": "undo",
    "ctrl+b": "cursor_left",
    "alt+b": "cursor_word_left",
    "alt+f": "cursor_word_right",
}


class Prompt(TextArea):
    def __init__(self, sent: SentMessages, changed: Callable[[], None]) -> None:
        self._part_styles: dict[object, Style] = {}
        super().__init__(compact=True, highlight_cursor_line=False, id="prompt")
        self.cursor_blink = False  # No timer runs while the app is idle.
        self.match_cursor_bracket = False
        self.entry: Entry | None = None
        self._sent, self._changed = sent, changed
        self._pastes = Pastes()
        self._put_aside = ("", Selection())
        self._secret = ""
        self._recalled: tuple[int, str] | None = None
        """The place in the history, and the draft from before."""

    @property
    def typed(self) -> str:
        return self._secret if self.entry and self.entry.secret else self._pastes.unfold(self.text)

    @property
    def before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    def type(self, text: str) -> None:
        if self.entry and self.entry.secret:
            self._set_secret(self._secret + text.strip("\r\n"))
        else:
            self.replace(self._pastes.fold(text), *self.selection, maintain_selection_offset=False)
        self._edited()

    def erase_letter(self) -> None:
        self.action_delete_left()
        self._edited()

    def replace_all(self, text: str) -> None:
        self.replace(self._pastes.fold(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)
        self._secret = ""
        self._edited()

    def restore(self, text: str) -> None:
        """Puts it before whatever the user's own draft holds."""
        if self.entry:
            self._put_aside = "\n".join(filter(None, (self._pastes.fold(text), self._put_aside[0]))), Selection()
        else:
            self.replace_all("\n".join(filter(None, (text, self.typed))))

    def take(self) -> str:
        text, self._recalled = self.typed, None
        self.replace_all("")
        return text

    def complete(self, replaces: int, text: str) -> None:
        row, column = self.cursor_location
        self.replace(text, (row, column - replaces), (row, column), maintain_selection_offset=False)
        self._edited()

    def lend(self, entry: Entry | None) -> None:
        if not self.app.screen_stack:  # A dialog that was still open closes after the app has.
            return
        if not self.entry:
            self._put_aside = self.text, self.selection
        self.entry, self._secret = entry, ""
        self.load_text(entry.text if entry else self._put_aside[0])
        self.selection = Selection.cursor(self.document.end) if entry else self._put_aside[1]
        self._fit()

    def recall(self, direction: int) -> bool:
        """An earlier or later message, if the cursor can go no further that way."""
        at_edge = self.navigator.is_first_wrapped_line if direction < 0 else self.navigator.is_last_wrapped_line
        entries = self._sent.entries
        place, draft = self._recalled or (len(entries), self.typed)
        if self.entry or not at_edge(self.cursor_location) or not 0 <= place + direction <= len(entries):
            return False
        place += direction
        self._recalled = (place, draft) if place < len(entries) else None
        self.replace_all(entries[place] if self._recalled else draft)
        return True

    def open_chip(self) -> bool:
        if chip := self._chip():
            self.replace(visible(self._pastes.unfold(self.get_text_range(*chip))), *chip)
            self._edited()
        return bool(chip)

    async def press(self, key: str, character: str) -> None:
        """Done here and now. Through Textual's queues, a typed letter could overtake the Backspace before it."""
        if character:
            self.type(character)
        elif self.entry and self.entry.secret:
            self._set_secret({"backspace": self._secret[:-1], "ctrl+u": ""}.get(key, self._secret))
        elif key == "backspace" and self.selection.is_empty and (chip := self._chip()):
            self.delete(*chip, maintain_selection_offset=False)
        elif key in _EDITING:
            await self.run_action(_EDITING[key])
        if not character:
            self._edited()

    def get_component_rich_style(self, *names: str, partial: bool = False, default: Style | None = None) -> Style:
        """Textual drops its own cache at each key, and computing the styles again delays the typed letter."""
        key = names, partial, default
        if key not in self._part_styles:
            self._part_styles[key] = super().get_component_rich_style(*names, partial=partial, default=default)
        return self._part_styles[key]

    def notify_style_update(self) -> None:
        self._part_styles.clear()
        super().notify_style_update()

    def on_resize(self) -> None:
        self.call_next(self._settle)

    def _settle(self) -> None:
        self._fit()
        self.scroll_cursor_visible()
        # An input method shows its candidates at the terminal's own cursor.
        if self.app.cursor_position != self.cursor_screen_offset:
            self.app.cursor_position = self.cursor_screen_offset
            self.refresh()

    def _chip(self) -> tuple[tuple[int, int], tuple[int, int]] | None:
        row, column = self.cursor_location
        span = self._pastes.chip_at(self.document[row], column)
        return span and ((row, span[0]), (row, span[1]))

    def _set_secret(self, text: str) -> None:
        # A number that picks a choice is no secret.
        self._secret = text
        self.load_text(text if len(text) == 1 and text.isdigit() else "•" * min(len(text), 60))
        self.move_cursor(self.document.end)

    def _edited(self) -> None:
        self._fit()
        self._changed()

    def _fit(self) -> None:
        rows = min(self.wrapped_document.height, _MOST_ROWS, max(self.app.size.height // 3, 1))
        if not self.styles.height or self.styles.height.cells != rows:
            self.styles.height = rows
