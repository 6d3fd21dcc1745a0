"""Opens a session for its past alone, as `deeppilot undo` does. It works even where the settings are broken."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from deeppilot.core.journal import Journal
from deeppilot.model.presets import PRESETS
from deeppilot.session.log import LogFile, open_journal, read_events
from deeppilot.session.logged import LoggedSession
from deeppilot.session.saved import new_journal
from deeppilot.settings.api_keys import Keys
from deeppilot.settings.load import load
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.earlier import workspace_of
from deeppilot.workspace.paths import Workspace


def open_logged(workspace: Workspace, path: Path, tell: Callable[[str], None]) -> LoggedSession:
    """`tell` hears of a wait for another session. SessionError if the log is in use, or cannot be read."""
    workspace = workspace_of(workspace, path)
    keys = _our_keys(workspace)
    journal = open_journal(path)
    journal.secrets |= keys
    return LoggedSession(path, workspace, journal, Store(workspace, path.stem, tell=tell))


def new_logged(workspace: Workspace, tell: Callable[[str], None]) -> LoggedSession:
    """It leaves no log unless something is done in it."""
    journal = new_journal(workspace)
    journal.secrets |= _our_keys(workspace)
    assert isinstance(journal.log, LogFile)
    path = journal.log.path
    return LoggedSession(path, workspace, journal, Store(workspace, path.stem, tell=tell))


def read_logged(workspace: Workspace, path: Path) -> LoggedSession:
    """For looking only. It takes no lock, so the session may be open elsewhere."""
    workspace = workspace_of(workspace, path)
    journal = Journal(_ReadOnlyLog(), read_events(path), secrets=_our_keys(workspace))
    return LoggedSession(path, workspace, journal, Store(workspace, path.stem))


class _ReadOnlyLog:
    def append(self, line: str) -> None:
        raise AssertionError("a session that was opened for looking was changed")

    def flush(self, durable: bool) -> None:
        pass

    def close(self) -> None:
        pass


def _our_keys(workspace: Workspace) -> set[str]:
    """A restore's diffs are logged, and a file may hold a key."""
    try:
        keys = load(workspace.root, workspace.home, {}, trusted=True).keys
    except SettingsError:  # The broken file may be the very thing to undo.
        keys = Keys(workspace.home, {})
    keys.variables.update(dialect.key_variable for dialect in PRESETS.values() if dialect.key_variable)
    return keys.known()
