"""`write`: a new file, or the whole of an old one."""

from __future__ import annotations

from deeppilot.core.ports import Action, CallContext
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.editing import plan_change
from deeppilot.workspace.files.textfile import Change, TextFile
from deeppilot.workspace.paths import Workspace


class WriteArguments(Arguments):
    file_path: str
    content: str


class WriteTool(TypedTool[WriteArguments]):
    name = "write"
    description = "Create a file, or replace all of one that you have read. Prefer edit for part of a file."
    arguments = WriteArguments

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def plan(self, arguments: WriteArguments, context: CallContext) -> Action:
        def revise(file: TextFile) -> tuple[list[Change], str]:
            content = arguments.content.removeprefix("\ufeff") if file.charset.bom else arguments.content
            return [Change(0, len(file.text), file.plain(content))], ""

        return await plan_change(self._workspace, context, self.name, arguments.file_path, revise, may_create=True)
