"""The page's charts of time, tokens and cost: a bar for each step, which leads to that step."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from deeppilot.frontends.export.markup import Html, tag
from deeppilot.frontends.export.outline import Spending
from deeppilot.frontends.language import listed, tr, translatable
from deeppilot.frontends.render.text import compact_number, duration, money

Series = Mapping[str, Callable[[Spending], float]]
_SERIES_NAMES = {
    "model": translatable("model"),
    "actions": translatable("actions"),
    "cached": translatable("cached"),
    "new": translatable("new"),
    "output": translatable("output"),
    "cost": translatable("cost"),
}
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
        _chart(tr("Time"), time, duration, steps),
        _chart(tr("Tokens"), tokens, lambda amount: compact_number(round(amount)), steps),
        _chart(tr("Cost"), cost, lambda amount: money({currency: amount}, currency), steps),
    )
    return tag("section.timeline", *charts, aria_label=tr("Timeline"))


def _chart(name: str, series: Series, words: Callable[[float], str], steps: Sequence[Spending]) -> str:
    amounts = [[max(measure(step), 0) for measure in series.values()] for step in steps]
    if not (top := max(map(sum, amounts), default=0)):
        return ""
    columns = []
    for place, (step, stack) in enumerate(zip(steps, amounts, strict=True)):
        hint = listed(
            f"{tr(_SERIES_NAMES[label])} {words(amount)}" for label, amount in zip(series, stack, strict=True)
        )
        bars, y = [tag("rect.slot", x=place * 10, width=10, height=_HEIGHT)], float(_HEIGHT)
        for label, amount in zip(series, stack, strict=True):
            y -= (height := amount / top * _HEIGHT)
            bars.append(tag(f"rect.{label}", x=place * 10 + 1, y=f"{y:.2f}", width=8, height=f"{height:.2f}"))
        title = tr("Step {number}: {amounts}", number=step.step, amounts=hint)
        link = tag("a", tag("title", title), *bars, href=f"#step-{step.step}", tabindex=-1)
        columns.append(link)
    box = f"0 0 {max(len(steps), _FEWEST_COLUMNS) * 10} {_HEIGHT}"
    legend = [tag(f"span.key.{label}", tr(_SERIES_NAMES[label])) for label in series] if len(series) > 1 else []
    return tag(
        "figure",
        tag("figcaption", tag("b", name), *legend),
        tag(
            "svg",
            *columns,
            viewBox=box,
            preserveAspectRatio="none",
            role="img",
            aria_label=tr("{name} by step", name=name),
        ),
        tag(
            "div.axis",
            tag("span", tr("steps {first}–{last}", first=steps[0].step, last=steps[-1].step)),
            tag("span", tr("peak {amount}", amount=words(top))),
        ),
    )
