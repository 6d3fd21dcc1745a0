"""An open session, as front ends hold it: its events to watch, and the things that a user can do to it."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deeppilot.context.compaction import LATEST_STEP, NO_STEP, Compactor
from deeppilot.core.calls import run_command
from deeppilot.core.events import ModeChanged, Note, Notice, SessionStarted, Titled, UserMessage
from deeppilot.core.gate import Grant
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Tool, ToolError
from deeppilot.core.values import Attachment, Mode
from deeppilot.session.recovery import recover
from deeppilot.session.saved import set_title
from deeppilot.workspace.files.mentions import Mention, mentions
from deeppilot.workspace.files.reading import attach
from deeppilot.workspace.paths import is_secret

if TYPE_CHECKING:
    from deeppilot.core.agent import Agent
    from deeppilot.core.journal import Journal
    from deeppilot.extensions.library import Library
    from deeppilot.extensions.mcp import McpServers
    from deeppilot.guards.check import Check
    from deeppilot.model.connection import ModelConnection
    from deeppilot.permissions.policy import Permissions
    from deeppilot.session.launch import Launch
    from deeppilot.settings.schema import Settings
    from deeppilot.workspace.checkpoints import Store
    from deeppilot.workspace.process.shell import Shell

_MOST_MENTIONS = 50


@dataclass(eq=False)
class Handle:
    path: Path
    launch: Launch
    agent: Agent
    link: ModelConnection
    policy: Permissions
    shell: Shell
    bash: Tool
    store: Store
    compactor: Compactor
    check: Check
    library: Library
    mcp: McpServers
    _background: list[asyncio.Task[object]] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def journal(self) -> Journal:
        return self.agent.journal

    @property
    def settings(self) -> Settings:
        return self.link.settings

    async def start(self, warm_up: bool) -> None:
        """Mends what a crash left. With `warm_up`, it also does the slow preparations while the user types."""
        journal = self.journal
        header = journal.events[0]
        if isinstance(header, SessionStarted) and header.forked_from:
            await asyncio.to_thread(self.store.adopt, journal.events)
        await recover(journal, self.store)
        for problem in filter(None, (self.launch.configuration.warning, *self.library.problems)):
            journal.record(Notice(problem, "warning"))
        self.mcp.start()
        if warm_up:
            self._in_background(self.link.load())
            self._in_background(self.store.warm_up())

    def send(self, text: str, attachments: tuple[Attachment, ...] = ()) -> None:
        """Starts a turn, or steers the one that runs."""
        if not any(isinstance(event, Titled) for event in self.journal.events):
            self.rename(text)
        self.agent.send(UserMessage(text, attachments))

    async def compose(self, typed: str) -> tuple[str, tuple[Attachment, ...]]:
        """The text to send, with a custom command expanded, and the files it names. ToolError if one is refused."""
        workspace, text = self.launch.workspace, self.library.prompt_for(typed)
        folders, command = (workspace.root, self.launch.cwd), self.library.command_in(typed)
        # A repository's command is a stranger's words, so only the user's own may reach outside the workspace.
        vouched = {mention.path for mention in mentions(typed, folders)} if command and not command.own else None
        found: dict[Mention, Attachment] = {}
        for mention in mentions(text, folders):
            path = mention.path
            if len(found) >= _MOST_MENTIONS:
                raise ToolError(f"A message takes up to {_MOST_MENTIONS} attachments.")
            if is_secret(path) or self.policy.hides(path):
                raise ToolError(f"{workspace.display(path)} is secret or forbidden by a rule. Drop the @ to name it.")
            if vouched is not None and path not in vouched and not workspace.contains(path):
                raise ToolError(f"That command attaches {path}, outside the workspace. Add @{path} to allow it.")
            try:
                found[mention] = attachment = attach(workspace, *mention)
            except ToolError as error:
                raise ToolError(f"{workspace.display(path)} cannot be attached. {error}") from None
            if attachment.image and not await self.link.learn_images():
                raise ToolError(f"{self.link.server.model} does not take images, so {attachment.name} was not sent.")
        return text, tuple(found.values())

    def run_for_user(self, command: str) -> None:
        """`!command`. It is the user's own work, so it takes no checkpoint and undo leaves it alone."""

        async def run() -> None:
            grant = Grant("the user, who typed it", checkpointed=False)
            observation = await run_command(self.agent, self.bash, command, grant)
            self.journal.record(Note(f"The user ran `{command}`:\n{observation.text}"))

        self.agent.start("running", run)

    def compact(self, focus: str) -> None:
        async def run() -> None:
            await self.link.connect()
            # The latest step stays whole, unless it is all that there is.
            for keep in (LATEST_STEP,) if self.journal.conversation.owes_reply else (LATEST_STEP, NO_STEP):
                if await self.compactor.compact(self.agent, focus, keep=keep, summarise=True):
                    return
            self.journal.record(Notice(Phrase("session.nothing_to_compact")))

        self.agent.start("compacting", run)

    def set_mode(self, mode: Mode) -> None:
        self.journal.record(ModeChanged(mode))

    def rename(self, title: str) -> None:
        set_title(self.journal, self.path, title)

    def switch(self, **changes: Any) -> None:
        """Changes model settings from the next step on. SettingsError when they name no usable server."""
        self.link.switch(replace(self.settings, **changes))
        self.journal.secrets |= self.link.keys.known()

    def store_key(self, key: str) -> None:
        self.link.keys.store(self.link.server.base_url, key)
        self.switch()

    async def close(self) -> None:
        try:
            self.agent.cancel()
            await self.agent.idle()
            for task in self._background:
                task.cancel()
            await asyncio.gather(self.shell.close(), self.mcp.close(), self.link.close(), return_exceptions=True)
        finally:
            self.journal.log.close()
            if not self.path.exists():
                self.path.with_suffix(".title").unlink(missing_ok=True)

    def _in_background(self, work: Coroutine[Any, Any, object]) -> None:
        self._background.append(asyncio.create_task(work))
