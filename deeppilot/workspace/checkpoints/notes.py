"""What a session remembers beside its snapshots, so that it still holds after a resume."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from deeppilot.settings.places import write_private

_NAMES = ("edited", "made", "restoring")


class Notes:
    def __init__(self, folder: Path, session_id: str) -> None:
        self._folder = folder / "notes"
        self._session_id = session_id

    def path(self, name: str) -> Path:
        return self._folder / f"{self._session_id}.{name}"

    @cached_property
    def edited(self) -> frozenset[str]:
        """The absolute paths that the file tools have touched. What commands do to them is covered too."""
        return frozenset(self._read("edited", []))

    @cached_property
    def made(self) -> dict[str, str]:
        """What the agent made and checkpoints leave out: each path, with its mark when the agent last changed it."""
        return dict(self._read("made", {}))

    def add_edited(self, paths: Iterable[str]) -> None:
        if not self.edited.issuperset(paths):
            self.edited = self.edited.union(paths)
            write_private(self.path("edited"), json.dumps(sorted(self.edited)))

    def add_made(self, marks: Mapping[str, str]) -> None:
        if marks:
            self.made = self.made | dict(marks)
            write_private(self.path("made"), json.dumps(self.made))

    def forget(self) -> None:
        for name in _NAMES:
            self.path(name).unlink(missing_ok=True)

    def _read(self, name: str, default: Any) -> Any:
        try:
            return json.loads(self.path(name).read_bytes())
        except (OSError, ValueError):
            return default
