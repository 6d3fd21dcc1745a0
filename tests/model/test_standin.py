"""The official SDKs against the stand-in, so that our client and our server cannot share a mistake."""

import copy

import anthropic
import openai
import pytest
from pydantic import TypeAdapter

from deeppilot import Session
from tests.support.images import picture
from tests.support.standin import Say, call

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
FIRST = Say("Looking.", "I should look.", [("read", {"path": "a"}), ("read", {})], piece=3)


def responses_round(standin):
    """The SDK's client, and its second request: the first reply as the SDK understood it, then the results."""
    client = openai.OpenAI(base_url=standin.url, api_key="k", max_retries=0, _strict_response_validation=True)
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA, "strict": False}]
    request = {"model": "gpt-6-astra", "store": False, "tools": tools, "input": [{"role": "user", "content": "go"}]}
    standin.script(FIRST)
    with client.responses.stream(**request) as stream:
        text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
        reply = stream.get_final_response()
    assert (text, reply.output_text, reply.output[0].summary[0].text) == ("Looking.", "Looking.", "I should look.")
    assert [item.arguments for item in reply.output[2:]] == ['{"path": "a"}', "{}"]
    request["input"] += [item.to_dict(exclude_none=True, warnings=False) for item in reply.output]
    request["input"] += [
        {"type": "function_call_output", "call_id": c.call_id, "output": "x"} for c in reply.output[2:]
    ]
    return lambda body: client.responses.stream(**body).__enter__().get_final_response(), request


def messages_round(standin):
    client = anthropic.Anthropic(base_url=standin.url, api_key="k", max_retries=0, _strict_response_validation=True)
    request = {"model": "claude-fable-5", "max_tokens": 2000, "cache_control": {"type": "ephemeral"}}
    request |= {"tools": [{"name": "read", "input_schema": SCHEMA}], "messages": [{"role": "user", "content": "go"}]}
    standin.script(FIRST)
    with client.messages.stream(**request) as stream:
        reply = stream.get_final_message()
    thinking, text, *calls = reply.content
    assert (thinking.thinking, text.text, reply.stop_reason) == ("I should look.", "Looking.", "tool_use")
    assert [each.input for each in calls] == [{"path": "a"}, {}]
    results = [{"type": "tool_result", "tool_use_id": each.id, "content": "x"} for each in calls]
    request["messages"].append({"role": "assistant", "content": [b.to_dict(exclude_none=True) for b in reply.content]})
    request["messages"].append({"role": "user", "content": results})
    return lambda body: client.messages.stream(**body).__enter__().get_final_message(), request


def test_the_sdk_makes_a_round_trip_over_chat_completions(standin):
    client = openai.OpenAI(base_url=standin.url, api_key="k", max_retries=0, _strict_response_validation=True)
    standin.script(FIRST)
    with client.chat.completions.stream(model="m", messages=[{"role": "user", "content": "go"}]) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.content, message.reasoning_content) == ("Looking.", "I should look.")
    assert [each.function.arguments for each in message.tool_calls] == ['{"path": "a"}', "{}"]


def test_the_sdk_makes_a_round_trip_over_responses(standin):
    send, request = responses_round(standin)
    standin.script("Done.")
    reply = send(request)
    assert reply.output_text == "Done."
    assert 0 < reply.usage.input_tokens_details.cached_tokens < reply.usage.input_tokens


def test_the_sdk_makes_a_round_trip_over_messages_and_only_a_marked_request_hits_the_cache(standin):
    send, request = messages_round(standin)
    standin.responder, standin.expected_breaks = "Done.", 1
    reply = send(request)
    assert (reply.content[0].text, reply.usage.cache_read_input_tokens > 0) == ("Done.", True)
    del request["cache_control"]
    assert send(request).usage.cache_read_input_tokens == 0


RESPONSES_FAULTS = {
    "not persisted": lambda body, items: items[1].pop("encrypted_content"),
    "could not be verified": lambda body, items: items[0].update(content="another start"),
    "required following item": lambda body, items: items.insert(2, {"role": "user", "content": "x"}),
    "required 'reasoning' item": lambda body, items: items.pop(1),
    "begins with 'fc'": lambda body, items: items[3].update(id="call_1"),
    "too long": lambda body, items: items[3].update(call_id="c" * 65),
    "No tool output": lambda body, items: items.pop(),
    "No tool call": lambda body, items: items.pop(4),
    "'input_text'": lambda body, items: items[2]["content"][0].update(type="input_text"),
    "'none' is not supported": lambda body, items: body.update(reasoning={"effort": "none"}),
    "below minimum": lambda body, items: body.update(max_output_tokens=15),
    "Unknown parameter": lambda body, items: body.update(extra_body={"max_tokens": 99}),
}
MARKED = {"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}
MESSAGES_FAULTS = {
    "unexpected role assistant": lambda body, messages: messages.pop(0),
    "unexpected role tool": lambda body, messages: messages[2].update(role="tool"),
    "without `tool_result`": lambda body, messages: messages[2]["content"].insert(0, MARKED),
    "unexpected `tool_use_id`": lambda body, messages: messages[1]["content"].pop(),
    "non-empty": lambda body, messages: messages[1]["content"][1].update(text=" "),
    "valid dictionary": lambda body, messages: messages[1]["content"][2].update(input="{}"),
    "Invalid `signature`": lambda body, messages: messages[0].update(content="another start"),
    "in `thinking` block": lambda body, messages: messages[1]["content"][0].update(thinking="Altered."),
    "maximum of 4": lambda body, messages: messages[2]["content"].extend([MARKED] * 4),
    "top level": lambda body, messages: body["tools"][0]["input_schema"].update(anyOf=[]),
    "type.enabled": lambda body, messages: body.update(thinking={"type": "enabled", "budget_tokens": 1024}),
    "type.disabled": lambda body, messages: body.update(thinking={"type": "disabled"}),
}


@pytest.mark.parametrize(
    ("begin", "history", "faults"),
    [(responses_round, "input", RESPONSES_FAULTS), (messages_round, "messages", MESSAGES_FAULTS)],
    ids=["responses", "messages"],
)
def test_the_stand_in_refuses_what_the_provider_refuses(standin, begin, history, faults):
    send, request = begin(standin)
    for words, spoil in faults.items():
        body = copy.deepcopy(request)
        spoil(body, body[history])
        with pytest.raises((openai.BadRequestError, anthropic.BadRequestError)):
            send(body)
        assert words in standin.refused.pop()


def whole(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {name: whole(item) for name, item in value.items()}
    return [whole(item) for item in value] if hasattr(value, "__iter__") and not isinstance(value, str) else value


@pytest.mark.parametrize(
    ("api", "model", "shape"),
    [
        ("responses", "gpt-6.2-sol", openai.types.responses.response_create_params.ResponseCreateParamsStreaming),
        ("messages", "claude-opus-5-5", anthropic.types.message_create_params.MessageCreateParamsStreaming),
        ("messages", "claude-haiku-4-5", anthropic.types.message_create_params.MessageCreateParamsStreaming),
    ],
)
async def test_our_requests_have_the_types_that_the_sdk_declares_and_no_other_field(standin, root, api, model, shape):
    (root / "a.png").write_bytes(picture())
    standin.script(Say("Hm.", "Why.", [("read", {"file_path": "a.png"})]), call("read", file_path="none"), "ok", "ok")
    standin.expected_breaks = 1
    async with Session(root, api=api, model=model, tools="minimal") as session:
        await session.run("go")
        session._live.configure(model=f"{model}-20270101")
        await session.run("again")
    adapter = TypeAdapter(shape)
    for body in standin.bodies[2:]:
        assert whole(adapter.validate_python(body)) == body
