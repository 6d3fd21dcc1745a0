"""What the sandbox needs from the session that it belongs to."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from deeppilot.core.events import Event
from deeppilot.core.gate import Grant
from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Intent, Observation


@dataclass(frozen=True)
class Survey:
    """What the latest checkpoint found. The paths are absolute."""

    uncovered: Mapping[Path, str] = field(default_factory=dict)
    """What no undo could bring back, each with the reason."""
    secrets_and_repositories: Collection[Path] = ()
    unsearched: Collection[Path] | None = None
    """The folders that it did not look into. None when it can say nothing of any."""


class SandboxOwner:
    """As it stands here, it is the owner of a sandbox with no session: nothing is allowed, and nobody is told."""

    def can_ask(self) -> bool:
        return False

    def record(self, event: Event) -> None:
        pass

    def survey(self) -> Survey:
        return Survey()

    async def permit(self, key: str, intent: Intent) -> Grant | Observation:
        """May the command of the call `key` connect to the intent's host? An Observation is a refusal."""
        return Observation("", "denied", Phrase("permission.needs_approval"))

    def allows_all_local_ports(self) -> bool:
        return False

    def local_ports(self) -> Collection[int]:
        """The ports of the user's machine that allow and ask rules name by their number."""
        return ()

    def opens_ports(self) -> bool:
        return False

    def reserved_ports(self) -> Collection[int]:
        """Ports at which DeepPilot expects a server of the user's, whether or not it runs now."""
        return ()
