"""Where the user is in a review, and what they have marked and written. Nothing here touches a file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from deeppilot.core.attempts import Round
from deeppilot.core.events import AttemptEnded
from deeppilot.core.trajectory import ActionRecord
from deeppilot.frontends.render.text import backticks
from deeppilot.frontends.review.items import ReviewItem, items_of
from deeppilot.undo.standing import Hunk, StandingFile

_MOST_QUOTED_LINES = 30


@dataclass(frozen=True)
class Verdicts:
    """What a finished review asks for."""

    dropped: tuple[StandingFile | Hunk, ...]
    message: str
    """All comments as one message to the model, or ""."""
    turn: int | None
    unsent: str = ""
    """The comments of a review that was left with Esc. They are shown, so that one key cannot lose them."""
    attempt: int = 0
    """The one to take in place of that which was applied."""


class Review:
    def __init__(self, files: Sequence[StandingFile], calls: Mapping[str, ActionRecord], turn: int | None) -> None:
        """`turn` is None for the whole session."""
        self.files, self.calls, self.turn = files, calls, turn
        self.items = [items_of(file) for file in files]
        """By file."""
        self.file_index = self.item_index = 0
        self.dropped: set[ReviewItem] = set()
        self.comments: dict[ReviewItem, str] = {}
        self.attempts: Round | None = None
        self.attempt: AttemptEnded | None = None
        """Set when the files are that attempt's, and not the user's as they stand."""
        self.steps_behind: dict[tuple[str, str], ActionRecord] = {}
        """By the key of a call that applied an attempt ("" for `attempt`) and a path, the step that changed it."""

    @property
    def file_items(self) -> list[ReviewItem]:
        return self.items[self.file_index]

    @property
    def item(self) -> ReviewItem:
        return self.file_items[self.item_index]

    def origin(self, item: ReviewItem) -> ActionRecord | None:
        found = (self.steps_behind.get((key, item.file.path)) or self.calls.get(key) for key in item.calls or ("",))
        return next(filter(None, found), None)

    def move_by_hunk(self, direction: int) -> None:
        if 0 <= self.item_index + direction < len(self.file_items):
            self.item_index += direction
        elif 0 <= self.file_index + direction < len(self.files):
            self.file_index += direction
            self.item_index = 0 if direction > 0 else len(self.file_items) - 1

    def go_to_file(self, index: int) -> None:
        if 0 <= index < len(self.files):
            self.file_index, self.item_index = index, 0

    def toggle_hunk(self) -> None:
        self.dropped ^= {self.item}

    def toggle_file(self) -> None:
        if self.dropped.issuperset(self.file_items):
            self.dropped.difference_update(self.file_items)
        else:
            self.dropped.update(self.file_items)

    def comment(self, text: str) -> None:
        """An empty one takes the comment away."""
        if text.strip():
            self.comments[self.item] = text.strip()
        else:
            self.comments.pop(self.item, None)

    def renewed(self, fresh: Review | None) -> Review:
        """After the user has edited a file: `fresh`, with our place, marks and comments on the hunks that match."""
        if not fresh:
            return self
        same = {_content(item): item for items in fresh.items for item in items}
        fresh.dropped = {same[_content(item)] for item in self.dropped if _content(item) in same}
        paths = [file.path for file in fresh.files]
        for item, text in self.comments.items():
            # A comment is never lost: where its hunk is gone, it goes to the nearest one.
            index = paths.index(item.file.path) if item.file.path in paths else 0
            nearest = min(fresh.items[index], key=lambda other: abs(other.line - item.line))
            target = same.get(_content(item), nearest)
            fresh.comments[target] = "\n".join(filter(None, (fresh.comments.get(target), text)))
        if self.item.file.path in paths:
            fresh.go_to_file(paths.index(self.item.file.path))
            fresh.item_index = min(self.item_index, len(fresh.file_items) - 1)
        return fresh

    def verdicts(self) -> Verdicts:
        if self.attempt and self.attempts:
            return Verdicts(
                (), "", None, attempt=0 if self.attempt.number == self.attempts.chosen else self.attempt.number
            )
        dropped: list[StandingFile | Hunk] = []
        comments: list[str] = []
        for file, items in zip(self.files, self.items, strict=True):
            if self.dropped.issuperset(items):
                dropped.append(file)
            else:
                dropped += [item.hunk for item in items if item.hunk and item in self.dropped]
            comments += self._comments_on(items)
        message = "\n\n".join(["I reviewed your changes. Please act on these comments.", *comments]) if comments else ""
        return Verdicts(tuple(dropped), message, self.turn)

    def abandoned(self) -> Verdicts:
        comments = (f"{item.file.path}:{item.line}: {text}" for item, text in self.comments.items())
        return Verdicts((), "", self.turn, unsent="\n".join(comments))

    def _comments_on(self, items: Sequence[ReviewItem]) -> list[str]:
        """Each names the line that it will have once the marked hunks above it are gone."""
        comments, shift = [], 0
        for item in items:
            if item in self.comments:
                place = f"{item.file.path}:{item.line + shift}" if item.hunk else item.file.path
                remark = " (I dropped this change)" if item in self.dropped else ""
                comments.append(f"{place}{remark}: {self.comments[item]}{_quoted(item)}")
            if item in self.dropped:
                shift -= item.growth
        return comments


def _content(item: ReviewItem) -> tuple[str, str]:
    return item.file.path, item.parsed[2]


def _quoted(item: ReviewItem) -> str:
    changed = [line for line in item.parsed[2].split("\n") if line.startswith(("+", "-"))]
    if not changed:
        return ""
    quote = "\n".join(line[:400] for line in changed[:_MOST_QUOTED_LINES])
    more = "\n…" if len(changed) > _MOST_QUOTED_LINES else ""
    fence = backticks(quote, 3)
    return f"\n{fence}diff\n{quote}{more}\n{fence}"
