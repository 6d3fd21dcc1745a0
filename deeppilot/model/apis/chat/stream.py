"""Decodes a streamed reply. The SDK's typed stream is far slower, and hides errors sent under status 200."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from deeppilot.core.ports import Stream
from deeppilot.core.values import Call, Json, Usage

_OPEN, _CLOSE = "<think>", "</think>"
_LINGER = 0.25
_BATCH_SECONDS = 0.025
_UNBATCHED_SECONDS = 0.25
_NO_WAIT = 0.001


async def in_batches(body: AsyncIterator[bytes], may_wait: Callable[[], bool]) -> AsyncIterator[bytes]:
    """Lets the pieces of a long, quick stream gather, since waking for each costs more than reading it."""
    began = asked = time.monotonic()
    async for piece in body:
        waited = time.monotonic() - asked
        yield piece
        # With no wait we are behind the server, and after a long one there is nothing to gather.
        if _NO_WAIT < waited < _BATCH_SECONDS / 2 and asked - began > _UNBATCHED_SECONDS and may_wait():
            await asyncio.sleep(_BATCH_SECONDS)
        asked = time.monotonic()


async def chunks(body: AsyncIterator[bytes]) -> AsyncGenerator[Any, None]:
    """The JSON of each server-sent event, or of the whole body where the server did not stream."""
    partial: list[bytes] = []
    plain: list[bytes] = []
    streamed = False
    pieces = _ending_in_newline(body)
    async for piece in pieces:
        # Split as bytes: a text splitter would also break at U+2028 inside a JSON string.
        *lines, rest = piece.split(b"\n")
        if lines:
            lines[0], partial = b"".join((*partial, lines[0])), []
        partial.append(rest)
        for line in lines:
            if line.startswith((b"data:", b"error:")):
                name, _, data = line.partition(b":")
                streamed = True
                if data.strip() == b"[DONE]":
                    await _drain(pieces)
                    return
                if data.strip():
                    chunk = json.loads(data.decode(errors="replace"))
                    yield chunk if name == b"data" else {"error": chunk}
            elif not streamed and line.strip() and not line.startswith(b":"):
                plain.append(line)
    if plain and not streamed:
        yield json.loads(b"\n".join(plain).decode(errors="replace"))


async def _ending_in_newline(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    async for piece in body:
        yield piece
    yield b"\n"


async def _drain(pieces: AsyncIterator[bytes]) -> None:
    """Reading to the end keeps the connection for the next step, but some relays never send the end."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER):
            async for _ in pieces:
                pass


def new_call_id() -> str:
    return f"call_{os.urandom(8).hex()}"


@dataclass
class _PartialCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)


class Assembler:
    """Puts one reply together from its chunks, and passes thought and text on as they come."""

    def __init__(self, stream: Stream) -> None:
        self.finish_reason = ""
        self.usage = Usage()
        self.billed: float | None = None
        self.extra: Json = {}
        self._stream = stream
        self._thoughts: list[str] = []
        self._texts: list[str] = []
        self._calls: list[_PartialCall] = []
        self._by_index: dict[int, _PartialCall] = {}
        # Servers with no reasoning parser leave the thought in the text, between tags.
        self._place = "start"
        self._undecided = ""

    def feed(self, chunk: Json) -> None:
        if usage := chunk.get("usage"):
            self.usage, self.billed = _usage(usage), usage.get("cost")
        for choice in (chunk.get("choices") or ())[:1]:
            delta = choice.get("delta") or choice.get("message") or {}
            if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                self._thought(thought)
            if text := delta.get("content"):
                self._content(text)
            for part in delta.get("tool_calls") or ():
                self._call(part)
            if details := delta.get("reasoning_details"):
                self.extra.setdefault("reasoning_details", []).extend(details)
            self.finish_reason = choice.get("finish_reason") or self.finish_reason

    def is_talking(self) -> bool:
        """Whether all that is arriving is for the user to read, so that a moment's delay holds up no work."""
        return not self._calls and not self.finish_reason

    def result(self) -> tuple[str, str, tuple[Call, ...]]:
        """The thought, the text and the calls."""
        thought = "".join(self._thoughts) + (self._undecided if self._place == "thought" else "")
        text = "".join(self._texts) + (self._undecided if self._place == "start" else "")
        before, closed, after = text.partition(_CLOSE)
        # Some templates open the tag themselves, so only its end arrives. One in a sentence or in code is text.
        mentioned = _OPEN in before or before.count("`") % 2 or before.endswith((" ", '"', "'"))
        if closed and not thought and not mentioned:
            thought, text = before.strip(), after.lstrip()
        calls: dict[str, Call] = {}
        for partial in self._calls:
            call_id = partial.id if partial.id and partial.id not in calls else new_call_id()
            calls[call_id] = Call(call_id, partial.name, "".join(partial.arguments), extra=partial.extra)
        return thought, text, tuple(calls.values())

    def _thought(self, text: str) -> None:
        if text:
            self._thoughts.append(text)
            self._stream.thought(text)

    def _content(self, text: str) -> None:
        text, self._undecided = self._undecided + text, ""
        if self._place == "start":
            if text.lstrip().startswith(_OPEN):
                self._place, text = "thought", text.lstrip().removeprefix(_OPEN)
            elif _OPEN.startswith(text.lstrip()) and len(text) < 64:
                self._undecided = text
                return
            else:
                self._place = "text"
        if self._place == "thought":
            thought, closed, text = text.partition(_CLOSE)
            if not closed:
                held = next((n for n in range(len(_CLOSE) - 1, 0, -1) if thought.endswith(_CLOSE[:n])), 0)
                thought, self._undecided = thought[: len(thought) - held], thought[len(thought) - held :]
            self._thought(thought)
            self._place = "after" if closed else "thought"
        if self._place == "after" and (text := text.lstrip()):
            self._place = "text"
        if text:
            self._texts.append(text)
            self._stream.text(text)

    def _call(self, part: Json) -> None:
        """Servers disagree on ids and indexes. A new id starts a call; else the index picks one; else the latest."""
        function, call_id, index = part.get("function") or {}, part.get("id") or "", part.get("index")
        name, arguments = function.get("name") or "", function.get("arguments")
        call = self._by_index.get(index) if index is not None else self._calls[-1] if self._calls else None
        if call and call_id and call.id and call_id != call.id:
            call = None if name else next((other for other in self._calls if other.id == call_id), None)
        elif call and name and call.name and not call_id and _is_whole("".join(call.arguments)):
            call = None
        if call is None:
            self._calls.append(call := _PartialCall())
        if index is not None:
            self._by_index[index] = call
        call.id, call.name = call.id or call_id, call.name or name
        if arguments:
            call.arguments.append(
                arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
            )
        if "extra_content" in part:
            call.extra["extra_content"] = part["extra_content"]


def _is_whole(arguments: str) -> bool:
    return arguments.strip() == "{}" or bool(Call("", "", arguments).parse_or_empty())


def _usage(usage: Json) -> Usage:
    cached = usage.get("prompt_cache_hit_tokens") or (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    figures = (usage.get("prompt_tokens"), cached, usage.get("completion_tokens"), reasoning)
    return Usage(*(int(figure or 0) for figure in figures))
