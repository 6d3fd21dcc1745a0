"""Builds a review from a session's standing changes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from deeppilot.core.attempts import events_of_attempt
from deeppilot.core.events import Merged
from deeppilot.core.trajectory import ActionRecord, actions
from deeppilot.frontends.review.state import Review
from deeppilot.session.logged import LoggedSession


class ReviewSource:
    def __init__(self, session: LoggedSession, paths: Sequence[str] = ()) -> None:
        """With `paths`, only those files and folders count. They are relative to the workspace."""
        self.root = session.workspace.root
        self._session, self._paths = session, paths

    async def load(self, turn: int | None) -> Review | None:
        """Where no change stands, it is the first attempt that made some; and with no such attempt, None."""
        files, events = await self._session.standing(turn, self._paths), self._session.events
        if not files:
            return await self._attempt_after(0) if turn is None else None
        review = Review(files, {call.key: call for call in actions(events)}, turn)
        review.attempts = self._session.attempts
        for event in events:
            if isinstance(event, Merged) and event.attempt:
                review.steps_behind |= self._steps_of(event.key, event.turn, event.attempt)
        return review

    async def next_attempt(self, review: Review) -> Review | None:
        """From the user's files to each attempt that changed something, and round again."""
        return await self._attempt_after(review.attempt.number if review.attempt else 0) or await self.load(None)

    async def _attempt_after(self, number: int) -> Review | None:
        made = self._session.attempts
        for ended in (made.ended[each] for each in sorted(made.ended) if each > number) if made else ():
            files = await self._session.files_of_attempt(ended.number) if ended.end.id else ()
            wanted = [f for f in files if not self._paths or any(Path(f.path).is_relative_to(p) for p in self._paths)]
            if made and wanted:
                review = Review(wanted, {}, None)
                review.attempts, review.attempt = made, ended
                review.steps_behind = self._steps_of("", made.turn, ended.number)
                return review
        return None

    def _steps_of(self, key: str, turn: int, number: int) -> dict[tuple[str, str], ActionRecord]:
        calls = actions(events_of_attempt(self._session.events, turn, number))
        return {(key, change.path): call for call in calls if call.finished for change in call.finished.changes}

    async def next_scope(self, turn: int | None) -> Review | None:
        """From the whole session to its latest turn with changes, then to the earlier ones, and round again."""
        turns = {call.turn for call in actions(self._session.events) if call.finished and call.finished.changes}
        for earlier in sorted((each for each in turns if turn is None or each < turn), reverse=True):
            review = await self.load(earlier)
            if review:
                return review
        return await self.load(None)
