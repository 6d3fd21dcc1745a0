"""From one of our four efforts to the nearest level that a model has."""

from __future__ import annotations

from collections.abc import Sequence

from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Effort, Level

# Best first. Thinking is switched off only for one who asks for that.
_NEAREST: dict[Effort, tuple[Level, ...]] = {
    "off": ("off", "minimal", "low", "medium", "high", "xhigh", "max", "on"),
    "low": ("low", "minimal", "medium", "high", "xhigh", "max", "on"),
    "high": ("high", "xhigh", "medium", "max", "low", "minimal", "on"),
    "max": ("max", "xhigh", "high", "medium", "low", "minimal", "on"),
}


def nearest(effort: Effort, levels: Sequence[Level]) -> Level | None:
    return next((level for level in _NEAREST[effort] if level in levels), None)


def shortfall(effort: Effort, level: Level | None, model: str, thinks: bool) -> Phrase | None:
    """What to tell a user who asked for `effort` and gets `level`."""
    if level == effort or (level, effort) == ("on", "high") or (effort == "off" and not thinks):
        return None
    if level is None:
        return Phrase("model.effort_not_sent", effort=effort, model=model)
    if level == "on":
        return Phrase("model.effort_only_on", effort=effort, model=model)
    return Phrase("model.effort_replaced", effort=effort, model=model, level=level)
