"""Arguments while they are being put right."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from deeppilot.core.values import Json
from deeppilot.tools.repair.names import plain_name


class Given:
    def __init__(self, values: Json, known: Collection[str], notes: list[str]) -> None:
        """`known` are the names that the tool takes. Each change is told in `notes`."""
        self.values = {name: value for name, value in values.items() if value is not None}  # Null is "not given".
        self.known, self.notes = known, notes

    def unknown(self) -> list[str]:
        return [name for name in self.values if name not in self.known]

    def rename(self, aliases: Mapping[str, str]) -> None:
        ours = {**aliases, **{plain_name(name): name for name in self.known}}
        for name in self.unknown():
            if (meant := ours.get(plain_name(name))) in self.known:
                assert meant
                self.put(meant, self.values.pop(name), instead_of=name)

    def find(self, *names: str) -> str | None:
        """The first unknown argument that is spelt like one of these."""
        return next((name for name in self.unknown() if plain_name(name) in map(plain_name, names)), None)

    def put(self, name: str, value: Any, instead_of: str, note: str = "") -> None:
        """ValueError if the argument is there already, with another value."""
        if self.values.setdefault(name, value) != value:
            raise ValueError(f"{instead_of} and {name} mean the same here, but differ. Give only {name}.")
        self.notes.append(note or f"{instead_of} is {name}")
