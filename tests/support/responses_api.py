"""The stand-in's side of OpenAI's Responses protocol: what it refuses, and how it streams."""

import hashlib
import itertools
import json
import re

from tests.support.rules import image_fault

PATH = "/responses"
_ids = itertools.count(1)
_CHAT_FIELDS = ("messages", "max_tokens", "max_completion_tokens", "reasoning_effort", "stream_options", "thinking")
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def key_in(headers):
    return headers.get("api-key") or headers.get("Authorization", "").removeprefix("Bearer ")


def refusal(message):
    return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}


def overflow(tokens, allowed, window):
    body = refusal("Your input exceeds the context window of this model.")
    return {"error": body["error"] | {"code": "context_length_exceeded"}} if tokens > window else None


def violation(body, headers):
    if stray := [name for name in _CHAT_FIELDS if name in body]:
        return f"Unknown parameter: '{stray[0]}'."
    if body.get("store") is not False or "previous_response_id" in body:
        return "This server stores nothing."
    if body.get("max_output_tokens", 16) < 16:
        return "Invalid 'max_output_tokens': integer below minimum value."
    if len(body.get("prompt_cache_key", "")) > 64:
        return "Invalid 'prompt_cache_key': string too long."
    effort = body.get("reasoning", {}).get("effort", "medium")
    if effort not in _EFFORTS or (effort == "none" and "astra" in body["model"]):
        return f"Unsupported value: '{effort}' is not supported with the '{body['model']}' model."
    for tool in body.get("tools", []):
        if "function" in tool or "name" not in tool or "strict" not in tool:
            return "Missing required parameter: 'tools[0].name'."
        if tool["parameters"].get("type") != "object" or {"anyOf", "oneOf", "allOf"} & tool["parameters"].keys():
            return f"Invalid schema for function '{tool['name']}'."
    faults = (_item_fault(body, place) for place in range(len(body["input"])))
    return next(filter(None, faults), None) or _pairing_fault(body["input"])


def _item_fault(body, place):
    items = body["input"]
    item, kind = items[place], items[place].get("type", "message")
    if len(item.get("id", "")) > 64 or len(item.get("call_id", "")) > 64:
        return f"Invalid 'input[{place}]': string too long."
    if kind == "reasoning":
        if not item.get("encrypted_content"):
            return f"Item with id '{item.get('id')}' not found. Items are not persisted when `store` is set to false."
        if item["encrypted_content"] != _encrypted(body, items[:place], item["summary"]):
            return f"The encrypted content for item {item['id']} could not be verified."
        follower = items[place + 1].get("id", "") if items[place + 1 :] else ""
        if _reply_number(follower) != _reply_number(item["id"]):
            return f"Item '{item['id']}' of type 'reasoning' was provided without its required following item."
    elif kind == "function_call":
        if not isinstance(item["arguments"], str) or not re.fullmatch(r"[a-zA-Z0-9_-]+", item["name"]):
            return f"Invalid 'input[{place}]'."
        if not item.get("id", "fc_").startswith("fc_"):
            return f"Invalid 'input[{place}].id': expected an ID that begins with 'fc'."
        reasoned = [_reply_number(other["id"]) for other in items[:place] if other.get("type") == "reasoning"]
        if item.get("id", "").endswith("_reasoned") and _reply_number(item["id"]) not in reasoned:
            return f"Item '{item['id']}' of type 'function_call' was provided without its required 'reasoning' item."
    elif kind == "message" and isinstance(item["content"], list):
        allowed = ("output_text", "refusal") if item["role"] == "assistant" else ("input_text", "input_image")
        for part in item["content"]:
            if part["type"] not in allowed:
                return f"Invalid value: '{part['type']}'."
            if part["type"] == "input_image" and (fault := image_fault(part["image_url"].partition(",")[2], 8000)):
                return fault
    return None


def _pairing_fault(items):
    calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
    outputs = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    if len(set(calls)) < len(calls):
        return "Duplicate call_id."
    if missing := set(calls) - set(outputs):
        return f"No tool output found for function call {missing.pop()}."
    if orphans := set(outputs) - set(calls):
        return f"No tool call found for function call output with call_id {orphans.pop()}."
    return None


def _reply_number(item_id):
    return item_id.split("_")[1:2]


def _encrypted(body, earlier, summary):
    tied = [body["model"], body.get("instructions"), body.get("tools"), earlier, summary]
    return "gAAAA" + hashlib.sha256(json.dumps(tied, sort_keys=True).encode()).hexdigest()


def cached_parts(body):
    """What is fixed, then what grows."""
    return [[body.get(name) for name in ("model", "reasoning", "instructions", "tools")], *body["input"]]


def finds_entry(body, parts):
    """Whether the cache is searched for an entry of so many parts. Here it needs no marks."""
    return True


def as_chat(body):
    """The request in the shape that tests and responders read."""
    messages = [{"role": "system", "content": body.get("instructions", "")}]
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
        elif kind == "message" and item["role"] != "assistant":
            messages.append({"role": item["role"], "content": _chat_content(item["content"])})
        else:
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            _add_to_reply(messages[-1], kind, item)
    tools = [{"type": "function", "function": tool} for tool in body.get("tools", [])]
    return {"model": body["model"], "messages": messages} | ({"tools": tools} if tools else {})


def _add_to_reply(message, kind, item):
    if kind == "reasoning":
        message["reasoning_content"] = "".join(part["text"] for part in item["summary"])
    elif kind == "message":
        message["content"] += _chat_content(item["content"])
    else:
        function = {"name": item["name"], "arguments": item["arguments"]}
        message.setdefault("tool_calls", []).append({"id": item["call_id"], "type": "function", "function": function})


def _chat_content(content):
    if isinstance(content, str):
        return content
    text = "".join(part.get("text", "") for part in content)
    images = [{"type": "image_url", "image_url": {"url": part["image_url"]}} for part in content if "image_url" in part]
    return [{"type": "text", "text": text}, *images] if images else text


def events(say, body, tokens, cached):
    for number, event in enumerate(_events(say, body, tokens, cached)):
        yield event | {"sequence_number": number}


def _events(say, body, tokens, cached):
    number = next(_ids)
    response = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": body["model"]}
    response |= {"output": [], "parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "status": "in_progress"}
    yield {"type": "response.created", "response": response}
    output = []
    for index, (begun, done, inner) in enumerate(_items(say, body, number)):
        yield {"type": "response.output_item.added", "output_index": index, "item": begun}
        for name, fields in inner:
            yield {"type": f"response.{name}", "output_index": index, "item_id": done["id"], **fields}
        yield {"type": "response.output_item.done", "output_index": index, "item": done}
        output.append(done)
    say.wait()
    if say.finish is None:
        return
    usage = {
        "input_tokens": tokens,
        "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": tokens - cached},
        "output_tokens": say.tokens,
        "output_tokens_details": {"reasoning_tokens": len(say.thought) // 4},
        "total_tokens": tokens + say.tokens,
    }
    response = response | {"output": output, "usage": usage | (say.usage or {}), "status": "completed"}
    if say.finish:
        reason = "max_output_tokens" if say.finish == "length" else say.finish
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    yield {"type": f"response.{response['status']}", "response": response}


def _items(say, body, number):
    """Each as it begins, as it is when done, and the events between."""
    if say.thought:
        part = {"type": "summary_text", "text": say.thought}
        item = {"type": "reasoning", "id": f"rs_{number}", "summary": [part]}
        inner = [("reasoning_summary_part.added", {"summary_index": 0, "part": part | {"text": ""}})]
        inner += [("reasoning_summary_text.delta", {"summary_index": 0, "delta": p}) for p in say.pieces(say.thought)]
        encrypted = _encrypted(body, body["input"], [part])
        yield item | {"summary": [], "encrypted_content": encrypted[:9]}, item | {"encrypted_content": encrypted}, inner
    if say.text:
        part = {"type": "output_text", "text": say.text, "annotations": []}
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
        item["phase"] = "commentary" if say.calls else "final_answer"
        inner = [("content_part.added", {"content_index": 0, "part": part | {"text": ""}})]
        inner += [("output_text.delta", {"content_index": 0, "delta": p, "logprobs": []}) for p in say.pieces(say.text)]
        yield item | {"content": [], "status": "in_progress"}, item | {"content": [part]}, inner
    for index, (name, arguments) in enumerate(say.written_calls):
        item = {"type": "function_call", "id": f"fc_{number}_{index}{'_reasoned' if say.thought else ''}", "name": name}
        item |= {"call_id": f"call_r{number}_{index}", "arguments": arguments, "status": "completed"}
        inner = [("function_call_arguments.delta", {"delta": piece}) for piece in say.pieces(arguments)]
        inner.append(("function_call_arguments.done", {"name": name, "arguments": arguments}))
        yield item | {"arguments": "", "status": "in_progress"}, item, inner
