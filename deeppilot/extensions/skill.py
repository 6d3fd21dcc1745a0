"""Skills: only names and descriptions are in the prompt, and this tool gives the rest on demand."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.extensions.library import Document
from deeppilot.settings.other_agents import placeholders
from deeppilot.tools.base import Arguments, TypedTool
from deeppilot.workspace.files.opening import confirm_target, locate
from deeppilot.workspace.files.pages import Window, room_for_rows
from deeppilot.workspace.files.reading import read
from deeppilot.workspace.paths import Workspace, is_secret


def listing(skills: Mapping[str, Document]) -> str:
    lines = "\n".join(f"- {name}: {skills[name].description}" for name in sorted(skills))
    return f"Skills. When one fits the task, load it first with the skill tool:\n{lines}"


def _instructions(skill: Document, root: Path) -> str:
    text = skill.body
    for name, value in placeholders.folders(str(skill.path.parent), str(root)).items():
        text = text.replace(f"${{{name}}}", value)
    if placeholders.INLINE_COMMAND.search(text):
        text += "\n\n[The commands marked with ! above have not been run. Run those that you need with bash.]"
    return text


class SkillArguments(Arguments):
    name: str
    file: str = Field("", description="Another file in the skill's folder")
    # The note at the end of a page teaches these.
    offset: SkipJsonSchema[int] = Field(1, ge=1)
    column: SkipJsonSchema[int | None] = Field(None, ge=1)


class SkillTool(TypedTool[SkillArguments]):
    name = "skill"
    description = "Load a skill's instructions."
    arguments = SkillArguments
    parallel = True

    def __init__(self, skills: Mapping[str, Document], workspace: Workspace, hides: Callable[[Path], bool]) -> None:
        """`hides` tells whether a rule keeps a file from being read freely."""
        self._skills, self._workspace, self._hides = skills, workspace, hides

    async def plan(self, arguments: SkillArguments, context: CallContext) -> Action:
        if not (skill := self._skills.get(arguments.name)):
            raise ToolError(f"There is no skill named {arguments.name!r}. The skills are: {', '.join(self._skills)}.")
        workspace, folder = self._workspace, skill.path.parent
        given = str(folder / arguments.file if arguments.file else skill.path)
        path = locate(workspace, given)

        async def run() -> Observation:
            if not arguments.file:
                where = f"This skill's folder is {folder}. Read its other files with this tool's `file`."
                return Observation(f"{where}\n\n{_instructions(skill, workspace.root)}")
            confirm_target(workspace, given, path)
            return await asyncio.to_thread(
                read,
                workspace,
                path,
                Window(arguments.offset, column=arguments.column, room=room_for_rows(context.room)),
            )

        # The user's skills lie outside the workspace, where any other read would ask. They put them there to be read.
        belongs = not arguments.file or (skill.own and path.is_relative_to(folder.resolve()) and not is_secret(path))
        if belongs and not self._hides(path):
            return Action(Intent(self.name, "internal", f"{skill.name} {arguments.file}".strip()), run)
        return Action(Intent("read", "read", workspace.display(path), (str(path),)), run)
