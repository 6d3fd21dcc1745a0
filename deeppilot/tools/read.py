"""`read`: a page of a file, a folder's listing or an image."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Action, CallContext, Policy, ToolError
from deeppilot.core.values import Call, Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.opening import confirm_target, locate, spelling_note, title
from deeppilot.workspace.files.pages import PAGE_BYTES, PAGE_LINES, Window, room_for_rows
from deeppilot.workspace.files.reading import missing, read
from deeppilot.workspace.files.seen import in_part
from deeppilot.workspace.paths import Workspace, is_secret
from deeppilot.workspace.search.file_names import namesakes

_MOST_NAMESAKES = 10


class ReadArguments(Arguments):
    file_path: str
    offset: int = Field(1, description="First line, from 1")
    limit: int | None = None
    # The note on a cut line teaches this, so it costs nothing in the requests that never meet one.
    column: SkipJsonSchema[int | None] = Field(None, ge=1)
    pages: SkipJsonSchema[str] = Field("", coerce_numbers_to_str=True)


class ReadTool(TypedTool[ReadArguments]):
    name = "read"
    description = "Read a text file, notebook or PDF in pages of numbered lines, list a folder, or view an image."
    arguments = ReadArguments
    parallel = True

    def __init__(self, workspace: Workspace, takes_images: Callable[[], bool], policy: Policy | None = None) -> None:
        self._policy = policy
        self._workspace = workspace
        self._takes_images = takes_images

    async def plan(self, arguments: ReadArguments, context: CallContext) -> Action:
        workspace, given = self._workspace, arguments.file_path
        path = locate(workspace, given, to_read=True)
        # Other agents take a limit of -1 for "all", and a negative offset for "from the end".
        limit = max(arguments.limit or 0, 0)
        room = room_for_rows(context.room)
        window = Window(arguments.offset or 1, limit or PAGE_LINES, arguments.column, room, arguments.pages)

        async def run() -> Observation:
            confirm_target(workspace, given, path)
            if _is_absent(path):
                return await self._in_place_of(path, window, context)
            if _is_quick(path):
                shown = read(workspace, path, window)  # A thread would cost more than the work.
            else:
                shown = await asyncio.to_thread(read, workspace, path, window)
            if shown.images and not self._takes_images():
                raise ToolError(f"{workspace.display(path)} is an image, and this model does not take images.")
            # A second look at a part takes nothing from having seen the whole.
            seen = {name: mark for name, mark in shown.seen.items() if mark != in_part(context.seen.get(name, ""))}
            return replace(shown, text=spelling_note(workspace, given, path) + shown.text, seen=seen)

        last = window.offset + limit - 1 if limit and window.offset > 0 else ""
        lines = f":{window.offset}-{last}" if last or window.offset > 1 else ""
        return Action(Intent(self.name, "read", title(workspace, given, path) + lines, (str(path),)), run)

    async def _in_place_of(self, path: Path, window: Window, context: CallContext) -> Observation:
        """Models drop the first folders of a path. Where just one file ends in what was given, it is shown at once."""
        workspace = self._workspace
        fault, others = missing(workspace, path), await namesakes(workspace, path)
        if not others:
            raise ToolError(fault)
        meant = [name for name in others if name.endswith(f"/{workspace.display(path)}")]
        if len(meant) == 1 and not is_secret(meant[0]) and self._policy:
            other = locate(workspace, meant[0])
            intent = Intent(self.name, "read", meant[0], (str(other),))
            call = Call("", self.name, json.dumps({"file_path": meant[0]}), context.key)
            if (await self._policy.judge(intent)).effect == "allow" and not await context.objection(call, intent):
                shown = await asyncio.to_thread(read, workspace, other, window)
                if not shown.images:
                    text = f"Error: {fault} Only {meant[0]} ends in that path, so here it is:\n{shown.text}"
                    return Observation(text, "failed", Phrase("tools.read_instead", path=meant[0]), seen=shown.seen)
        raise ToolError(f"{fault} Elsewhere: {', '.join(others[:_MOST_NAMESAKES])}")


def _is_absent(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _is_quick(path: Path) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) <= PAGE_BYTES and path.suffix.lower() != ".pdf"
