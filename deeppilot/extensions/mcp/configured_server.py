"""One server of the settings, across its restarts, and its tools as the loop sees them."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from deeppilot.core.events import Notice
from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Action, CallContext, ToolError
from deeppilot.core.values import Json, Observation, ToolSpec
from deeppilot.extensions.external import ExternalContext, external_intent
from deeppilot.extensions.mcp.offers import NotRunError, Offers
from deeppilot.extensions.mcp.specs import plain_schema, tool_names
from deeppilot.extensions.mcp.tokens import StoredLogin
from deeppilot.extensions.mcp.variables import expanded
from deeppilot.settings.schema import McpServer, SettingsError

if TYPE_CHECKING:
    from deeppilot.extensions.mcp.connection import Connection

T = TypeVar("T")

_LONGEST_DESCRIPTION = 2048
# As one more tool of its server, so that the server's rules and switches cover its resources too.
_RESOURCES = ToolSpec(
    "read_mcp_resource",
    "Read one of this server's resources. Without a uri, list them.",
    {"type": "object", "properties": {"uri": {"type": "string"}}},
)


class Server:
    """It keeps what it last offered while it is down. A request starts it again."""

    def __init__(
        self, name: str, prefix: str, settings: McpServer, external: ExternalContext, journal: Journal
    ) -> None:
        self.name, self.prefix, self.settings = name, prefix, settings
        self.offers = Offers()
        self.tools: list[McpTool] = []
        self._external, self._journal = external, journal
        self._starting: asyncio.Task[None] | None = None
        self._connection: Connection | None = None
        self._login: StoredLogin | None = None
        self._tokens_tried: object = None
        self._fault = ""

    @property
    def starting(self) -> bool:
        return bool(self._starting and not self._starting.done())

    @property
    def fault(self) -> str:
        return self._connection.fault if self._connection else self._fault

    @property
    def state(self) -> str:
        if self.starting:
            return Phrase("mcp.starting")
        return self.fault or Phrase("mcp.running" if self._connection else "mcp.not_started")

    def start(self) -> None:
        if not self.starting:
            self._starting = asyncio.create_task(self._connect())

    async def started(self) -> None:
        """An interrupt ends only the wait."""
        if self._starting:
            await asyncio.shield(self._starting)

    async def refresh(self) -> None:
        """Follows a change of its lists, and a sign-in from another terminal."""
        connection = self._connection
        if connection and connection.needs_login and self._stored_tokens() != self._tokens_tried:
            self.start()
            await self.started()
        elif connection:
            await connection.refresh()
            self._take_offers()

    async def request(self, send: Callable[[Connection], Awaitable[T]]) -> T:
        """ToolError for any failure."""
        try:
            return await send(await self._running())
        except NotRunError:
            if self._connection and self._connection.needs_login and self._stored_tokens() == self._tokens_tried:
                raise
            return await send(await self._running())

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        if self._connection:
            await self._connection.close()

    async def call(self, name: str, arguments: Json, context: CallContext) -> Observation:
        await self._running()
        tool = next((tool for tool in self.tools if tool.name == name), None)
        if tool is None:
            raise ToolError(f"The MCP server {self.name} has no such tool now.")
        if tool.reads_resources:
            uri = str(arguments.get("uri") or "")
            return await self.request(lambda connection: connection.read_resource(uri, context.ask))
        return await self.request(lambda connection: connection.call(tool.own_name, arguments, context.ask))

    async def _running(self) -> Connection:
        if self.fault:
            self.start()
        await self.started()
        if self.fault or not self._connection:
            raise ToolError(Phrase("mcp.server", name=self.name, state=self.fault))
        return self._connection

    async def _connect(self) -> None:
        try:
            settings = expanded(self.settings, self._external)
            self._login = StoredLogin(self._external.workspace.home, settings.url, hide=self._journal.secrets.add)
            self._tokens_tried = self._login.read().get("tokens")
        except (ValueError, SettingsError) as error:
            self._fault = Phrase("mcp.cannot_start", cause=str(error))
            self._warn(self._fault)
        else:
            if settings.oauth.client_secret:
                self._journal.secrets.add(settings.oauth.client_secret)
            # The SDK takes about a second to import, which must not hold up the screen.
            await asyncio.to_thread(importlib.import_module, "deeppilot.extensions.mcp.connection")
            from deeppilot.extensions.mcp.connection import Connection

            if self._connection:
                await self._connection.close()
            self._connection = Connection(self.name, settings, self._external, self._login, self._warn)
            await self._connection.started()
            self._take_offers()
        if self.fault and not self.tools:
            self.tools = self._remembered()

    def _stored_tokens(self) -> object:
        try:
            return self._login.read().get("tokens") if self._login else None
        except SettingsError:
            return None

    def _take_offers(self) -> None:
        connection = self._connection
        if connection is None or connection.fault or connection.offers is self.offers:
            return
        self.offers = offers = connection.offers
        specs = {spec.name: spec for spec in ((_RESOURCES,) if offers.has_resources else ()) + offers.tools}
        self.tools = [
            McpTool(
                ToolSpec(name, specs[own].description[:_LONGEST_DESCRIPTION], plain_schema(specs[own].parameters)),
                own_name=own,
                call=self.call,
                reads_resources=specs[own] is _RESOURCES,
            )
            for own, name in sorted(tool_names(self.prefix, specs).items(), key=lambda names: names[1])
        ]

    def _remembered(self) -> list[McpTool]:
        """A resumed session keeps the tools of a server that is down, and so keeps its cache."""
        prefix = self._journal.conversation.prefix
        specs = [spec for spec in prefix.tools if spec.name.startswith(self.prefix)] if prefix else []
        return [McpTool(spec, spec.name.removeprefix(self.prefix), self.call) for spec in specs]

    def _warn(self, state: str) -> None:
        self._journal.record(Notice(Phrase("mcp.server", name=self.name, state=state), "warning"))


@dataclass(frozen=True)
class McpTool:
    spec: ToolSpec
    own_name: str
    call: Callable[[str, Json, CallContext], Awaitable[Observation]]
    reads_resources: bool = False
    parallel = False

    @property
    def name(self) -> str:
        return self.spec.name

    async def prepare(self, arguments: Json, context: CallContext) -> Action:
        return Action(external_intent(self.name, arguments), lambda: self.call(self.name, arguments, context))
