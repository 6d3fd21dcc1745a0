"""Decides what a stream amounted to: an answer, calls, a reply that was cut, or a failure worth another try."""

from __future__ import annotations

from collections.abc import Sequence

from deeppilot.core.events import Reply
from deeppilot.core.ports import ModelError
from deeppilot.core.values import ToolSpec
from deeppilot.model.apis.chat.stream import Assembler
from deeppilot.model.text import protocol
from deeppilot.model.text.leaked_markup import recover_calls

_BROKEN_OFF = ("", "insufficient_system_resource", "aborted", "abort", "error")


def whole_reply(
    assembler: Assembler, listener: protocol.Listener | None, tools: Sequence[ToolSpec], host: str
) -> Reply:
    """`listener` is there under the text protocol. ModelError when nothing of the stream can be used."""
    reason = "stop" if listener and listener.overran else assembler.finish_reason
    if reason in _BROKEN_OFF:
        raise ModelError(f"{host} broke off the reply ({reason or 'no finish reason'}).", "passing")
    if reason == "content_filter":
        raise ModelError(f"The content filter at {host} stopped the reply. Rephrase, or go back with /rewind.")
    thought, text, calls = assembler.result()
    cut, written = reason == "length", ""

    reading = protocol.read(text, tools) if listener and not calls else None
    # Markup inside a written action is that action's content.
    if tools and not calls and not (reading and reading.calls):
        leak = recover_calls(text, tools)
        if leak.broken and not cut:
            raise ModelError("The model broke off a tool call that it wrote as text.", "passing")
        if leak.broken or leak.calls:
            text, calls, reading = leak.text, leak.calls, None
    if reading:
        thought = "\n".join(filter(None, (thought, reading.thought)))
        text, calls, written = reading.answer, reading.calls, reading.written
        # A thought that leads to nothing is unfinished, wherever the server stopped.
        cut = cut or bool(written.strip() and not (calls or text))

    if cut:
        return Reply(0, thought, text, finish="cut", written=written)
    if not (calls or text.strip()):
        raise ModelError(f"{host} sent an empty reply.", "passing")
    return Reply(0, thought, text, calls, written=written)
