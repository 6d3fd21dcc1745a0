"""The session, as its sandbox sees it: who decides on a host, what the checkpoint found, and which ports are taken."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from deeppilot.core.agent import Agent
from deeppilot.core.events import CallStarted, Event, Nested
from deeppilot.core.gate import Edited, Grant
from deeppilot.core.values import Intent, Observation
from deeppilot.permissions.net_rules import local_ports
from deeppilot.permissions.policy import Permissions
from deeppilot.settings.network import is_loopback
from deeppilot.settings.schema import Settings
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.sandbox.owner import SandboxOwner, Survey


class SessionSandboxOwner(SandboxOwner):
    def __init__(self, agent: Agent, policy: Permissions, store: Store, settings: Callable[[], Settings]) -> None:
        self._agent, self._policy, self._store, self._settings = agent, policy, store, settings

    def can_ask(self) -> bool:
        return self._agent.gate.person is not None

    def record(self, event: Event) -> None:
        self._agent.journal.record(event)

    def survey(self) -> Survey:
        uncovered = {one.path: one.reason for one in self._store.out_of_reach()}
        if not self._has_just_checkpointed():
            return Survey(uncovered)
        found = self._store.survey
        repositories = [Path(folder, ".git") for folder in found.repositories]
        return Survey(
            uncovered,
            secrets_and_repositories=[*map(Path, found.secrets), *repositories],
            unsearched=[Path(folder) for folder in found.closed_folders],
        )

    async def permit(self, key: str, intent: Intent) -> Grant | Observation:
        decision = await self._agent.gate.decide(key, intent, self._agent.meter)
        if isinstance(decision, Edited):
            return Observation("The user did not allow it.", "rejected")
        return decision

    def allows_all_local_ports(self) -> bool:
        return None in self._local_ports()

    def local_ports(self) -> Collection[int]:
        return [port for port in self._local_ports() if port]

    def opens_ports(self) -> bool:
        return self._settings().open_job_ports

    def reserved_ports(self) -> Collection[int]:
        """A job that took one of these would be sent our requests, and our keys."""
        settings, prefix = self._settings(), self._agent.journal.conversation.prefix
        urls = [settings.base_url, prefix.base_url if prefix else "", settings.searxng_url]
        urls += [*Settings().local_servers.values(), *settings.local_servers.values()]
        urls += [profile.base_url for profile in settings.profiles.values()]
        urls += [server.url for server in settings.mcp_servers.values()]
        urls += [value for name, value in os.environ.items() if name.upper().endswith("_PROXY")]
        ports = {port for port in local_ports(self._policy.rules()) if port}
        for url in urls:
            with suppress(ValueError):
                parts = urlsplit(url if "://" in url else f"http://{url}")
                if is_loopback(parts.hostname or ""):
                    ports.add(parts.port or (443 if parts.scheme == "https" else 80))
        return ports

    def _has_just_checkpointed(self) -> bool:
        for outer in reversed(self._agent.journal.events):
            event = outer.event if isinstance(outer, Nested) else outer
            if isinstance(event, CallStarted):
                return event.before is not None and not event.before.error
        return False

    def _local_ports(self) -> set[int | None]:
        return local_ports(rule for rule in self._policy.rules() if rule.effect != "deny")
