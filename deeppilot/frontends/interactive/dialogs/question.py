"""The agent's questions, of which a plan is the largest."""

from __future__ import annotations

from deeppilot.core.ports import Question
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu, MenuDialog, Picked
from deeppilot.frontends.interactive.dialogs.typing_guard import Draft
from deeppilot.frontends.language import tr, worded
from deeppilot.frontends.render.transcript import Block

_LONGEST_TITLE = 70


class QuestionDialog(MenuDialog):
    def __init__(self, question: Question, document: str, numbered: bool) -> None:
        """`document` is the question's own, or what the user has made of it."""
        text = worded(question.text)
        fits_in_title = len(text) <= _LONGEST_TITLE and "\n" not in text
        reading = "\n\n".join(filter(None, (document, "" if fits_in_title else text)))
        choices = [Choice(worded(label), worded(meaning)) for label, meaning in question.options]
        self.edit: Picked | None = None
        """The result by which the user asks to edit the document."""
        if question.editable:
            self.edit = Picked((len(choices),))
            choices.append(Choice(tr("Edit it first"), tr("in your editor, as Ctrl+G does")))
        menu = Menu(
            text if fits_in_title else tr("A question for you"),
            choices,
            document=Block("answer", reading) if reading else None,
            multiple=question.multiple,
            typing="answer",
            unasked=True,
        )
        super().__init__(menu, numbered)
        self.fills_screen = bool(document)

    def press(self, key: str, character: str, draft: Draft) -> bool:
        if key == "ctrl+g" and self.edit and not draft.typed:
            self.finish(self.edit)
            return True
        return super().press(key, character, draft)
