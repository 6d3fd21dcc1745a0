"""Completing `/commands` and `@paths`."""

from __future__ import annotations

import asyncio
import heapq
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from deeppilot.core.ports import ToolError
from deeppilot.frontends.interactive.controller import Controller
from deeppilot.frontends.render.text import visible
from deeppilot.workspace.paths import is_secret

_MENTION = re.compile(r'(?<![A-Za-z0-9_.@-])@([^\s"@]{0,100})$')
_MOST_PATHS = 30
_FRESH_SECONDS = 5


@dataclass(frozen=True)
class Completion:
    replaces: int
    """How many characters before the cursor."""
    text: str
    detail: str = ""
    is_whole_input: bool = False


class Completer:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._paths: asyncio.Future[list[str]] | None = None
        self._listed_at = 0.0

    @staticmethod
    def applies(before_cursor: str) -> bool:
        return bool(re.fullmatch(r"/[^\s/]*", before_cursor) or _MENTION.search(before_cursor[-200:]))

    async def complete(self, before_cursor: str) -> list[Completion]:
        if not (self._controller.view and self.applies(before_cursor)):
            return []
        if mention := _MENTION.search(before_cursor[-200:]):
            if not self._paths or (self._paths.done() and time.monotonic() > self._listed_at + _FRESH_SECONDS):
                self._paths = asyncio.ensure_future(self._list_paths())
            paths = await asyncio.to_thread(best_paths, mention[1], await asyncio.shield(self._paths))
            return [Completion(len(mention[0]), f'@"{path}"' if " " in path else f"@{path}") for path in paths]
        from deeppilot.frontends.interactive.commands import available

        word = before_cursor[1:].lower()
        found = [command for command in available(self._controller.view) if word in command.name.lower()]
        found.sort(key=lambda command: (command.name != word, not command.name.startswith(word)))
        return [Completion(len(before_cursor), visible(f"/{c.name}"), c.description, c.runs_bare) for c in found]

    async def _list_paths(self) -> list[str]:
        from deeppilot.workspace.search.file_names import find_files

        workspace = self._controller.launch.workspace
        try:
            return await find_files(workspace, workspace.root)
        except (ToolError, OSError):
            return []
        finally:
            self._listed_at = time.monotonic()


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
