"""The stand-in's side of Anthropic's Messages protocol: what it refuses, what it caches, and how it streams."""

import hashlib
import itertools
import json
import re

from tests.support.rules import image_fault

PATH = "/v1/messages"
_ids = itertools.count(1)
_FIELDS = {"model", "max_tokens", "messages", "system", "tools", "stream", "thinking", "output_config", "cache_control"}
_ONLY_ADAPTIVE = re.compile(r"claude-(opus-4-[7-9]|\w+-5)")
_LOOK_BACK = 20


def key_in(headers):
    return headers.get("x-api-key") or headers.get("Authorization", "").removeprefix("Bearer ")


def refusal(message):
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def overflow(tokens, allowed, window):
    if tokens > window:
        return refusal(f"prompt is too long: {tokens} tokens > {window} maximum")
    if tokens + allowed > window:
        return refusal(f"input length and `max_tokens` exceed context limit: {tokens} + {allowed} > {window}")
    return None


def violation(body, headers):
    if not headers.get("anthropic-version"):
        return "anthropic-version: header is required"
    if stray := body.keys() - _FIELDS:
        return f"{stray.pop()}: Extra inputs are not permitted"
    if "max_tokens" not in body:
        return "max_tokens: Field required"
    marked = [body, *body.get("tools", []), *_content(body.get("system", [])), *(block for _, block in _blocks(body))]
    if sum("cache_control" in each for each in marked) > 4:
        return "A maximum of 4 blocks with cache_control may be provided."
    for tool in body.get("tools", []):
        if tool["input_schema"].get("type") != "object" or {"anyOf", "oneOf", "allOf"} & tool["input_schema"].keys():
            return "input_schema does not support oneOf, allOf, or anyOf at the top level"
    return _thinking_fault(body) or _order_fault(body["messages"]) or _block_fault(body)


def _thinking_fault(body):
    thinking, model = body.get("thinking", {}), body["model"]
    if thinking.get("type") == "disabled" and "fable" in model:
        return '"thinking.type.disabled" is not supported for this model.'
    if thinking.get("type") == "adaptive" and re.search("-4-5|deepseek", model):
        return "adaptive thinking is not supported on this model"
    if thinking.get("type") == "enabled" and _ONLY_ADAPTIVE.match(model):
        return '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".'
    needs_budget = thinking.get("type") == "enabled" and "deepseek" not in model
    if needs_budget and not 1024 <= thinking.get("budget_tokens", 0) < body["max_tokens"]:
        return "`max_tokens` must be greater than `thinking.budget_tokens`, which is at least 1024"
    return None


def _order_fault(messages):
    awaited, used = set(), set()
    for place, message in enumerate(messages):
        if message["role"] != ("user", "assistant")[place % 2]:
            return f"messages.{place}: unexpected role {message['role']}"
        if not (blocks := _content(message["content"])):
            return f"messages.{place}: all messages must have non-empty content"
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if set(results) - awaited:
            return "unexpected `tool_use_id` found in `tool_result` blocks"
        if awaited - {block.get("tool_use_id") for block in blocks[: len(results)]}:
            return "`tool_use` ids were found without `tool_result` blocks immediately after"
        ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
        awaited = set(ids)
        if len(awaited - used) < len(ids):
            return "`tool_use` ids must be unique"
        used |= awaited
    return "This model does not support assistant message prefill." if len(messages) % 2 == 0 else None


def _block_fault(body):
    blocks = [(role, _unmarked(block)) for role, block in _blocks(body)]
    images = [block for _, block in blocks if block["type"] == "image"]
    for place, (_, block) in enumerate(blocks):
        if block["type"] == "text" and not block["text"].strip():
            return "text content blocks must be non-empty"
        if block["type"] == "tool_use" and not re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]):
            return "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
        if block["type"] == "tool_use" and not isinstance(block["input"], dict):
            return "tool_use.input: Input should be a valid dictionary"
        if block["type"] == "thinking" and block.get("signature") != _signed(body, blocks[:place], block["thinking"]):
            return "Invalid `signature` in `thinking` block"
    faults = (image_fault(image["source"]["data"], 2000 if len(images) > 20 else 8000) for image in images)
    return next(filter(None, faults), None)


def _content(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _blocks(body):
    return [(message["role"], block) for message in body["messages"] for block in _content(message["content"])]


def _unmarked(block):
    return {name: value for name, value in block.items() if name != "cache_control"}


def _signed(body, earlier, thought):
    system = [_unmarked(block) for block in _content(body.get("system", []))]
    tied = [body["model"], system, body.get("tools"), earlier, thought]
    return hashlib.sha256(json.dumps(tied, sort_keys=True).encode()).hexdigest()


def cached_parts(body):
    """What is fixed, then what grows."""
    fixed = [body.get(name) for name in ("model", "output_config", "system", "tools")]
    fixed.append(body.get("thinking", {}).get("type"))
    return [fixed, *([role, _unmarked(block)] for role, block in _blocks(body))]


def finds_entry(body, parts):
    """Whether the cache is searched for an entry of so many parts: only near a mark."""
    blocks = _blocks(body)
    marks = [place for place, (_, block) in enumerate(blocks, 2) if "cache_control" in block]
    marks += [len(blocks) + 1] if "cache_control" in body else []
    return any(0 <= mark - parts < _LOOK_BACK for mark in marks)


def as_chat(body):
    """The request in the shape that tests and responders read."""
    messages = [{"role": "system", "content": "".join(block["text"] for block in _content(body.get("system", [])))}]
    for role, block in _blocks(body):
        if role == "assistant":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            _add_to_reply(messages[-1], block)
        elif block["type"] == "tool_result":
            messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"]})
        elif block["type"] == "image":
            url = f"data:{block['source']['media_type']};base64,{block['source']['data']}"
            messages[-1]["content"] = [
                *_content(messages[-1]["content"]),
                {"type": "image_url", "image_url": {"url": url}},
            ]
        else:
            messages.append({"role": "user", "content": block["text"]})
    tools = [{"type": "function", "function": t | {"parameters": t["input_schema"]}} for t in body.get("tools", [])]
    return {"model": body["model"], "messages": messages} | ({"tools": tools} if tools else {})


def _add_to_reply(message, block):
    if block["type"] == "thinking":
        message["reasoning_content"] = block["thinking"]
    elif block["type"] == "text":
        message["content"] += block["text"]
    elif block["type"] == "tool_use":
        function = {"name": block["name"], "arguments": json.dumps(block["input"])}
        message.setdefault("tool_calls", []).append({"id": block["id"], "type": "function", "function": function})


def events(say, body, tokens, cached):
    number = next(_ids)
    written = max(tokens - cached - 1, 0) if finds_entry(body, len(cached_parts(body))) else 0
    usage = {"input_tokens": tokens - cached - written, "output_tokens": 1}
    usage |= {"cache_read_input_tokens": cached, "cache_creation_input_tokens": written}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    yield {"type": "message_start", "message": message | {"stop_reason": None, "stop_sequence": None, "usage": usage}}
    yield {"type": "ping"}
    for index, (start, deltas) in enumerate(_reply_blocks(say, body, number)):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    say.wait()
    if say.finish is None:
        return
    reason = "max_tokens" if say.finish == "length" else say.finish or ("tool_use" if say.calls else "end_turn")
    totals = {"output_tokens": say.tokens} | (say.usage or {})
    yield {"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": None}, "usage": totals}
    yield {"type": "message_stop"}


def _reply_blocks(say, body, number):
    if say.thought:
        earlier = [(role, _unmarked(block)) for role, block in _blocks(body)]
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in say.pieces(say.thought)]
        deltas.append({"type": "signature_delta", "signature": _signed(body, earlier, say.thought)})
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if say.text:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in say.pieces(say.text)]
    for index, (name, arguments) in enumerate(say.written_calls):
        pieces = say.pieces("" if arguments == "{}" else arguments)
        start = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": {}}
        yield start, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
