"""The checkpoints of an attempt's copy. They go into the workspace's own store, and so outlast the copy."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

from deeppilot.workspace.checkpoints.notes import Notes
from deeppilot.workspace.checkpoints.store import Store
from deeppilot.workspace.locks import taking_turns


class AttemptStore(Store):
    """What it knows of the copy's paths stays beside the copy."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        root = self.workspace.root
        self._beside: Path = root.with_name(f"{root.name}.checkpoints")
        self.notes = Notes(self._beside / "store", self.session_id)

    def exclusive(self) -> AbstractAsyncContextManager[object]:
        """It waits neither for the user's sessions nor for the other attempts."""
        return taking_turns(self._beside / "actions.lock", lambda: None)

    async def _save_scan(self) -> None:
        """That would replace the workspace's own."""
