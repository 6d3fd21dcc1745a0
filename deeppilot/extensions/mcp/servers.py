"""The session's MCP servers, and what the model and the user get of them."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping

from deeppilot.core.events import WORKING, Activity
from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Tool
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Attachment
from deeppilot.extensions.external import ExternalContext
from deeppilot.extensions.mcp import on_demand
from deeppilot.extensions.mcp.configured_server import McpTool, Server
from deeppilot.extensions.mcp.prompts import PromptCommand, attach_resources
from deeppilot.extensions.mcp.specs import server_prefixes
from deeppilot.extensions.mcp.variables import address
from deeppilot.settings.schema import McpServer

_LONGEST_INSTRUCTIONS = 4096


class McpServers(Supervisor):
    """It comes first among the supervisors, so that the tools are in place before the prefix is logged."""

    def __init__(
        self, servers: Mapping[str, McpServer], external: ExternalContext, journal: Journal, tools: dict[str, Tool]
    ) -> None:
        """It adds to `tools` those that the model is told of in full."""
        self.unlisted: dict[str, Tool] = {}
        """The tools of which the model gets only the names."""
        prefixes = server_prefixes(sorted(servers))
        self._servers = [Server(name, prefix, servers[name], external, journal) for name, prefix in prefixes.items()]
        self._journal = journal
        self._tools = tools
        self._switched: dict[str, bool] = {}
        self._published: list[Tool] | None = None

    @property
    def faults(self) -> dict[str, str]:
        """By the server's name."""
        return {server.name: server.fault for server in self._servers if server.fault}

    @property
    def commands(self) -> dict[str, PromptCommand]:
        found = (PromptCommand(server, prompt) for server in self._servers for prompt in server.offers.prompts)
        return {command.name: command for command in found}

    def start(self) -> None:
        for server in self._servers:
            server.start()

    async def started(self) -> None:
        """Until each server has listed its tools, or has a fault."""
        for server in self._servers:
            await server.started()

    async def before_step(self, agent: AgentView) -> None:
        if not self._servers:
            return
        if slow := [server.name for server in self._servers if server.starting]:
            self._journal.record(Activity(Phrase("mcp.waiting", servers=slow)))
            await self.started()
            self._journal.record(Activity(WORKING))
        for server in self._servers:
            await server.refresh()
        self._publish()

    def facts(self) -> dict[str, str]:
        """What the model is told besides the tools, by topic."""
        if self._published is None:
            return {}
        facts = {}
        for server in self._servers:
            if text := server.offers.instructions[:_LONGEST_INSTRUCTIONS]:
                facts[f"mcp {server.name}"] = f"\nThe MCP server {server.name} says of its own tools:\n{text}"
        if self.unlisted:
            names = {
                server.prefix: [tool.name.removeprefix(server.prefix) for tool in self._switched_on(server)]
                for server in self._servers
            }
            facts["mcp tools"] = on_demand.listing(names)
        return facts

    async def command_named(self, name: str) -> PromptCommand | None:
        """By its full name, or as `server:prompt`."""
        for server in self._servers:
            for start in (server.prefix, f"{server.name}:"):
                if name.startswith(start):
                    await server.started()
                    await server.refresh()
                    return self.commands.get(server.prefix + name.removeprefix(start))
        return None

    async def attach_resources(self, typed: str) -> tuple[str, list[Attachment]]:
        return await attach_resources(typed, self._servers)

    def report(self) -> str:
        """Each server's state, tools and prompts, as plain text."""
        lines = []
        for server in self._servers:
            on = self._switched_on(server)
            lines += [f"{server.name} ({address(server.settings)}): {server.state}"]
            lines += [f"  {'on ' if tool in on else 'off'} {tool.name}" for tool in server.tools]
            prompts = [PromptCommand(server, prompt) for prompt in server.offers.prompts]
            lines += [f"      /{command.name} {command.prompt.usage}".rstrip() for command in prompts]
        return "\n".join(lines) or Phrase("mcp.no_servers")

    def switch(self, tool_name: str, on: bool) -> None:
        """Turns a tool on or off for this run, by its full name or by the server's own. ValueError if unknown."""
        tools = [tool for server in self._servers for tool in server.tools]
        found = [tool.name for tool in tools if tool_name in (tool.name, tool.own_name)]
        if not found:
            raise ValueError(Phrase("mcp.no_such_tool", tool=tool_name))
        if len(found) > 1:
            raise ValueError(Phrase("mcp.several_tools", tool=tool_name, names=found))
        self._switched[found[0]] = on
        if self._published is not None:
            self._publish()

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers))

    def _switched_on(self, server: Server) -> list[McpTool]:
        disabled = set(server.settings.disabled_tools)
        return [
            tool for tool in server.tools if self._switched.get(tool.name, not {tool.name, tool.own_name} & disabled)
        ]

    def _publish(self) -> None:
        tools: list[Tool] = [tool for server in self._servers for tool in self._switched_on(server)]
        if tools == self._published:
            return
        for name in (*on_demand.CATALOG_TOOLS, *(tool.name for tool in self._published or ())):
            self._tools.pop(name, None)
        self._published = tools
        self.unlisted.clear()
        if self._goes_by_name(tools):
            self.unlisted.update((tool.name, tool) for tool in tools)
            tools = [on_demand.SchemaTool(self.unlisted), on_demand.CallTool(self.unlisted)]
        self._tools.update((tool.name, tool) for tool in tools)

    def _goes_by_name(self, tools: list[Tool]) -> bool:
        """A session stays with the way that it has, where that keeps its cache."""
        prefix = self._journal.conversation.prefix
        told = {spec.name for spec in prefix.tools} if prefix else set()
        if told.issuperset(on_demand.CATALOG_TOOLS):
            return True
        return on_demand.are_many(tools) and not told.issuperset(tool.name for tool in tools)
