"""Decides what a stream amounted to: an answer, calls, a reply that was cut, or a failure worth another try."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from deeppilot.core.events import Reply
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ModelError, Request
from deeppilot.core.values import Call
from deeppilot.model.apis.reader import Reader
from deeppilot.model.calls import new_call_id
from deeppilot.model.text import protocol
from deeppilot.model.text.leaked_markup import recover_calls

# Finish reasons, of all protocols. With any that is not listed as whole or cut, the reply is not to be trusted.
_WHOLE = (
    "stop",
    "tool_calls",
    "function_call",
    "end_turn",
    "tool_use",
    "stop_sequence",
    "completed",
    "eos",
    "eos_token",
)
_CUT = ("length", "max_tokens", "max_output_tokens", "model_length")
_FILTERED = ("content_filter", "sensitive", "refusal", "safety")
_WINDOW_FULL = "model_context_window_exceeded"

_EMPTY_HINT = "Your last reply had no answer and no tool call, so it was dropped. Make a call, or give your answer."
_BROKEN_CALL_HINT = "Your last reply broke off inside a tool call that was written as text. Make it as a real call."


def whole_reply(reader: Reader, listener: protocol.Listener | None, request: Request, host: str) -> Reply:
    """`listener` is there under the text protocol. ModelError when nothing of the stream can be used."""
    reason = "stop" if listener and listener.overran else str(reader.finish_reason).lower()
    if reason not in (*_WHOLE, *_CUT):
        raise _failure(reason, request, host)
    tools, cut = request.prefix.tools, reason in _CUT
    thought, text = reader.speech.result()
    reply = Reply(0, thought, text, _with_distinct_ids(reader.calls()), items=reader.items(), extra=reader.extra())

    reading = protocol.read(text, tools) if listener and not reply.calls else None
    # Markup inside a written action is that action's content.
    if tools and not reply.calls and not (reading and reading.calls):
        leak = recover_calls(text, tools)
        if leak.broken and not cut:
            raise ModelError(Phrase("model.broken_written_call"), "passing", hint=_BROKEN_CALL_HINT)
        if leak.broken or leak.calls:
            reply, reading = replace(reply, text=leak.text, calls=leak.calls, items=()), None
    if reading:
        thought = "\n".join(filter(None, (thought, reading.thought)))
        reply = Reply(0, thought, reading.answer, reading.calls, written=reading.written)
        # A thought that leads to nothing is unfinished, wherever the server stopped.
        cut = cut or bool(reply.written.strip() and not (reply.calls or reply.text))

    if cut:
        # It has no signature, or half a call, so nothing of it is kept as it came.
        return Reply(0, reply.thought, reply.text, finish="cut", written=reply.written)
    if not (reply.calls or reply.text.strip()):
        raise ModelError(Phrase("model.empty_reply", host=host), "passing", hint=_EMPTY_HINT)
    return reply


def _failure(reason: str, request: Request, host: str) -> ModelError:
    if reason == _WINDOW_FULL and any(message.reply for message in request.messages):
        return ModelError(Phrase("model.overflow"), "overflow")
    if reason in _FILTERED:
        return ModelError(Phrase("model.reply_filtered", host=host, reason=reason), "passing")
    if reason:
        return ModelError(Phrase("model.broke_off", host=host, reason=reason[:80]), "passing")
    return ModelError(Phrase("model.no_finish_reason", host=host), "passing")


def _with_distinct_ids(calls: Iterable[Call]) -> tuple[Call, ...]:
    by_id: dict[str, Call] = {}
    for call in calls:
        call_id = call.id if call.id and call.id not in by_id else new_call_id()
        by_id[call_id] = replace(call, id=call_id)
    return tuple(by_id.values())
