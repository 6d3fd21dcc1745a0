"""From the blocks of an editor's prompt to a message and its attachments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from urllib.parse import unquote

from acp import schema

from deeppilot.core.ports import ToolError
from deeppilot.core.values import Attachment
from deeppilot.frontends.language import tr
from deeppilot.session.live import LiveSession

PromptPart = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
_LARGEST_PROMPT = 16 << 20


async def read_prompt(live: LiveSession, blocks: Sequence[PromptPart]) -> tuple[str, tuple[Attachment, ...]]:
    """The text as if it had been typed, and what came with it. ToolError for what cannot be sent."""
    pieces: list[str] = []
    given: list[Attachment] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                pieces.append(block.text)
            case schema.ResourceContentBlock():
                name = _name(live, block.uri)
                # As a mention, a linked file meets the same rules as one that is typed.
                pieces.append(f'@"{name}"' if block.uri.startswith("file:") else name)
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                pieces.append(_name(live, resource.uri))
                given.append(Attachment(pieces[-1], resource.text))
            case schema.ImageContentBlock():
                given.append(await _image(live, block.mime_type, block.data))
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as blob):
                given.append(await _image(live, blob.mime_type or "binary", blob.blob))
            case _:
                raise ToolError(tr("A message cannot hold audio."))
    text = _joined(pieces)
    if not (text.strip() or given):
        raise ToolError(tr("The message is empty."))
    if len(text) + sum(len(each.text) + len(each.image) for each in given) > _LARGEST_PROMPT:
        raise ToolError(tr("The message is over 16 MiB. Name large files rather than attach them."))
    return text, tuple(given)


def as_location(arguments: str) -> str:
    """An editor sends a selection as a link to its lines, where `/why` wants PATH:LINE."""
    linked = re.fullmatch(r'(?:@")?(.+?)(?:#L?(\d+)(?:-L?\d+)?"?|" ?:(\d+))', arguments)
    return f"{linked[1]}:{linked[2] or linked[3]}" if linked else arguments


def _joined(pieces: list[str]) -> str:
    """Editors cut a sentence into blocks at each mention, and some drop the spaces."""
    text: list[str] = []
    for piece in filter(None, pieces):
        text += [" ", piece] if text and not (text[-1][-1].isspace() or piece[0].isspace()) else [piece]
    return "".join(text)


def _name(live: LiveSession, uri: str) -> str:
    found = re.fullmatch(r"file:(?://[^/]*)?(/[^?#]*)(?:\?[^#]*)?(#.*)?", uri)
    if not found:
        return uri
    workspace = live.workspace
    lines = re.sub(r"(?<=\d):", "-", found[2] or "")  # Zed writes a range as #L10:20.
    return workspace.display(workspace.resolve(unquote(found[1]).replace("\0", ""))) + lines


async def _image(live: LiveSession, mime_type: str, data: str) -> Attachment:
    if mime_type not in ("image/png", "image/jpeg", "image/gif", "image/webp"):
        raise ToolError(tr("A message takes text, and PNG, JPEG, GIF and WebP images, but not {kind}.", kind=mime_type))
    if not await live.takes_images():
        raise ToolError(tr("{model} does not take images, so the message was not sent.", model=live.model.name))
    return Attachment("image", image=f"data:{mime_type};base64,{data}")
