"""From what the user typed to the message that is sent: a custom command expanded, and the files that it names."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from deeppilot.core.events import Event, Notice
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ToolError
from deeppilot.core.values import Attachment
from deeppilot.extensions import custom_commands
from deeppilot.extensions.library import Document, Library
from deeppilot.extensions.mcp import McpServers
from deeppilot.model.connection import ModelConnection
from deeppilot.workspace.files.mentions import Mention, named_files
from deeppilot.workspace.files.reading import attach
from deeppilot.workspace.paths import Workspace, is_secret

_MOST_MENTIONS = 50
_MOST_NAMED = 10


@dataclass(frozen=True)
class Composer:
    workspace: Workspace
    cwd: Path
    library: Library
    connection: ModelConnection
    is_forbidden: Callable[[Path], bool]
    record: Callable[[Event], None]
    mcp: McpServers
    session_id: str

    async def compose(self, typed: str) -> tuple[str, tuple[Attachment, ...]]:
        """ToolError if a file is refused."""
        name, arguments = custom_commands.split(typed)
        command = self.library.commands.get(name)
        if command is None and (prompt := await self.mcp.command_named(name)):
            return await prompt.expand(arguments)  # A server's words attach none of the user's files.
        text, resources = await self.mcp.attach_resources(arguments if command else typed)
        inline: tuple[Attachment, ...] = ()
        if command:
            text, inline = custom_commands.expand(command, text, self.workspace.root, self.session_id)
        return text, (*await self._files(text, typed, command), *resources, *inline)

    async def _files(self, text: str, typed: str, command: Document | None) -> tuple[Attachment, ...]:
        if command is None:
            typed = text  # Without the @ of its resources.
        by_user = await asyncio.to_thread(named_files, typed, self.workspace.root, self.cwd)
        named = by_user if text == typed else named_files(text, self.workspace.root, self.cwd)
        # A repository's command may attach files outside the workspace only where the user named them too.
        from_repository = command is not None and not command.own
        named_by_user = {mention.path for mention in by_user.mentions}
        found: dict[Mention, Attachment] = {}
        for mention in named.mentions:
            if from_repository and mention.path not in named_by_user and not self.workspace.contains(mention.path):
                raise ToolError(Phrase("session.attachment_outside", path=mention.path))
            found[mention] = await self._attach(mention, len(found))
        for path in by_user.dragged:
            try:
                if all(mention.path != path for mention in found):
                    found[Mention(path)] = await self._attach(Mention(path), len(found))
            except ToolError as error:
                # With no @, the path may have been meant as text, so the message still goes.
                self._warn(Phrase("mentions.sent_as_text", path=self.workspace.display(path), cause=error))
        if missing := tuple(dict.fromkeys(named.missing)):
            self._warn(Phrase("mentions.missing", names=missing[:_MOST_NAMED], count=len(missing)))
        return tuple(found.values())

    def _warn(self, text: Phrase) -> None:
        self.record(Notice(text, "warning"))

    async def _attach(self, mention: Mention, attached: int) -> Attachment:
        if attached >= _MOST_MENTIONS:
            raise ToolError(Phrase("session.too_many_attachments", most=_MOST_MENTIONS))
        if is_secret(mention.path) or self.is_forbidden(mention.path):
            raise ToolError(Phrase("session.attachment_forbidden", path=self.workspace.display(mention.path)))
        try:
            attachment = await asyncio.to_thread(attach, self.workspace, *mention)
        except ToolError as error:
            name = self.workspace.display(mention.path)
            raise ToolError(Phrase("session.attachment_failed", path=name, cause=error)) from None
        if attachment.image and not await self.connection.learn_images():
            raise ToolError(Phrase("session.no_images", model=self.connection.server.model, name=attachment.name))
        return attachment
