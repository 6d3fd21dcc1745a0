"""The model, reached through the openai SDK."""

from __future__ import annotations

import asyncio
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
from deeppilot.model import text_protocol
from deeppilot.model.catalog import cost_of, known
from deeppilot.model.discovery import Discovery, discover
from deeppilot.model.errors import refusal, stated_window
from deeppilot.model.leaks import recover_calls
from deeppilot.model.server import Server
from deeppilot.model.stream import Assembler, chunks
from deeppilot.model.wire import Wire
from deeppilot.settings.network import explain, http_client
from deeppilot.settings.schema import Settings

_ASSUMED_WINDOW = 131_072
_CUT_SHORT = ("insufficient_system_resource", "aborted", "error")
_SMALLEST_OUTPUT = 256


class Client:
    def __init__(self, server: Server, settings: Settings) -> None:
        self.server = server
        self.found = Discovery(server.dialect)
        self._settings = settings
        self._probes = 0
        self._has_answered = False
        self._stated_window: int | None = None
        self._learned: Json = {}
        self._wires: list[Wire] = []
        try:
            self._http = http_client(server.base_url, settings.silence_timeout)
        except ValueError as error:
            raise ModelError(str(error)) from None
        # The SDK would add the OpenAI account's headers from the environment, whatever the server.
        self._headers: dict[str, Any] = {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
        self._headers["Authorization"] = f"Bearer {server.key}" if server.key else openai.omit
        self._sdk = openai.AsyncOpenAI(
            api_key=server.key or "none",
            base_url=server.base_url,
            http_client=self._http,
            max_retries=0,
            timeout=httpx2.Timeout(settings.silence_timeout, connect=min(15, settings.silence_timeout)),
        )

    @property
    def window(self) -> int:
        return self._known_window or self.found.dialect.window or _ASSUMED_WINDOW

    @property
    def takes_images(self) -> bool:
        said = (self.server.profile.images, self.found.images, known(self.server.model).images)
        return next((answer for answer in said if answer is not None), False)

    @property
    def _known_window(self) -> int | None:
        server = self.server
        chosen = self._settings.context_window or server.profile.context_window
        window = chosen or self.found.window or known(server.model).window
        return min(filter(None, (window, self._stated_window)), default=None)

    async def learn(self) -> None:
        """Asks the server about the model: once, or twice where it cannot tell before the model is loaded."""
        server = self.server
        loads_late = server.dialect.probe in ("ps", "instances") and not self.found.window
        if self._probes < (2 if loads_late else 1) or not server.model:
            self.found = await discover(self._http, server.base_url, server.key, server.dialect, server.model)
            self._probes += 1
        if not server.model:
            if not self.found.models:
                raise ModelError(f"No model is listed at {server.base_url}. Start the server, and load one.")
            self.server = replace(server, model=self.found.models[0])

    async def reply(self, request: Request, stream: Stream) -> Reply:
        try:
            return await self._reply(request, stream)
        except ModelError as error:
            needed = self.found.dialect.with_tools
            if needed and not self._learned and all(name in str(error) for name in needed):
                self._learned = needed
                return await self._reply(request, stream)
            if error.kind == "overflow":
                self._stated_window = stated_window(error) or self._stated_window
            raise

    async def close(self) -> None:
        await self._http.aclose()

    async def _reply(self, request: Request, stream: Stream) -> Reply:
        prefix = request.prefix
        listener = text_protocol.Listener(stream, prefix.tools) if prefix.protocol == "text" else None
        assembler = Assembler(listener or stream)
        await self._exchange(self._body(request), assembler, listener)

        host, reason = self.server.host, assembler.finish_reason
        if not (reason or (listener and listener.overran)) or reason in _CUT_SHORT:
            raise ModelError(f"{host} broke off the reply ({reason or 'no finish reason'}).", "passing")
        if reason == "content_filter":
            raise ModelError(f"The content filter at {host} stopped the reply. Rephrase, or go back with /rewind.")
        thought, text, calls = assembler.result()
        usage = assembler.usage or Usage(
            request.tokens, 0, estimate_tokens(thought + text + "".join(call.arguments for call in calls))
        )
        cut, written = reason == "length", ""
        if prefix.tools and not calls and not cut and not (listener and listener.overran):
            if (recovered := recover_calls(text)) is None:
                raise ModelError("The model broke off a tool call that it wrote as text.", "passing")
            text, calls = recovered
        if listener and not calls:
            reading = text_protocol.read(text, prefix.tools)
            thought = "\n".join(filter(None, (thought, reading.thought)))
            text, calls, written = reading.answer, reading.calls, reading.written
            cut = cut and not reading.overran if calls or text else bool(written.strip())
        if not (cut or calls or text.strip()):
            raise ModelError(f"{host} sent an empty reply.", "passing")
        cost = cost_of(usage, self.server.prices, datetime.now(UTC))
        if isinstance(assembler.billed, int | float):
            cost["USD"] = assembler.billed
        return Reply(
            0,
            thought,
            text,
            () if cut else calls,
            "cut" if cut else "done",
            usage,
            cost,
            model=prefix.model,
            written=written,
            extra=assembler.extra,
        )

    def _body(self, request: Request) -> bytes:
        prefix, dialect = request.prefix, self.found.dialect
        fields: Json = {"model": prefix.model, "stream": True, "stream_options": {"include_usage": True}}
        fields |= dialect.efforts.get(prefix.effort, {}) | self._learned
        limit = self._settings.max_output_tokens or min(filter(None, (dialect.output_limit, self.found.output_limit)))
        if self._known_window or self._settings.max_output_tokens:
            # Servers count the reply's allowance against the window, and our count of the request is an estimate.
            room = self.window - int(request.tokens * 1.05) - 64
            fields[dialect.output_field] = min(limit, max(room, _SMALLEST_OUTPUT))
        # Subagents have prefixes of their own, so a few encoders are kept.
        wire = next((wire for wire in self._wires if wire.prefix is prefix), None)
        wire = wire or Wire(prefix, dialect, self.takes_images)
        self._wires = [wire, *(other for other in self._wires if other is not wire)][:8]
        return wire.body(request.messages, fields | self.server.profile.extra_body)

    async def _exchange(self, body: bytes, assembler: Assembler, listener: text_protocol.Listener | None) -> None:
        server = self.server
        try:
            response = await self._sdk.post(
                "/chat/completions",
                cast_to=httpx2.Response,
                content=body,
                stream=True,
                options={"headers": self._headers},
            )
            self._has_answered = True
            async with aclosing(response), aclosing(chunks(response.aiter_bytes())) as received:
                async for chunk in received:
                    if not isinstance(chunk, dict) or chunk.get("error"):
                        raise refusal(server, 200, chunk)
                    assembler.feed(chunk)
                    if listener and listener.overran:
                        break
        except openai.APIStatusError as error:
            self._has_answered = True
            retry_after = error.response.headers.get("retry-after", "")
            raise refusal(server, error.status_code, error.body, retry_after) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            if not assembler.finish_reason:
                raise self._connection_failure(error) from None
        except (ValueError, TypeError, AttributeError, RecursionError):
            message = f"{server.base_url} sent something that is not a chat completion. Check the base URL."
            raise ModelError(message, "passing") from None
        # A fast local server can answer without the loop ever pausing, which would starve the screen.
        await asyncio.sleep(0)

    def _connection_failure(self, error: Exception) -> ModelError:
        server, cause = self.server, error.__cause__ if isinstance(error, openai.APIError) else error
        if isinstance(cause, httpx2.ReadTimeout):
            return ModelError(f"{server.host} was silent for {self._settings.silence_timeout:g} s.", "passing")
        if not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return ModelError(f"The connection to {server.host} was lost.", "passing")
        message = f"{explain(cause, server.base_url)} Check that the server is up and the base URL is right."
        # A server that has answered before is probably restarting. One that never has is probably misnamed.
        return ModelError(message, "passing" if self._has_answered else "fatal")
