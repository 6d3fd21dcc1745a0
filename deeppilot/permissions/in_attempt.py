"""The policy of an attempt: that of `auto`, and nothing that could have an effect outside its copy."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Verdict
from deeppilot.core.values import Intent
from deeppilot.permissions.net_rules import covers
from deeppilot.permissions.policy import Permissions
from deeppilot.permissions.rules import Rule
from deeppilot.settings.schema import Settings
from deeppilot.workspace.paths import Workspace


class AttemptPermissions(Permissions):
    """Rules name the user's own paths, so each action is judged as if it were done there."""

    def __init__(
        self,
        copy: Workspace,
        current: Callable[[], Settings],
        journal: Journal,
        sandbox_problem: Callable[[], Awaitable[str]],
    ) -> None:
        super().__init__(replace(copy, root=copy.shown_root, copy_of=None), current, journal, sandbox_problem)
        self._copy = copy
        self._hosts = [Rule(f"net({host})", "net", host) for host in current().attempt_hosts if host]

    def rules(self) -> list[Rule]:
        """Whoever allowed a database for one agent has not allowed several to change it at once."""
        return [*(rule for rule in super().rules() if not allows_hosts(rule)), *self._hosts]

    def hides(self, path: Path) -> bool:
        return super().hides(self._copy.in_original(path))

    async def judge(self, intent: Intent) -> Verdict:
        if intent.kind == "external":
            return Verdict("deny", Phrase("attempts.no_external_tools"))
        if intent.leaves_sandbox:
            return Verdict("deny", Phrase("attempts.cannot_leave"))
        if intent.tool == "net" and not self._may_reach(intent):
            return Verdict("deny", Phrase("attempts.host_closed"))
        for path in map(Path, intent.paths if intent.kind == "edit" else ()):
            if not self._may_write(path):
                is_borrowed = path.is_relative_to(self._copy.shown_root)
                return Verdict("deny", Phrase("attempts.not_copied" if is_borrowed else "attempts.cannot_write"))
        return await super().judge(as_in_original(intent, self._copy))

    def _may_reach(self, intent: Intent) -> bool:
        return any(covers(rule, intent.hosts[0], intent.private_address) for rule in self._hosts)

    def _may_write(self, path: Path) -> bool:
        return path.is_relative_to(self._copy.root) or self._copy.view().is_private(path)


def allows_hosts(rule: Rule) -> bool:
    return rule.tool == "net" and rule.effect == "allow"


def as_in_original(intent: Intent, copy: Workspace) -> Intent:
    paths = tuple(str(copy.in_original(Path(path))) for path in intent.paths)
    return replace(intent, paths=paths, workdir=intent.workdir and str(copy.in_original(Path(intent.workdir))))
