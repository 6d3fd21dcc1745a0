"""A line for each attempt as it ends and, on a terminal, a bar. It all goes to standard error."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

from deeppilot.evaluation.attempts import Attempt, Result
from deeppilot.evaluation.runner import Evaluation
from deeppilot.frontends.language import tr, tr_count, worded
from deeppilot.frontends.render.text import duration, one_line


@contextmanager
def show_progress(evaluation: Evaluation) -> Iterator[Callable[[Attempt, Result], None]]:
    console = Console(stderr=True, soft_wrap=True)
    columns = (BarColumn(), MofNCompleteColumn(), "· {task.description} ·", TimeElapsedColumn())

    def passed() -> str:
        return tr("{count} passed", count=sum(result.passed for result in evaluation.results.values()))

    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task(passed(), total=len(evaluation.attempts), completed=len(evaluation.results))

        def on_result(attempt: Attempt, result: Result) -> None:
            steps = tr_count("{count} step", "{count} steps", result.steps)
            parts = [f"{attempt.task.name} #{attempt.number}", attempt.variant.label, steps]
            line = one_line(" · ".join(filter(None, (*parts, duration(result.seconds), worded(result.detail)))), 400)
            console.print(Text.assemble(("✓ ", "green") if result.passed else ("✗ ", "red"), line))
            progress.update(bar, advance=1, description=passed())

        yield on_result
