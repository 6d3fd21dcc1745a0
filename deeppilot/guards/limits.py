"""Tells the model of the limits that it runs into: a budget nearly spent, and a reply cut short."""

from __future__ import annotations

from deeppilot.core.events import Note, Notice, Reply, UserMessage
from deeppilot.core.phrases import Phrase
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Stop

_MOST_CUTS = 5
_CUT = (
    "Your reply was cut off by the output limit, and no call in it was run. Continue from exactly where it stopped. "
    "If it was a call, make it again, in smaller parts."
)
_UNFINISHED = (
    "Your reply had no whole Action and no Answer, so nothing was run. Never write an Observation yourself. "
    'Reply with "Thought:", then "Action:" or "Answer:".'
)


class BudgetWarning(Supervisor):
    def __init__(self) -> None:
        self._told: set[tuple[int, str]] = set()

    async def before_step(self, agent: AgentView) -> None:
        journal, budget = agent.journal, agent.budget
        for reason, left in agent.meter.nearly_spent().items():
            if (journal.turn, reason) not in self._told:
                self._told.add((journal.turn, reason))
                advice = "Wrap up, and say what remains to do. If the user goes on, it starts afresh."
                journal.record(Note(f"This turn's budget is nearly spent, with {left} left. {advice}"))
        tally = agent.meter.tally
        if budget.cost and tally.steps and budget.currency not in tally.cost and (0, "price") not in self._told:
            self._told.add((0, "price"))
            journal.record(Notice(Phrase("guards.price_unknown"), "warning"))


class CutReplies(Supervisor):
    def __init__(self) -> None:
        self._in_a_row = 0

    async def before_prompt(self, agent: AgentView, message: UserMessage) -> None:
        self._in_a_row = 0

    async def after_step(self, agent: AgentView, reply: Reply) -> Stop | None:
        self._in_a_row = self._in_a_row + 1 if reply.finish == "cut" else 0
        if self._in_a_row > _MOST_CUTS:
            return Stop("stuck", Phrase("guards.replies_cut", count=self._in_a_row))
        if self._in_a_row:
            agent.journal.record(Note(_UNFINISHED if reply.written and not reply.text else _CUT))
        return None
