"""One command in the sandbox, and what the model has yet to be told of it."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from deeppilot.core.gate import Grant
from deeppilot.core.values import Observation
from deeppilot.workspace.sandbox.access import Access

if TYPE_CHECKING:
    from deeppilot.workspace.process.job import Job
    from deeppilot.workspace.process.processes import Process


@dataclass(eq=False)
class SandboxedCommand:
    cwd: Path
    """As the command sees it."""
    access: Access
    read_only: bool
    """Proved to write nothing and to use no network."""
    failed_sends_before: int = 0
    covers: tuple[tuple[str, ...], ...] = ()
    process: Process | None = None
    job: Job | None = None
    """None for those that the sandbox runs for itself."""
    in_background: bool = False
    decisions: dict[tuple[str, bool], asyncio.Task[Grant | Observation]] = field(default_factory=dict)
    """By host and port, and by whether that is private. An answer holds for all of the command's connections."""
    reached: set[str] = field(default_factory=set)
    obstacles: dict[str, bool] = field(default_factory=dict)
    """Each way in which the sandbox stopped it, with whether the model has been told."""
    may_need_to_leave: bool = False
    """Whether the latest obstacles include one that no approval of a host could remove."""
    news: list[str] = field(default_factory=list)
    """What else the model has not been told."""

    @property
    def key(self) -> str:
        """That of the call which waits on it now, or else of the one that started it."""
        if self.job is None:
            return ""
        return self.job.context.key if self.job.context else self.job.started_by

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.alive

    def add_obstacle(self, text: str) -> None:
        self.obstacles.setdefault(text, False)
