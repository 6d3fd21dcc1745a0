"""`read`: a page of a file, a folder's listing or an image."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.opening import confirm_target, locate, spelling_note, title
from deeppilot.workspace.files.pages import PAGE_BYTES, PAGE_LINES, Window, room_for_rows
from deeppilot.workspace.files.reading import read
from deeppilot.workspace.files.seen import in_part
from deeppilot.workspace.paths import Workspace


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

    def __init__(self, workspace: Workspace, takes_images: Callable[[], bool]) -> None:
        self._workspace = workspace
        self._takes_images = takes_images

    async def plan(self, arguments: ReadArguments, context: CallContext) -> Action:
        workspace, given = self._workspace, arguments.file_path
        path = locate(workspace, given)
        # Other agents take a limit of -1 for "all", and a negative offset for "from the end".
        limit = max(arguments.limit or 0, 0)
        room = room_for_rows(context.room)
        window = Window(arguments.offset or 1, limit or PAGE_LINES, arguments.column, room, arguments.pages)

        async def run() -> Observation:
            confirm_target(workspace, given, path)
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


def _is_quick(path: Path) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) <= PAGE_BYTES and path.suffix.lower() != ".pdf"
