"""The events of work that is done in a copy of the workspace. They are part of `events`, and follow its rules."""

from __future__ import annotations

from dataclasses import dataclass, field

from deeppilot.core.event_base import Event
from deeppilot.core.values import FileChange, Reason, Snapshot


@dataclass(frozen=True)
class AttemptsStarted(Event):
    """The turn goes on this many times side by side, each time in a copy of the workspace."""

    count: int


@dataclass(frozen=True)
class InAttempt(Event):
    """An event of the attempt with this number, from 1. It is no part of the conversation unless that is chosen."""

    number: int
    event: Event


@dataclass(frozen=True)
class AttemptEnded(Event):
    """It has passed if its `reason` is `completed`."""

    number: int
    reason: Reason
    detail: str = ""
    answer: str = ""
    steps: int = 0
    seconds: float = 0.0
    checked: bool = False
    """The user's check ran on it."""
    start: Snapshot = field(default_factory=Snapshot)
    end: Snapshot = field(default_factory=Snapshot)
    changes: tuple[FileChange, ...] = ()
    weakened: str = ""
    """How it seems to have weakened the tests."""
    left: tuple[str, ...] = ()
    """The folders that it wrote to, and that checkpoints leave out."""
    had_jobs: bool = False


@dataclass(frozen=True)
class AttemptsCompared(Event):
    winner: int
    loser: int
    reason: str


@dataclass(frozen=True)
class AttemptChosen(Event):
    """Its files have been applied. Its steps replace whatever the conversation has had since the attempts began."""

    number: int
    by_user: bool = False


@dataclass(frozen=True)
class Merged(Event):
    """The call `key` brings in work that was done in a copy of the workspace: a worktree, or an attempt of `turn`."""

    key: str
    worktree: str = ""
    state: str = ""
    """The folder under `projects/` that has the worktree's sessions."""
    turn: int = 0
    attempt: int = 0
    planned: Snapshot = field(default_factory=Snapshot)
    """The files as the call is to leave them. After a crash, this tells its work from the user's."""
