"""Makes the attempts that have no result yet, several at a time."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

from deeppilot.evaluation.attempts import Attempt, Result
from deeppilot.evaluation.scratch import EvaluationError, Scratch
from deeppilot.evaluation.tasks import Task
from deeppilot.evaluation.variants import Variant
from deeppilot.frontends.language import tr


class Evaluation:
    def __init__(self, tasks: Sequence[Task], variants: Sequence[Variant], repeats: int, records: Path) -> None:
        # In this order, a run that is cut short has given each variant the same tasks.
        self.attempts = [
            Attempt(task, variant, number, records)
            for number in range(1, repeats + 1)
            for task in tasks
            for variant in variants
        ]
        self.results = {attempt: result for attempt in self.attempts if (result := attempt.saved())}

    async def run(self, scratch: Scratch, jobs: int, on_result: Callable[[Attempt, Result], None]) -> None:
        waiting = iter([attempt for attempt in self.attempts if attempt not in self.results])
        answered: set[str] = set()

        async def work() -> None:
            for attempt in waiting:
                result = await attempt.make(scratch)
                if result.steps:
                    answered.add(attempt.variant.digest)
                elif result.reason == "error" and attempt.variant.digest not in answered:
                    # A wrong key or address would fail every task, and say nothing about the agent.
                    raise EvaluationError(
                        tr(
                            "{variant} gave no reply to {task}. {cause}",
                            variant=attempt.variant.label,
                            task=attempt.task.name,
                            cause=result.detail,
                        )
                    )
                self.results[attempt] = result
                on_result(attempt, result)

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(jobs):
                    workers.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
