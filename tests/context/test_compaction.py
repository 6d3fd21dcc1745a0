import itertools
import json
import re

import pytest

from deeppilot import Session, events
from tests.support.events import end, notices, of, results
from tests.support.standin import Say, call, error

RULE, FIRST = "Never touch vendor/.", "Read everything. 不要改动 tests/."
TODO = call("todo_write", todos=[{"content": "Survive the summary", "status": "in_progress"}])


def asks_for_summary(body):
    return "Write a summary" in str(body["messages"][-1]["content"])


def work(standin, steps, step, summary="The story so far.", window=32_768):
    """`step` gives the reply for a number."""
    numbers = itertools.count(1)

    def answer(body):
        if asks_for_summary(body):
            return summary
        return step(number) if (number := next(numbers)) < steps else "Done."

    standin.responder, standin.expected_breaks, standin.window = answer, None, window
    standin.pages["/models"] = {"data": [{"id": "deepseek-flash", "context_window": window}]}


def reading(lines, thought=""):
    return lambda n: Say(thought=thought, calls=[("read", {"file_path": "a", "offset": n, "limit": lines})], piece=9999)


@pytest.fixture(autouse=True)
def files(root):
    (root / "AGENTS.md").write_text(RULE)
    (root / "a").write_text("".join(f"line {number} of a file that is long enough\n" for number in range(1, 2500)))


async def test_a_thousand_steps_fit_a_32k_window(turn, standin):
    standin.script(TODO)
    work(standin, 999, lambda n: reading(60 if n % 7 == 0 else 5, "Let me see the next part. " * 4)(n))
    seen = await turn(FIRST, max_steps=2000)
    assert (end(seen).reason, end(seen).steps, set(results(seen))) == ("completed", 1001, {"ok"})  # One is a nudge.
    assert len(standin.breaks) == len(of(seen, events.Compacted)) < 25
    assert all(RULE in each["messages"][0]["content"] for each in standin.requests)
    assert all(each["messages"][1]["content"] == FIRST for each in standin.requests)
    assert "[in_progress] Survive the summary" in standin.last[2]["content"]
    assert end(seen).usage.cached / end(seen).usage.input > 0.95


async def test_old_observations_are_shortened_first_and_stay_readable(turn, standin):
    work(standin, 14, reading(200))
    seen = await turn()
    assert [bool(each.summary) for each in of(seen, events.Compacted)] == [False]
    assert "Likely cause: the conversation was compacted" in notices(seen)
    assert "Shortened" not in standin.observations[-1]
    saved = re.search(r"The whole of it: (.*)\]", standin.observations[0])[1]
    standin.script(call("read", file_path=saved))
    await turn(resume=True)
    assert "line 200 of a file" in standin.observations[-1]
    assert len(standin.breaks) == 1


async def test_rules_and_the_users_words_outlive_summaries_which_hit_the_cache(turn, standin, root):
    standin.script("Hello.")
    await turn(FIRST)
    (root / "AGENTS.md").write_text("A newer rule.")
    work(standin, 60, reading(3, "A long thought. " * 40 + str(list(range(500)))))
    seen = await turn("And keep it short.", resume=True, context_window=32_768)
    summaries = [number for number, body in enumerate(standin.requests) if asks_for_summary(body)]
    assert len(summaries) >= 2
    assert standin.breaks == [number + 1 for number in summaries]
    assert all(json.dumps(standin.last).count(text) == 1 for text in ("A newer rule.", "keep it short", "story so far"))
    assert standin.last[1]["content"] == FIRST
    latest = standin.requests[summaries[-1]]["messages"][-3:-1]
    assert standin.requests[summaries[-1] + 1]["messages"][-2:] == latest
    assert end(seen).usage.input > sum(reply.usage.input for reply in of(seen, events.Reply))

    await turn(resume=True, context_window=32_768)
    assert len(standin.breaks) == len(summaries)


async def test_a_setting_compacts_well_below_a_large_window(turn, standin):
    work(standin, 30, reading(2000), window=1_048_576)
    seen = await turn(compact_at=20_000)
    assert max(reply.usage.input for reply in of(seen, events.Reply)) < 20_000
    assert 0 < len(of(seen, events.Compacted)) < 15


async def test_the_servers_count_outranks_our_estimate(turn, standin):
    work(standin, 6, lambda n: Say(calls=reading(50)(n).calls, usage={"prompt_tokens": 5000 * n}))
    assert len(of(await turn(), events.Compacted)) == 1


async def test_a_file_as_large_as_the_window_starts_no_cycle_of_compacting_and_reading(turn, standin):
    work(standin, 200, lambda _: call("read", file_path="a"), window=16_384)
    seen = await turn()
    assert "Continue with offset=" in standin.observations[-1]
    assert (end(seen).reason, end(seen).steps) == ("stuck", 9)


async def test_many_large_results_in_one_step_fit_together(turn, standin):
    work(standin, 2, lambda _: Say(calls=[("read", {"file_path": "a", "offset": n}) for n in range(1, 11)]))
    seen = await turn()
    assert (end(seen).reason, len(standin.observations), of(seen, events.Compacted)) == ("completed", 10, [])


@pytest.mark.parametrize("summary", [call("read", file_path="."), error(400, "prompt too long")])
async def test_with_no_summary_from_the_model_the_actions_are_listed(turn, standin, summary):
    work(standin, 40, reading(3, str(list(range(700)))), summary)
    assert end(await turn()).reason == "completed"
    assert '- read {"file_path": "a"' in standin.last[2]["content"]


async def test_a_summary_that_loops_is_dropped(turn, standin):
    summaries = iter(["And so on. " * 900])
    work(standin, 40, reading(3, str(list(range(700)))))
    answer = standin.responder
    standin.responder = lambda body: (asks_for_summary(body) and next(summaries, "")) or answer(body)
    seen = await turn()
    assert "kept repeating" in notices(seen)
    assert "story so far" in standin.last[2]["content"]
    assert "story so far" not in "".join(delta.text for delta in of(seen, events.TextDelta))


async def test_attachments_make_room_too_and_leave_their_names(turn, standin):
    work(standin, 0, None)
    for number in range(4):
        assert end(await turn(f"Look at @a:{number + 1}-900", resume=number > 0)).reason == "completed"
    assert re.match(r'Look at @a:1-900\s+<attached path="a:1-900">\s+\[Dropped', standin.last[1]["content"])
    assert "line 900 of" in standin.last[-1]["content"]


async def test_a_message_that_cannot_fit_is_refused_and_the_session_goes_on(turn, standin):
    work(standin, 0, None)
    await turn()
    assert "Put it in a file" in end(await turn("word " * 40_000, resume=True, context_window=32_768)).detail
    assert end(await turn(resume=True)).answer == "Done."


async def test_an_overflow_that_nothing_mends_ends_the_turn_with_advice(turn, standin):
    standin.script(call("read", file_path="a"), call("read", file_path="."))
    standin.responder, standin.expected_breaks = error(400, "prompt too long"), None
    assert "/compact, /rewind or /new" in end(await turn()).detail
    assert len(standin.requests) < 10


async def test_compacting_on_request_takes_a_focus_and_keeps_the_latest_step(standin, root):
    work(standin, 4, reading(3))
    async with Session(root) as session:

        async def compact():
            await session._live.idle()
            session._live.compact("the parser")
            await session._live.idle()

        await compact()
        await session.run(FIRST)
        await compact()
        assert notices(session.events) == "There is nothing to compact yet."
        assert standin.last[-1]["content"].endswith("Focus on: the parser")
        assert not standin.breaks
        await session.run("more")
    summary = "[DeepPilot] Earlier steps were replaced by this summary:\n\nThe story so far."
    assert [message["content"] for message in standin.last[1:]] == [FIRST, summary, "Done.", "more"]


async def test_messages_that_fit_only_one_by_one_do_not_jam_the_session(root, standin):
    standin.window, standin.expected_breaks = 32_000, None
    standin.responder = "ok"
    async with Session(root, context_window=32_000) as session:
        ends = [await session.run(text) for text in (*(f"{n} " + "word " * 10_000 for n in range(3)), "hi")]
    assert [each.reason for each in ends] == ["completed", "completed", "error", "completed"]
    assert "earlier messages of yours" in ends[2].detail


async def test_a_result_with_no_pages_loses_its_middle_and_says_so(turn, standin):
    work(standin, 2, lambda _: call("bash", command="cat a"), window=16_384)
    await turn()
    assert "Ask for less at a time" in standin.observations[-1]
