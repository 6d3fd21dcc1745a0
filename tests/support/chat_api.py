"""The stand-in's side of Chat Completions. It streams as DeepSeek does, and refuses what `rules.py` lists."""

import itertools

from tests.support import rules

PATH = "/chat/completions"
_ids = itertools.count(1)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def key_in(headers):
    return headers.get("Authorization", "").removeprefix("Bearer ")


def refusal(message):
    return {"error": {"message": message, "type": "error", "param": None, "code": "invalid_request_error"}}


def overflow(tokens, allowed, window):
    said = f"This model's maximum context length is {window} tokens. However, you requested {tokens + allowed} tokens"
    return refusal(said) if tokens + allowed > window else None


def violation(body, headers):
    return rules.violation(body)


def cached_parts(body):
    """What is fixed, then what grows."""
    fixed = [body.get(name) for name in ("model", "thinking", "reasoning_effort", "tools")]
    return [fixed, *body["messages"]]


def finds_entry(body, parts):
    return True


def as_chat(body):
    return body


def events(say, body, tokens, cached):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
    return (head | each for each in _chunks(say, tokens, cached))


def _chunks(say, tokens, cached):
    yield chunk(role="assistant", content=None, reasoning_content="")
    yield from (chunk(content=None, reasoning_content=piece) for piece in say.pieces(say.thought))
    yield from (chunk(content=piece, reasoning_content=None) for piece in say.pieces(say.text))
    for index, (name, arguments) in enumerate(say.written_calls):
        start = {"id": f"call_{next(_ids):04}", "type": "function", "function": {"name": name, "arguments": ""}}
        yield chunk(tool_calls=[{"index": index} | start])
        yield from (chunk(tool_calls=[{"index": index, "function": {"arguments": p}}]) for p in say.pieces(arguments))
    say.wait()
    if say.finish is None:
        return
    usage = {
        "prompt_tokens": tokens,
        "prompt_cache_hit_tokens": cached,
        "prompt_cache_miss_tokens": tokens - cached,
        "completion_tokens": say.tokens,
        "completion_tokens_details": {"reasoning_tokens": len(say.thought) // 4},
        "total_tokens": tokens + say.tokens,
    }
    finish = say.finish or ("tool_calls" if say.calls else "stop")
    yield chunk(finish, content="") | {"usage": usage | (say.usage or {})}
