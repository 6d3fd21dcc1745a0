"""The ways to reach a server: a program's standard streams, streamable HTTP, and the older SSE."""

from __future__ import annotations

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from deeppilot.core.phrases import Phrase
from deeppilot.extensions.external import ExternalContext
from deeppilot.extensions.mcp.oauth import Browser, authorization
from deeppilot.extensions.mcp.tokens import StoredLogin
from deeppilot.settings import network
from deeppilot.settings.schema import McpServer
from deeppilot.workspace.process.capture import readable
from deeppilot.workspace.process.processes import tie

_LARGEST_EVENT = 64 << 20
_KEPT_ERRORS = 1000
_LONGEST_CONNECT = 20.0


class Program(asyncio.Protocol):
    """It also keeps the end of the standard error, which has to be read so that the server never waits on it."""

    def __init__(self, server: McpServer, external: ExternalContext) -> None:
        self._server, self._external = server, external
        self._errors = b""
        self._errors_ended = asyncio.Event()

    @property
    def last_words(self) -> str:
        return readable(self._errors).strip()

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        server = self._server
        folder = self._external.workspace.root / os.path.expanduser(server.cwd)
        if not folder.is_dir():
            raise ValueError(Phrase("mcp.no_cwd", folder=folder))
        environment = self._external.environment() | server.env
        command = os.path.expanduser(server.command)
        if not shutil.which(folder / command if os.sep in command else command, path=environment.get("PATH")):
            code = "mcp.no_program_with_spaces" if " " in command else "mcp.no_program"
            raise ValueError(Phrase(code, command=command))
        program, *arguments = tie([command, *server.args])
        parameters = StdioServerParameters(command=program, args=arguments, env=environment, cwd=folder)
        outlet, inlet = os.pipe()
        with open(outlet, "rb") as reading, open(inlet, "w") as writing:
            pipe, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: self, reading)
            try:
                async with stdio_client(parameters, writing) as streams:
                    writing.close()
                    yield streams
            finally:
                pipe.close()

    async def wait_for_last_words(self) -> None:
        with suppress(TimeoutError):  # A child of the server may hold the pipe open.
            await asyncio.wait_for(self._errors_ended.wait(), 0.5)

    def data_received(self, data: bytes) -> None:
        self._errors += data
        if len(self._errors) > _KEPT_ERRORS:
            cut = self._errors[-_KEPT_ERRORS:]
            self._errors = cut[cut.find(b"\n", 0, -1) + 1 :]

    def connection_lost(self, exc: Exception | None) -> None:
        self._errors_ended.set()


class Web(httpx2.AsyncBaseTransport):
    """Sends each request by the proxy and certificates of its own host, since a sign-in involves several."""

    def __init__(self, server: McpServer, login: StoredLogin, browser: Browser | None) -> None:
        self.uses_sse = server.transport == "sse"
        self.can_sign_in = browser is not None or server.oauth.grant == "client_credentials"
        self.refusal: httpx2.Response | None = None
        """The reply to the latest message, if it was an error. The SDK's own error leaves the status out."""
        self._server, self._login, self._browser = server, login, browser
        self._clients: dict[tuple[str, bytes], httpx2.AsyncClient] = {}
        # A server may ask for a sign-in only at a call, so a sign-in starts from how it last asked.
        self._old_challenge = login.read().get("challenge") if browser else None

    @property
    def challenge(self) -> str | None:
        """How the server asked for a sign-in, if it did."""
        if self.refusal is None or any(name.lower() == "authorization" for name in self._server.headers):
            return None
        header = self.refusal.headers.get("WWW-Authenticate", "")
        status = self.refusal.status_code
        return header if status == 401 or (status == 403 and "insufficient_scope" in header) else None

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        server = self._server
        http = httpx2.AsyncClient(
            transport=self,
            headers=server.headers,
            auth=authorization(server, self._login, self._browser),
            # A stream may be silent for long, as while the user thinks. Each of our requests has its own time limit.
            timeout=httpx2.Timeout(None, connect=_LONGEST_CONNECT),
            trust_env=False,
        )
        if self.uses_sse:
            async with sse_client(
                server.url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=_LARGEST_EVENT
            ) as streams:
                yield streams
            return
        async with (
            http,
            streamable_http_client(
                server.url, http_client=http, max_sse_event_size=_LARGEST_EVENT, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if self._old_challenge is not None:
            challenge, self._old_challenge = self._old_challenge, None
            return httpx2.Response(401, headers={"WWW-Authenticate": str(challenge)})
        origin = (request.url.scheme, request.url.netloc)
        if origin not in self._clients:
            self._clients[origin] = network.http_client(str(request.url), _LONGEST_CONNECT)
        response = await self._clients[origin].send(request, stream=True)
        if self._is_message(request):
            self.refusal = response if response.is_error else None
        return response

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()

    def _is_message(self, request: httpx2.Request) -> bool:
        """And no part of a sign-in, nor the optional stream of streamable HTTP."""
        if request.url == httpx2.URL(self._server.url):
            return request.method == ("GET" if self.uses_sse else "POST")
        return self.uses_sse and request.method == "POST" and b'"jsonrpc"' in request.content
