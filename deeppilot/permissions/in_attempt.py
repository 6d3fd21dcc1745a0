"""The policy of an attempt: that of `auto`, and nothing that could have an effect outside its copy."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from deeppilot.core.journal import Journal
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Verdict
from deeppilot.core.values import Intent
from deeppilot.permissions.policy import Permissions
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

    def hides(self, path: Path) -> bool:
        return super().hides(self._copy.in_original(path))

    async def judge(self, intent: Intent) -> Verdict:
        if intent.kind == "external":
            return Verdict("deny", Phrase("attempts.no_external_tools"))
        if intent.leaves_sandbox:
            return Verdict("deny", Phrase("attempts.cannot_leave"))
        if intent.kind == "edit" and not all(self._may_write(Path(path)) for path in intent.paths):
            return Verdict("deny", Phrase("attempts.cannot_write"))
        return await super().judge(as_in_original(intent, self._copy))

    def _may_write(self, path: Path) -> bool:
        return path.is_relative_to(self._copy.root) or self._copy.view().is_private(path)


def as_in_original(intent: Intent, copy: Workspace) -> Intent:
    paths = tuple(str(copy.in_original(Path(path))) for path in intent.paths)
    return replace(intent, paths=paths, workdir=intent.workdir and str(copy.in_original(Path(intent.workdir))))
