"""What the user takes from a server: its prompts as slash commands, and its resources as `@server:uri`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ToolError
from deeppilot.core.values import Attachment
from deeppilot.extensions.mcp.configured_server import Server
from deeppilot.extensions.mcp.offers import Prompt
from deeppilot.settings.other_agents.placeholders import split_arguments

_RESOURCE = re.compile(r"(?<![\w.@-])@([\w.-]+):([A-Za-z][\w+.-]*:[^\s，。；]*[^\s，。；.,;:!?)])")


@dataclass(frozen=True)
class PromptCommand:
    server: Server
    prompt: Prompt

    @property
    def name(self) -> str:
        return self.server.prefix + "_".join(self.prompt.name.split())

    async def expand(self, typed: str) -> tuple[str, tuple[Attachment, ...]]:
        """The message and its images. `typed` is what follows the name."""
        arguments = self._arguments(typed)
        try:
            parts = await self.server.request(lambda connection: connection.get_prompt(self.prompt.name, arguments))
        except ToolError as error:
            failure = Phrase("mcp.request_failed", name=self.server.name, what=self.prompt.name, cause=str(error))
            raise ToolError(failure) from None
        # It is sent as one message of the user's, so an example of an answer has to be marked as one.
        has_roles = any(role != "user" for role, _ in parts)
        texts = [f"[{role}] {part.text}" if has_roles else part.text for role, part in parts if part.text]
        if typed and not self.prompt.arguments:
            texts.append(typed)
        return "\n\n".join(texts), tuple(part for _, part in parts if part.image)

    def _arguments(self, typed: str) -> dict[str, str]:
        """As `name=value`, or in order. The last one takes all the words that are left."""
        given, words = {}, []
        for word in split_arguments(re.sub(r'(?<!\S)([\w-]+)="([^"]*)"', r'"\1=\2"', typed)):
            name, sign, value = word.partition("=")
            if sign and name in self.prompt.arguments:
                given[name] = value
            else:
                words.append(word)
        unnamed = [name for name in self.prompt.arguments if name not in given]
        if unnamed and len(words) > len(unnamed):
            words[len(unnamed) - 1 :] = [" ".join(words[len(unnamed) - 1 :])]
        given |= dict(zip(unnamed, words, strict=False))
        if missing := [name for name, required in self.prompt.arguments.items() if required and name not in given]:
            raise ToolError(Phrase("mcp.prompt_usage", command=self.name, missing=missing, usage=self.prompt.usage))
        return given


async def attach_resources(typed: str, servers: Sequence[Server]) -> tuple[str, list[Attachment]]:
    """The text without the `@` of each resource that it names, and those resources."""
    by_name = {server.name: server for server in servers}
    attachments = []
    for name, uri in dict.fromkeys(_RESOURCE.findall(typed)):
        if name in by_name:
            attachments += await _attach(by_name[name], uri)
    return _RESOURCE.sub(lambda found: found[0][1:] if found[1] in by_name else found[0], typed), attachments


async def _attach(server: Server, uri: str) -> list[Attachment]:
    try:
        result = await server.request(lambda connection: connection.read_resource(uri, None))
    except ToolError as error:
        raise ToolError(Phrase("mcp.request_failed", name=server.name, what=uri, cause=str(error))) from None
    return [Attachment(f"{server.name}:{uri}", result.text), *result.images]
