"""How servers differ. `captures/` holds real replies of llama.cpp; the other shapes follow each server's documents."""

import json
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deeppilot import Session, events
from deeppilot.core.values import Usage
from deeppilot.model.apis.sse import chunks
from deeppilot.model.text.think_tags import Speech
from tests.support import web
from tests.support.events import end, notices, of, results
from tests.support.standin import Raw, Say, call, chunk, error

CAPTURES = Path(__file__).with_name("captures")
A, B = '{"file_path": "a"}', '{"file_path": "b"}'


def captured(name):
    return (CAPTURES / name).read_bytes()


def part(arguments, name=..., **fields):
    return chunk(tool_calls=[fields | {"function": {"arguments": arguments} | ({} if name is ... else {"name": name})}])


async def test_llama_cpp_two_calls_in_one_stream(turn, standin):
    standin.pages = {"/v1/models": json.loads(captured("models.json"))}
    standin.script(Raw(captured("two_tool_calls.sse")), "ok")
    seen = await turn(profile="llamacpp", base_url=f"{standin.url}/v1", tools="minimal")
    reply = of(seen, events.Reply)[0]
    assert (reply.usage, reply.cost, reply.model) == (Usage(350, 349, 74), {}, "s3-q4_0.gguf")
    assert [bool(made.parse()) for made in reply.calls] == [True, True]
    assert standin.last[3]["tool_call_id"] == "M38nsuFynN9agmb5hvYmyV7pjWHTu6u2"
    assert standin.requests[0]["max_tokens"] < 4096


async def test_llama_cpp_reasoning_then_text_up_to_the_limit(turn, standin):
    standin.script(Raw(captured("reasoning_then_text_no_call.sse")), " there.")
    seen = await turn(model="small")
    reply = of(seen, events.Reply)[0]
    assert (reply.finish, reply.calls, bool(reply.thought)) == ("cut", (), True)
    assert end(seen).answer.endswith("'re there.")


@pytest.mark.parametrize("api", ["responses", "messages"])
async def test_llama_cpp_thinks_calls_and_answers_over_the_other_protocols(turn, root, api):
    """Its reasoning has no signature, which the stand-in would refuse, so a plain server plays these back."""
    (root / "notes.txt").write_text("The password is walrus.\n")
    replies = iter([f"{api}_call.sse", f"{api}_answer.sse"])
    with web.site() as site:
        site.pages[f"/v1/{api}"] = (200, {}, lambda _: [captured(next(replies))])
        seen = await turn(profile="llamacpp", model="m", api=api, base_url=f"{site.url}/v1", tools="minimal")
    assert (end(seen).answer, end(seen).usage) == ("The password is walrus.", Usage(728, 655, 59))
    assert of(seen, events.Reply)[0].thought == "I must read it.\n"
    sent = [each.body for each in site.seen if each.body][-1]
    assert (b"I must read it." in sent, b"walrus" in sent, b'"rs_' in sent) == (True, True, False)


async def test_llama_cpp_calls_a_response_completed_that_its_limit_cut(turn, standin):
    standin.script(Raw(captured("responses_cut.sse")), " a variable.")
    seen = await turn(model="m", api="responses", max_output_tokens=70)
    assert end(seen).answer.endswith("The password is stored in a variable.")


@given(st.lists(st.integers(0, 15_000), max_size=30), st.sampled_from([b"\n", b"\r\n"]))
async def test_a_stream_means_the_same_wherever_the_network_splits_it(cuts, line_end):
    whole = captured("two_tool_calls.sse").replace(b"read", "读\u2028".encode())

    async def decoded(data, places):
        async def pieces():
            for start, stop in zip([0, *places], [*places, None], strict=True):
                yield data[start:stop]

        return [each async for each in chunks(pieces(), lambda: False)]

    assert await decoded(whole.replace(b"\n", line_end), sorted(cuts)) == await decoded(whole, [])


async def test_a_long_quick_stream_arrives_whole_and_in_order(turn, standin):
    thought, text = (" ".join(f"{word}{number}" for number in range(80)) for word in ("想", "say"))
    standin.script(Say(text, thought, [("glob", {"pattern": "*"})], piece=4, pause=0.003), "ok")
    seen = await turn()
    assert "".join(delta.text for delta in of(seen, events.ThoughtDelta)) == thought
    assert "".join(delta.text for delta in of(seen, events.TextDelta)) == text + "ok"
    assert results(seen) == ["ok"]


CALL_SHAPES = {
    "interleaved": [part(A[:5], "read", index=0, id="x"), part(B, "read", index=1, id="y"), part(A[5:], index=0)],
    "llama.cpp, objects": [part(json.loads(text), "read", index=n, id=f"c{n}") for n, text in enumerate((A, B))],
    "llama.cpp, empty ids": [part(A, "read", index=0, id=""), part(B, "read", index=1, id="")],
    "llama.cpp, empty ids and index 0": [part(A, "read", index=0, id=""), part(B, "read", index=0, id="")],
    "Ollama, index 0": [part(A, "read", index=0, id="x"), part(B[:5], "read", index=0, id="y"), part(B[5:], index=0)],
    "Ollama and Gemini, no index": [part(A[:5], "read", id="x"), part(A[5:]), part(B, "read", id="y")],
    "SGLang, nulls": [part("", "read", index=0, id="x"), part(A, None, index=0, id=None), part(B, "read", index=1)],
    "DashScope, empty": [part("", "read", index=0, id="x"), part(A, "", index=0, id=""), part(B, "read", index=1)],
    "one id twice": [part(A, "read", index=0, id="x"), part(B, "read", index=1, id="x")],
    "id and name repeated": [
        *(part(piece, "read", index=0, id="x") for piece in (A[:5], A[5:])),
        part(B, "read", index=1),
    ],
}


@pytest.mark.parametrize("shape", CALL_SHAPES)
async def test_calls_are_put_together_and_run_even_after_a_plain_stop(turn, standin, root, shape):
    for name in "ab":
        (root / name).write_text(name * 3)
    standin.script(Raw([*CALL_SHAPES[shape], chunk("stop")]), "ok")
    await turn(model="other", tools="minimal")
    assert standin.observations == ["1\taaa", "1\tbbb"]


class Heard:
    def __init__(self):
        self.thoughts, self.texts = [], []
        self.thought, self.text = self.thoughts.append, self.texts.append


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("content", "thought", "text"),
    [
        ("\n<think>a < b</think>\n\nYes.", "a < b", "Yes."),
        ("a < b\n</think>\n\nYes.", "a < b", "Yes."),
        ("<think>never closed</thi", "never closed</thi", ""),
        ("<thing> is text", "", "<thing> is text"),
        ("It ends at `</think>`.", "", "It ends at `</think>`."),
        ("It ends at </think> there.", "", "It ends at </think> there."),
    ],
)
def test_with_no_reasoning_parser_the_thought_comes_between_tags(content, thought, text, size):
    speech = Speech(heard := Heard())
    for start in range(0, len(content), size):
        speech.text(content[start : start + size])
    assert speech.result() == (thought, text)
    if "<think>" in content:
        assert "".join(heard.texts) == text


TEMPLATE_OFF = {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}


@pytest.mark.parametrize(
    ("profile", "given_as", "back_as", "off"),
    [
        ("llamacpp", "reasoning_content", "reasoning_content", TEMPLATE_OFF),
        ("ollama", "reasoning", "reasoning", {"reasoning_effort": "none"}),
        ("vllm", "reasoning", "reasoning", TEMPLATE_OFF),
        ("sglang", "reasoning_content", "reasoning_content", TEMPLATE_OFF),
        ("lmstudio", "reasoning", None, {}),
        ("openrouter", "reasoning", "reasoning", {"reasoning": {"effort": "none"}}),
        ("dashscope", "reasoning_content", "reasoning_content", {"enable_thinking": False}),
        ("siliconflow", "reasoning_content", "reasoning_content", {"enable_thinking": False}),
        ("openai", "reasoning", None, {"reasoning_effort": "none"}),
        ("gemini", "reasoning", None, {"reasoning_effort": "none"}),
        ("generic", "reasoning_content", "reasoning_content", {}),
    ],
)
async def test_each_server_gets_only_its_own_fields(turn, standin, profile, given_as, back_as, off):
    standin.script(Raw([chunk(**{given_as: "Hm."}), part(A, "read", index=0, id="x"), chunk("tool_calls")]), "ok")
    seen = await turn(profile=profile, model="m", effort="off", tools="minimal")
    assert of(seen, events.Reply)[0].thought == "Hm."
    common = ("model", "stream", "stream_options", "tools", "messages", "max_tokens", "max_completion_tokens")
    assert {name: value for name, value in standin.requests[1].items() if name not in common} == off
    assert [name for name, value in standin.last[2].items() if value == "Hm."] == ([back_as] if back_as else [])


async def test_openrouter_gets_its_reasoning_details_back_and_its_own_cost_counts(turn, standin):
    details = [{"type": "reasoning.text", "text": "Hm."}, {"type": "reasoning.encrypted", "data": "abc"}]
    usage = chunk("stop") | {"usage": {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25}}
    broken = chunk("error") | {"error": {"code": 502, "message": "Provider went away"}}
    reply = [*(chunk(reasoning_details=[detail]) for detail in details), chunk("stop", content="One."), usage]
    standin.script(Raw([chunk(content="Half"), broken]), Raw(reply), "Two.")
    seen = await turn(profile="openrouter", model="m")
    assert (end(seen).answer, end(seen).cost) == ("One.", {"USD": 0.25})
    assert "Provider went away" in notices(seen)
    await turn(resume=True)
    assert (standin.last[2]["reasoning_details"], standin.requests[0]["reasoning"]) == (details, {"effort": "high"})


async def test_gemini_gets_its_signatures_back_and_no_other_model_does(turn, standin):
    signature = {"google": {"thought_signature": "abc"}}
    bad_key = Raw(json.dumps([{"error": {"code": 400, "message": "API key not valid."}}]).encode(), 400)
    standin.script(Raw([part(A, "read", id="x", extra_content=signature), chunk("stop")]), bad_key, "ok")
    assert "Set GEMINI_API_KEY" in end(await turn(profile="gemini", model="m")).detail
    assert standin.last[2]["tool_calls"][0]["extra_content"] == signature
    standin.expected_breaks = 1
    await turn(resume=True, model="other")
    unsigned = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    assert standin.last[2]["tool_calls"][0]["extra_content"] == unsigned


async def test_openai_takes_max_completion_tokens_and_sends_usage_with_no_choices(turn, standin):
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}}
    standin.script(Raw([chunk("stop", content="ok"), {"choices": [], "usage": usage}]))
    assert end(await turn(profile="openai", model="m", context_window=100_000)).usage == Usage(9, 4, 2)
    assert [name for name in standin.requests[0] if name.startswith("max_")] == ["max_completion_tokens"]


async def test_a_server_that_neither_streams_nor_counts_is_understood(turn, standin):
    message = {"content": None, "tool_calls": [{"id": "x", "function": {"name": "read", "arguments": A}}]}
    standin.script(
        Raw(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}, indent=1).encode()), "ok"
    )
    seen = await turn(model="m")
    assert results(seen) == ["failed"]
    assert of(seen, events.Reply)[0].usage.input > 1000


@pytest.mark.parametrize(
    ("said", "offends"),
    [
        ("Function tools with reasoning_effort are not supported", lambda body: body.get("reasoning_effort") != "none"),
        (
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'",
            lambda b: "max_completion_tokens" not in b,
        ),
        ("Range of max_tokens should be [1, 8192]", lambda body: body["max_tokens"] != 8192),
        ("Unknown parameter: max_tokens", lambda body: "max_tokens" in body),
        ("Unrecognized request argument supplied: stream_options", lambda body: "stream_options" in body),
        ("property 'reasoning_content' is unsupported", lambda body: "reasoning_content" in str(body)),
    ],
)
async def test_a_field_that_is_refused_once_is_not_sent_again(turn, standin, said, offends):
    replies = [call("read", "Hm.", file_path="."), call("read", "Hm.", file_path="a"), "ok"]
    standin.responder = lambda body: error(400, said) if offends(body) else replies.pop(0)
    standin.expected_breaks = None
    assert end(await turn(model="m", context_window=100_000)).answer == "ok"
    assert sum(map(offends, standin.requests)) == 1


async def test_a_refusal_that_no_change_mends_ends_the_turn(turn, standin):
    standin.responder = error(400, "Unknown model options: stream_options, max_tokens, stream")
    assert end(await turn()).reason == "error"
    assert len(standin.requests) == 2


async def test_a_template_that_wants_roles_to_alternate_gets_them_so(turn, standin):
    def answer(body):
        roles = [message["role"] for message in body["messages"]]
        repeated = any(one == other for one, other in pairwise(roles))
        return error(500, "Conversation roles must alternate user/assistant") if repeated else "Answer: ok"

    standin.responder, standin.expected_breaks = answer, 1
    await turn(model="gemma", protocol="text")
    assert end(await turn(resume=True, mode="edits")).answer == "ok"


OLLAMA = {"/api/ps": {"models": [{"name": "other"}, {"name": "m:latest", "context_length": 20_000}]}}
INSTANCE = {"key": "m", "loaded_instances": [{"id": "m", "config": {"context_length": 20_000}}]}


@pytest.mark.parametrize(
    ("options", "entry", "pages", "window"),
    [
        ({"model": "deepseek-flash"}, {}, {}, 1_048_576),
        ({"model": "deepseek-flash"}, {"context_window": 20_000}, {}, 20_000),
        ({"context_window": 30_000}, {"max_model_len": 20_000}, {}, 30_000),
        ({"profile": "vllm"}, {"max_model_len": 20_000}, {}, 20_000),
        ({"profile": "openrouter"}, {"context_length": 20_000}, {}, 20_000),
        ({}, {}, {"/props": json.loads(captured("props.json"))}, 4096),
        ({"profile": "ollama"}, {}, OLLAMA, 20_000),
        ({}, {"owned_by": "library"}, OLLAMA, 20_000),
        ({"profile": "lmstudio"}, {}, {"/api/v1/models": {"models": [INSTANCE]}}, 20_000),
        ({}, {"max_model_len": "large", "meta": [], "owned_by": {}}, {"/props": []}, 131_072),
    ],
)
async def test_the_window_is_the_options_else_the_servers_else_the_catalogs(
    standin, root, options, entry, pages, window
):
    options = {"model": "m", "base_url": f"{standin.url}/v1", "tools": "none"} | options
    standin.pages = pages | {"/v1/models": {"data": [{"id": "other"}, {"id": options["model"]} | entry]}}
    standin.window = window
    standin.script("ok")
    async with Session(root, **options) as session:
        await session.run("go")
        assert session._live.model.window == window


async def test_ollama_tells_its_window_only_once_the_model_is_loaded(standin, root):
    standin.pages = {"/models": {"data": [{"id": "nomic-embed-text"}, {"id": "m"}]}}
    standin.script(lambda _: standin.pages.update(OLLAMA) or call("read", file_path="."), "ok")
    async with Session(root, profile="ollama") as session:
        await session.run("go")
        assert (standin.requests[0]["model"], session._live.model.window) == ("m", 20_000)
        assert notices(session.events).count("--tools minimal") == 1


OVERFLOWS = {
    "llama.cpp": Raw(captured("overflow.http").partition(b"\r\n\r\n")[2], 400),
    "llama.cpp under 500": Raw(b'{"error": {"message": "no room", "type": "exceed_context_size_error"}}', 500),
    "DeepSeek": error(
        400, "maximum context length is 9000 tokens. However, you requested 9900 tokens (9800 in the messages"
    ),
    "a relay": error(400, "Input token exceed the limit"),
    "Ollama": Raw(b'{"error": "prompt too long; exceeded max context length by 4 tokens"}', 400),
    "vLLM": Raw(b'{"object": "error", "message": "maximum context length is 9000 tokens", "code": 400}', 400),
    "SGLang": error(400, "The input (9800 tokens) is longer than the model's context length (9000 tokens)."),
    "LM Studio": Raw([{"error": "The number of tokens to keep is greater than the context length"}]),
    "OpenAI": Raw(b'{"error": {"message": "Too long.", "code": "context_length_exceeded"}}', 400),
    "Gemini": Raw(b'[{"error": {"message": "The input token count (9800) exceeds the maximum"}}]', 400),
    "DashScope": error(400, "Range of input length should be [1, 9000]"),
    "Kimi": error(400, "Invalid request: Your request exceeded model token limit"),
    "GLM": error(400, "Prompt exceeds max length"),
    "GLM, as a finish reason": Say("Half", finish="model_context_window_exceeded"),
    "MiniMax": error(400, "invalid params, context window exceeds limit (2013)"),
    "Anthropic": error(400, "prompt is too long: 9800 tokens > 9000 maximum"),
    "any words of tokens": error(422, "Too many tokens in this conversation"),
    "a proxy": Raw(b"<html>Request Entity Too Large</html>", 413),
}


@pytest.mark.parametrize("server", OVERFLOWS)
async def test_an_overflow_is_answered_with_a_smaller_request(turn, standin, root, server):
    (root / "a").write_text("a line of text\n" * 400)
    standin.script(call("read", file_path="a"), call("read", file_path="."), OVERFLOWS[server])
    standin.responder, standin.expected_breaks = "ok", 1
    seen = await turn(model="m", tools="minimal")
    assert (end(seen).answer, len(of(seen, events.Compacted))) == ("ok", 1)
    assert len(str(standin.last)) < len(str(standin.requests[2]["messages"])) / 2


async def test_where_only_the_replys_allowance_overflows_nothing_is_compacted(turn, standin):
    standin.script("one", Say("two"))
    await turn()
    standin.window = 20_000
    seen = await turn(resume=True)
    assert (end(seen).answer, of(seen, events.Compacted), standin.refused.pop()) == ("two", [], "overflow")
