"""What is known of particular models, for servers that do not tell: their limits, and DeepSeek's prices."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import fields
from datetime import UTC, datetime
from functools import cache

from deeppilot.core.values import Level, Money, Usage
from deeppilot.settings.schema import ModelFacts, Price

DEFAULT_MODEL = "deepseek-flash"
_PEAK_HOURS_UTC = (1, 2, 3, 6, 7, 8, 9)
_USUAL_WRITE_FACTOR = 1.25

_FLASH = {"USD": Price(0.006, 0.30, 1.20, 0.5), "CNY": Price(0.04, 2, 8, 0.5)}
_PRO = {"USD": Price(0.044, 1.32, 3.96, 0.5), "CNY": Price(0.30, 9, 27, 0.5)}
DEEPSEEK_PRICES = {
    DEFAULT_MODEL: _FLASH,
    "deepseek-v4-flash": _FLASH,
    "deepseek-v4-flash-vision-exp": _FLASH,
    "deepseek-v4-pro": _PRO,
}

_SWITCH: tuple[Level, ...] = ("off", "on")
_THREE: tuple[Level, ...] = ("low", "high", "max")
_TO_HIGH: tuple[Level, ...] = ("low", "medium", "high")
_TO_XHIGH: tuple[Level, ...] = (*_TO_HIGH, "xhigh")
_TO_MAX: tuple[Level, ...] = (*_TO_XHIGH, "max")

# How a name starts, in lower case and with dashes for dots; then the window, the output limit, images and efforts.
# The first match counts. A family's last row takes its newer members. A GPT's window is the input at the base price.
_CATALOG: tuple[tuple[str, int, int, bool, tuple[Level, ...]], ...] = (
    (r"deepseek-(v4-)?flash(-vision-exp)?$", 1_048_576, 393_216, True, ("off", *_THREE)),
    (r"deepseek-v4-pro$", 1_048_576, 393_216, False, ("off", *_THREE)),
    (r"claude-3", 200_000, 8192, True, ()),
    (r"claude-(opus|sonnet)-4-6", 1_000_000, 128_000, True, ("off", *_TO_HIGH, "max")),
    (r"claude-(opus-4-[78]|(opus|sonnet)-5(-\d{8})?$|haiku-5)", 1_000_000, 128_000, True, ("off", *_TO_MAX)),
    (r"claude-\w+-4-5", 200_000, 64_000, True, _SWITCH),
    (r"claude-\w+-4", 200_000, 32_000, True, _SWITCH),
    (r"claude-[a-z]+-[5-9]", 1_000_000, 128_000, True, _TO_MAX),
    (r"gpt-4o", 128_000, 16_384, True, ()),
    (r"gpt-4-1($|-[a-z]|-20)", 1_047_576, 32_768, True, ()),
    (r"o3($|-pro|-20)|o4-mini", 200_000, 100_000, True, _TO_HIGH),
    (r"gpt-5(-\d)?-chat", 128_000, 16_384, True, ()),
    (r"gpt-5(-\d)?-pro", 272_000, 128_000, True, ("high",)),
    (r"gpt-5($|-[a-z]|-20)", 272_000, 128_000, True, ("minimal", *_TO_HIGH)),
    (r"gpt-5-1", 272_000, 128_000, True, ("off", *_TO_HIGH)),
    (r"gpt-5-[2-5]", 272_000, 128_000, True, ("off", *_TO_XHIGH)),
    (r"gpt-(5-6|6-sol|6(-\d)?-(luna|terra))", 272_000, 128_000, True, ("off", *_TO_MAX)),
    (r"gpt-[6-9]", 272_000, 128_000, True, _TO_MAX),
    (r"gemini-2-5-flash", 1_048_576, 65_536, True, ("off", *_TO_HIGH)),
    (r"gemini-4-(argon|carbon)", 1_048_576, 32_768, True, _TO_HIGH),
    (r"gemini-(2-5|[3-9]|flash|pro)", 1_048_576, 65_536, True, _TO_HIGH),
    (r"kimi-k2-[56]", 262_144, 32_768, True, _SWITCH),
    (r"kimi-(k2-7|for-coding-highspeed)", 262_144, 32_768, True, ("on",)),
    (r"kimi-for-coding", 1_048_576, 32_768, True, _THREE),
    (r"k3-256k", 262_144, 131_072, True, _THREE),
    (r"(kimi-)?k3", 1_048_576, 131_072, True, _THREE),
    (r"glm-(4-[67]|5|5-1|5-turbo)$", 202_752, 128_000, False, _SWITCH),
    (r"glm-5-2", 1_000_000, 131_072, False, ("off", "high", "max")),
    (r"glm-5-3($|-highspeed)", 1_000_000, 131_072, False, _THREE),
    (r"glm-5-[3-9]", 1_000_000, 131_072, True, _THREE),
    (r"minimax-m2", 204_800, 131_072, False, ("on",)),
    (r"minimax-m3$", 1_000_000, 131_072, True, _SWITCH),
    (r"minimax-m[3-9]", 1_000_000, 131_072, True, _TO_MAX),
    (r"qwen3-[67]-(plus|flash)", 1_000_000, 65_536, True, _SWITCH),
    (r"qwen3-7-max", 1_000_000, 131_072, False, _SWITCH),
    (r"qwen3-8-(max|flash)", 1_000_000, 131_072, True, ("off", "low", "medium", "xhigh")),
    (r"qwen4-max", 1_000_000, 131_072, True, ("off", "low", "high", "xhigh")),
)


@cache
def known(model: str) -> ModelFacts:
    """A vendor before the name, as in `anthropic/claude-opus-4.7`, does not count."""
    name = model.lower().rpartition("/")[2].replace(".", "-")
    for pattern, window, output, images, efforts in _CATALOG:
        if re.match(pattern, name):
            return ModelFacts(context_window=window, max_output_tokens=output, images=images, efforts=efforts)
    return ModelFacts()


def combined(*sources: ModelFacts) -> ModelFacts:
    """Each fact from the first source that has it."""
    facts = {}
    for field in fields(ModelFacts):
        values = (getattr(source, field.name) for source in sources)
        facts[field.name] = next((value for value in values if value is not None), None)
    return ModelFacts(**facts)


def cost_of(usage: Usage, prices: Mapping[str, Price], when: datetime, cache_written: int = 0) -> Money:
    """Chinese holidays are off-peak too. They are not known here, so on one the figure is too high."""
    when = when.astimezone(UTC)
    peak = when.weekday() < 5 and when.hour in _PEAK_HOURS_UTC
    missed = usage.input - usage.cached - cache_written
    cost = {}
    for currency, price in prices.items():
        write = price.miss * _USUAL_WRITE_FACTOR if price.write is None else price.write
        amount = usage.cached * price.hit + missed * price.miss + cache_written * write + usage.output * price.output
        cost[currency] = amount * (1 if peak else price.off_peak) / 1e6
    return cost
