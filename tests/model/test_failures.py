import json
import threading
import time
from contextlib import ExitStack
from email.utils import formatdate

import pytest

from deeppilot import Session, events
from tests.support import web
from tests.support.events import end, notices, of
from tests.support.standin import HANG_UP, Raw, Say, chunk, error

TOUCH = [("bash", {"command": "touch ran"})]
QUEUE = {"error": {"message": "unable to start processing your request within the 900-second timeout limit"}}


@pytest.mark.parametrize(
    ("failure", "told"),
    [
        (error(429, "Too many"), "limiting the rate"),
        (error(500, "Oops"), "failed (500)"),
        (error(503, "Service is too busy"), "too busy"),
        (Raw(b"<html><h1>Bad Gateway</h1></html>", 502), '"Bad Gateway"'),
        (HANG_UP, "was lost"),
        (Say("Half", calls=TOUCH, finish=None), "no finish reason"),
        (Say("Half", calls=TOUCH, finish="insufficient_system_resource"), "insufficient_system_resource"),
        (Say("Half", finish="aborted"), "aborted"),
        (Say("Half", calls=TOUCH, finish="network_error"), "network_error"),
        (Say("Half", finish="a_reason_never_seen"), "a_reason_never_seen"),
        (Say("Half", finish="sensitive"), "content filter"),
        (Say("Half", finish="content_filter"), "content filter"),
        (Raw([chunk(content="Half"), {"base_resp": {"status_code": 1000, "status_msg": "odd"}}]), "odd"),
        (Raw(b"\n\n" + json.dumps(QUEUE).encode()), "900-second"),
        (Raw([chunk(content="Half"), QUEUE]), "900-second"),
        (Raw(b'data: {"choices": [{"delta": {"content": "Half'), "not a model's reply"),
        (Raw([{"choices": "Half"}]), "not a model's reply"),
        (Raw(b""), "no finish reason"),
    ],
)
async def test_a_passing_failure_is_shown_and_tried_again_and_leaves_no_trace(turn, standin, root, failure, told):
    standin.script(failure, "Whole.")
    seen = await turn(mode="yolo")
    assert (end(seen).answer, end(seen).steps) == ("Whole.", 1)
    assert told in notices(seen)
    assert "Retry 1 of " in notices(seen)
    assert standin.requests[0] == standin.requests[1]
    assert not (root / "ran").exists()


@pytest.mark.parametrize(
    ("failure", "hint"),
    [
        (Say(), "no answer and no tool call"),
        (Say(" \n", "Only a thought."), "no answer and no tool call"),
        (Say("Round and round it goes. " * 200), "repeated the same passage"),
    ],
)
async def test_a_retry_after_a_fault_of_the_models_own_tells_it_why_once(turn, standin, failure, hint):
    standin.script(failure, failure, "Whole.")
    assert end(await turn()).answer == "Whole."
    first, second, third = (request["messages"] for request in standin.requests)
    assert (second[:-1], third) == (first, second)
    assert hint in second[-1]["content"]


async def test_silence_is_tried_again(turn, standin):
    hold = threading.Event()
    standin.script(Say("Half", hold=hold))
    standin.responder = "Whole."
    seen = await turn(silence_timeout=0.3, retries=100)
    hold.set()
    assert end(seen).answer == "Whole."
    assert "silent for 0.3 s" in notices(seen)


async def test_a_stream_that_stays_open_after_its_end_is_not_waited_for(turn):
    hold = threading.Event()

    def body(_):
        yield b"data: %s\n\ndata: [DONE]\n\n" % json.dumps(chunk("stop", content="ok")).encode()
        hold.wait(300)

    with web.site() as site:
        site.pages["/chat/completions"] = (200, {}, body)
        assert end(await turn(base_url=site.url)).answer == "ok"
        hold.set()


async def test_the_delay_doubles_and_then_we_give_up(turn, standin):
    standin.responder = error(503, "busy")
    seen = await turn(retries=3, retry_delay=0.01)
    assert [notice.text.rpartition(" in ")[2] for notice in of(seen, events.Notice)] == [
        "0.01 s.",
        "0.02 s.",
        "0.04 s.",
    ]
    assert (end(seen).reason, len(standin.requests)) == ("error", 4)
    assert "Gave up after 4 tries" in end(seen).detail


async def test_retry_after_is_honoured(turn, standin):
    times = []
    standin.responder = lambda _: (
        times.append(time.monotonic()) or ("ok" if times[1:] else error(429, "", Retry_After="0.3"))
    )
    assert "in 0.3 s" in notices(await turn())
    assert times[1] - times[0] >= 0.3


async def test_a_wait_can_be_interrupted_and_a_very_long_one_is_not_begun(standin, root):
    standin.script(error(429, "", Retry_After="500"), error(429, "", Retry_After=formatdate(time.time() + 7200)))
    async with Session(root) as session:
        async for event in session.turn("go"):
            if isinstance(event, events.Notice):
                session.interrupt()
        assert event.reason == "interrupted"
        assert "asks to wait 1" in (await session.run("again")).detail


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (error(401, "Authentication Fails"), "did not accept the API key. Set DEEPSEEK_API_KEY"),
        (error(402, "Insufficient Balance"), "Top it up"),
        (Raw(b'{"error": {"message": "Over quota", "code": "insufficient_quota"}}', 429), "Top it up"),
        (error(400, "The supported API model names are a, b"), "/model or --model. It lists deepseek-v4-pro"),
        (error(404, 'model "x" not found, try pulling it first'), "does not know the model"),
        (error(404, "Not Found"), "it may need /v1"),
        (Raw(b"<!doctype html>\n<title>Home</title>"), "is a web page"),
        (Raw(b"", 308, {"Location": "https://elsewhere.test/v1"}), "redirects to https://elsewhere.test/v1"),
        (error(400, "gemma does not support tools"), "--protocol text"),
        (error(400, '"auto" tool choice requires --enable-auto-tool-choice'), "--protocol text"),
        (error(400, "Content Exists Risk"), "/rewind"),
        (error(422, "missing field `x`"), "missing field `x`"),
        (Raw(b'{"reason": "an odd shape"}', 403), "an odd shape"),
    ],
)
async def test_a_lasting_failure_gives_one_plain_message_and_the_session_goes_on(standin, root, failure, advice):
    standin.pages["/models"] = {"data": [{"id": "deepseek-v4-pro"}]}
    standin.script(failure, "Mended.")
    async with Session(root) as session:
        ended = await session.run("go")
        assert (ended.reason, notices(session.events), len(standin.requests)) == ("error", "", 1)
        assert advice in ended.detail
        assert (await session.run("again")).answer == "Mended."


@pytest.mark.parametrize("options", [{}, {"profile": "ollama"}])
async def test_an_unreachable_server_is_named_at_once(turn, options):
    with web.closed_port() as port:
        seen = await turn(base_url=f"http://127.0.0.1:{port}", **options)
    assert f"127.0.0.1:{port} was refused; check that it is running" in end(seen).detail
    assert not notices(seen)


async def test_a_server_that_has_answered_before_is_tried_again(root):
    with ExitStack() as running:
        site = running.enter_context(web.site())
        site.pages["/chat/completions"] = (200, {}, b"data: " + json.dumps(chunk("stop", content="ok")).encode())
        async with Session(root, retries=2, retry_delay=0, base_url=site.url) as session:
            await session.run("one")
            running.close()
            assert "Gave up after 3 tries" in (await session.run("two")).detail
