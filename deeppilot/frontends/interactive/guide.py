"""Something that stands over the prompt and leads the user along, as the tour does."""

from __future__ import annotations

from typing import Protocol

from deeppilot.frontends.interactive.session_view import SessionView


class Guide(Protocol):
    def begin(self, view: SessionView) -> None: ...

    def note_command(self, name: str) -> None:
        """The user has run this slash command."""

    def banner(self, view: SessionView) -> tuple[str, str]:
        """A title, and what to do next."""
