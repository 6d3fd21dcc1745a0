"""The model, reached through the openai SDK."""

from __future__ import annotations

import asyncio
import os
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import httpx2
import openai

from deeppilot.core.conversation import estimate_tokens
from deeppilot.core.events import Reply
from deeppilot.core.ports import ModelError, Request, Stream
from deeppilot.core.values import Json, Usage
from deeppilot.model.apis.chat.remedies import amended
from deeppilot.model.apis.chat.replies import whole_reply
from deeppilot.model.apis.chat.request_body import Wire
from deeppilot.model.apis.chat.stream import Assembler, chunks, in_batches
from deeppilot.model.catalog import cost_of, known
from deeppilot.model.discovery import Discovery, discover
from deeppilot.model.errors import RefusalError, refusal
from deeppilot.model.server import Server
from deeppilot.model.text.protocol import Listener
from deeppilot.settings.network import explain, http_client
from deeppilot.settings.schema import Settings

_ASSUMED_WINDOW = 131_072
_SMALLEST_OUTPUT = 256
_USEFUL_OUTPUT = 0.2
"""With less than this share of the window left for the reply, it is time to compact."""
_LOCAL_SILENCE = 86_400


class Client:
    def __init__(self, server: Server, settings: Settings) -> None:
        self.server = server
        self.found = Discovery()
        self.dialect = server.dialect
        self._settings = settings
        self._has_learned = False
        self._has_answered = False
        self._stated_window: int | None = None
        self._wires: list[Wire] = []
        # On a CPU a long prompt takes many silent minutes, and if our own server dies the connection tells.
        self._silence = _LOCAL_SILENCE if settings.local else settings.silence_timeout
        try:
            self._http = http_client(server.base_url, self._silence)
        except ValueError as error:
            raise ModelError(str(error)) from None
        self._headers = _headers(server.key)
        self._sdk = openai.AsyncOpenAI(
            api_key=server.key or "none",
            base_url=server.base_url,
            http_client=self._http,
            max_retries=0,
            timeout=self._http.timeout,
        )

    @property
    def window(self) -> int:
        return self.known_window or self.dialect.window or _ASSUMED_WINDOW

    @property
    def known_window(self) -> int | None:
        server = self.server
        chosen = self._settings.context_window or server.profile.context_window
        window = chosen or self.found.window or known(server.model).window
        return min(filter(None, (window, self._stated_window)), default=None)

    @property
    def takes_images(self) -> bool:
        said = (self.server.profile.images, self.found.images, known(self.server.model).images)
        return next((answer for answer in said if answer is not None), False)

    async def learn(self) -> None:
        """Asks the server about the model, until it has told all that it will."""
        if self._has_learned:
            return
        server = self.server
        self.found = found = await discover(self._http, server)
        if not server.model:
            if not found.models:
                raise found.failure or ModelError(
                    f"No model is listed at {server.base_url}. Load one, or give --model."
                )
            self.server = replace(server, model=found.model)
        if found.dialect and self.dialect.name == "generic":
            self.dialect = found.dialect
        self._has_learned = self._has_answered or not found.incomplete

    async def reply(self, request: Request, stream: Stream) -> Reply:
        """A refusal that shows how to do better is acted on at once. Each way is taken only once, so this ends."""
        while True:
            fields = self._fields(request)
            try:
                return await self._reply(request, fields, stream)
            except RefusalError as error:
                if error.kind == "overflow":
                    self._stated_window = error.window or self._stated_window
                    request = replace(request, tokens=max(request.tokens, error.size))
                    # Perhaps only the reply's allowance was too large.
                    if (
                        not self.window * _USEFUL_OUTPUT
                        <= self._room(request)
                        < fields.get(self.dialect.output_field, 0)
                    ):
                        raise
                elif (better := amended(self.dialect, error.said, fields)) != self.dialect:
                    self.dialect = better
                else:
                    raise

    async def close(self) -> None:
        await self._http.aclose()

    async def _reply(self, request: Request, fields: Json, stream: Stream) -> Reply:
        prefix, server = request.prefix, self.server
        listener = Listener(stream, prefix.tools) if prefix.protocol == "text" and prefix.tools else None
        assembler = Assembler(listener or stream)
        body = self._wire(request).body(request.messages, fields | server.profile.extra_body)
        await self._exchange(body, assembler, listener)
        reply = whole_reply(assembler, listener, prefix.tools, server.host)
        usage = assembler.usage
        if not usage.input:
            said = reply.thought + reply.text + "".join(call.arguments for call in reply.calls)
            usage = Usage(request.tokens, 0, estimate_tokens(said))
        cost = cost_of(usage, server.prices, datetime.now(UTC))
        if isinstance(assembler.billed, int | float):
            cost["USD"] = assembler.billed
        return replace(reply, usage=usage, cost=cost, model=server.model, extra=assembler.extra)

    def _fields(self, request: Request) -> Json:
        dialect, chosen = self.dialect, self._settings.max_output_tokens
        fields: Json = {"model": self.server.model, "stream": True, "stream_options": {"include_usage": True}}
        fields |= dialect.efforts.get(request.prefix.effort, {})
        if self.known_window or chosen:
            limit = min(filter(None, (chosen or dialect.output_limit, self.found.output_limit)))
            fields[dialect.output_field] = min(limit, max(self._room(request), _SMALLEST_OUTPUT))
        return {name: value for name, value in fields.items() if name not in dialect.refused} | dialect.needed

    def _room(self, request: Request) -> int:
        """Servers count the reply's allowance against the window, and our count of the request is an estimate."""
        return self.window - int(request.tokens * 1.05) - 64

    def _wire(self, request: Request) -> Wire:
        # Subagents have prefixes of their own, so a few encoders are kept.
        kept = (wire for wire in self._wires if wire.prefix is request.prefix and wire.dialect is self.dialect)
        wire = next(kept, None) or Wire(request.prefix, self.server.model, self.dialect, self.takes_images)
        self._wires = [wire, *(other for other in self._wires if other is not wire)][:8]
        return wire

    async def _exchange(self, body: bytes, assembler: Assembler, listener: Listener | None) -> None:
        server, models = self.server, self.found.models
        try:
            response = await self._sdk.post(
                "/chat/completions",
                cast_to=httpx2.Response,
                content=body,
                stream=True,
                options={"headers": self._headers},
            )
            self._has_answered = True
            # Under the text protocol, any text may be a call.
            pieces = response.aiter_bytes() if listener else in_batches(response.aiter_bytes(), assembler.is_talking)
            async with aclosing(response), aclosing(chunks(pieces)) as received:
                async for chunk in received:
                    if not isinstance(chunk, dict) or chunk.get("error") or chunk.get("object") == "error":
                        raise refusal(server, 200, chunk, {}, models)
                    assembler.feed(chunk)
                    if listener and listener.overran:
                        break
        except openai.APIStatusError as error:
            self._has_answered = True
            raise refusal(server, error.status_code, error.body, error.response.headers, models) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            if not assembler.finish_reason:
                raise self._connection_failure(error) from None
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            if str(getattr(error, "doc", "")).lstrip().startswith("<"):
                raise ModelError(f"{server.base_url} is a web page. Check the base URL: it may need /v1.") from None
            raise ModelError(f"{server.host} sent something that is not a chat completion.", "passing") from None
        # A fast local server can answer without the loop ever pausing, which would starve the screen.
        await asyncio.sleep(0)

    def _connection_failure(self, error: Exception) -> ModelError:
        server, cause = self.server, error.__cause__ if isinstance(error, openai.APIError) else error
        if isinstance(cause, httpx2.ReadTimeout):
            return ModelError(f"{server.host} was silent for {self._silence:g} s.", "passing")
        if not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return ModelError(f"The connection to {server.host} was lost.", "passing")
        # A server that has answered before is probably restarting. One that never has is probably misnamed.
        if self._has_answered:
            return ModelError(explain(cause, server.base_url), "passing")
        return ModelError(f"{explain(cause, server.base_url)} The base URL is {server.base_url}.")


def _headers(key: str) -> dict[str, Any]:
    """The SDK would add those of the user's OpenAI account from the environment, whatever the server."""
    custom = (line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
    omitted = {"OpenAI-Organization", "OpenAI-Project", *custom}
    headers: dict[str, Any] = {name: openai.omit for name in omitted if name.lower() not in ("", "authorization")}
    return headers | {"Authorization": f"Bearer {key}" if key else openai.omit}
