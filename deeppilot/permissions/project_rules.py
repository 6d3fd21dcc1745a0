"""The allow rules that the user saved for one project. They are kept with our state, where no repository reaches."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from deeppilot.core.phrases import Phrase
from deeppilot.permissions.rules import Rule, parse_rule
from deeppilot.settings.files import read_small
from deeppilot.settings.places import write_private
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.locks import FileLock

_VERSION = 1
_LONGEST_WAIT = 5


class ProjectRules:
    def __init__(self, state: Path) -> None:
        self._path = state / "rules.json"
        self._stamp: tuple[int, int, int] | None = None
        self._rules: list[Rule] = []

    def load(self) -> list[Rule]:
        """Sees what another session has saved meanwhile. SettingsError if the file is damaged."""
        try:
            status = self._path.stat()
        except OSError:
            return []
        if (stamp := (status.st_ino, status.st_mtime_ns, status.st_size)) != self._stamp:
            self._rules, self._stamp = self._read(), stamp
        return self._rules

    def change(self, add: Sequence[str] = (), remove: Sequence[str] = ()) -> None:
        with FileLock(self._path.with_name("rules.lock"), wait=_LONGEST_WAIT):
            texts = dict.fromkeys([*(rule.text for rule in self._read()), *add])
            stored = {"version": _VERSION, "allow": [text for text in texts if text not in remove]}
            write_private(self._path, json.dumps(stored, indent=1, ensure_ascii=False))
        self._stamp = None

    def _read(self) -> list[Rule]:
        if not (text := read_small(self._path)):
            return []
        try:
            match json.loads(text):
                case {"version": int(version)} if version > _VERSION:
                    raise SettingsError(Phrase("rules.file_is_newer"))
                case {"version": 1, "allow": list(texts)} if all(isinstance(one, str) for one in texts):
                    return [parse_rule(one, "allow", "project") for one in texts]
            raise SettingsError(Phrase("rules.file_has_wrong_shape"))
        except (ValueError, RecursionError, SettingsError) as error:
            raise SettingsError(Phrase("rules.file_unusable", path=self._path, problem=error)) from None
