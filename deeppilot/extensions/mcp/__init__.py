"""The MCP client. The SDK is imported by `connection` and what it uses, which load only where a server is set up."""

from deeppilot.extensions.mcp.servers import McpServers

__all__ = ["McpServers"]
