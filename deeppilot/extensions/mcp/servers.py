"""The session's MCP servers, and their tools as the loop sees them."""

from __future__ import annotations

import asyncio
import importlib
import os
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from deeppilot.core.events import Activity, Notice
from deeppilot.core.journal import Journal
from deeppilot.core.ports import Action, CallContext, Tool, ToolError
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Json, Observation, ToolSpec
from deeppilot.extensions.external import ExternalContext, external_intent
from deeppilot.extensions.mcp.specs import plain_schema, server_prefixes, tool_names
from deeppilot.settings.addresses import is_web_address
from deeppilot.settings.schema import McpServer

if TYPE_CHECKING:
    from deeppilot.extensions.mcp.connection import Connection

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_LONGEST_DESCRIPTION = 2048


class McpServers(Supervisor):
    """It comes first among the supervisors, so that the tools are in place before the prefix is logged."""

    def __init__(
        self, servers: Mapping[str, McpServer], external: ExternalContext, journal: Journal, tools: dict[str, Tool]
    ) -> None:
        prefixes = server_prefixes(sorted(servers))
        self._servers = [_Server(name, prefix, servers[name], external, journal) for name, prefix in prefixes.items()]
        self._journal = journal
        self._tools = tools
        self._switched: dict[str, bool] = {}
        self._published = not servers

    @property
    def faulty(self) -> bool:
        return any(server.fault for server in self._servers)

    def start(self) -> None:
        for server in self._servers:
            server.start()

    async def started(self) -> None:
        """Until each server has listed its tools, or has a fault."""
        for server in self._servers:
            await server.started()

    async def before_step(self, agent: AgentView) -> None:
        if self._published:
            return
        if slow := [server for server in self._servers if server.starting]:
            self._journal.record(Activity(f"waiting for MCP: {', '.join(server.name for server in slow)}"))
            await self.started()
            self._journal.record(Activity("working"))
        self._published = True
        self._publish()

    def report(self) -> str:
        """Each server's state and tools, as plain text."""
        lines = []
        for server in self._servers:
            lines += [f"{server.name} ({address(server.settings)}): {server.state}"]
            lines += [f"  {'on ' if self._is_on(tool) else 'off'} {tool.name}" for tool in server.tools]
        return "\n".join(lines) or "No MCP servers are in use. `deeppilot mcp add` sets one up."

    def switch(self, tool_name: str, on: bool) -> None:
        """Turns a tool on or off for this run, by its full name or by the server's own. ValueError if unknown."""
        found = [tool.name for tool in self._all_tools() if tool_name in (tool.name, tool.own_name)]
        if not found:
            raise ValueError(f"There is no MCP tool named {tool_name}.")
        if len(found) > 1:
            raise ValueError(f"Several tools are named {tool_name}: {', '.join(found)}.")
        self._switched[found[0]] = on
        if self._published:
            self._publish()

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers))

    def _all_tools(self) -> list[_McpTool]:
        return [tool for server in self._servers for tool in server.tools]

    def _is_on(self, tool: _McpTool) -> bool:
        return self._switched.get(tool.name, not {tool.name, tool.own_name} & {*tool.server.settings.disabled_tools})

    def _publish(self) -> None:
        for tool in self._all_tools():
            self._tools.pop(tool.name, None)
            if self._is_on(tool):
                self._tools[tool.name] = tool


class _Server:
    """Its tools are those of its first start, whatever becomes of it. A call starts it again if it has stopped."""

    def __init__(
        self, name: str, prefix: str, settings: McpServer, external: ExternalContext, journal: Journal
    ) -> None:
        self.name, self.settings = name, settings
        self.tools: list[_McpTool] = []
        self._prefix, self._external, self._journal = prefix, external, journal
        self._starting: asyncio.Task[None] | None = None
        self._connection: Connection | None = None
        self._fault = ""

    @property
    def starting(self) -> bool:
        return bool(self._starting and not self._starting.done())

    @property
    def fault(self) -> str:
        return self._connection.fault if self._connection else self._fault

    @property
    def state(self) -> str:
        return "starting" if self.starting else self.fault or ("running" if self._connection else "not started")

    def start(self) -> None:
        if not self.starting:
            self._starting = asyncio.create_task(self._connect())

    async def started(self) -> None:
        """An interrupt ends only the wait."""
        if self._starting:
            await asyncio.shield(self._starting)

    async def call(self, name: str, arguments: Json) -> Observation:
        from deeppilot.extensions.mcp.connection import ForgottenError

        try:
            return await self._call(name, arguments)
        except ForgottenError:
            return await self._call(name, arguments)

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        if self._connection:
            await self._connection.close()

    async def _call(self, name: str, arguments: Json) -> Observation:
        if self.fault:
            self.start()
        await self.started()
        if self.fault or not self._connection:
            raise ToolError(f"The MCP server {self.name} {self.fault}")
        listed = {full: own for own, full in self._names().items()}
        if name not in listed:
            raise ToolError(f"The MCP server {self.name} has no such tool now.")
        return await self._connection.call(listed[name], arguments)

    async def _connect(self) -> None:
        first = not (self._connection or self._fault)
        try:
            settings = expanded(self.settings, self._external.key_variables)
        except ValueError as error:
            self._fault = f"cannot start: {error}"
            self._warn(self._fault)
        else:
            # The SDK takes about a second to import, which must not hold up the screen.
            await asyncio.to_thread(importlib.import_module, "deeppilot.extensions.mcp.connection")
            from deeppilot.extensions.mcp.connection import Connection

            if self._connection:
                await self._connection.close()
            self._connection = Connection(settings, self._external, self._warn)
            await self._connection.started()
        if first:
            self.tools = sorted(self._listed() or self._remembered(), key=lambda tool: tool.name)

    def _names(self) -> dict[str, str]:
        return tool_names(self._prefix, (spec.name for spec in self._connection.tools)) if self._connection else {}

    def _listed(self) -> list[_McpTool]:
        specs = {spec.name: spec for spec in self._connection.tools} if self._connection else {}
        return [
            _McpTool(
                ToolSpec(name, specs[own].description[:_LONGEST_DESCRIPTION], plain_schema(specs[own].parameters)),
                own,
                self,
            )
            for own, name in self._names().items()
        ]

    def _remembered(self) -> list[_McpTool]:
        """A resumed session keeps the tools of a server that is down, and so keeps its cache."""
        prefix = self._journal.conversation.prefix
        specs = [spec for spec in prefix.tools if spec.name.startswith(self._prefix)] if prefix and self.fault else []
        return [_McpTool(spec, spec.name.removeprefix(self._prefix), self) for spec in specs]

    def _warn(self, fault: str) -> None:
        self._journal.record(Notice(f"The MCP server {self.name} {fault}", "warning"))


@dataclass(frozen=True)
class _McpTool:
    spec: ToolSpec
    own_name: str
    server: _Server
    parallel = False

    @property
    def name(self) -> str:
        return self.spec.name

    async def prepare(self, arguments: Json, context: CallContext) -> Action:
        return Action(external_intent(self.name, arguments), lambda: self.server.call(self.name, arguments))


def address(server: McpServer) -> str:
    """As it was written, without the query and password of a URL, which may be secret."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", server.url) or shlex.join([server.command, *server.args])


def expanded(server: McpServer, key_variables: Collection[str]) -> McpServer:
    """With `${VAR}` and `${VAR:-default}` filled in. ValueError says why it cannot be used."""

    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name in key_variables:
            raise ValueError(f"{name} is for DeepPilot's own key, which no server gets.")
        if name not in os.environ and default is None:
            raise ValueError(f"the variable {name} is not set.")
        return os.environ.get(name) or default or ""

    def fill(text: str) -> str:
        return _VARIABLE.sub(value, text)

    if bool(server.command) == bool(server.url):
        raise ValueError("it needs either a command or a url.")
    if server.url and not is_web_address(fill(server.url)):
        raise ValueError("its url must start with http:// or https://, and name a host.")
    # An error about a bad header would quote it, and it is usually a secret.
    headers = {name: fill(text).strip() for name, text in server.headers.items()}
    for name, text in headers.items():
        if not (text.isascii() and text.isprintable()):
            raise ValueError(f"the header {name} must be one line of ASCII.")
    env = {name: fill(text) for name, text in server.env.items()}
    arguments = tuple(map(fill, server.args))
    return replace(server, command=fill(server.command), args=arguments, env=env, url=fill(server.url), headers=headers)
