"""An open session, as front ends hold it: its events to watch, and the things that a user can do to it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Coroutine
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deeppilot.core.calls import run_command
from deeppilot.core.events import ModeChanged, Note, Notice, SessionStarted, Titled, UserMessage
from deeppilot.core.gate import Grant
from deeppilot.core.ports import Tool, ToolError
from deeppilot.core.values import Attachment, Mode
from deeppilot.sessions.catalog import set_title
from deeppilot.sessions.recovery import recover
from deeppilot.workspace.paths import is_secret
from deeppilot.workspace.reading import attach

if TYPE_CHECKING:
    from deeppilot.context.compaction import Compactor
    from deeppilot.core.agent import Agent
    from deeppilot.core.journal import Journal
    from deeppilot.extensions.library import Library
    from deeppilot.extensions.mcp import McpServers
    from deeppilot.guards.check import Check
    from deeppilot.model.link import Link
    from deeppilot.permissions.policy import Permissions
    from deeppilot.sessions.launch import Launch
    from deeppilot.settings.schema import Settings
    from deeppilot.workspace.checkpoints import Store
    from deeppilot.workspace.shell import Shell

_MENTION = re.compile(r'(?<![A-Za-z0-9_.@-])@(?:"([^"\n]{1,400})"|([^\s"]{1,400}))')
_RANGE = re.compile(r"(?::|#L?)(\d{1,9})(?:-L?(\d{1,9}))?")
_MOST_MENTIONS = 50


@dataclass(eq=False)
class Handle:
    path: Path
    launch: Launch
    agent: Agent
    link: Link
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

    async def attachments(self, text: str) -> tuple[Attachment, ...]:
        """The files that `@path` and `@path:10-20` name. ToolError for one that cannot be attached."""
        found: dict[tuple[Path, int | None, int | None], Attachment] = {}
        workspace = self.launch.workspace
        for mention in _MENTION.finditer(text):
            if len(found) >= _MOST_MENTIONS:
                raise ToolError(f"A message takes up to {_MOST_MENTIONS} attachments.")
            path, rest = self._longest_path(mention[1] or mention[2])
            if path is None:
                continue
            if is_secret(path) or self.policy.hides(path):
                raise ToolError(f"{workspace.display(path)} is secret or forbidden by a rule. Drop the @ to name it.")
            lines = _RANGE.match(rest or text[mention.end() :])
            first, last = (int(lines[1]), int(lines[2] or lines[1])) if lines else (None, None)
            found[path, first, last] = attachment = attach(workspace, path, first, last)
            if attachment.image and not await self.link.learn_images():
                raise ToolError(f"{self.link.server.model} does not take images, so {attachment.name} was not sent.")
        return tuple(found.values())

    def run_for_user(self, command: str) -> None:
        """`!command`. It is the user's own work, so it takes no checkpoint and undo leaves it alone."""

        async def run() -> None:
            grant = Grant("the user, who typed it", read_only=True)
            observation = await run_command(self.agent, self.bash, command, grant)
            self.journal.record(Note(f"The user ran `{command}`:\n{observation.text}"))

        self.agent.start("running", run)

    def compact(self, focus: str) -> None:
        async def run() -> None:
            await self.link.connect()
            # The latest step stays whole, unless it is all that there is.
            for keep in (0,) if self.journal.conversation.owes_reply else (0, -1):
                if await self.compactor.compact(self.agent, focus, keep=keep, summarise=True):
                    return
            self.journal.record(Notice("There is nothing to compact yet."))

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

    def _longest_path(self, word: str) -> tuple[Path | None, str]:
        """The path that `word` starts with, and the rest: Chinese puts no space after one, and English a comma."""
        for end in range(len(word), 0, -1):
            rest = word[end:]
            if not re.match(r"[\w/-]|\.\w", rest, re.ASCII) and not (rest and word[end - 1] in "/."):
                for base in (self.launch.workspace.root, self.launch.cwd):
                    try:
                        if (path := (base / Path(word[:end]).expanduser()).resolve()).exists():
                            return path, rest
                    except (OSError, ValueError, RuntimeError):
                        continue
        return None, ""
