"""What users plug in: MCP servers, skills, hooks, custom commands and subagents."""
