"""What `/commit` would commit, over a message that can be edited."""

from __future__ import annotations

from deeppilot.frontends.interactive.dialogs.hints import key_hints
from deeppilot.frontends.interactive.dialogs.typing_guard import Dialog, Draft, Entry
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.lines import Line, wrap
from deeppilot.frontends.render.transcript import Block


class CommitDialog(Dialog[str]):
    """Gives the message, or "" if the user cancels. It opens before the model's draft has come, so that Esc works."""

    def __init__(self, title: str, about: Block, message: str) -> None:
        super().__init__(title, about)
        self.entry = Entry(tr("Message"), message)
        self._typed = message
        self._remark = "" if message else tr("The model is drafting a message. You can also type your own.")

    def offer(self, draft: str) -> None:
        """It never replaces what the user has typed."""
        if not self._typed:
            self.entry, self._typed = Entry(tr("Message"), draft), draft
        self.remark("")

    def remark(self, text: str) -> None:
        self._remark, self.stage = text, text  # A new stage is what a dumb terminal prints again.
        self.changed()

    def entry_changed(self, text: str) -> None:
        self._typed = text

    def choices(self, width: int, rows: int) -> list[Line]:
        keys = [
            ("Enter", tr("commits")),
            ("Ctrl+J", tr("adds a line")),
            ("Ctrl+G", tr("editor")),
            ("Esc", tr("cancels")),
        ]
        remark = wrap([(self._remark, "warning")], width) if self._remark else ()
        return [*remark, *wrap(key_hints(keys), width)]

    def press(self, key: str, character: str, draft: Draft) -> bool:
        if key == "escape":
            self.finish("")
        elif key == "enter" and draft.typed.strip():
            self.finish(draft.typed.strip())
        return key in ("escape", "enter")
