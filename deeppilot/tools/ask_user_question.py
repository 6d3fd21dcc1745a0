"""Questions for the user. They never time out."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Action, CallContext, Question, ToolError
from deeppilot.core.values import Intent, Observation
from deeppilot.tools.base import Arguments, TypedTool


class Option(BaseModel):
    label: str
    description: str | None = None


class Item(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    question: str
    options: list[Option] | None = None
    multi_select: bool = False


class QuestionArguments(Arguments):
    questions: list[Item]


class AskUserQuestionTool(TypedTool[QuestionArguments]):
    name = "ask_user_question"
    description = "Ask the user what you cannot find out or safely assume."
    arguments = QuestionArguments

    async def plan(self, arguments: QuestionArguments, context: CallContext) -> Action:
        if not arguments.questions:
            raise ToolError("Give at least one question.")

        async def run() -> Observation:
            answers = []
            for item in arguments.questions:
                options = tuple((option.label, option.description or "") for option in item.options or ())
                answer = await context.ask(Question(item.question, options, item.multi_select))
                if answer is None:
                    text = "Nobody is there to answer. Go on with your best judgement, and say what you assumed."
                    return Observation(text, summary=Phrase("tools.nobody_there"))
                answers.append(f"{item.id}: {'; '.join(answer) or '(the user declined to answer)'}")
            return Observation("\n".join(answers), summary="; ".join(answers))

        return Action(Intent(self.name, "internal", arguments.questions[0].question), run)
