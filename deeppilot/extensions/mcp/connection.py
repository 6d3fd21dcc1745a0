"""One run of one server, over the official SDK."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
import mcp_types as types
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.message import SessionMessage

from deeppilot.core.ports import ToolError
from deeppilot.core.values import Attachment, Json, Observation, ToolSpec
from deeppilot.extensions.external import ExternalContext
from deeppilot.settings import network
from deeppilot.settings.schema import McpServer
from deeppilot.version import __version__
from deeppilot.workspace.process.capture import readable
from deeppilot.workspace.process.processes import tie

_MOST_PAGES = 1000
_MOST_IMAGES = 10
_LARGEST_EVENT = 64 << 20
_KEPT_ERRORS = 1000

# We report a server's faults ourselves. The SDK would print them, and log a traceback for each stray line.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("mcp.client.stdio").setLevel(logging.CRITICAL)


class ForgottenError(ToolError):
    """An HTTP server does not know our session, so the call did not run."""


class Connection:
    """The SDK's contexts must be entered and left by one task, so a task of its own holds them open."""

    def __init__(self, server: McpServer, external: ExternalContext, warn: Callable[[str], None]) -> None:
        """`warn` hears of each fault, in words that follow the server's name."""
        self.tools: list[ToolSpec] = []
        """As the server gives them."""
        self.fault = ""
        """Why it is out of use."""
        self._server, self._external, self._warn = server, external, warn
        self._client: Client | None = None
        self._settled = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._errors = _LastWords()
        self._refusal = ""
        self._noisy = False
        self._task = asyncio.create_task(self._hold_open())

    async def started(self) -> None:
        """Until it has listed its tools, or has a fault."""
        try:
            await asyncio.wait_for(self._settled.wait(), self._server.start_timeout)
        except TimeoutError:
            self._fail(f"did not start within {self._server.start_timeout:g} s, its start_timeout.")

    async def call(self, tool: str, arguments: Json) -> Observation:
        assert self._client
        self._refusal = ""
        try:
            async with asyncio.timeout(self._server.timeout):
                result = await self._client.call_tool(tool, arguments)
        except TimeoutError:
            limit = f"{self._server.timeout:g} s"
            raise ToolError(f"The server gave no result within {limit}. The call may have run.") from None
        except SessionNotFoundError:
            self._end("ended the session.")
            raise ForgottenError("The server ended the session, and the call did not run.") from None
        except ConnectionClosedError as error:
            self._fail(self._lost(error))
            raise ToolError(f"The server {self.fault}\nThe call may have run.") from None
        except Exception as error:
            return self._external.observation(f"{error}{self._refusal}", failed=True)
        return await asyncio.to_thread(_observation, result, self._external)

    async def close(self) -> None:
        self._end("is closed.")
        await asyncio.wait([self._task])

    async def _hold_open(self) -> None:
        about = types.Implementation(name="deeppilot", version=__version__)
        try:
            with self._scope:
                async with Client(self._transport(), client_info=about, validate_tool_results=False) as client:
                    self.tools = await _list_tools(client)
                    self._client = client
                    self._settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self._fail(self._lost(error))

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        """The SDK's, with the incoming messages passing through `_relay`."""
        inlet, outlet = anyio.create_memory_object_stream[SessionMessage | Exception]()
        with inlet, outlet:
            async with self._http() if self._server.url else self._stdio() as (incoming, outgoing):
                relay = asyncio.create_task(self._relay(incoming, inlet))
                try:
                    yield outlet, outgoing
                finally:
                    relay.cancel()

    async def _relay(self, incoming: Any, inlet: Any) -> None:
        """It notices stray lines, and a server that stops while no call is waiting."""
        with inlet, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for item in incoming:
                if isinstance(item, SessionMessage):
                    _mend_listing(item.message)
                    await inlet.send(item)
                elif not self._noisy:
                    self._noisy = True
                    self._warn("sends text that is not MCP, which is passed over.")
            if not self._server.url:
                await self._errors.finished()
                self._fail("stopped.")

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        server, root = self._server, self._external.workspace.root
        environment = self._external.environment() | server.env
        command = os.path.expanduser(server.command)
        if not shutil.which(root / command if os.sep in command else command, path=environment.get("PATH")):
            hint = " Put its arguments in `args`." if " " in command else ""
            raise ValueError(f"There is no program {command}, or it is not executable.{hint}")
        program, *arguments = tie([command, *server.args])
        parameters = StdioServerParameters(command=program, args=arguments, env=environment, cwd=root)
        outlet, inlet = os.pipe()
        with open(outlet, "rb") as reading, open(inlet, "w") as writing:
            pipe, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: self._errors, reading)
            try:
                async with stdio_client(parameters, writing) as streams:
                    writing.close()
                    yield streams
            finally:
                pipe.close()

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def note_status(response: httpx2.Response) -> None:
            # The SDK's error leaves the status out, and 401 is the usual cause.
            if response.request.method == "POST":
                self._refusal = f" (HTTP {response.status_code} {response.reason_phrase})" * response.is_error

        server = self._server
        async with network.http_client(server.url, max(server.timeout, server.start_timeout) + 5) as http:
            http.headers.update(server.headers)
            http.event_hooks["response"].append(note_status)
            async with streamable_http_client(
                server.url, http_client=http, max_sse_event_size=_LARGEST_EVENT, keep_open_on_network_error=True
            ) as streams:
                yield streams

    def _lost(self, error: Exception) -> str:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if not isinstance(error, ConnectionClosedError | httpx2.HTTPError):
            return f"failed: {str(error)[:500] or repr(error)}{self._refusal}"
        return f"is out of reach. {network.explain(error, self._server.url)}" if self._server.url else "stopped."

    def _fail(self, fault: str) -> None:
        if not self.fault:
            said = readable(self._errors.tail).strip()
            self._end(f"{fault} Its last words:\n{said}" if said else fault)
            self._warn(self.fault)

    def _end(self, fault: str) -> None:
        self.fault = self.fault or fault
        self._settled.set()
        self._scope.cancel()


class _LastWords(asyncio.Protocol):
    """The end of a server's standard error, which has to be read so that the server never waits on it."""

    def __init__(self) -> None:
        self.tail = b""
        self._closed = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.tail += data
        if len(self.tail) > _KEPT_ERRORS:
            cut = self.tail[-_KEPT_ERRORS:]
            self.tail = cut[cut.find(b"\n", 0, -1) + 1 :]

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()

    async def finished(self) -> None:
        with suppress(TimeoutError):  # A child of the server may hold the pipe open.
            await asyncio.wait_for(self._closed.wait(), 0.5)


def _mend_listing(message: object) -> None:
    """The SDK refuses a whole list for one tool whose schema does not say that it is an object."""
    tools = message.result.get("tools") if isinstance(message, types.JSONRPCResponse) else None
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict):
            schema = tool.get("inputSchema")
            kept = {k: v for k, v in schema.items() if v is not None} if isinstance(schema, dict) else {}
            tool["inputSchema"] = kept | {"type": "object"}
            tool.pop("outputSchema", None)


async def _list_tools(client: Client) -> list[ToolSpec]:
    if client.server_capabilities.tools is None:
        return []
    tools: list[ToolSpec] = []
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += [ToolSpec(tool.name, tool.description or tool.title or "", tool.input_schema) for tool in page.tools]
        if not page.next_cursor or page.next_cursor == cursor:
            return tools
        cursor = page.next_cursor
    raise ValueError(f"Its list of tools has more than {_MOST_PAGES:,} pages.")


def _observation(result: types.CallToolResult, external: ExternalContext) -> Observation:
    parts = [_part(block, external) for block in result.content]
    texts, images = [part.text for part in parts if part.text], [part for part in parts if part.image]
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    if images:
        texts.append(f"[Images attached: {min(len(images), _MOST_IMAGES)} of {len(images)}.]")
    return external.observation("\n".join(texts), failed=result.is_error, images=tuple(images[:_MOST_IMAGES]))


def _part(block: types.ContentBlock, external: ExternalContext) -> Attachment:
    match block:
        case types.TextContent():
            return Attachment("", block.text)
        case types.ImageContent() | types.AudioContent():
            return external.binary(block.mime_type, block.data)
        case types.ResourceLink():
            return Attachment("", f"[{block.name}: {block.uri}] {block.description or ''}".strip())
    if isinstance(resource := block.resource, types.BlobResourceContents):
        return external.binary(resource.uri, resource.blob)
    return Attachment("", f"[{resource.uri}]\n{resource.text}")
