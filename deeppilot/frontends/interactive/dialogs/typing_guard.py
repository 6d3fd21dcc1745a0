"""The waiting dialogs, and the rules that keep keys meant for the draft away from them.

A dialog that the agent opens may appear while the user types. So it takes keys only once the draft has been empty for a
moment, and a letter that would answer it is first held: it shows in the draft, and answers only if nothing follows it.
"""

from __future__ import annotations

import asyncio
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from deeppilot.frontends.render.lines import Line
from deeppilot.frontends.render.transcript import Block

T = TypeVar("T")
ARMING_SECONDS = 0.5
HOLD_SECONDS = 0.45
"""Longer than the gap between two letters of a word, for someone who takes 300 ms a key."""
_LATE_SECONDS = 0.04


@dataclass(frozen=True)
class Entry:
    """A dialog's use of the prompt, for a reason, a filter or a key."""

    label: str
    text: str = ""
    secret: bool = False


class Draft(Protocol):
    """The prompt. While it is lent, the user's own text is put aside and `typed` is the entry's."""

    @property
    def typed(self) -> str: ...

    def type(self, text: str) -> None: ...

    def erase_letter(self) -> None:
        """The one before the cursor."""

    def lend(self, entry: Entry | None) -> None: ...


class Dialog(Generic[T]):
    fills_screen = False
    """Its document gets all the room that its choices leave."""

    def __init__(self, title: str, about: Block | None = None, unasked: bool = False) -> None:
        self.title = title
        self.about = about
        """What there is to read before answering."""
        self.unasked = unasked
        """The agent opened it, perhaps while the user was typing something else."""
        self.has_keys = False
        self.held = ""
        """The letter that is about to answer it."""
        self.stage = ""
        """The letter whose second half is awaited."""
        self.entry: Entry | None = None
        self.result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self.changed: Callable[[], None] = lambda: None

    def document(self) -> Block | None:
        """The part of `about` that bears on the choice in hand."""
        return self.about

    def choices(self, width: int, rows: int) -> list[Line]:
        """What can be answered, and by which keys, in about that many rows."""
        raise NotImplementedError

    def press(self, key: str, character: str, draft: Draft) -> bool:
        """Whether it took the key. `character` is "" unless the key prints one."""
        raise NotImplementedError

    def letters(self) -> Collection[str]:
        """Those that answer it by themselves. They go to `choose`, and not to `press`."""
        return ()

    def choose(self, choice: str, confirmed: bool = False) -> None:
        """One of its `letters`, or what a click on its `choices` names. `confirmed` if Enter followed."""

    def entry_changed(self, text: str) -> None:
        pass

    def finish(self, result: T) -> None:
        if not self.result.done():
            self.result.set_result(result)


class _Pause:
    """Calls `action` after a time. If the program was busy just then, keys that came meanwhile get their turn first."""

    def __init__(self, seconds: float, action: Callable[[], None]) -> None:
        self._action = action
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(seconds, self._end)

    def cancel(self) -> None:
        self._timer.cancel()

    def _end(self) -> None:
        if self._loop.time() > self._timer.when() + _LATE_SECONDS:
            self._timer = self._loop.call_later(_LATE_SECONDS, self._end)
        else:
            self._action()


class Dialogs:
    def __init__(self, draft: Draft, changed: Callable[[], None]) -> None:
        self._draft = draft
        self._changed = changed
        self._waiting: list[Dialog[Any]] = []
        self._shown: Dialog[Any] | None = None
        self._shown_at = 0.0
        self._lent: Entry | None = None
        self._pause: _Pause | None = None
        """Until the top dialog takes keys, or until its held letter answers."""
        self._last_typed = ""
        self._editing_draft = False

    @property
    def top(self) -> Dialog[Any] | None:
        return next((dialog for dialog in self._waiting if not dialog.result.done()), None)

    @property
    def holds_up_agent(self) -> bool:
        return any(dialog.unasked for dialog in self._waiting)

    async def run(self, dialog: Dialog[T]) -> T:
        """What the user asked for goes on top, and what the agent asks waits beneath."""
        dialog.changed = self._settle
        self._waiting.insert(len(self._waiting) if dialog.unasked else 0, dialog)
        self._settle()
        try:
            return await dialog.result
        finally:
            self._waiting.remove(dialog)
            self._settle()

    def press(self, key: str, character: str) -> bool:
        """Whether a dialog took the key."""
        top = self.top
        if not top:
            return False
        taken = self._offer(top, key, character)
        if not taken and key == "tab" and top.unasked and not self._lent:
            # Tab goes back and forth between the dialog and a draft that holds text.
            top.has_keys = not (top.has_keys and self._draft.typed)
            taken = True
        self._settle()
        return taken

    def click(self, choice: str) -> None:
        top = self.top
        # A click just after it appeared was aimed at whatever stood there before.
        if top and not (top.unasked and asyncio.get_running_loop().time() < self._shown_at + ARMING_SECONDS):
            self._erase_held(top)
            top.has_keys = True
            top.choose(choice)
            self._settle()

    def draft_changed(self) -> None:
        top = self.top
        if top and not self._editing_draft and self._draft.typed != self._last_typed:
            if self._lent:
                top.entry_changed(self._draft.typed)
            else:
                top.has_keys, top.held = False, ""
            self._stop_pause()
            self._settle()

    def _offer(self, top: Dialog[Any], key: str, character: str) -> bool:
        if top.held and key == "enter":
            self._answer_with_held(top, confirmed=True)
            return True
        if top.held and key != "escape":
            # It was typing after all. The letter stays in the draft, and this key goes there too.
            top.has_keys, top.held = False, ""
            self._stop_pause()
            return False
        self._erase_held(top)
        if not top.has_keys:
            return False
        letter = unicodedata.normalize("NFKC", character)  # A Chinese input method gives letters at full width.
        if letter not in top.letters():
            return top.press(key, character, self._draft)
        self._edit_draft(lambda: self._draft.type(character))
        self._stop_pause()
        top.held, self._pause = letter, _Pause(HOLD_SECONDS, lambda: self._answer_with_held(top, confirmed=False))
        return True

    def _answer_with_held(self, dialog: Dialog[Any], confirmed: bool) -> None:
        letter = dialog.held
        self._erase_held(dialog)
        dialog.choose(letter, confirmed)
        self._settle()

    def _erase_held(self, dialog: Dialog[Any]) -> None:
        if dialog.held:
            dialog.held = ""
            self._stop_pause()
            self._edit_draft(self._draft.erase_letter)

    def _edit_draft(self, edit: Callable[[], None]) -> None:
        """A change of our own, which is no sign that the user types."""
        self._editing_draft = True
        try:
            edit()
        finally:
            self._editing_draft = False

    def _settle(self) -> None:
        top = self.top
        if top is not self._shown:
            self._shown, self._shown_at = top, asyncio.get_running_loop().time()
            self._stop_pause()
        for dialog in self._waiting:
            if dialog is not top:
                dialog.has_keys, dialog.held = False, ""
            elif not dialog.unasked:
                dialog.has_keys = True
        entry = top.entry if top and top.has_keys else None
        if entry is not self._lent:
            self._lent = entry
            self._edit_draft(lambda: self._draft.lend(entry))
        self._last_typed = self._draft.typed
        if top and not (top.has_keys or self._draft.typed or self._pause):
            self._pause = _Pause(ARMING_SECONDS, lambda: self._arm(top))
        self._changed()

    def _arm(self, dialog: Dialog[Any]) -> None:
        self._pause = None
        dialog.has_keys = dialog.has_keys or not self._draft.typed
        self._settle()

    def _stop_pause(self) -> None:
        if self._pause:
            self._pause.cancel()
        self._pause = None
