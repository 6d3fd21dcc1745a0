"""What the user has sent in this workspace, kept from one run to the next: a JSON string a line, oldest first."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from deeppilot.settings.places import private_folder, write_private

_KEPT = 1000
_LONGEST_SAVED = 20_000


class SentMessages:
    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def entries(self) -> list[str]:
        lines, entries = [], []
        with suppress(OSError):
            lines = self._path.read_bytes().splitlines()
            if len(lines) > 2 * _KEPT:
                write_private(self._path, b"\n".join([*lines[-_KEPT:], b""]))
        for line in lines[-_KEPT:]:
            with suppress(ValueError, RecursionError):
                if isinstance(entry := json.loads(line), str):
                    entries.append(entry)
        return entries

    def add(self, text: str) -> None:
        if self.entries[-1:] == [text]:
            return
        self.entries.append(text)
        if len(text) <= _LONGEST_SAVED:
            with suppress(OSError):
                private_folder(self._path.parent)
                with open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "w") as file:
                    file.write(json.dumps(text) + "\n")
