"""What a turn may spend, and what it has spent."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from deeppilot.core.events import Aside, CallFinished, Compacted, Event, InAttempt, Nested, Reply, TurnEnded
from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Money, Reason, Stop, Usage

_NEARLY = 0.8
_STEPS_IN_HAND = 1.5


@dataclass(frozen=True)
class Budget:
    steps: int | None = None
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    currency: str = "USD"


@dataclass
class Tally:
    """Totals over some events, those of subagents and attempts included."""

    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    cost: Money = field(default_factory=dict)
    files: dict[str, None] = field(default_factory=dict)

    @classmethod
    def of(cls, events: Iterable[Event]) -> Tally:
        tally = cls()
        for event in events:
            tally.add(event)
        return tally

    def add(self, event: Event) -> None:
        match event:
            case Nested():
                self.add(event.event)
            case InAttempt():
                files = dict(self.files)  # It has changed only its own copy.
                self.add(event.event)
                self.files = files
            case Reply() | Compacted() | Aside():
                if isinstance(event, Reply):
                    self.steps += 1
                self.usage += event.usage
                for currency, amount in event.cost.items():
                    self.cost[currency] = self.cost.get(currency, 0) + amount
            case CallFinished():
                self.files |= dict.fromkeys(change.path for change in event.changes)

    def ending(self, turn: int, stop: Stop, seconds: float, answer: str = "") -> TurnEnded:
        return TurnEnded(
            turn=turn,
            reason=stop.reason,
            detail=stop.detail,
            answer=answer,
            steps=self.steps,
            seconds=round(seconds, 3),
            usage=self.usage,
            cost=self.cost,
            files_changed=tuple(self.files),
        )


class Meter:
    """One turn's spending against its budget. Time spent waiting for the person is not counted."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.tally = Tally()
        self._start = time.monotonic()
        self._paused_at: float | None = None

    @property
    def seconds(self) -> float:
        return (self._paused_at or time.monotonic()) - self._start

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._paused_at = since = time.monotonic()
        try:
            yield
        finally:
            self._start += time.monotonic() - since
            self._paused_at = None

    def exhausted(self) -> Stop | None:
        for reason, spent, limit, _ in self._limits():
            if spent >= limit:
                return Stop(reason, Phrase(f"loop.{reason}", limit=limit, currency=self.budget.currency))
        return None

    def nearly_spent(self) -> dict[Reason, str]:
        """What is left of each budget that is close to its end, or that may not outlast the next step."""
        steps = self.tally.steps
        return {
            reason: f"{float(f'{limit - spent:.3g}'):,.10g} of {limit:,.10g} {unit}"
            for reason, spent, limit, unit in self._limits()
            if steps and (spent >= limit * _NEARLY or limit - spent <= spent / steps * _STEPS_IN_HAND)
        }

    def _limits(self) -> list[tuple[Reason, float, float, str]]:
        budget, tally = self.budget, self.tally
        limits: list[tuple[Reason, float, float | None, str]] = [
            ("max_steps", tally.steps, budget.steps, "steps"),
            ("max_tokens", tally.usage.total, budget.tokens, "tokens"),
            ("max_cost", tally.cost.get(budget.currency, 0), budget.cost, budget.currency),
            ("max_time", self.seconds, budget.seconds, "seconds"),
        ]
        return [(reason, spent, limit, unit) for reason, spent, limit, unit in limits if limit is not None]
