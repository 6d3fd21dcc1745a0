"""Catches a model that ends its turn in the middle of its own plan, as after "Now I will edit the file:"."""

from __future__ import annotations

from collections.abc import Callable

from deeppilot.core.events import CallFinished, Note, TodosChanged, TurnStarted
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Mode

_LISTED = 10


class OpenTodos(Supervisor):
    """One nudge a turn. A list from an earlier turn may be long overtaken, so alone it earns none."""

    def __init__(self, mode: Callable[[], Mode]) -> None:
        self._mode = mode
        self._nudged_in = 0

    async def before_end(self, agent: AgentView) -> None:
        journal = agent.journal
        open_todos = [todo.content for todo in journal.conversation.todos if todo.status != "completed"]
        # In plan mode the list is the plan, and is meant to stay open.
        if not open_todos or self._nudged_in == journal.turn or self._mode() == "plan":
            return
        if journal.conversation.owes_reply or agent.meter.exhausted() or not _is_at_work(agent):
            return
        self._nudged_in = journal.turn
        listing = "".join(f"\n- {content}" for content in open_todos[:_LISTED])
        advice = "Go on with them. If they are done or cannot be, update the list and give your whole answer."
        journal.record(
            Note(f"Your reply made no call, so the turn would end with these to-dos open:{listing}\n{advice}")
        )


def _is_at_work(agent: AgentView) -> bool:
    """Whether this turn wrote the list or stops at an announcement, and the user has not just said no."""
    last_result: CallFinished | None = None
    wrote_list = False
    for event in reversed(agent.journal.events):
        if isinstance(event, TurnStarted):
            break
        wrote_list = wrote_list or isinstance(event, TodosChanged)
        if last_result is None and isinstance(event, CallFinished):
            last_result = event
    if last_result and last_result.observation.status == "rejected":
        return False
    return wrote_list or agent.answer.rstrip().endswith((":", "："))
