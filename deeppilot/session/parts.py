"""The parts of a live session. `wiring` builds them, and only `LiveSession` uses them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from deeppilot.context.compaction import Compactor
from deeppilot.context.instructions import Instructions
from deeppilot.core.agent import Agent
from deeppilot.core.ports import Tool
from deeppilot.extensions.library import Library
from deeppilot.extensions.mcp import McpServers
from deeppilot.model.connection import ModelConnection
from deeppilot.permissions.policy import Permissions
from deeppilot.session.beside_turn import UserCommands
from deeppilot.session.composing import Composer
from deeppilot.settings.live import LiveSettings
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.process.shell import Shell

if TYPE_CHECKING:
    from deeppilot.session.attempts.turn import Attempts


@dataclass(frozen=True, kw_only=True)
class Parts:
    agent: Agent
    settings: LiveSettings
    connection: ModelConnection
    policy: Permissions
    store: Store
    shell: Shell
    bash: Tool
    user_commands: UserCommands
    compactor: Compactor
    composer: Composer
    instructions: Instructions
    library: Library
    mcp: McpServers
    attempts: Callable[[], Attempts]
    """Its code is imported on first use."""
