import asyncio
import itertools
import threading

import pytest

from deeppilot import events
from deeppilot.core.budget import Budget, Meter
from tests.support.events import end, notices, of, results
from tests.support.standin import Say, call


@pytest.mark.parametrize(
    ("budget", "steps", "left"),
    [
        ({"max_steps": 10}, 10, "2 of 10 steps"),
        ({"max_steps": 2}, 2, "1 of 2 steps"),
        ({"max_tokens": 290_000}, 3, "90,000 of 290,000 tokens"),
        ({"max_cost": 0.45}, 5, "0.15 of 0.45 USD"),
        ({"max_cost": 2.5, "currency": "CNY"}, 3, "1.5 of 2.5 CNY"),
    ],
)
async def test_a_budget_warns_once_then_stops_and_the_user_can_go_on(turn, standin, configure, budget, steps, left):
    configure("[prices.deepseek-flash]\nUSD = { hit=1, miss=1, output=1 }\nCNY = { hit=10, miss=10, output=10 }")
    numbers, usage = itertools.count(), {"prompt_tokens": 99_000, "completion_tokens": 1000}
    standin.responder = lambda _: Say(calls=[("read", {"file_path": f"f{next(numbers)}"})], usage=usage)
    seen = await turn(**budget)
    assert (end(seen).reason, end(seen).steps) == (next(iter(budget)), steps)
    assert str(standin.last).count("nearly spent") == 1
    assert f"with {left} left" in str(standin.last)
    standin.script("Done.")
    assert end(await turn("go on", resume=True, **budget)).reason == "completed"
    assert len(standin.observations) == steps


async def test_an_answer_in_the_last_step_completes_the_turn(turn, standin):
    standin.script(call("read", file_path="."), "Done.")
    assert end(await turn(max_steps=2)).reason == "completed"


async def test_a_subagent_spends_its_parents_budget(turn, standin):
    numbers = itertools.count()
    standin.script(call("subagent", description="look", prompt="Look around."))
    standin.responder = lambda _: call("read", file_path=f"f{next(numbers)}")
    assert (end(await turn(max_steps=4)).reason, len(standin.requests)) == ("max_steps", 4)


async def test_a_money_budget_with_no_price_says_that_it_cannot_hold(turn, standin):
    standin.script(call("read", file_path="."), "ok")
    assert "max_cost cannot hold" in notices(await turn(model="mystery", max_cost=1))


async def test_time_ends_a_stream_or_a_command_that_would_go_on(turn, standin):
    never = threading.Event()
    standin.script(Say("Slow", hold=never))
    assert end(await turn(max_time=0.3)).reason == "max_time"
    never.set()
    standin.responder = call("bash", command="sleep 600")
    assert end(await turn("again", max_time=0.5, mode="yolo")).reason == "max_time"


async def test_the_wait_for_the_user_costs_no_time():
    meter = Meter(Budget())
    with meter.paused():
        spent = meter.seconds
        await asyncio.sleep(0.01)
        assert meter.seconds == spent


async def test_an_answer_cut_by_the_output_limit_is_continued(turn, standin):
    standin.script(Say(thought="Hm", finish="length"), Say("The first ha", finish="length"), "lf, and the rest.")
    assert end(await turn()).answer == "The first half, and the rest."
    assert "Continue from exactly where it stopped" in standin.last[-1]["content"]


@pytest.mark.parametrize("arguments", ['{"command": "touch ran', '{"command": "touch ran"}'])
async def test_a_call_in_a_cut_reply_never_runs(turn, standin, root, arguments):
    standin.script(Say(calls=[("bash", arguments)], finish="length"), "ok")
    seen = await turn(mode="yolo")
    assert (results(seen), end(seen).answer, (root / "ran").exists()) == ([], "ok", False)


async def test_replies_that_are_always_cut_end_the_turn(turn, standin):
    standin.responder = Say("More", finish="length")
    seen = await turn()
    assert (end(seen).reason, len(of(seen, events.Reply))) == ("stuck", 6)
