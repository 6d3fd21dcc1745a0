"""What relays really send."""

import json

import pytest

from deeppilot import events
from deeppilot.core.values import Usage
from tests.support.events import end, of
from tests.support.standin import Raw, chunk

A = '{"file_path": "a"}'
USAGE = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}
WHOLE_CALL = {"id": "x", "function": {"name": "read", "arguments": A}}


def part(arguments, **function):
    named = {"id": "x"} if function else {}
    return chunk(tool_calls=[{"index": 0, "function": {"arguments": arguments, **function}} | named])


START, STOP = part("", name="read"), chunk("tool_calls")
PIECES = [START, part(A[:7]), part(A[7:])]
CALL_ITEM = {"type": "function_call", "call_id": "x", "name": "read", "arguments": A}
TOOL_USE = {"type": "tool_use", "id": "x", "name": "read", "input": json.loads(A)}
ONE_CALL = {
    "no finish reason": ("chat", [*PIECES, USAGE]),
    "arguments again": ("chat", [*PIECES, part(A), STOP]),
    "the call again": ("chat", [*PIECES, part(A.replace(" ", ""), name="read"), STOP]),
    "again, with no id": (
        "chat",
        [*PIECES, chunk(tool_calls=[{"index": 0, "function": WHOLE_CALL["function"]}]), STOP],
    ),
    "the message again": ("chat", [*PIECES, {"choices": [{"message": {"tool_calls": [WHOLE_CALL]}}]}, STOP]),
    "all so far, each time": ("chat", [START, part(A[:3]), part(A[:9]), part(A), STOP]),
    "empty braces first": ("chat", [part("{}", name="read"), *PIECES[1:], STOP]),
    "the old function_call": ("chat", [chunk("function_call", function_call=WHOLE_CALL["function"])]),
    "capitals": ("chat", [*PIECES, chunk("STOP")]),
    "a byte order mark, and null": (
        "chat",
        f"\ufeffdata: {json.dumps(chunk('stop', tool_calls=[WHOLE_CALL]))}\n\ndata: null",
    ),
    "responses, not streamed": ("responses", json.dumps({"object": "response", "output": [CALL_ITEM]})),
    "messages, not streamed": (
        "messages",
        json.dumps({"type": "message", "content": [TOOL_USE], "stop_reason": "tool_use"}),
    ),
}


@pytest.mark.parametrize("shape", ONE_CALL)
async def test_one_call_is_one_call(turn, standin, root, shape):
    (root / "a").write_text("aaa")
    api, body = ONE_CALL[shape]
    standin.script(Raw(body if isinstance(body, list) else body.encode()), "ok")
    await turn(model="m", api=api, tools="minimal")
    assert standin.observations == ["1\taaa"]


@pytest.mark.parametrize(
    ("api", "chunks"),
    [
        ("chat", [START, part(A[:7]), USAGE]),
        (
            "responses",
            [{"type": "response.output_item.added", "item": CALL_ITEM}, {"type": "response.completed", "response": {}}],
        ),
        ("responses", [{"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Oh"}}}]),
        ("responses", [{"type": "error", "code": "server_error", "message": "Oh"}]),
        ("messages", [{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]),
    ],
)
async def test_half_a_call_or_an_error_under_200_is_tried_again(turn, standin, api, chunks):
    standin.script(Raw(chunks), "ok")
    seen = await turn(model="m", api=api)
    assert (end(seen).answer, end(seen).steps) == ("ok", 1)


async def test_content_may_be_a_list_of_parts_and_usage_may_sit_in_the_choice(turn, standin):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "cached_tokens": 4}
    last = {"choices": [{"delta": {}, "message": {"content": "One two."}, "finish_reason": "stop", "usage": usage}]}
    standin.script(Raw([chunk(content=[thinking, {"type": "text", "text": "One"}]), chunk(content=[" two."]), last]))
    (reply,) = of(await turn(model="m"), events.Reply)
    assert (reply.thought, reply.text, reply.usage) == ("Hm.", "One two.", Usage(9, 4, 2))


async def test_claude_through_openrouter_gets_whole_signed_blocks_and_a_cache_mark(turn, standin):
    text = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    hidden = {"type": "reasoning.encrypted", "index": 0, "data": "abc"}
    details = [text | {"text": "I "}, text | {"text": "see."}, text | {"signature": "sig"}, hidden, hidden]
    billed = {"usage": USAGE["usage"] | {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}}
    pieces = [chunk(reasoning=detail.get("text"), reasoning_details=[detail]) for detail in details]
    standin.script(Raw([*pieces, *PIECES, STOP | billed]), "ok", "ok")
    assert end(await turn(profile="openrouter", model="anthropic/claude-opus-5.5")).cost == {"USD": 5.25}
    assert standin.last[2]["reasoning_details"] == [text | {"text": "I see.", "signature": "sig"}, hidden, hidden]
    assert ("reasoning" in standin.last[2], standin.bodies[1]["cache_control"]) == (False, {"type": "ephemeral"})
    standin.expected_breaks = 1
    await turn(resume=True, tools="minimal")
    assert not {"reasoning", "reasoning_details"} & standin.last[2].keys()


async def test_azure_may_give_the_encrypted_reasoning_only_at_the_end(turn, standin):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": []}
    done = [{"type": "response.output_item.done", "item": item} for item in (reasoning, CALL_ITEM)]
    completed = {"type": "response.completed", "response": {"output": [reasoning | {"encrypted_content": "late"}]}}
    standin.script(Raw([*done, completed]))
    assert (
        of(await turn(model="m", api="responses", max_steps=1), events.Reply)[0].items[0]["encrypted_content"] == "late"
    )
