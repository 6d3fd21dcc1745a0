"""Choosing a saved session. The list shows at once, and what was said in each is read meanwhile."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu, MenuDialog
from deeppilot.frontends.interactive.dialogs.typing_guard import Draft
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.text import columns, moment, one_line
from deeppilot.frontends.render.transcript import Block
from deeppilot.session.saved import SessionInfo
from deeppilot.session.search import Said, for_search, read_said

_READ_AT_ONCE = 20
_NAMED_FILES = 6


class SessionPicker(MenuDialog):
    def __init__(
        self, title: str, list_sessions: Callable[[bool], Sequence[SessionInfo]], everywhere: bool, numbered: bool
    ) -> None:
        """`list_sessions` is told whether those of all workspaces are wanted."""
        super().__init__(Menu(title, typing="search"), numbered)
        self.sessions: Sequence[SessionInfo] = ()
        self._list_sessions, self._everywhere = list_sessions, everywhere
        self._said: dict[Path, Said] = {}
        self._preview: tuple[object, Block] | None = None
        self._reading: asyncio.Task[None] | None = None
        self.result.add_done_callback(lambda _: self._reading and self._reading.cancel())

    async def list_them(self) -> None:
        self._show(await asyncio.to_thread(self._list_sessions, self._everywhere))
        self._reading = asyncio.create_task(self._read_logs())

    def press(self, key: str, character: str, draft: Draft) -> bool:
        if key != "tab":
            return super().press(key, character, draft)
        if self._reading:
            self._reading.cancel()
        self._everywhere = not self._everywhere
        self._reading = asyncio.create_task(self.list_them())
        return True

    def document(self) -> Block | None:
        if self.current is None:
            return None
        session = self.sessions[self.current]
        said = self._said.get(session.path)
        shown_for = session, said is None, self.typed
        if not (self._preview and self._preview[0] == shown_for):
            self._preview = shown_for, Block("report", _describe(session, said or Said(), self.typed))
        return self._preview[1]

    def searchable(self, index: int) -> Sequence[str]:
        said = self._said.get(self.sessions[index].path)
        return (*super().searchable(index), said.searchable if said else "")

    def more_hints(self) -> list[tuple[str, str]]:
        return [("Tab", tr("this workspace") if self._everywhere else tr("all workspaces"))]

    def _show(self, sessions: Sequence[SessionInfo]) -> None:
        self.sessions = sessions
        choices = []
        for session in sessions:
            place = Path(session.cwd).name if self._everywhere else session.id
            choices.append(Choice(session.title, f"{moment(session.updated)}  {place}"))
        self.menu = replace(self.menu, choices=choices)
        self.entry_changed(self.typed)
        self.changed()

    async def _read_logs(self) -> None:
        unread = [session.path for session in self.sessions if session.path not in self._said]
        for start in range(0, len(unread), _READ_AT_ONCE):
            self._said |= await asyncio.to_thread(_read, unread[start : start + _READ_AT_ONCE])
            self.filter_again()
            self.changed()


def _read(logs: Sequence[Path]) -> dict[Path, Said]:
    return {log: read_said(log) for log in logs}


def _describe(session: SessionInfo, said: Said, typed: str) -> str:
    """Always as many rows, so that the list beneath stays where it is."""
    files = [*said.files][:_NAMED_FILES] + (["…"] if len(said.files) > _NAMED_FILES else [])
    words = for_search(typed).split()
    found = (said.excerpt(typed) or said.excerpt(words[0])) if words else ""
    rows = [
        (tr("Found"), found) if found else (tr("Session"), session.id),
        (tr("In"), " · ".join(filter(None, (said.branch, session.cwd)))),
        (tr("Changed"), ", ".join(files)),
        (tr("You"), said.last_request),
        (tr("Answer"), said.last_answer),
    ]
    return columns([(label, one_line(text, 66) or "–") for label, text in rows])
