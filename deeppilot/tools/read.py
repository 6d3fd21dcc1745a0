"""`read`: a page of a file, a folder's listing or an image."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.opening import confirm_target, locate, title
from deeppilot.workspace.files.reading import PAGE_BYTES, PAGE_LINES, Window, read
from deeppilot.workspace.paths import Workspace


class ReadArguments(Arguments):
    file_path: str
    offset: int = Field(1, description="First line, from 1")
    limit: int | None = Field(None, description="Number of lines")
    # The note on a cut line teaches this, so it costs nothing in the requests that never meet one.
    column: SkipJsonSchema[int | None] = Field(None, ge=1)


class ReadTool(TypedTool[ReadArguments]):
    name = "read"
    description = "Read a text file as numbered lines, list a folder, or view an image. A long file comes in pages."
    arguments = ReadArguments
    parallel = True

    def __init__(self, workspace: Workspace, takes_images: Callable[[], bool]) -> None:
        self._workspace = workspace
        self._takes_images = takes_images

    async def plan(self, arguments: ReadArguments, context: CallContext) -> Action:
        workspace, given = self._workspace, arguments.file_path
        if arguments.offset < 0 or (arguments.limit or 0) < 0:
            raise ToolError("offset counts lines from 1, and limit is a number of lines. Neither can be negative.")
        path = locate(workspace, given)
        window = Window(arguments.offset or 1, arguments.limit or PAGE_LINES, arguments.column)

        async def run() -> Observation:
            confirm_target(workspace, given, path)
            if os.path.isfile(path) and os.path.getsize(path) <= PAGE_BYTES:
                shown = read(workspace, path, window)  # A thread would cost more than the work.
            else:
                shown = await asyncio.to_thread(read, workspace, path, window)
            if shown.images and not self._takes_images():
                raise ToolError(f"{workspace.display(path)} is an image, and this model does not take images.")
            return shown

        last = window.offset + window.limit - 1 if arguments.limit else ""
        lines = f":{window.offset}-{last}" if last or window.offset > 1 else ""
        return Action(Intent(self.name, "read", title(workspace, given, path) + lines, (str(path),)), run)
