"""What must hold on each wire protocol. The stand-in fails a test for a stale signature, and for a cache miss."""

import itertools
import json
import threading

import pytest

from deeppilot import Session, events
from tests.support.events import end, notices, of, results
from tests.support.images import picture
from tests.support.standin import Raw, Say, call

MODELS = {"chat": "deepseek-flash", "responses": "gpt-6.2-sol", "messages": "claude-opus-5-5"}
signed = pytest.mark.parametrize("api", ["responses", "messages"])


@pytest.fixture(params=MODELS)
def api(request):
    return request.param


@pytest.fixture
def server(api):
    return {"api": api, "model": MODELS[api]}


def thoughts(request):
    return [message["reasoning_content"] for message in request["messages"] if message.get("reasoning_content")]


async def test_a_fix_is_made_and_a_resumed_session_keeps_its_protocol_and_its_cache(turn, standin, root, api, server):
    (root / "sum.sh").write_text("echo $((2 - 2))\n")
    standin.script(
        Say("Let me see.", "Read and run.", [("read", {"file_path": "sum.sh"}), ("bash", {"command": "sh sum.sh"})]),
        call("edit", "The sign is wrong.", file_path="sum.sh", old_string="-", new_string="+"),
        call("bash", command="sh sum.sh"),
        Say("It prints 4.", "Done."),
        "Yes.",
    )
    seen = await turn("fix it", mode="yolo", **server)
    assert (end(seen).answer, results(seen), "4" in standin.observations[-1]) == ("It prints 4.", ["ok"] * 4, True)
    assert end(seen).usage.cached > end(seen).usage.input / 2
    resumed = await turn("sure?", resume=True)
    assert thoughts(standin.requests[-1]) == ["Read and run.", "The sign is wrong.", "Done."]
    assert set(standin.paths) == {{"chat": "/chat/completions", "messages": "/v1/messages"}.get(api, "/responses")}
    assert end(resumed).usage.cached > end(resumed).usage.input * 0.9
    assert not notices(seen + resumed)


async def test_a_call_streams_to_the_screen_piece_by_piece(turn, standin, server):
    calls = [("read", {"file_path": "a"}), ("glob", {"pattern": "*.中文"})]
    standin.script(Say("Hm.", "Why.", calls, piece=5), "ok")
    deltas = of(await turn(**server), events.CallDelta)
    by_call = itertools.groupby(deltas, lambda delta: (delta.index, delta.name))
    assert [(index, name, json.loads("".join(d.arguments for d in run))) for (index, name), run in by_call] == [
        (index, *each) for index, each in enumerate(calls)
    ]
    assert len(deltas) > 6


@pytest.mark.parametrize("thought_size", [1, 150], ids=["shortened", "summarised"])
async def test_compaction_ends_the_old_reasoning_and_the_new_goes_back(turn, standin, root, server, thought_size):
    (root / "a").write_text("".join(f"line {number} of a file that is long enough\n" for number in range(300)))
    steps = itertools.count(1)

    def answer(body):
        if "Write a summary" in str(body["messages"][-1]):
            return "The story so far."
        step = next(steps)
        thought = " ".join(f"step {step} idea {number}" for number in range(thought_size))
        return call("read", thought, file_path="a", offset=step, limit=100) if step < 14 else "Done."

    standin.responder, standin.expected_breaks, standin.window = answer, None, 16_000
    seen = await turn(context_window=16_000, tools="minimal", **server)
    compactions = of(seen, events.Compacted)
    assert (end(seen).answer, len(standin.breaks)) == ("Done.", len(compactions))
    assert bool(compactions[0].summary) == (thought_size > 1)
    next_thought = next(reply.thought for reply in of(seen, events.Reply) if reply.seq > compactions[0].seq)
    assert any(next_thought in thoughts(request) for request in standin.requests)


async def test_an_interrupted_reply_goes_back_as_plain_text(standin, root, server):
    hold = threading.Event()
    standin.script(Say("Half", "Begun.", [("read", {"file_path": "a"})], hold=hold), "Whole.")
    async with Session(root, **server) as session:
        async for event in session.turn("go"):
            if isinstance(event, events.CallDelta):
                session.interrupt()
        hold.set()
        assert (event.reason, (await session.run("again")).answer) == ("interrupted", "Whole.")
    assert (standin.last[2]["content"], "tool_calls" in standin.last[2]) == ("Half", False)


async def test_a_cut_reply_runs_no_call_and_is_continued(turn, standin, root, server):
    cut = [Say(thought="Only a thought.", finish="length"), Say("One ", "Hm.", [("write", '{"file_')], finish="length")]
    standin.script(*cut, "two.")
    seen = await turn(mode="yolo", **server)
    assert (end(seen).answer, results(seen)) == ("One two.", [])


@pytest.mark.parametrize("finish", [None, "content_filter", "pause_turn"])
async def test_a_reply_that_did_not_end_well_is_tried_again(turn, standin, root, server, finish):
    standin.script(Say("Half", calls=[("bash", {"command": "touch ran"})], finish=finish), "Whole.")
    assert (end(await turn(mode="yolo", **server)).answer, (root / "ran").exists()) == ("Whole.", False)


async def test_the_text_protocol_and_images_work(turn, standin, root, server):
    (root / "a.png").write_bytes(picture())
    standin.script(Say('Thought: look\nAction: read("a.png")', "Native."), "Answer: teal")
    assert end(await turn(protocol="text", **server)).answer == "teal"
    assert ("tools" in standin.bodies[1], standin.last[-1]["content"][1]["type"]) == (False, "image_url")


async def test_a_session_goes_through_every_change_of_protocol(standin, root):
    order = ["chat", "responses", "messages", "chat", "messages", "responses", "chat"]
    standin.expected_breaks = None
    async with Session(root, tools="minimal") as session:
        for number, api in enumerate(order):
            session._live.configure(api=api, model=MODELS[api])
            standin.script(call("read", f"{api} thinks", file_path="."), Say(f"Answer {number}.", f"{api} ends"))
            assert (await session.run("go")).answer == f"Answer {number}."
            assert len(standin.observations) == number + 1
            assert {thought.split()[0] for thought in thoughts(standin.requests[-1])} == {api}


@signed
async def test_reasoning_goes_to_no_other_model_and_not_after_a_change_of_tools(turn, standin, server):
    standin.expected_breaks = None
    for change in ({}, {"model": f"{server['model']}-b"}, {"tools": "minimal"}):
        standin.script(call("read", f"Under {change}.", file_path="."), "ok")
        await turn(**({"resume": True} if change else server) | change)
        assert thoughts(standin.requests[-1]) == [f"Under {change}."]


@signed
async def test_reasoning_in_which_a_key_was_masked_is_left_out(turn, standin, server):
    standin.script(call("read", "It is sk-stand-in-0123456789.", file_path="."), call("read", "Next.", file_path="."))
    standin.script("ok")
    await turn(**server)
    assert thoughts(standin.requests[-1]) == ["Next."]


@signed
async def test_signatures_that_the_server_no_longer_takes_are_left_out_from_then_on(turn, standin, api, server):
    said = {"messages": "Invalid `signature` in `thinking` block", "responses": "invalid_encrypted_content"}[api]
    refusal = Raw(json.dumps({"error": {"message": said}}).encode(), 400)
    standin.script(call("read", "Old.", file_path="."), refusal, call("read", "New.", file_path="."), "ok")
    standin.expected_breaks = 1
    seen = await turn(**server)
    assert (thoughts(standin.requests[-1]), of(seen, events.SetAside)) == (["New."], [])


@signed
async def test_another_servers_odd_calls_are_made_acceptable(turn, standin, server):
    odd = {"index": 0, "id": "functions.read:0", "function": {"name": "re ad", "arguments": "{broken"}}
    reply = Raw([{"choices": [{"delta": {"content": " ", "tool_calls": [odd]}, "finish_reason": "stop"}]}])
    standin.script(reply, reply, "ok", "Fine.")
    standin.expected_breaks = 1
    await turn(model="kimi-k3")
    assert (end(await turn(resume=True, **server)).answer, len(standin.observations)) == ("Fine.", 2)


async def test_messages_hits_the_cache_after_a_step_with_many_calls_and_marks_failed_ones(turn, standin):
    standin.script(Say(calls=[("read", {"file_path": f"missing{number}"}) for number in range(12)]), "ok")
    seen = await turn(api="messages", model=MODELS["messages"])
    assert of(seen, events.Reply)[1].usage.cached > 1000
    assert standin.bodies[1]["messages"][2]["content"][0]["is_error"] is True


@signed
async def test_a_write_to_the_cache_has_its_own_price(turn, standin, configure, api, server):
    configure(f'[prices."{server["model"]}".USD]\nhit = 1\nmiss = 10\nwrite = 1000\noutput = 100\n')
    usage = {
        "messages": {"input_tokens": 2, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 400},
        "responses": {"input_tokens": 432, "input_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 400}},
    }
    standin.script(Say("ok", usage=usage[api] | {"output_tokens": 5}))
    ended = end(await turn(**server))
    assert (ended.usage.input, ended.usage.cached, ended.cost) == (432, 30, {"USD": pytest.approx(0.40055)})


async def test_deepseek_works_over_messages(turn, standin):
    standin.script(call("read", "Hm.", file_path="."), "ok")
    await turn(api="messages", effort="max")
    body = standin.bodies[1]
    assert (body["thinking"], body["output_config"]) == ({"type": "enabled"}, {"effort": "max"})
    assert thoughts(standin.requests[1]) == ["Hm."]
