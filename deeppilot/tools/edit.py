"""`edit`: one piece of text for another."""

from __future__ import annotations

from deeppilot.core.masking import MASK
from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.editing import plan_change
from deeppilot.workspace.files.matching import find_changes
from deeppilot.workspace.files.opening import WHOLE_BYTES
from deeppilot.workspace.files.textfile import Change, TextFile
from deeppilot.workspace.paths import Workspace


class EditArguments(Arguments):
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool = False


class EditTool(TypedTool[EditArguments]):
    name = "edit"
    description = (
        "Replace exact text in a file that you have read, or create a file with an empty old_string. "
        "old_string must occur once, unless replace_all is set. Leave out read's line numbers."
    )
    arguments = EditArguments

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def plan(self, arguments: EditArguments, context: CallContext) -> Action:
        def revise(file: TextFile) -> tuple[list[Change], str]:
            old, new = file.plain(arguments.old_string), file.plain(arguments.new_string)
            if not old:
                if file.text:
                    raise ToolError("old_string is empty, but the file is not. Give the text to replace.")
                return [Change(0, 0, new)], ""
            if "\r\n" in old and "\r\n" not in file.text:
                old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
            if old == new:
                raise ToolError("old_string and new_string are the same, so there is nothing to change.")
            if MASK in old and MASK not in file.text:
                raise ToolError(f"{MASK} only stands for a key, and is not in the file. Edit around that text.")
            changes, remark = find_changes(file.text, old, new, arguments.replace_all)
            if len(changes) * len(new) > WHOLE_BYTES:
                raise ToolError(f"The file would grow past the limit of {WHOLE_BYTES:,} bytes.")
            return changes, f"Replaced {len(changes):,} occurrences." if len(changes) > 1 else remark

        creates = not arguments.old_string
        return await plan_change(self._workspace, context, self.name, arguments.file_path, revise, may_create=creates)
