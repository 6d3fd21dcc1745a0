"""Guards the settings that no mount can: those that are absent, and links. Nothing is put in the user's tree for it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.workspace.sandbox.finding_secrets import SandboxError
from deeppilot.workspace.sandbox.git_paths import branch_tips, is_committed
from deeppilot.workspace.sandbox.layout import Layout
from deeppilot.workspace.sandbox.watch_record import WatchedPath, WatchRecord


@dataclass
class Findings:
    set_aside: list[Phrase] = field(default_factory=list)
    users: list[Path] = field(default_factory=list)
    """New settings that are the user's own. They stay, and running commands must be kept from them."""


class SettingsWatch:
    def __init__(self, layout: Layout) -> None:
        self.record = WatchRecord(layout.workspace.home)
        self._layout = layout
        self._watched: dict[Path, WatchedPath] = {}
        self._changed_at_last_look: set[Path] = set()
        self._users_commits: list[str] | None = None

    def learn_commits(self) -> None:
        """Before the first command, while every commit is still the user's."""
        if self._users_commits is None:
            self._users_commits = branch_tips(self._layout)

    def watch(self, settings: Iterable[Path]) -> None:
        fresh = [path for path in settings if path not in self._watched]
        unmountable = [path for path in fresh if os.path.islink(path) or not os.path.exists(path)]
        if unmountable:
            self._watched |= {path: WatchedPath.as_it_is(path) for path in unmountable}
            self.record.write(self._watched.values())

    def changed(self) -> set[Path]:
        return {path for path, watched in self._watched.items() if watched.intruder()}

    def look(self, changed: set[Path], *, commands_slept: bool = False, patient: bool = False) -> Findings:
        """`commands_slept` says that none has run since all was as it should be, so that it was the user.

        `patient` leaves a change that is seen for the first time, as git may be half way through writing it.
        """
        findings = Findings()
        for path in changed & self._watched.keys():
            watched = self._watched[path]
            if (intruder := watched.intruder()) is None:
                continue
            if commands_slept or self._is_checked_out(intruder):
                del self._watched[path]
                findings.users.append(path)
            elif not patient or path in self._changed_at_last_look:
                with suppress(OSError):  # It stays on record, and so is not loaded.
                    findings.set_aside.append(watched.put_back(intruder))
        self._changed_at_last_look = changed
        if findings.users:
            with suppress(OSError):
                self.record.write(self._watched.values())
        return findings

    def stop(self) -> None:
        """Once no command runs. If something could not be set aside, the watch goes on."""
        if self._watched and not self.changed():
            self._watched.clear()
            self.record.remove()

    def _is_checked_out(self, path: Path) -> bool:
        try:
            return is_committed(self._layout, path, self._users_commits or ())
        except (OSError, SandboxError):
            return False
