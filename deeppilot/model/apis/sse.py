"""Server-sent events as raw lines. The SDK's typed stream is far slower, and hides errors sent under status 200."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import suppress
from typing import Any

DONE = {"type": "[DONE]"}
"""Stands for the line that ends a Chat Completions stream."""

_LINGER = 0.25
_BATCH_SECONDS = 0.025
_UNBATCHED_SECONDS = 0.25
_NO_WAIT = 0.001
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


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


async def chunks(body: AsyncIterator[bytes], is_over: Callable[[], bool]) -> AsyncGenerator[Any, None]:
    """The JSON of each event until `is_over`, or of the whole body where the server did not stream."""
    partial: list[bytes] = []
    plain: list[bytes] = []
    streamed = False
    pieces = _ending_in_newline(body)
    async for piece in pieces:
        # Split as bytes: a text splitter would also break at U+2028 inside a JSON string.
        *lines, rest = piece.split(b"\n")
        if lines:
            lines[0], partial = b"".join((*partial, lines[0])).removeprefix(_BYTE_ORDER_MARK), []
        partial.append(rest)
        for line in lines:
            if line.startswith((b"data:", b"error:")):
                name, _, data = line.partition(b":")
                streamed, data = True, data.strip()
                if data in (b"", b"null"):
                    continue
                chunk = DONE if data == b"[DONE]" else json.loads(data.decode(errors="replace"))
                yield chunk if name == b"data" else {"error": chunk}
                if chunk is DONE or is_over():
                    await _drain(pieces)
                    return
            elif not streamed and line.strip() and not line.startswith((b":", b"event:", b"id:", b"retry:")):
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
