"""Builds a review from a session's standing changes."""

from __future__ import annotations

from collections.abc import Sequence

from deeppilot.core.trajectory import actions
from deeppilot.frontends.review.state import Review
from deeppilot.session.logged import LoggedSession


class ReviewSource:
    def __init__(self, session: LoggedSession, paths: Sequence[str] = ()) -> None:
        """With `paths`, only those files and folders count. They are relative to the workspace."""
        self.root = session.workspace.root
        self._session, self._paths = session, paths

    async def load(self, turn: int | None) -> Review | None:
        """None when no change stands."""
        files = await self._session.standing(turn, self._paths)
        return Review(files, {call.key: call for call in actions(self._session.events)}, turn) if files else None

    async def next_scope(self, turn: int | None) -> Review | None:
        """From the whole session to its latest turn with changes, then to the earlier ones, and round again."""
        turns = {call.turn for call in actions(self._session.events) if call.finished and call.finished.changes}
        for earlier in sorted((each for each in turns if turn is None or each < turn), reverse=True):
            review = await self.load(earlier)
            if review:
                return review
        return await self.load(None)
