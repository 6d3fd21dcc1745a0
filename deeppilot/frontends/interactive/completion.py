"""Completing `/commands`, their arguments, and `@paths`."""

from __future__ import annotations

import asyncio
import heapq
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from deeppilot.core.ports import ToolError
from deeppilot.frontends.interactive.controller import Controller
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.render.text import visible
from deeppilot.workspace.paths import is_secret

T = TypeVar("T")
_MENTION = re.compile(r'(?<![A-Za-z0-9_.@-])[@＠]([^\s"@]{0,100})$')
_COMMAND = re.compile(r"/(?:[^\s/]*|[^\s/]+(?: +\S{1,200})?(?: +\S{0,200}))")
_MOST_PATHS = 30
_FRESH_SECONDS = 5


@dataclass(frozen=True)
class Completion:
    replaces: int
    """How many characters before the cursor."""
    text: str
    detail: str = ""
    is_whole_input: bool = False
    is_argument: bool = False
    """Enter then runs the command as it was typed, unless the user has picked from the list."""


class Completer:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._paths: asyncio.Future[list[str]] | None = None
        self._listed_at = 0.0

    @staticmethod
    def applies(before_cursor: str) -> bool:
        return bool(_COMMAND.fullmatch(before_cursor) or _MENTION.search(before_cursor[-200:]))

    async def complete(self, before_cursor: str) -> list[Completion]:
        view, mention = self._controller.view, _MENTION.search(before_cursor[-200:])
        if not (view and self.applies(before_cursor)):
            return []
        if mention:
            paths = await self._best_paths(mention[1])
            return [Completion(len(mention[0]), f'@"{path}"' if " " in path else f"@{path}") for path in paths]
        *words, last = before_cursor[1:].split(" ")
        if words:
            return await self._arguments(view, [*filter(None, words)], last)
        from deeppilot.frontends.interactive.commands import available

        found = _holding(last, {command.name: command for command in available(view)})
        return [
            Completion(len(before_cursor), visible(f"/{name}"), command.description, is_whole_input=command.runs_bare)
            for name, command in found
        ]

    async def _arguments(self, view: SessionView, words: list[str], last: str) -> list[Completion]:
        from deeppilot.frontends.interactive.commands import arguments

        if words[0] in arguments.TAKE_PATHS:
            found = [(path, "") for path in await self._best_paths(last)] if last else []
        else:
            found = _holding(last, await arguments.options(view, words))
        return [Completion(len(last), visible(text), meaning, is_argument=True) for text, meaning in found]

    async def _best_paths(self, query: str) -> list[str]:
        if not self._paths or (self._paths.done() and time.monotonic() > self._listed_at + _FRESH_SECONDS):
            self._paths = asyncio.ensure_future(self._list_paths())
        return await asyncio.to_thread(best_paths, query, await asyncio.shield(self._paths))

    async def _list_paths(self) -> list[str]:
        from deeppilot.workspace.search.file_names import find_files

        workspace = self._controller.launch.workspace
        try:
            return await find_files(workspace, workspace.root)
        except (ToolError, OSError):
            return []
        finally:
            self._listed_at = time.monotonic()


def _holding(typed: str, named: Mapping[str, T]) -> list[tuple[str, T]]:
    """Those whose name holds it: first the one that is it, then those that start with it."""
    typed = typed.lower()
    found = [(name, value) for name, value in named.items() if typed in name.lower()]
    return sorted(found, key=lambda each: (each[0].lower() != typed, not each[0].lower().startswith(typed)))


def best_paths(query: str, paths: Sequence[str]) -> list[str]:
    """Those that hold the query's characters in order; first where it is in the file's name, and the shortest."""
    query = query.lower()
    in_order = re.compile("".join(f"[^{re.escape(letter)}]*+{re.escape(letter)}" for letter in query))

    def rank(path: str) -> tuple[bool, bool, bool, int, str]:
        name = path.lower().rpartition("/")[2]
        return not name.startswith(query), query not in path.lower(), not in_order.match(name), len(path), path

    best = heapq.nsmallest(2 * _MOST_PATHS, (path for path in paths if in_order.match(path.lower())), rank)
    usable = (path for path in best if path.isprintable() and not is_secret(path))
    return [*usable][:_MOST_PATHS]
