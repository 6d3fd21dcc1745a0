"""Puts a plan before the user. It is listed in every mode, so that a change of mode keeps the cache."""

from __future__ import annotations

from collections.abc import Callable

from deeppilot.core.events import ModeChanged
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Action, CallContext, Question, ToolError
from deeppilot.core.values import Intent, Mode, Observation
from deeppilot.tools.base import Arguments, TypedTool

_ACCEPT: dict[str, Mode] = {
    Phrase("plan.accept"): "ask",
    Phrase("plan.accept_edits"): "edits",
    Phrase("plan.accept_auto"): "auto",
}
_OPTIONS = (
    *((label, Phrase("plan.goes_on_in", mode=mode)) for label, mode in _ACCEPT.items()),
    (Phrase("plan.keep_planning"), ""),
)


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

        title = arguments.plan.strip().partition("\n")[0].lstrip("# ")
        return Action(
            Intent(self.name, "internal", title, detail=arguments.plan), lambda: _ask(arguments.plan, context)
        )


async def _ask(plan: str, context: CallContext) -> Observation:
    answer = await context.ask(Question(Phrase("plan.question"), _OPTIONS, document=plan, editable=True))
    if answer is None:
        return Observation(
            "Nobody is there to accept it. Give the plan as your answer.", "denied", Phrase("plan.nobody")
        )
    choice, *edited = answer or (Phrase("plan.keep_planning"),)
    rewritten = f" They rewrote the plan, and their version replaces yours:\n\n{edited[0]}" if edited else ""
    if choice in _ACCEPT:
        context.record(ModeChanged(_ACCEPT[choice]))
        summary = Phrase("plan.accepted_edited" if edited else "plan.accepted")
        return Observation(f"The user accepted the plan. Carry it out.{rewritten}", summary=summary)
    text = f"The user sent the plan back, and plan mode goes on: {choice}"
    return Observation(f"{text}\n{rewritten.lstrip()}".rstrip("\n"), "rejected", choice)
