"""Puts a plan before the user. It is listed in every mode, so that a change of mode keeps the cache."""

from __future__ import annotations

from collections.abc import Callable

from deeppilot.core.events import ModeChanged
from deeppilot.core.ports import Action, CallContext, Question, ToolError
from deeppilot.core.values import Intent, Mode, Observation
from deeppilot.tools.base import Arguments, TypedTool

_ACCEPT: dict[str, Mode] = {"Accept": "ask", "Accept, and allow edits": "edits"}
_OPTIONS = (*((label, f"go on in mode {mode}") for label, mode in _ACCEPT.items()), ("Keep planning", ""))


class PlanArguments(Arguments):
    plan: str


class ExitPlanModeTool(TypedTool[PlanArguments]):
    name = "exit_plan_mode"
    description = "In plan mode only: present your plan, in Markdown, for the user to accept."
    arguments = PlanArguments

    def __init__(self, mode: Callable[[], Mode]) -> None:
        self._mode = mode

    async def plan(self, arguments: PlanArguments, context: CallContext) -> Action:
        if self._mode() != "plan":
            raise ToolError("You are not in plan mode. Go on with the work.")
        if not arguments.plan.strip():
            raise ToolError("The plan is empty.")

        async def run() -> Observation:
            question = Question("Go ahead? Or write notes on the plan.", _OPTIONS, document=arguments.plan)
            answer = await context.ask(question)
            if answer is None:
                return Observation(
                    "Nobody is there to accept it. Give the plan as your answer.", "denied", "nobody is there"
                )
            if answer and answer[0] in _ACCEPT:
                context.record(ModeChanged(_ACCEPT[answer[0]]))
                return Observation("The user accepted the plan. Carry it out.", summary="accepted")
            notes = " ".join(answer) or "Keep planning"
            return Observation(f"The user sent the plan back, and plan mode goes on: {notes}", "rejected", notes)

        title = arguments.plan.strip().partition("\n")[0].lstrip("# ")
        return Action(Intent(self.name, "internal", title, detail=arguments.plan), run)
