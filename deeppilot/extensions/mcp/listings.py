"""Asking a server for its lists, which come in pages."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp import Client
from mcp.shared.exceptions import MCPError

from deeppilot.core.phrases import Phrase
from deeppilot.core.values import ToolSpec
from deeppilot.extensions.mcp import results
from deeppilot.extensions.mcp.offers import Offers, Prompt

_MOST_PAGES = 1000


async def list_offers(client: Client, warn: Callable[[str], None]) -> Offers:
    """A server whose prompts or resources cannot be listed still gives its tools."""
    able = client.server_capabilities
    tools = await _all(client.list_tools, "tools") if able.tools is not None else []
    prompts: list[types.Prompt] = []
    resources: list[Any] = []
    try:
        prompts = await _all(client.list_prompts, "prompts") if able.prompts is not None else []
    except (MCPError, ValueError) as error:
        warn(Phrase("mcp.cannot_list", what="prompts", cause=str(error)[:500]))
    try:
        if able.resources is not None:
            resources = (await client.list_resources()).resources or await _templates(client)
    except (MCPError, ValueError) as error:
        warn(Phrase("mcp.cannot_list", what="resources", cause=str(error)[:500]))
    return Offers(
        tools=tuple(ToolSpec(tool.name, tool.description or tool.title or "", tool.input_schema) for tool in tools),
        prompts=tuple(map(_prompt, prompts)),
        has_resources=bool(resources),
        instructions=(client.instructions or "").strip(),
    )


async def list_resources(client: Client) -> str:
    return results.listing(await _all(client.list_resources, "resources"), await _templates(client))


def mend_tool_list(message: object) -> None:
    """The SDK refuses a whole list for one tool whose schema does not say that it is an object."""
    tools = message.result.get("tools") if isinstance(message, types.JSONRPCResponse) else None
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict):
            schema = tool.get("inputSchema")
            kept = {k: v for k, v in schema.items() if v is not None} if isinstance(schema, dict) else {}
            tool["inputSchema"] = kept | {"type": "object"}
            tool.pop("outputSchema", None)


async def _templates(client: Client) -> list[Any]:
    with suppress(MCPError):  # Many servers with resources do not know this request.
        return await _all(client.list_resource_templates, "resource_templates")
    return []


async def _all(ask: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    entries, cursor = [], None
    for _ in range(_MOST_PAGES):
        page = await ask(cursor=cursor)
        entries += getattr(page, field)
        if not page.next_cursor or page.next_cursor == cursor:
            return entries
        cursor = page.next_cursor
    raise ValueError(Phrase("mcp.too_many_pages", count=_MOST_PAGES))


def _prompt(prompt: types.Prompt) -> Prompt:
    arguments = {argument.name: bool(argument.required) for argument in prompt.arguments or ()}
    return Prompt(prompt.name, prompt.description or prompt.title or "", arguments)
