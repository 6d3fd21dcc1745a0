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

    async def close(self) -> None:
        pass
