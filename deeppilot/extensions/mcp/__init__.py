"""The MCP client. Only `connection` imports the SDK, and it is loaded only where a server is set up."""

from deeppilot.extensions.mcp.servers import McpServers

__all__ = ["McpServers"]
