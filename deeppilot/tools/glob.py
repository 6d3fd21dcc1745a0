"""`glob`: the files whose paths match a pattern."""

from __future__ import annotations

import asyncio
import heapq
import os
import re
from itertools import islice
from pathlib import Path

from pydantic import Field

from deeppilot.core.plurals import count
from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.opening import confirm_target, locate
from deeppilot.workspace.files.reading import fitting, one_line
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.search.file_names import find_files
from deeppilot.workspace.search.patterns import Glob, glob_choices

MOST_FILES = 500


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
        choices = glob_choices(pattern[len(lead) :] or "**")
        if any(".." in choice.split("/") or choice.startswith("/") for choice in choices):
            raise ToolError("A glob cannot leave its folder after a wildcard or in braces. Give the folder as path.")
        names = Glob(choices, anchored=bool(lead))
        given = os.path.join(arguments.path, os.path.expanduser(lead))
        folder = locate(workspace, given)

        async def run() -> Observation:
            confirm_target(workspace, given, folder)
            if folder.is_dir():
                paths = await find_files(workspace, folder, endings=names.endings)
            elif lead:
                paths = []
            else:
                raise ToolError(f"{workspace.display(folder)} is not a folder.")
            return await asyncio.to_thread(self._report, folder, names, paths)

        title = pattern[len(lead) :]
        if lead or folder != workspace.root:
            title = os.path.join(workspace.display(folder), title)
        return Action(Intent(self.name, "read", title, (str(folder),)), run)

    def _report(self, folder: Path, names: Glob, paths: list[str]) -> Observation:
        waiting = names.select(paths)
        heapq.heapify(waiting)  # Far quicker than sorting all, for the few that are shown.
        in_order = (heapq.heappop(waiting) for _ in range(len(waiting)))
        # git lists links and rg does not. Only those that would be shown are worth a system call.
        first = list(islice((name for name in in_order if not os.path.islink(f"{folder}/{name}")), MOST_FILES))
        lead = "" if folder == self._workspace.root else os.path.join(self._workspace.display(folder), "")
        rows = fitting(one_line(lead + name) for name in first)
        total = len(first) + len(waiting)
        if total > len(rows):
            rows.append(f"[The first {len(rows)} of {total:,} files. Narrow pattern or path for the rest.]")
        return Observation("\n".join(rows) or "No files match.", summary=count(total, "file"))
