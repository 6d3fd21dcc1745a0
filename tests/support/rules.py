"""What DeepSeek refuses with 400, and the other servers' stricter points."""

import base64
import io
import json
import re

_ROLES = ("system", "user", "assistant", "tool")


def violation(body):
    """The message of the first rule that `body` breaks, or None."""
    try:
        json.dumps(body, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return "lone leading surrogate in hex escape"
    thinking = body["model"].startswith("deepseek-") and body.get("thinking", {}).get("type") != "disabled"
    if "stream_options" in body and not body.get("stream"):
        return "stream_options should be set along with stream = true"
    if not 1 <= body.get("max_tokens", 1) <= 393_216:
        return "Invalid max_tokens value"
    if thinking and body.get("tool_choice", "auto") not in ("auto", "none"):
        return "Thinking mode does not support this tool_choice"
    if body.get("tools") == []:
        return "empty array. Expected an array with minimum length 1"
    return _tools(body.get("tools", [])) or _messages(body["messages"], thinking and "tools" in body)


def image_fault(data, longest_side):
    from PIL import Image

    try:
        with Image.open(io.BytesIO(base64.b64decode(data))) as image:
            image.load()
    except OSError:
        return "unsupported image"
    if len(data) > 5 * 2**20:
        return "image exceeds 5 MB maximum"
    return f"unsupported image: a side exceeds {longest_side} pixels" if max(image.size) > longest_side else None


def _tools(tools):
    names = [tool["function"]["name"] for tool in tools]
    for name, tool in zip(names, tools, strict=True):
        if not re.fullmatch(r"[a-zA-Z0-9_-]+", name):
            return f"{name} does not match pattern"
        if len(name) > 128:
            return "string too long"
        if tool["function"]["parameters"].get("type") != "object":
            return f"Invalid schema for function {name}"
    return "Tool names must be unique." if len(set(names)) < len(names) else None


def _messages(messages, needs_reasoning):
    awaited = []
    for position, message in enumerate(messages):
        role = message["role"]
        if role not in _ROLES:
            return f"unknown variant `{role}`"
        if role == "system" and position:
            return "System message must be at the beginning"
        if role == "tool":
            if not awaited:
                return "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'"
            if message["tool_call_id"] not in awaited:
                return "tool_call_ids did not have response messages"
            if not isinstance(message["content"], str):
                return "invalid type, expected a string"
            awaited.remove(message["tool_call_id"])
        elif awaited:
            return "insufficient tool messages following tool_calls message"
        elif role == "user" and isinstance(message["content"], list):
            urls = [part["image_url"]["url"] for part in message["content"] if part["type"] == "image_url"]
            if faults := [fault for url in urls if (fault := image_fault(url.partition(",")[2], 8192))]:
                return faults[0]
        elif role == "assistant":
            if fault := _assistant(message, needs_reasoning):
                return fault
            awaited = [call["id"] for call in message.get("tool_calls", [])]
    return "insufficient tool messages following tool_calls message" if awaited else None


def _assistant(message, needs_reasoning):
    calls = message.get("tool_calls")
    if calls == []:
        return "empty array. Expected an array with minimum length 1"
    if not isinstance(message.get("content"), str) and (message.get("content") is not None or not calls):
        return "content or tool_calls must be set"
    if needs_reasoning and message.get("reasoning_content") is None:
        return "The `reasoning_content` in the thinking mode must be passed back to the API."
    if len({call["id"] for call in calls or []}) < len(calls or []):
        return "Duplicate value for 'tool_call_id'"
    for call in calls or []:
        try:
            json.loads(call["function"]["arguments"])
        except ValueError:
            return "Failed to parse tool call arguments"
    return None
