import itertools
import json
import threading
from pathlib import Path

import pytest

from deeppilot.guards import repetition
from tests.support.events import end, notices
from tests.support.standin import Say, call


@pytest.mark.parametrize("where", ["thought", "text"])
@pytest.mark.parametrize("passage", ["好。\n执行。\n", "!", f"Wait, let me check again: {list(range(90))}\n"])
@pytest.mark.timeout(100)  # The stand-in holds the stream for longer.
async def test_a_stream_that_loops_is_cut_kept_out_of_the_history_and_tried_again(turn, standin, where, passage):
    never = threading.Event()
    standin.script(Say(**{where: "Let me see. " + passage * (4000 // len(passage))}, hold=never), "One.", "Two.")
    seen = await turn()
    never.set()
    assert (end(seen).answer, "kept repeating" in notices(seen)) == ("One.", True)
    await turn(resume=True)
    assert "Let me see" not in str(standin.last)


@pytest.mark.parametrize(
    "text",
    [
        "".join(
            f"| file_{number}.py | unchanged | passes all of its tests, as it did before |\n" for number in range(300)
        ),
        json.dumps([[0] * 20] * 20),
        Path(__file__).read_text() * 3,
    ],
    ids=["table", "matrix", "code"],
)
async def test_honest_repetitive_text_is_left_alone(turn, standin, text):
    standin.script(Say(text, piece=200))
    assert end(await turn()).answer == text


@pytest.mark.parametrize("cycle", ["a", "ab", "abc"])
async def test_the_same_calls_with_the_same_results_get_a_nudge_and_then_a_stop(turn, standin, cycle):
    names = itertools.cycle(cycle)
    standin.responder = lambda _: call("read", file_path=next(names))
    seen = await turn()
    assert (end(seen).reason, end(seen).steps) == ("stuck", 9)
    assert "You are repeating" in str(standin.requests[6])
    standin.script(call("read", file_path="a"), "ok")
    assert end(await turn("try once more", resume=True)).reason == "completed"


async def test_neither_a_new_description_nor_a_new_overflow_file_hides_a_repeat(turn, standin):
    numbers = itertools.count()
    standin.responder = lambda _: call("bash", command="seq 20000", description=f"Try {next(numbers)}")
    assert end(await turn(mode="yolo", max_steps=12)).reason == "stuck"


async def test_twenty_similar_moves_are_left_alone(turn, standin, root):
    standin.script(*(call("write", file_path=f"f{number}", content="") for number in range(20)), "ok")
    assert end(await turn(mode="edits")).reason == "completed"
    assert "repeating" not in str(standin.last)


async def test_polling_a_log_that_changes_is_left_alone(turn, standin, root):
    def poll(body):
        (root / "log").write_text(f"{len(body['messages'])} %")
        return call("read", file_path="log")

    standin.script(*[poll] * 12, "ok")
    assert end(await turn()).reason == "completed"
    assert "repeating" not in str(standin.last)


async def test_a_silent_command_that_changes_a_file_each_time_is_left_alone(turn, standin):
    standin.script(*[call("bash", command="echo x >> tally")] * 10, "ok")
    assert end(await turn(mode="yolo")).reason == "completed"


async def test_waiting_is_left_alone(turn, standin, monkeypatch):
    monkeypatch.setattr(repetition, "_WAITING_SECONDS", 0.01)
    standin.script(*[call("bash", command="sleep 0.02")] * 10, "ok")
    assert end(await turn(mode="yolo")).reason == "completed"
