"""May this run?"""

from __future__ import annotations

import asyncio
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

from deeppilot.core.ports import Answer, Approval
from deeppilot.frontends.interactive.dialogs.stack import Dialog, Draft, Entry
from deeppilot.frontends.render.lines import Line, Span, wrap
from deeppilot.frontends.render.text import one_line, visible
from deeppilot.frontends.render.transcript import Block

_LONGEST_IN_SIGHT = 140
_WORD_SECONDS = {"y": 0.1, "n": 0.1, "a": 0.35, "e": 0.25}
"""A letter that another follows this soon starts a word, such as "also". The common answers must not feel slow."""


class ApprovalDialog(Dialog[Answer]):
    def __init__(self, approval: Approval, root: str, by_subagent: bool) -> None:
        intent = approval.intent
        what = intent.tool if intent.command else f"{intent.tool} {one_line(intent.title)}"
        super().__init__(f"{'A subagent asks. ' * by_subagent}Allow {what}?", unasked=True)
        self._approval = approval
        self._rules = ", ".join(approval.rules)
        # What has to be cut to stay in sight is also in the part that scrolls, whole.
        facts = [
            "" if intent.command or len(intent.title) <= 50 else intent.title,
            intent.detail or ("" if intent.command or intent.diff else intent.title),
            f"In {intent.workdir}" if intent.workdir not in ("", root) else "",
            approval.why if len(approval.why) > _LONGEST_IN_SIGHT else "",
            f"Always means: {self._rules}" if len(self._rules) > _LONGEST_IN_SIGHT else "",
        ]
        self.about = Block("action", intent=replace(intent, detail="\n".join(dict.fromkeys(filter(None, facts)))))
        self._keys = {"y": "yes", "a": "always", "p": "in project", "n": "no", "r": "no, with reason", "e": "edit"}
        for key in ("" if approval.rules else "ap") + ("" if intent.command else "e"):
            del self._keys[key]
        self._held: tuple[str, asyncio.TimerHandle] | None = None

    def choices(self, width: int, rows: int) -> list[Line]:
        rules = one_line(self._rules, _LONGEST_IN_SIGHT)
        if self.stage:
            action = {"p": f"saves {rules} for this project", "r": "rejects", "e": "runs it"}[self.stage]
            return [*wrap(key_hints([("Enter", action), ("Esc", "goes back")]), width)]
        why = [(one_line(self._approval.why, _LONGEST_IN_SIGHT), "warning"), (f" {self._approval.undo}", "dim")]
        lines = [*wrap(why, width), *(wrap([("Always means: ", "dim"), (rules, "")], width) if rules else ())]
        hints = key_hints(self._keys.items())
        if not self.has_keys:
            hints = [("Tab", "accent bold"), (" then ", ""), *((text, "dim") for text, _ in hints)]
        return [*lines, *wrap(hints, width)]

    def press(self, key: str, character: str, draft: Draft) -> bool:
        if character in "ｙａｐｎｒｅ":  # From a Chinese input method.
            character = unicodedata.normalize("NFKC", character)
        if self._held:
            held = self._held[0]
            self._release()
            if character == held or key == "enter":
                self._act(held)
                return True
            if key != "escape":  # It was typing after all, and this key is for the draft too.
                draft.type(held)
                self.has_keys = False
                return False
        if self.stage:
            return self._second_half(key, character, draft)
        if key == "escape":
            self.finish(Answer("reject"))
        elif character not in self._keys:
            return False
        elif character not in _WORD_SECONDS or draft.typed:  # With text in the draft, only Tab can have led here.
            self._act(character)
        else:
            timer = asyncio.get_running_loop().call_later(_WORD_SECONDS[character], self._act, character)
            self._held = character, timer
        return True

    def _release(self) -> None:
        if self._held:
            self._held[1].cancel()
        self._held = None

    def _act(self, key: str) -> None:
        self._release()
        if key in "pre":
            self.stage = key
            self.entry = {"r": Entry("Reason"), "e": Entry("Command", visible(self._approval.intent.command))}.get(key)
        else:
            self.finish(Answer("once" if key == "y" else "session" if key == "a" else "reject"))
        self.changed()

    def _second_half(self, key: str, character: str, draft: Draft) -> bool:
        if key == "enter" and self.stage == "p":
            self.finish(Answer("project"))
        elif key == "enter" and (self.stage == "r" or draft.typed.strip()):
            self.finish(Answer("reject" if self.stage == "r" else "edit", draft.typed.strip()))
        elif key == "escape":
            self.stage, self.entry = "", None
        elif self.stage == "p" and character:
            draft.type(character if draft.typed else f"p{character}")
            self.stage, self.has_keys = "", False
        else:
            return key == "enter"
        return True


def key_hints(pairs: Iterable[tuple[str, str]]) -> list[Span]:
    return [span for key, words in pairs for span in ((key, "accent bold"), (f" {words}", ""), (" · ", "dim"))][:-1]
