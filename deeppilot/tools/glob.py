"""`glob`: the files whose paths match a pattern."""

from __future__ import annotations

import asyncio
import heapq
import os
import re
from itertools import islice
from pathlib import Path

from pydantic import Field

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.opening import confirm_target, locate
from deeppilot.workspace.files.pages import fitting, one_line, room_for_rows
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.search.file_names import find_files
from deeppilot.workspace.search.other_syntaxes import other_glob
from deeppilot.workspace.search.patterns import Glob, glob_choices
from deeppilot.workspace.search.reports import MOST_FILES

_MOST_IGNORED = 20
_NOTHING = "No files match."


class GlobArguments(Arguments):
    pattern: str
    path: str = Field(".", description="Folder")


class GlobTool(TypedTool[GlobArguments]):
    name = "glob"
    description = "Find files by a glob such as src/**/*.py. One with no / matches at any depth. Skips ignored files."
    arguments = GlobArguments
    parallel = True

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def plan(self, arguments: GlobArguments, context: CallContext) -> Action:
        workspace, pattern = self._workspace, arguments.pattern
        # The folders before the first wildcard say where the search starts, which is what permission is given to.
        fixed = re.split(r"[*?[{\\]", pattern)[0]
        lead = fixed[: fixed.rfind("/") + 1]
        glob = pattern[len(lead) :] or "**"
        if any(".." in choice.split("/") or choice.startswith("/") for choice in glob_choices(glob)):
            raise ToolError("A glob cannot leave its folder after a wildcard or in braces. Give the folder as path.")
        given = os.path.join(arguments.path, os.path.expanduser(lead))
        folder = locate(workspace, given, to_read=True)

        async def run() -> Observation:
            confirm_target(workspace, given, folder)
            if folder.is_dir():
                return await self._search(folder, glob, bool(lead), room_for_rows(context.room))
            if not lead:
                raise ToolError(f"{workspace.display(folder)} is not a folder.")
            return Observation(_NOTHING, summary=Phrase("tools.files", count=0))

        title = pattern[len(lead) :]
        if lead or folder != workspace.root:
            title = os.path.join(workspace.display(folder), title)
        return Action(Intent(self.name, "read", title, (str(folder),)), run)

    async def _search(self, folder: Path, glob: str, anchored: bool, room: int) -> Observation:
        """If nothing matches: as another program would read the glob, and then among the ignored files."""
        attempts = [(glob, False, "")]
        if other := other_glob(glob):
            attempts.append((other, False, f"[As given, the glob matches nothing, so it was taken as {other}]"))
        attempts.append((other or glob, True, "[Only ignored files match. grep searches one if its path is given.]"))
        for reading, ignored_too, note in attempts:
            names = Glob(glob_choices(reading), anchored)
            paths = await find_files(self._workspace, folder, endings=names.endings, ignored_too=ignored_too)
            most = _MOST_IGNORED if ignored_too else MOST_FILES
            rows, total = await asyncio.to_thread(self._rows, folder, names, paths, most, room)
            if rows:
                summary = Phrase("tools.ignored_files" if ignored_too else "tools.files", count=total)
                return Observation("\n".join(filter(None, (*rows, note))), summary=summary)
        return Observation(_NOTHING, summary=Phrase("tools.files", count=0))

    def _rows(self, folder: Path, names: Glob, paths: list[str], most: int, room: int) -> tuple[list[str], int]:
        waiting = names.select(paths)
        heapq.heapify(waiting)  # Far quicker than sorting all, for the few that are shown.
        in_order = (heapq.heappop(waiting) for _ in range(len(waiting)))
        # git lists links and rg does not. Only those that would be shown are worth a system call.
        first = list(islice((name for name in in_order if not os.path.islink(f"{folder}/{name}")), most))
        lead = "" if folder == self._workspace.root else os.path.join(self._workspace.display(folder), "")
        rows = fitting((one_line(lead + name) for name in first), room)
        total = len(first) + len(waiting)
        if total > len(rows):
            rows.append(f"[The first {len(rows)} of {total:,} files. Narrow pattern or path for the rest.]")
        return rows, total
