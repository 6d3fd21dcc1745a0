"""`grep`: the lines that match a regular expression."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from deeppilot.core.phrases import Phrase
from deeppilot.core.plurals import count
from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.opening import confirm_target, locate, title
from deeppilot.workspace.files.pages import one_line, room_for_rows
from deeppilot.workspace.files.reading import missing
from deeppilot.workspace.paths import Workspace, is_secret
from deeppilot.workspace.search.file_contents import MOST_COUNTED, MOST_MATCHES, Extent, Found, Search
from deeppilot.workspace.search.file_names import find_files
from deeppilot.workspace.search.other_syntaxes import other_glob, other_line_patterns
from deeppilot.workspace.search.patterns import Glob, glob_choices, line_pattern, sieve
from deeppilot.workspace.search.reports import Report

MOST_CONTEXT = 200


class GrepArguments(Arguments):
    pattern: str
    path: str = Field(".", description="File or folder")
    include: str = Field("", description="Glob, such as *.{js,ts}")
    context: int = 0
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    # The model is not told of these. A note teaches offset, and the others carry flags of other agents' greps.
    offset: SkipJsonSchema[int] = Field(0, ge=0)
    limit: SkipJsonSchema[int] = Field(0, ge=0)
    before: SkipJsonSchema[int | None] = None
    after: SkipJsonSchema[int | None] = None
    exclude: SkipJsonSchema[str] = ""


class GrepTool(TypedTool[GrepArguments]):
    name = "grep"
    description = "Search files for lines matching a regex. (?i) ignores case. Skips ignored files."
    arguments = GrepArguments
    parallel = True

    def __init__(self, workspace: Workspace, hidden: Callable[[Path], bool] = lambda _: False) -> None:
        self._workspace = workspace
        self._hidden = hidden

    async def plan(self, arguments: GrepArguments, context: CallContext) -> Action:
        workspace, given = self._workspace, arguments.path
        path = locate(workspace, given, to_read=True)
        grep = _Grep(workspace, path, arguments, withhold=lambda file: is_secret(file) or self._hidden(file))

        async def run() -> Observation:
            confirm_target(workspace, given, path)
            if not path.exists():
                raise ToolError(missing(workspace, path))
            return await grep.run(room_for_rows(context.room))

        where = "" if path == workspace.root else f" in {title(workspace, given, path)}"
        only = f" ({arguments.include})" if arguments.include else ""
        return Action(Intent(self.name, "read", arguments.pattern + where + only, (str(path),)), run)


class _Grep:
    """One call's search."""

    def __init__(
        self, workspace: Workspace, path: Path, given: GrepArguments, withhold: Callable[[Path], bool]
    ) -> None:
        self._workspace, self._path, self._given, self._withhold = workspace, path, given, withhold
        self._before = given.context if given.before is None else given.before
        self._after = given.context if given.after is None else given.after
        if not 0 <= min(self._before, self._after) <= max(self._before, self._after) <= MOST_CONTEXT:
            raise ToolError(f"context is a number of lines, from 0 to {MOST_CONTEXT}. For more, use read.")
        inverted = given.include.startswith("!")
        self._included = _globs("" if inverted else given.include)
        self._excluded = _globs(",".join(filter(None, (given.include[1:] if inverted else "", given.exclude))), True)
        if given.output_mode == "content":
            end = given.offset + min(given.limit or MOST_MATCHES, MOST_MATCHES)
            self._extent = Extent(range(given.offset, end), end + MOST_COUNTED)
        else:
            self._extent = Extent(range(0), sys.maxsize, first_only=given.output_mode == "files_with_matches")

    async def run(self, room: int) -> Observation:
        found, notes = await self._find()
        given = self._given
        report = Report(found, lambda path: one_line(self._workspace.display(path)), room)
        if not found.counts:
            rows = ["No matches."]
        elif given.output_mode == "content":
            rows = await asyncio.to_thread(report.lines, self._before, self._after, given.offset)
        else:
            rows = report.files(given.output_mode == "count", given.offset, given.limit or sys.maxsize)
        if found.timed_out:
            notes.append("The search took too long and was stopped, so it is incomplete: simplify pattern or path.")
        if found.withheld:
            notes.append(f"Matches in {count(found.withheld, 'secret or forbidden file')} were left out.")
        if self._extent.first_only:
            summary = Phrase("tools.files", count=len(found.counts))
        else:
            summary = Phrase("tools.over_matches" if found.unsearched else "tools.matches", count=found.counts.total())
        text = "\n".join((*rows, *(f"[{note}]" for note in notes)))
        return Observation(text, "failed" if found.timed_out else "ok", summary)

    async def _find(self) -> tuple[Found, list[str]]:
        """By the pattern as it is or, if that finds nothing, as other programs would read it."""
        pattern = self._given.pattern
        outcome = await self._search(pattern)
        if isinstance(outcome, Found) and (outcome.counts or outcome.withheld or outcome.timed_out):
            return outcome, []
        fault = "matches nothing" if isinstance(outcome, Found) else "is not valid"
        tried = []
        for reading, taken_for in other_line_patterns(pattern):
            other = await self._search(reading)
            if isinstance(other, Found):
                if other.counts or other.withheld:
                    return other, [f"As given, the pattern {fault}, so it was taken as {taken_for}: {reading:.200}"]
                tried.append(taken_for)
        notes = [f"Taken as {tried[0]}, it finds nothing either."] if tried else []
        if isinstance(outcome, ToolError):
            raise ToolError(" ".join((str(outcome), *notes)))
        return outcome, notes

    async def _search(self, given_pattern: str) -> Found | ToolError:
        """The error is that of a pattern which is not valid."""
        try:
            pattern = line_pattern(given_pattern)
            search = Search(pattern, self._extent)
        except ToolError as error:
            return error
        try:
            if not self._path.is_dir():
                return await asyncio.to_thread(search.file, self._path)
            endings = self._included.endings if self._included else ()
            names = await find_files(self._workspace, self._path, sieve(pattern), endings)
            return await asyncio.to_thread(lambda: search.files(self._chosen(names), self._withhold))
        finally:
            search.stop()

    def _chosen(self, names: list[str]) -> list[str]:
        """The full paths, in order, of those that include and exclude let through."""
        chosen = self._selected(self._included, names) if self._included else set(names)
        if self._excluded:
            chosen -= self._selected(self._excluded, names)
        folder = os.path.join(self._path, "")
        return [folder + name for name in sorted(chosen)]

    def _selected(self, globs: Glob, names: list[str]) -> set[str]:
        """Models write a glob from the folder searched or from the workspace's root."""
        selected = set(globs.select(names))
        if self._path != self._workspace.root and "/" in self._given.include + self._given.exclude:
            lead = f"{self._workspace.display(self._path)}/"
            selected |= {name[len(lead) :] for name in globs.select(lead + name for name in names)}
        return selected


def _globs(given: str, with_folders: bool = False) -> Glob | None:
    if not given:
        return None
    globs = glob_choices(given)
    # Models often write a list, `*.c, *.h`, or `*.(c|h)`, which as one glob would quietly match nothing.
    globs += [choice for glob in globs if (other := other_glob(glob)) for choice in glob_choices(other)]
    if with_folders:
        globs += [f"**/{glob.rstrip('/')}/**" for glob in globs]
    return Glob(globs)
