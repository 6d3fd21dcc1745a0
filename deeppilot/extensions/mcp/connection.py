"""One run of one server, over the official SDK."""

from __future__ import annotations

import asyncio
import logging
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import anyio
import anyio.abc
import httpx2
import mcp_types as types
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPDeprecationWarning, MCPError, SessionNotFoundError
from mcp.shared.message import SessionMessage
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ToolError
from deeppilot.core.values import Attachment, Json, Observation
from deeppilot.extensions.external import ExternalContext
from deeppilot.extensions.mcp import listings, results
from deeppilot.extensions.mcp.elicitation import Ask, elicit
from deeppilot.extensions.mcp.oauth import Browser
from deeppilot.extensions.mcp.offers import NotRunError, Offers
from deeppilot.extensions.mcp.tokens import StoredLogin
from deeppilot.extensions.mcp.transports import Program, Web
from deeppilot.settings import network
from deeppilot.settings.schema import McpServer
from deeppilot.version import __version__

T = TypeVar("T")

# A server that answers a POST with one of these may know only the older SSE transport.
_MAY_WANT_SSE = (400, 404, 405)

# We report a server's faults ourselves. The SDK would print them, and log a traceback for each stray line.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("mcp.client.stdio").setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", category=MCPDeprecationWarning)


@dataclass
class _Request:
    """One of ours that is under way, during which the server may ask the user something."""

    ask: Ask | None
    limit: asyncio.Timeout
    questions: list[asyncio.Task[types.ElicitResult]] = field(default_factory=list)


class Connection:
    """The SDK's contexts must be entered and left by one task, so a task of its own holds them open."""

    def __init__(
        self,
        name: str,
        server: McpServer,
        external: ExternalContext,
        login: StoredLogin,
        warn: Callable[[str], None],
        browser: Browser | None = None,
    ) -> None:
        """`warn` hears of each fault, in words that follow the server's name."""
        self.offers = Offers()
        self.fault = ""
        """Why it is out of use."""
        self.needs_login = False
        self._name, self._server, self._external, self._login, self._warn = name, server, external, login, warn
        self._transport = Web(server, login, browser) if server.url else Program(server, external)
        self._client: Client | None = None
        self._request: _Request | None = None
        self._settled = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._lists_changed = False
        self._noisy = False
        self._task = asyncio.create_task(self._hold_open())

    async def started(self) -> None:
        """Until it has listed what it offers, or has a fault."""
        try:
            await asyncio.wait_for(self._settled.wait(), self._server.start_timeout)
        except TimeoutError:
            self._fail(Phrase("mcp.slow_start", seconds=self._server.start_timeout))

    async def refresh(self) -> None:
        """Lists again, if the server has said that its lists changed."""
        if self._lists_changed and self._client and not self.fault:
            self._lists_changed = False
            try:
                async with asyncio.timeout(self._server.start_timeout):
                    self.offers = await listings.list_offers(self._client, self._warn)
            except Exception as error:
                self._warn(Phrase("mcp.cannot_list", what="tools", cause=str(error)[:500] or repr(error)))

    async def call(self, tool: str, arguments: Json, ask: Ask) -> Observation:
        result = await self._send(lambda client: client.call_tool(tool, arguments), ask)
        return await asyncio.to_thread(results.from_call, result, self._external)

    async def read_resource(self, uri: str, ask: Ask | None) -> Observation:
        """Without a `uri`, the list of them."""
        if not uri:
            return self._external.observation(await self._send(listings.list_resources, ask))
        result = await self._send(lambda client: client.read_resource(uri), ask)
        parts = [results.from_contents(contents, self._external) for contents in result.contents]
        return results.observation(parts, self._external)

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> list[tuple[str, Attachment]]:
        """Each part with the role of its message."""
        result = await self._send(lambda client: client.get_prompt(name, arguments), None)
        return [(message.role, results.from_block(message.content, self._external)) for message in result.messages]

    async def close(self) -> None:
        self._end(Phrase("mcp.closed"))
        await asyncio.wait([self._task])

    async def _send(self, request: Callable[[Client], Awaitable[T]], ask: Ask | None) -> T:
        """ToolError for any failure."""
        assert self._client
        current = _Request(ask, asyncio.timeout(self._server.timeout))
        self._request = current
        try:
            async with current.limit:
                return await request(self._client)
        except TimeoutError:
            limit = f"{self._server.timeout:g} s"
            raise ToolError(f"The server gave no result within {limit}. The call may have run.") from None
        except SessionNotFoundError:
            self._end(Phrase("mcp.forgot"))
            raise NotRunError("The server ended the session, and the call did not run.") from None
        except Exception as error:
            raise self._failure(error) from None
        finally:
            self._request = None
            for question in current.questions:
                question.cancel()

    def _failure(self, error: Exception) -> ToolError:
        wants_login = isinstance(self._transport, Web) and self._transport.challenge is not None
        if wants_login or isinstance(error, ConnectionClosedError):
            self._fail(self._explain(error))
            if self.needs_login:
                return NotRunError(f"The server {self.fault}\nOnly the user can do that. The call did not run.")
            return ToolError(f"The server {self.fault}\nThe call may have run.")
        status = self._refused_with()
        text = self._external.observation(f"{error} (HTTP {status})" if status else str(error)).text
        return ToolError(text)

    async def _hold_open(self) -> None:
        try:
            with self._scope:
                await self._open_either_way()
        except Exception as error:
            self._fail(self._explain(error))

    async def _open_either_way(self) -> None:
        try:
            await self._open()
        except Exception as error:
            web = self._transport
            if self._client or not isinstance(web, Web) or web.uses_sse:
                raise
            if (refusal := web.refusal) is None or refusal.status_code not in _MAY_WANT_SSE:
                raise
            web.uses_sse = True
            try:
                await self._open()
            except Exception:
                if self._client or web.challenge is not None:
                    raise
                web.refusal = refusal
                raise error from None

    async def _open(self) -> None:
        client = Client(
            self._streams(),
            client_info=types.Implementation(name="deeppilot", version=__version__),
            mode="legacy" if isinstance(self._transport, Web) and self._transport.uses_sse else "auto",
            list_roots_callback=self._roots,
            elicitation_callback=self._elicit,
            validate_tool_results=False,
            cache=None,
        )
        async with client:
            self.offers = await listings.list_offers(client, self._warn)
            self._client = client
            async with anyio.create_task_group() as tasks:
                await tasks.start(_subscribe_to_changes, client)
                self._settled.set()
                await anyio.sleep_forever()

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        """The SDK's, with the incoming messages passing through `_relay`."""
        inlet, outlet = anyio.create_memory_object_stream[SessionMessage | Exception]()
        with inlet, outlet:
            async with self._transport.streams() as (incoming, outgoing):
                relay = asyncio.create_task(self._relay(incoming, inlet))
                try:
                    yield outlet, outgoing
                finally:
                    relay.cancel()

    async def _relay(self, incoming: Any, inlet: Any) -> None:
        """It notices changed lists, stray lines, and a server that stops while no call is waiting."""
        with inlet, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for item in incoming:
                if isinstance(item, SessionMessage):
                    listings.mend_tool_list(item.message)
                    self._lists_changed |= getattr(item.message, "method", "").endswith("/list_changed")
                    await inlet.send(item)
                elif not self._noisy and not isinstance(item, httpx2.HTTPError):
                    self._noisy = True
                    self._warn(Phrase("mcp.noisy"))
            if isinstance(self._transport, Program):
                await self._transport.wait_for_last_words()
            if isinstance(self._transport, Program) or self._transport.uses_sse:
                self._fail(Phrase("mcp.stopped"))

    async def _roots(self, context: object) -> types.ListRootsResult:
        workspace = self._external.workspace
        roots = [{"uri": folder.as_uri(), "name": folder.name} for folder in (workspace.root, *workspace.added)]
        return types.ListRootsResult.model_validate({"roots": roots})

    async def _elicit(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        request = self._request
        if request is None or request.ask is None:
            return types.ElicitResult(action="cancel")
        request.limit.reschedule(None)  # The user's time is not the server's.
        question = asyncio.create_task(elicit(self._name, params, request.ask))
        request.questions.append(question)
        try:
            await asyncio.wait([question])
        finally:
            question.cancel()
            if self._request is request:
                request.limit.reschedule(asyncio.get_running_loop().time() + self._server.timeout)
        return types.ElicitResult(action="cancel") if question.cancelled() else question.result()

    def _refused_with(self) -> str:
        refusal = self._transport.refusal if isinstance(self._transport, Web) else None
        return f"{refusal.status_code} {refusal.reason_phrase}" if refusal else ""

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        transport, status = self._transport, self._refused_with()
        if isinstance(transport, Web) and transport.challenge is not None and not transport.can_sign_in:
            self.needs_login = True
            with suppress(OSError):
                self._login.update(challenge=transport.challenge)
            return Phrase("mcp.needs_login", status=status, name=self._name)
        if isinstance(error, ConnectionClosedError) and isinstance(transport, Program):
            return Phrase("mcp.stopped")
        if isinstance(error, ConnectionClosedError | httpx2.TransportError):
            return Phrase("mcp.unreachable", cause=network.explain(error, self._server.url))
        # The text of this one quotes the address, whose query may be secret.
        cause = type(error).__name__ if isinstance(error, httpx2.HTTPStatusError) else str(error) or repr(error)
        cause = cause if isinstance(cause, Phrase) else cause[:500]
        if status:
            return Phrase("mcp.failed_with_status", cause=cause, status=status)
        return Phrase("mcp.failed", cause=cause)

    def _fail(self, fault: str) -> None:
        if not self.fault:
            said = self._transport.last_words if isinstance(self._transport, Program) else ""
            self._end(Phrase("mcp.last_words", state=fault, text=said) if said else fault)
            self._warn(self.fault)

    def _end(self, fault: str) -> None:
        self.fault = self.fault or fault
        self._settled.set()
        self._scope.cancel()


async def _subscribe_to_changes(client: Client, *, task_status: anyio.abc.TaskStatus[None]) -> None:
    """The newer protocol tells of changed lists only while this is held open. `_relay` sees the news."""
    able = client.server_capabilities
    changing = any(kind is not None and kind.list_changed for kind in (able.tools, able.prompts, able.resources))
    subscribed = False
    if changing and client.protocol_version in MODERN_PROTOCOL_VERSIONS:
        with suppress(MCPError, RuntimeError):
            async with client.listen(
                tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
            ) as changes:
                subscribed = True
                task_status.started()
                async for _ in changes:
                    pass
    if not subscribed:
        task_status.started()
