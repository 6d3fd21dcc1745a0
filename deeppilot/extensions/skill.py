"""Skills: only names and descriptions are in the prompt, and this tool gives a body on demand."""

from __future__ import annotations

from collections.abc import Mapping

from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.extensions.library import Document
from deeppilot.tools.base import Arguments, TypedTool


def listing(skills: Mapping[str, Document]) -> str:
    lines = "\n".join(f"- {name}: {skills[name].description}" for name in sorted(skills))
    return f"Skills. When one fits the task, load it first with the skill tool:\n{lines}"


class SkillArguments(Arguments):
    name: str


class SkillTool(TypedTool[SkillArguments]):
    name = "skill"
    description = "Load a skill's instructions."
    arguments = SkillArguments
    parallel = True

    def __init__(self, skills: Mapping[str, Document]) -> None:
        self._skills = skills

    async def plan(self, arguments: SkillArguments, context: CallContext) -> Action:
        if not (skill := self._skills.get(arguments.name)):
            raise ToolError(f"There is no skill named {arguments.name!r}. The skills are: {', '.join(self._skills)}.")

        async def run() -> Observation:
            return Observation(f"Paths in this skill are relative to {skill.path.parent}.\n\n{skill.body}")

        return Action(Intent(self.name, "internal", skill.name), run)
