"""One request and its stream: the line to a server, and plain words for each way in which it fails."""

from __future__ import annotations

import asyncio
import importlib
from contextlib import aclosing
from typing import TYPE_CHECKING

import httpx2

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ModelError
from deeppilot.model.apis.reader import Reader
from deeppilot.model.apis.sse import chunks, in_batches
from deeppilot.model.chosen_server import Server
from deeppilot.model.errors import Refusal
from deeppilot.model.text.protocol import Listener
from deeppilot.settings.network import explain, http_client

if TYPE_CHECKING:
    from deeppilot.model.transport import Transport


class Exchange:
    def __init__(self, server: Server, silence: float) -> None:
        self._server = server
        self._silence = silence
        self._transport: Transport | None = None
        self.has_answered = False
        try:
            self.http = http_client(server.base_url, silence)
        except ValueError as error:
            raise ModelError(str(error)) from None

    async def load(self) -> Transport:
        """The SDK takes a second to import, which must not hold up the screen."""
        if self._transport is None:
            module = await asyncio.to_thread(importlib.import_module, "deeppilot.model.transport")
            self._transport = module.Transport(self._server, self.http)
        return self._transport

    async def run(self, body: bytes, reader: Reader, listener: Listener | None) -> Refusal | None:
        """Feeds the reply to `reader`. ModelError where the server has not said what is wrong."""
        try:
            response = await (await self.load()).post(body)
            self.has_answered = True
            if isinstance(response, Refusal):
                return response
            async with aclosing(response):
                if refusal := await _read(response, reader, listener):
                    return refusal
        except httpx2.HTTPError as error:
            if not reader.finish_reason:
                raise self._connection_failure(error) from None
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
            if str(getattr(error, "doc", "")).lstrip().startswith("<"):
                raise ModelError(Phrase("model.web_page", address=self._server.base_url)) from None
            raise ModelError(Phrase("model.unreadable", host=self._server.host), "passing") from None
        # A fast local server can answer without the loop ever pausing, which would starve the screen.
        await asyncio.sleep(0)
        return None

    def _connection_failure(self, error: httpx2.HTTPError) -> ModelError:
        server = self._server
        if isinstance(error, httpx2.ReadTimeout):
            return ModelError(Phrase("model.silent", host=server.host, seconds=self._silence), "passing")
        if not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return ModelError(Phrase("model.connection_lost", host=server.host), "passing")
        # A server that has answered before is probably restarting. One that never has is probably misnamed.
        cause = explain(error, server.base_url)
        if self.has_answered:
            return ModelError(cause, "passing")
        return ModelError(Phrase("model.unreachable", cause=cause, address=server.base_url))


async def _read(response: httpx2.Response, reader: Reader, listener: Listener | None) -> Refusal | None:
    # Under the text protocol, any text may be a call.
    pieces = response.aiter_bytes() if listener else in_batches(response.aiter_bytes(), reader.is_talking)
    async with aclosing(chunks(pieces, reader.is_over)) as received:
        async for chunk in received:
            if error := reader.error_in(chunk) if isinstance(chunk, dict) else [chunk]:
                return Refusal(200, error)
            reader.feed(chunk)
            if listener and listener.overran:
                break
    return None
