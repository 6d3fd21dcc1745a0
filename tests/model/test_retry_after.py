import json
import time

import pytest

from deeppilot import Session, events
from deeppilot.core.ports import ModelError
from deeppilot.core.request import Retries
from deeppilot.model.retry_after import asked_wait
from tests.support.events import end, notices, of
from tests.support.standin import Raw, error


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "7"}, "", 7),
        ({"retry-after-ms": "250", "retry-after": "1"}, "", 0.25),
        ({"retry-after": "soon"}, "", 0),
        ({}, "Quota exceeded. Please retry in 30.6s.", 30.6),
        ({}, "Please try again in 1m12.5s. Visit", 72.5),
        ({}, "Please try again in 20ms.", 0.02),
        ({}, "Please retry after 45 seconds.", 45),
        ({}, "please wait 2 minutes", 120),
        ({}, '{"retryDelay": "31s"}', 31),
        ({}, '{"retry_after": 12}', 12),
        ({}, "请求过于频繁，请30秒后重试", 30),
        ({}, "Try again in 3 steps, at 20 requests a minute", 0),
        ({"x-ratelimit-reset-tokens": "6m0s", "x-ratelimit-remaining-tokens": "0"}, "", 360),
        ({"x-ratelimit-reset-tokens": "6m0s", "x-ratelimit-remaining-tokens": "99"}, "", 0),
    ],
)
def test_the_servers_figure_is_found_wherever_it_is(headers, body, seconds):
    assert asked_wait(headers, body) == pytest.approx(seconds)


def test_a_moment_in_milliseconds_becomes_a_wait():
    assert 20 < asked_wait({"x-ratelimit-reset": str(int(time.time() + 40) * 1000)}, "") <= 40


def total_wait(retries, error):
    waited, failures = 0, 1
    while failures <= retries.most(error, waited):
        waited, failures = waited + retries.delay(error, failures), failures + 1
    return waited


def test_a_rate_limit_is_waited_out_for_two_minutes_unless_the_user_wants_few_retries():
    limit = ModelError("", "rate_limit")
    assert 120 <= total_wait(Retries(), limit) < 125
    assert (total_wait(Retries(), ModelError("", "passing")), total_wait(Retries(times=0), limit)) == (15.5, 0)


PER_MINUTE = "You exceeded your current quota, see https://help.aliyun.com/zh/model-studio/error-code#token-limit"


@pytest.mark.parametrize(
    "limit",
    [
        Raw(json.dumps({"error": {"message": PER_MINUTE, "code": "insufficient_quota"}}).encode(), 429),
        Raw([{"type": "error", "error": {"type": "rate_limit_error", "message": "Too many tokens"}}]),
    ],
)
async def test_a_rate_limit_outlasts_the_usual_retries(turn, standin, limit):
    standin.script(*[limit] * 8, "ok")
    assert end(await turn()).answer == "ok"


async def test_a_quota_that_is_spent_for_hours_is_not_waited_for(turn, standin):
    standin.script(Raw(b'{"error": {"code": "1308", "message": "Usage limit reached for 5 hour."}}', 429))
    assert "used up for now" in end(await turn()).detail


async def test_the_wait_counts_down_and_an_interrupt_ends_it(standin, root):
    standin.script(error(429, "Please retry in 30s."))
    async with Session(root) as session:
        seen = []
        async for event in session.turn("go"):
            seen.append(event)
            if event == events.Waiting(29):
                session.interrupt()
    counted = [each.seconds for each in of(seen, events.Waiting)]
    assert (counted[:2], counted[-1], end(seen).reason) == ([30, 29], 0, "interrupted")
    assert "in 30 s" in notices(seen)
