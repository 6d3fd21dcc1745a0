"""Results summed up by variant: as data, and as tables."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from math import sqrt
from statistics import fmean, pvariance

from rich import box
from rich.table import Column, Table
from rich.text import Text

from deeppilot.core.values import Json, Usage
from deeppilot.evaluation.attempts import Attempt, Result
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.text import compact_number, duration, money, one_line

_Z = 1.96  # For 95%.


def pass_rate(outcomes: Sequence[Sequence[bool]]) -> tuple[float, float, float]:
    """The mean over tasks, and the ends of its Wilson interval.

    Repeats of one task tend to agree, so they are not independent trials. The sample's size is taken to be what would
    explain the spread between tasks: from the number of tasks, where repeats always agree, to the number of attempts.
    """
    rates = [fmean(repeats) for repeats in outcomes]
    rate, spread, attempts = fmean(rates), pvariance(rates), sum(map(len, outcomes))
    chance = rate * (1 - rate)
    size: float = attempts if chance else len(rates)
    if spread:
        # The spread of a few tasks is itself uncertain, which Student's t allows for; this is its first-order form.
        freedom = len(rates) - 1
        t = _Z + (_Z**3 + _Z) / (4 * freedom)
        size = max(len(rates), min(freedom * chance / spread * (_Z / t) ** 2, attempts))
    centre, reach = rate + _Z**2 / (2 * size), _Z * sqrt(chance / size + _Z**2 / (4 * size**2))
    scale = 1 + _Z**2 / size
    return rate, max((centre - reach) / scale, 0), min((centre + reach) / scale, 1)


def summarise(attempts: Sequence[Attempt], results: Mapping[Attempt, Result], currency: str) -> Json:
    """What `--json` prints."""
    done = {attempt: results[attempt] for attempt in attempts if attempt in results}
    by_variant: dict[str, dict[Attempt, Result]] = defaultdict(dict)
    for attempt, result in done.items():
        by_variant[attempt.variant.label][attempt] = result
    return {
        "planned": len(attempts),
        "currency": currency,
        "variants": [{"label": label} | _variant(made, currency) for label, made in by_variant.items()],
        "attempts": [
            {"task": one.task.name, "variant": one.variant.label, "number": one.number, "folder": str(one.folder)}
            | asdict(result)
            | {"cost": result.cost.get(currency)}
            for one, result in done.items()
        ],
    }


def _variant(made: Mapping[Attempt, Result], currency: str) -> Json:
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for attempt, result in made.items():
        outcomes[attempt.task.name].append(result.passed)
    results = list(made.values())
    rate, low, high = pass_rate(list(outcomes.values()))
    costs = [result.cost[currency] for result in results if currency in result.cost]
    return {
        "model": next(iter(made)).variant.model,
        "attempts": len(results),
        "passed": sum(result.passed for result in results),
        "pass_rate": rate,
        "interval": [low, high],
        "steps": sum(result.steps for result in results),
        "usage": asdict(sum((result.usage for result in results), Usage())),
        "cost": sum(costs) if costs else None,
        "seconds": round(sum(result.seconds for result in results), 3),
        "reasons": dict(Counter(result.reason for result in results)),
        "tasks": dict(outcomes),
    }


def table(summary: Json) -> Table:
    """A column for each variant: its figures, then its tasks."""
    variants, currency = summary["variants"], summary["currency"]

    def cost(amount: float | None, among: int = 1) -> str:
        return tr("unknown") if amount is None else money({currency: amount / among}, currency)

    def endings(variant: Json) -> str:
        others = (f"{times} {reason}" for reason, times in variant["reasons"].items() if reason != "completed")
        return ", ".join(others) or "0"

    figures: dict[str, Callable[[Json], str]] = {
        tr("model"): lambda one: one["model"] or tr("the server's first"),
        tr("passed"): lambda one: tr("{number} of {total}", number=one["passed"], total=one["attempts"]),
        tr("pass rate"): lambda one: f"{one['pass_rate']:.0%}",
        tr("95% interval"): lambda one: "{:.0%}–{:.0%}".format(*one["interval"]),
        tr("stopped early"): endings,
        tr("mean steps"): lambda one: f"{one['steps'] / one['attempts']:.1f}",
        tr("mean tokens in"): lambda one: compact_number(one["usage"]["input"] // one["attempts"]),
        tr("mean tokens out"): lambda one: compact_number(one["usage"]["output"] // one["attempts"]),
        tr("cache hits"): lambda one: f"{one['usage']['cached'] / (one['usage']['input'] or 1):.0%}",
        tr("mean time"): lambda one: duration(one["seconds"] / one["attempts"]),
        tr("mean cost"): lambda one: cost(one["cost"], one["attempts"]),
        tr("total cost"): lambda one: cost(one["cost"]),
    }
    labels = (Text(one_line(one["label"]).replace(" ", "\n")) for one in variants)
    columns = (Column(label, justify="right", overflow="fold") for label in labels)
    grid = Table(Column(overflow="fold"), *columns, box=box.HORIZONTALS)

    def add(name: str, cells: Iterable[str]) -> None:
        grid.add_row(
            *(Text(one_line(cell)) for cell in (name, *cells)), style="bold" if name == tr("pass rate") else ""
        )

    for name, figure in figures.items():
        add(name, map(figure, variants))
    grid.add_section()
    for task in sorted({task for one in variants for task in one["tasks"]}):
        outcomes = (one["tasks"].get(task, ()) for one in variants)
        add(task, (f"{sum(repeats)}/{len(repeats)}" if repeats else "–" for repeats in outcomes))
    return grid
