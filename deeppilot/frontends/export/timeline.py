"""The page's charts of time, tokens and cost: a bar for each step, which leads to that step."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from deeppilot.frontends.export.markup import Html, tag
from deeppilot.frontends.export.outline import Spending
from deeppilot.frontends.render.text import compact_number, duration, money

Series = Mapping[str, Callable[[Spending], float]]
_HEIGHT = 100
_FEWEST_COLUMNS = 12


def timeline(steps: Sequence[Spending], currency: str) -> Html:
    time: Series = {"model": lambda step: step.model_seconds, "actions": lambda step: step.action_seconds}
    tokens: Series = {
        "cached": lambda step: step.tally.usage.cached,
        "new": lambda step: step.tally.usage.input - step.tally.usage.cached,
        "output": lambda step: step.tally.usage.output,
    }
    cost: Series = {"cost": lambda step: step.tally.cost.get(currency, 0)}
    charts = (
        _chart("Time", time, duration, steps),
        _chart("Tokens", tokens, lambda amount: compact_number(round(amount)), steps),
        _chart("Cost", cost, lambda amount: money({currency: amount}, currency), steps),
    )
    return tag("section.timeline", *charts, aria_label="Timeline")


def _chart(name: str, series: Series, words: Callable[[float], str], steps: Sequence[Spending]) -> str:
    amounts = [[max(measure(step), 0) for measure in series.values()] for step in steps]
    if not (top := max(map(sum, amounts), default=0)):
        return ""
    columns = []
    for place, (step, stack) in enumerate(zip(steps, amounts, strict=True)):
        hint = ", ".join(f"{label} {words(amount)}" for label, amount in zip(series, stack, strict=True))
        bars, y = [tag("rect.slot", x=place * 10, width=10, height=_HEIGHT)], float(_HEIGHT)
        for label, amount in zip(series, stack, strict=True):
            y -= (height := amount / top * _HEIGHT)
            bars.append(tag(f"rect.{label}", x=place * 10 + 1, y=f"{y:.2f}", width=8, height=f"{height:.2f}"))
        link = tag("a", tag("title", f"Step {step.step}: {hint}"), *bars, href=f"#step-{step.step}", tabindex=-1)
        columns.append(link)
    box = f"0 0 {max(len(steps), _FEWEST_COLUMNS) * 10} {_HEIGHT}"
    legend = [tag(f"span.key.{label}", label) for label in series] if len(series) > 1 else []
    return tag(
        "figure",
        tag("figcaption", tag("b", name), *legend),
        tag("svg", *columns, viewBox=box, preserveAspectRatio="none", role="img", aria_label=f"{name} by step"),
        tag("div.axis", tag("span", f"steps {steps[0].step}–{steps[-1].step}"), tag("span", f"peak {words(top)}")),
    )
