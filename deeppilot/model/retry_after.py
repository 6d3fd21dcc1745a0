"""How long a server asks us to wait. Each puts the figure in another place."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

_SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "秒": 1, "m": 60, "分": 60, "h": 3600, "小时": 3600}
_AMOUNT = (
    r"(\d{1,9}(?:\.\d{1,12})?)\s?(ms|milli|s|m|h|秒|分|小时)(?:ec|econds?|seconds?|in|ins|inutes?|ours?|钟)?(?![a-z])"
)
_DURATION = rf"(?:{_AMOUNT}\s?){{1,3}}"
_IN_WORDS = re.compile(
    rf"(?:(?:retry|again|resets?|wait)(?: in| after| for)?|retry_?delay\W{{1,4}})\s?(?P<before>{_DURATION})"
    rf"|(?P<after>{_DURATION})后",
    re.IGNORECASE,
)
_IN_A_FIELD = re.compile(r'"retry[_-]?after(?:_seconds)?": "?(\d{1,9}(?:\.\d+)?)', re.IGNORECASE)
_UNIX_SECONDS, _UNIX_MILLISECONDS = 1e9, 1e12


def asked_wait(headers: Mapping[str, str], body: str) -> float:
    """In seconds; 0 where it names none. `body` is the error as JSON."""
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    if "retry-after" in headers:
        return _until(headers["retry-after"])
    if found := _IN_WORDS.search(body):
        return _duration(found["before"] or found["after"])
    if found := _IN_A_FIELD.search(body):
        return float(found[1])
    # There is one of these for each quota, and only a quota that is used up is in the way.
    resets = [name for name in headers if "ratelimit" in name and "reset" in name]
    spent = [name for name in resets if headers.get(name.replace("reset", "remaining"), "0") == "0"]
    return max((_until(headers[name]) for name in spent), default=0.0)


def _duration(text: str) -> float:
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in re.findall(_AMOUNT, text.lower()))


def _until(value: str) -> float:
    """A number of seconds, a duration such as `6m0s`, or a moment."""
    from email.utils import parsedate_to_datetime

    if re.fullmatch(r"\d{1,16}(\.\d+)?", value):
        number = float(value)
        if number < _UNIX_SECONDS:
            return number
        return _from_now(number if number < _UNIX_MILLISECONDS else number / 1000)
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, TypeError):
            return _from_now(parse(value).timestamp())
    return _duration(value)


def _from_now(moment: float) -> float:
    return max(0.0, round(moment - time.time(), 1))
