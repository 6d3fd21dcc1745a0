"""What the model is told about its session. `Briefing` puts it in the prefix, and appends what changes later."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from deeppilot.context import system_prompt
from deeppilot.core.events import Prefix
from deeppilot.extensions import skill, subagent
from deeppilot.extensions.library import Library
from deeppilot.extensions.mcp import McpServers
from deeppilot.model.connection import ModelConnection
from deeppilot.session.launch import Launch
from deeppilot.settings.live import LiveSettings


@dataclass(frozen=True)
class SessionFacts:
    launch: Launch
    settings: LiveSettings
    connection: ModelConnection
    library: Library
    can_ask: Callable[[], bool]
    mcp: McpServers
    role: str = ""
    """What a subagent is told of its job."""
    is_attempt: Callable[[], bool] = lambda: False

    async def wanted_prefix(self) -> Prefix:
        """The prefix that the settings ask for, without its system text and tools."""
        server = (await self.connection.connect()).server
        settings = self.settings.current
        return Prefix(
            model=server.model,
            base_url=settings.base_url,
            effort=server.effort,
            system="",
            tools=(),
            protocol=server.protocol,
            profile=settings.profile,
            local=settings.local,
            toolset=settings.tools,
            approach=settings.approach,
            api=server.api,
        )

    def by_topic(self) -> dict[str, str]:
        settings = self.settings.current
        if settings.tools == "none":
            return {}
        facts = {"mode": system_prompt.MODES[settings.mode]}
        if self.is_attempt():
            facts["mode"] = system_prompt.ATTEMPT
        elif settings.mode != "yolo" and not self.can_ask():
            facts["mode"] += f" {system_prompt.NOBODY_TO_APPROVE}"
        if settings.tools == "standard" or settings.approach != "balanced":
            facts["approach"] = system_prompt.APPROACHES[settings.approach]
        if settings.tools == "standard":
            facts["today"] = f"Today is {date.today()}.{self._folders()}"
            if self.library.skills:
                facts["skills"] = skill.listing(self.library.skills)
            if self.library.subagents and not self.role:
                facts["subagents"] = subagent.listing(self.library.subagents)
            facts |= self.mcp.facts()
        if self.role:
            facts["role"] = self.role
        return facts

    def _folders(self) -> str:
        workspace, cwd = self.launch.workspace, self.launch.cwd
        place = f" The user works in {workspace.display(cwd)}/." if cwd != workspace.root else ""
        return place + "".join(f" {folder} is part of the workspace too." for folder in workspace.added)
