"""The waiting dialogs, and the rule that keeps keys meant for the draft away from them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from deeppilot.frontends.render.lines import Line
from deeppilot.frontends.render.transcript import Block

T = TypeVar("T")
_ARMING_SECONDS = 0.5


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

    def lend(self, entry: Entry | None) -> None: ...


class Dialog(Generic[T]):
    def __init__(self, title: str, about: Block | None = None, unasked: bool = False) -> None:
        self.title = title
        self.about = about
        """What there is to read before answering."""
        self.unasked = unasked
        """The agent opened it, perhaps while the user was typing something else."""
        self.has_keys = False
        self.stage = ""
        """The key whose second half is awaited."""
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

    def entry_changed(self, text: str) -> None:
        pass

    def finish(self, result: T) -> None:
        if not self.result.done():
            self.result.set_result(result)


class Dialogs:
    def __init__(self, draft: Draft, changed: Callable[[], None]) -> None:
        self._draft = draft
        self._changed = changed
        self._waiting: list[Dialog[Any]] = []
        self._lent: Entry | None = None
        self._arming: asyncio.TimerHandle | None = None
        self._last_typed = ""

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
        if not (top := self.top):
            return False
        taken = top.has_keys and top.press(key, character, self._draft)
        if not taken and key == "tab" and top.unasked and not self._lent:
            top.has_keys, taken = not (top.has_keys and self._draft.typed), True
        self._settle()
        return taken

    def draft_changed(self) -> None:
        if (top := self.top) and self._draft.typed != self._last_typed:
            if self._lent:
                top.entry_changed(self._draft.typed)
            else:
                top.has_keys = False
            self._stop_arming()
            self._settle()

    def _settle(self) -> None:
        top = self.top
        for dialog in self._waiting:
            dialog.has_keys = dialog is top and (dialog.has_keys or not dialog.unasked)
        if (entry := top.entry if top and top.has_keys else None) is not self._lent:
            self._lent = entry
            self._last_typed = entry.text if entry else self._last_typed
            self._draft.lend(entry)
        self._last_typed = self._draft.typed
        if not top or top.has_keys or self._draft.typed:
            self._stop_arming()
        elif not self._arming:
            self._arming = asyncio.get_running_loop().call_later(_ARMING_SECONDS, self._arm, top)
        self._changed()

    def _arm(self, dialog: Dialog[Any]) -> None:
        self._arming = None
        dialog.has_keys = not self._draft.typed
        self._settle()

    def _stop_arming(self) -> None:
        if self._arming:
            self._arming.cancel()
        self._arming = None
