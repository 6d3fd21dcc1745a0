"""What is known of particular models: window, images and prices."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from deeppilot.core.values import Money, Usage
from deeppilot.settings.schema import Price

DEFAULT_MODEL = "deepseek-flash"
_PEAK_HOURS_UTC = (1, 2, 3, 6, 7, 8, 9)


@dataclass(frozen=True)
class Known:
    window: int | None = None
    images: bool | None = None
    prices: dict[str, Price] = field(default_factory=dict)


_FLASH = Known(1_048_576, True, {"USD": Price(0.006, 0.30, 1.20, 0.5), "CNY": Price(0.04, 2, 8, 0.5)})
_PRO = Known(1_048_576, False, {"USD": Price(0.044, 1.32, 3.96, 0.5), "CNY": Price(0.30, 9, 27, 0.5)})
_CATALOG = {
    DEFAULT_MODEL: _FLASH,
    "deepseek-v4-flash": _FLASH,
    "deepseek-v4-flash-vision-exp": _FLASH,
    "deepseek-v4-pro": _PRO,
}


def known(model: str) -> Known:
    return _CATALOG.get(model, Known())


def cost_of(usage: Usage, prices: Mapping[str, Price], when: datetime) -> Money:
    """Chinese holidays are off-peak too. They are not known here, so on one the figure is too high."""
    when = when.astimezone(UTC)
    peak = when.weekday() < 5 and when.hour in _PEAK_HOURS_UTC
    return {
        currency: (usage.cached * price.hit + (usage.input - usage.cached) * price.miss + usage.output * price.output)
        * (1 if peak else price.off_peak)
        / 1e6
        for currency, price in prices.items()
    }
