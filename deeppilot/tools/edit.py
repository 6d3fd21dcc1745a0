"""`edit`: one piece of text for another."""

from __future__ import annotations

from functools import partial

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from deeppilot.core.ports import Action, CallContext, Policy, ToolError
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.drafting import Wanted
from deeppilot.workspace.files.editing import Editor
from deeppilot.workspace.files.replacing import Replacement, patched, replaced
from deeppilot.workspace.paths import Workspace


class OneEdit(Arguments):
    old_string: str
    new_string: str
    replace_all: bool = False


class EditArguments(Arguments):
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool = False
    # The model is not told of these two. They carry calls that were written for other agents' tools.
    edits: SkipJsonSchema[list[OneEdit]] = Field([], max_length=200)
    patch: SkipJsonSchema[str] = ""


class EditTool(TypedTool[EditArguments]):
    name = "edit"
    description = (
        "Replace exact text in a file. An empty old_string creates one. "
        "old_string must occur once, unless replace_all is set."
    )
    arguments = EditArguments

    def __init__(self, workspace: Workspace, policy: Policy | None = None) -> None:
        self._editor = Editor(workspace, policy)

    async def plan(self, arguments: EditArguments, context: CallContext) -> Action:
        ways = (arguments.old_string or arguments.new_string, arguments.edits, arguments.patch)
        if sum(map(bool, ways)) > 1:
            raise ToolError("Give only one of old_string with new_string, edits and patch.")
        if arguments.patch:
            wanted = Wanted(partial(patched, patch=arguments.patch, keys=context.keys), may_create=False)
        else:
            edits: list[OneEdit | EditArguments] = [*arguments.edits] or [arguments]
            replacements = [
                Replacement(edit.old_string, edit.new_string, edit.replace_all or arguments.replace_all)
                for edit in edits
            ]
            revise = partial(replaced, replacements=replacements, keys=context.keys)
            wanted = Wanted(revise, may_create=not replacements[0].old)
        return await self._editor.plan(context, self.name, arguments.file_path, wanted)
