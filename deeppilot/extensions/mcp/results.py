"""What a server sends back, as the model gets it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress

import mcp_types as types

from deeppilot.core.values import Attachment, Observation
from deeppilot.extensions.external import ExternalContext

_MOST_IMAGES = 10

Contents = types.TextResourceContents | types.BlobResourceContents


def from_call(result: types.CallToolResult, external: ExternalContext) -> Observation:
    parts = [from_block(block, external) for block in result.content]
    structured = result.structured_content
    if structured is not None and not _is_repeated(structured, [part.text for part in parts]):
        parts.append(Attachment("", json.dumps(structured, ensure_ascii=False)))
    return observation(parts, external, failed=result.is_error)


def observation(parts: Sequence[Attachment], external: ExternalContext, *, failed: bool = False) -> Observation:
    texts, images = [part.text for part in parts if part.text], [part for part in parts if part.image]
    if images:
        texts.append(f"[Images attached: {min(len(images), _MOST_IMAGES)} of {len(images)}.]")
    return external.observation("\n".join(texts), failed=failed, images=tuple(images[:_MOST_IMAGES]))


def from_block(block: types.ContentBlock, external: ExternalContext) -> Attachment:
    match block:
        case types.TextContent():
            return Attachment("", block.text)
        case types.ImageContent() | types.AudioContent():
            return external.binary(block.mime_type, block.data)
        case types.ResourceLink():
            return Attachment("", f"[{block.name}: {block.uri}] {block.description or ''}".strip())
    return from_contents(block.resource, external)


def from_contents(contents: Contents, external: ExternalContext) -> Attachment:
    if isinstance(contents, types.BlobResourceContents):
        return external.binary(contents.uri, contents.blob)
    return Attachment("", f"[{contents.uri}]\n{contents.text}")


def listing(resources: Iterable[types.Resource], templates: Iterable[types.ResourceTemplate]) -> str:
    entries = [(one.uri, one.name, one.description) for one in resources]
    entries += [(one.uri_template, one.name, one.description) for one in templates]
    return "\n".join(f"{uri} ({name}) {description or ''}".strip() for uri, name, description in entries)


def _is_repeated(structured: object, texts: list[str]) -> bool:
    """Most servers send the same data as text too. One that is no object is wrapped in one, under a single key."""
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms += structured.values()
    values = [_parsed(text) for text in texts]
    return any(form in texts or form in values or form in (texts, values) for form in forms)


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
