"""A command that has been started, with all that it started in turn."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from deeppilot.core.phrases import Phrase

if TYPE_CHECKING:
    from deeppilot.core.ports import CallContext
    from deeppilot.workspace.process.capture import Capture
    from deeppilot.workspace.process.keyboard import Keyboard
    from deeppilot.workspace.process.processes import Process
    from deeppilot.workspace.process.screen import Screen


@dataclass(frozen=True)
class JobInfo:
    """A job at one moment, as front ends see it."""

    id: str
    command: str
    status: str
    """`running`, `killed`, or `exit` and a number."""
    exit_status: int | None
    """None while it runs, and if it was killed."""
    seconds: float
    output: str
    """Its last lines, whether or not the model has read them."""
    sandboxed: bool
    has_terminal: bool
    addresses: tuple[str, ...]
    """Where the user can open the servers that it runs in the sandbox."""
    outlives_session: bool

    @property
    def running(self) -> bool:
        return self.status == "running"


@dataclass(eq=False)
class Job:
    id: str
    command: str
    workdir: Path
    process: Process
    output: Capture | Screen
    sandboxed: bool
    keyboard: Keyboard | None = None
    """None without a terminal."""
    outlives_session: bool = False
    started_by: str = ""
    """The key of the call."""
    context: CallContext | None = None
    """That of the call which waits on it now."""
    killed: bool = False
    killed_by_user: bool = False
    end_told: bool = False
    """Whether the model knows that it has ended."""
    addresses: dict[int, str] = field(default_factory=dict)
    """For each port on which it listens in the sandbox, where the user can open it."""
    started_at: float = field(default_factory=time.monotonic)

    @property
    def status(self) -> str:
        if self.process.alive:
            return Phrase("jobs.running")
        return Phrase("jobs.killed") if self.killed else Phrase("tools.exit", status=self.process.status)

    def info(self) -> JobInfo:
        return JobInfo(
            id=self.id,
            command=self.command,
            status=self.status,
            exit_status=None if self.process.alive or self.killed else self.process.status,
            seconds=(self.process.ended_at or time.monotonic()) - self.started_at,
            output=self.output.glimpse(),
            sandboxed=self.sandboxed,
            has_terminal=self.keyboard is not None,
            addresses=tuple(self.addresses.values()) if self.process.alive else (),
            outlives_session=self.outlives_session,
        )

    async def kill(self) -> None:
        self.killed |= self.process.alive
        await self.process.end()
