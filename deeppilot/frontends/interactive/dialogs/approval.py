"""May this run?"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from deeppilot.core.phrases import code_of
from deeppilot.core.ports import Answer, Approval
from deeppilot.frontends.interactive.dialogs.hints import clickable, key_hints, packed
from deeppilot.frontends.interactive.dialogs.typing_guard import Dialog, Draft, Entry
from deeppilot.frontends.language import tr, translatable, worded
from deeppilot.frontends.render.lines import Line, Span, wrap
from deeppilot.frontends.render.text import one_line, visible
from deeppilot.frontends.render.transcript import Block

_LONGEST_IN_SIGHT = 140
_LONGEST_TITLE = 50
_ROOMY_ROWS = 12
_CHOICES = {
    "y": translatable("yes"),
    "a": translatable("this session"),
    "p": translatable("this project"),
    "n": translatable("no"),
    "r": translatable("no, with reason"),
    "e": translatable("edit"),
}
# In English a title names the tool as a rule does. Another language needs a word that its readers know.
_TOOL_NAMES = {
    "bash": translatable("bash"),
    "edit": translatable("edit"),
    "write": translatable("write"),
    "read": translatable("read"),
    "net": translatable("net"),
    "job_input": translatable("job_input"),
    "web_fetch": translatable("web_fetch"),
    "web_search": translatable("web_search"),
}
_EDITS_IN_FOLDER = re.compile(r"edit\((\w[\w./-]{0,39})/\*\*\)")
_ANSWERS = {"y": Answer("once"), "a": Answer("session"), "n": Answer("reject")}


class ApprovalDialog(Dialog[Answer]):
    def __init__(self, approval: Approval, root: str, by_subagent: bool) -> None:
        super().__init__(_title(approval, by_subagent), unasked=True)
        self._approval = approval
        self._rules = ", ".join(approval.rules)
        self.about = Block("action", intent=replace(approval.intent, detail=self._details(root)))
        self._letters = [*_CHOICES]
        if not approval.rules:
            self._letters = [letter for letter in self._letters if letter not in "ap"]
        if not approval.intent.command or approval.intent.typing:  # The entry cannot hold Enter or a control key.
            self._letters.remove("e")

    def letters(self) -> Collection[str]:
        return () if self.stage else self._letters

    def choices(self, width: int, rows: int) -> list[Line]:
        rules = one_line(self._rules, _LONGEST_IN_SIGHT)
        if self.stage:
            actions = {"p": tr("saves {rules} for this project", rules=rules), "r": tr("rejects"), "e": tr("runs it")}
            return [*wrap(key_hints([("Enter", actions[self.stage]), ("Esc", tr("goes back"))]), width)]
        why = one_line(self._approval.why, _LONGEST_IN_SIGHT)
        # That an edit changes a file goes without saying, and would teach the eye to skip the real warnings.
        reason = [] if code_of(self._approval.why) == "permission.changes_file" else [(f"{why} ", "warning")]
        lines = [*wrap([*reason, (worded(self._approval.undo), "dim")], width)]
        if rules:
            lines += wrap([(_always(rules), "dim")], width)
        buttons = [self._button(letter) for letter in self._letters]
        if not self.has_keys:
            buttons.insert(0, [(" ", ""), (tr("Tab then"), "accent")])
        gap = [Line()] if rows >= _ROOMY_ROWS else []
        return [*lines, *gap, *packed(buttons, width)]

    def choose(self, choice: str, confirmed: bool = False) -> None:
        if choice in _ANSWERS:
            self.finish(_ANSWERS[choice])
        elif choice == "p" and confirmed:
            self.finish(Answer("project"))
        elif choice in self._letters:
            self.stage = choice
            if choice == "r":
                self.entry = Entry(tr("Reason"))
            elif choice == "e":
                self.entry = Entry(tr("Command"), visible(self._approval.intent.command))

    def press(self, key: str, character: str, draft: Draft) -> bool:
        if key == "escape" and self.stage:
            self.stage, self.entry = "", None
        elif key == "escape":
            self.finish(Answer("reject"))
        elif key == "enter" and self.stage:
            self._confirm(draft.typed.strip())
        elif self.stage == "p" and character:
            # A word after all, typed slowly.
            self.stage, self.has_keys = "", False
            draft.type(character if draft.typed else f"p{character}")
        else:
            return False
        return True

    def _confirm(self, typed: str) -> None:
        if self.stage == "p":
            self.finish(Answer("project"))
        elif self.stage == "r":
            self.finish(Answer("reject", typed))
        elif typed:
            self.finish(Answer("edit", typed))

    def _button(self, letter: str) -> list[Span]:
        if letter == self.held:
            key_roles, word_roles = "selected bold", "selected"
        elif self.has_keys:
            key_roles, word_roles = "button accent bold", "button"
        else:
            key_roles, word_roles = "dim", "dim"
        mark = clickable(letter)
        word_roles += f" {mark}"
        return [(" ", word_roles), (letter, f"{key_roles} {mark}"), (f" {tr(_CHOICES[letter])} ", word_roles)]

    def _details(self, root: str) -> str:
        """Whatever has to be cut to stay in sight is also here, whole, in the part that scrolls."""
        intent, why = self._approval.intent, worded(self._approval.why)
        details = []
        title_is_all = not (intent.detail or intent.diff)
        if not intent.command and (title_is_all or len(intent.title) > _LONGEST_TITLE):
            details.append(worded(intent.title))
        if intent.detail and intent.detail not in details:
            details.append(worded(intent.detail))
        if intent.workdir not in ("", root):
            details.append(tr("In {folder}", folder=intent.workdir))
        if len(why) > _LONGEST_IN_SIGHT:
            details.append(why)
        if len(self._rules) > _LONGEST_IN_SIGHT:
            details.append(_always(self._rules))
        return "\n".join(details)


def _always(rules: str) -> str:
    if folder := _EDITS_IN_FOLDER.fullmatch(rules):
        return tr("To always allow edits under ./{folder}/, press a or p. Rule: {rules}", folder=folder[1], rules=rules)
    return tr("To always allow {rules}, press a or p.", rules=rules)


def _title(approval: Approval, by_subagent: bool) -> str:
    intent = approval.intent
    tool = tr(_TOOL_NAMES[intent.tool]) if intent.tool in _TOOL_NAMES else intent.tool
    action = tool if intent.command else f"{tool} {one_line(intent.title)}"
    if by_subagent:
        return tr("A subagent asks. Allow {action}?", action=action)
    return tr("Allow {action}?", action=action)
