"""`grep`: the lines that match a regular expression."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from deeppilot.core.plurals import count
from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.opening import confirm_target, locate, title
from deeppilot.workspace.files.reading import fitting, one_line
from deeppilot.workspace.paths import Workspace, is_secret
from deeppilot.workspace.search.file_contents import MOST_MATCHES, Found, Search
from deeppilot.workspace.search.file_names import find_files
from deeppilot.workspace.search.patterns import Glob, glob_choices, line_pattern, sieve


class GrepArguments(Arguments):
    pattern: str
    path: str = Field(".", description="File or folder")
    include: str = Field("", description="Glob, such as *.{js,ts}")


class GrepTool(TypedTool[GrepArguments]):
    name = "grep"
    description = "Search files for lines matching a regular expression. (?i) ignores case. Ignored files are skipped."
    arguments = GrepArguments
    parallel = True

    def __init__(self, workspace: Workspace, hidden: Callable[[Path], bool] = lambda _: False) -> None:
        self._workspace = workspace
        self._hidden = hidden

    async def plan(self, arguments: GrepArguments, context: CallContext) -> Action:
        workspace, given = self._workspace, arguments.path
        path, pattern = locate(workspace, given), line_pattern(arguments.pattern)
        search = Search(pattern)
        excluding = arguments.include.startswith("!")
        globs = glob_choices(arguments.include.removeprefix("!"))
        # Models often write a list, `*.c, *.h`, which as one glob would quietly match nothing.
        globs += [part.strip() for glob in globs if "," in glob for part in glob.split(",") if part.strip()]
        names = Glob(globs) if arguments.include else None

        def in_folder(candidates: list[str]) -> Found:
            if names:
                # Models write the glob from the folder searched or from the workspace's root.
                lead = f"{workspace.display(path)}/"
                chosen = {*names.select(candidates)}
                if "/" in arguments.include:
                    chosen |= {name[len(lead) :] for name in names.select(lead + name for name in candidates)}
                candidates = [name for name in candidates if (name in chosen) != excluding]
            folder = os.path.join(path, "")
            return search.files([folder + name for name in sorted(candidates)], self._withholds)

        async def run() -> Observation:
            confirm_target(workspace, given, path)
            if not path.exists():
                raise ToolError(f"{workspace.display(path)} does not exist.")
            try:
                if not path.is_dir():
                    return self._report(await asyncio.to_thread(search.file, path))
                endings = names.endings if names and not excluding else ()
                candidates = await find_files(workspace, path, sieve(pattern), endings)
                return self._report(await asyncio.to_thread(in_folder, candidates))
            finally:
                search.stop()

        where = "" if path == workspace.root else f" in {title(workspace, given, path)}"
        only = f" ({arguments.include})" if names else ""
        return Action(Intent(self.name, "read", arguments.pattern + where + only, (str(path),)), run)

    def _withholds(self, path: Path) -> bool:
        return is_secret(path) or self._hidden(path)

    def _report(self, found: Found) -> Observation:
        shown = found.matches[:MOST_MATCHES]
        names = {path: one_line(self._workspace.display(path)) for path in {match[0] for match in shown}}
        rows = fitting(f"{names[path]}:{number}:{text}" for path, number, text in shown)
        matches, notes = len(rows), []
        cut = matches < len(found.matches)
        if cut:
            later = f", here and in up to {count(found.unsearched, 'later file')}" if found.unsearched else ""
            notes.append(f"Only the first {matches} matches are shown. There are more{later}: narrow pattern or path.")
        if found.timed_out:
            notes.append("The search took too long and was stopped, so it is incomplete: simplify pattern or path.")
        if found.withheld:
            notes.append(f"Matches in {count(found.withheld, 'secret or forbidden file')} were left out.")
        text = "\n".join((*(rows or ["No matches."]), *(f"[{note}]" for note in notes)))
        return Observation(
            text, "failed" if found.timed_out else "ok", "over " * cut + count(matches, "match", "matches")
        )
