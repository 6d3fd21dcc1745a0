"""From what the user typed to the message that is sent: a custom command expanded, and the files that it names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ToolError
from deeppilot.core.values import Attachment
from deeppilot.extensions.library import Library
from deeppilot.model.connection import ModelConnection
from deeppilot.workspace.files.mentions import Mention, mentions
from deeppilot.workspace.files.reading import attach
from deeppilot.workspace.paths import Workspace, is_secret

_MOST_MENTIONS = 50


@dataclass(frozen=True)
class Composer:
    workspace: Workspace
    cwd: Path
    library: Library
    connection: ModelConnection
    is_forbidden: Callable[[Path], bool]

    async def compose(self, typed: str) -> tuple[str, tuple[Attachment, ...]]:
        """ToolError if a file is refused."""
        text, command = self.library.prompt_for(typed), self.library.command_in(typed)
        folders = (self.workspace.root, self.cwd)
        # A repository's command may attach files outside the workspace only where the user named them too.
        from_repository = command is not None and not command.own
        named_by_user = {mention.path for mention in mentions(typed, folders)} if from_repository else set()
        found: dict[Mention, Attachment] = {}
        for mention in mentions(text, folders):
            if len(found) >= _MOST_MENTIONS:
                raise ToolError(Phrase("session.too_many_attachments", most=_MOST_MENTIONS))
            if is_secret(mention.path) or self.is_forbidden(mention.path):
                raise ToolError(Phrase("session.attachment_forbidden", path=self.workspace.display(mention.path)))
            if from_repository and mention.path not in named_by_user and not self.workspace.contains(mention.path):
                raise ToolError(Phrase("session.attachment_outside", path=mention.path))
            found[mention] = await self._attach(mention)
        return text, tuple(found.values())

    async def _attach(self, mention: Mention) -> Attachment:
        try:
            attachment = attach(self.workspace, *mention)
        except ToolError as error:
            name = self.workspace.display(mention.path)
            raise ToolError(Phrase("session.attachment_failed", path=name, cause=error)) from None
        if attachment.image and not await self.connection.learn_images():
            raise ToolError(Phrase("session.no_images", model=self.connection.server.model, name=attachment.name))
        return attachment
