"""`write`: a new file, or the whole of an old one."""

from __future__ import annotations

from functools import partial

from deeppilot.core.ports import Action, CallContext, Policy
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.drafting import Wanted
from deeppilot.workspace.files.editing import Editor
from deeppilot.workspace.files.replacing import rewritten
from deeppilot.workspace.paths import Workspace


class WriteArguments(Arguments):
    file_path: str
    content: str


class WriteTool(TypedTool[WriteArguments]):
    name = "write"
    description = "Create a file, or replace all of one that you have read. Prefer edit for part of a file."
    arguments = WriteArguments

    def __init__(self, workspace: Workspace, policy: Policy | None = None) -> None:
        self._editor = Editor(workspace, policy)

    async def plan(self, arguments: WriteArguments, context: CallContext) -> Action:
        revise = partial(rewritten, content=arguments.content, keys=context.keys)
        wanted = Wanted(revise, may_create=True, content=arguments.content)
        return await self._editor.plan(context, self.name, arguments.file_path, wanted)
