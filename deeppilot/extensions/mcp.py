"""MCP servers."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from deeppilot.core.journal import Journal
from deeppilot.core.ports import Tool
from deeppilot.core.supervisor import Supervisor
from deeppilot.settings.schema import McpServer
from deeppilot.workspace.paths import Workspace


class McpServers(Supervisor):
    def __init__(
        self,
        servers: Mapping[str, McpServer],
        workspace: Workspace,
        journal: Journal,
        tools: dict[str, Tool],
        hidden_variables: Collection[str],
    ) -> None:
        self._servers = servers

    def start(self) -> None:
        pass

    def report(self) -> str:
        """Each server's state and tools, as plain text."""
        return "\n".join(f"{name}: not started" for name in self._servers) or "No MCP servers are set up."

    def switch(self, tool_name: str, on: bool) -> None:
        """Turns one tool on or off for this run. ValueError for an unknown one."""
        raise ValueError(f"There is no MCP tool named {tool_name}.")

    async def close(self) -> None:
        pass
