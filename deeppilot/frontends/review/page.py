"""The review screen as rows: a title, the files, the hunks, why the one in hand was made, and the keys."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from deeppilot.frontends.interactive.dialogs.hints import clickable, packed
from deeppilot.frontends.language import tr, tr_count, translatable, worded
from deeppilot.frontends.render.attempts import attempt_name, verdict
from deeppilot.frontends.render.diff import line_counts
from deeppilot.frontends.render.lines import Line, Span, cells, fit, fit_spans, hang, spread, text_of, wrap
from deeppilot.frontends.render.text import one_line, padded
from deeppilot.frontends.review.diff_pane import DiffPane
from deeppilot.frontends.review.hunks import as_column
from deeppilot.frontends.review.state import Review

_WIDE = 110
"""From this width on, the files are listed at the left rather than on top."""
_LIST_WIDTH = 36
_LONGEST_REASON = 8000
_STATUS_SIGNS = {"added": ("A", "good"), "modified": ("M", "accent"), "deleted": ("D", "bad")}
_KEYS = (
    ("j", "j k", translatable("hunk")),
    ("]", "] [", translatable("file")),
    ("d", "d", translatable("drop")),
    ("D", "D", translatable("drop file")),
    ("c", "c", translatable("comment")),
    ("w", "w", translatable("why")),
    ("e", "e", translatable("editor")),
    ("t", "t", translatable("turn")),
)
CHANGING_KEYS = ("d", "D", "c", "e")
"""These act on the user's files, so they do nothing while an attempt's are in sight."""


class ReviewPage:
    def __init__(self, review: Review) -> None:
        self.review = review
        self.pane = DiffPane(review)
        self.shows_why = False
        self.is_commenting = False
        self.remark = ""
        """Shown until the next key."""
        self.pane_height = 1

    def rows(self, width: int, height: int) -> list[Line]:
        keys = self._keys(width)
        why = self._why(width, height)
        top = [self._title(width), *self._attempts(width)]
        room = max(height - len(top) - len(why) - len(keys), 3)
        body = self._beside(width, room) if width >= _WIDE else self._stacked(width, room)
        return [*top, *body, *why, *keys]

    def _attempts(self, width: int) -> list[Line]:
        """A row of tabs, and under it how the attempt in sight ended."""
        made, shown = self.review.attempts, self.review.attempt
        if not made:
            return []
        tabs: list[Span] = [(" ", ""), (f" {tr('Your files')} ", "dim" if shown else "picked bold")]
        for number, ended in sorted(made.ended.items()):
            marks = ("✓" if ended.reason == "completed" else "✗") + (" !" if ended.weakened else "")
            name = attempt_name(number) if len(made.ended) * 16 + 24 <= width else str(number)
            state = f" {tr('applied')}" if number == made.chosen else ""
            tabs.append((f" {name} {marks}{state} ", "picked bold" if ended is shown else "dim"))
        lines = [Line(tuple(fit_spans(tabs, width)))]
        if shown:
            said = [
                (f" {verdict(shown)}", "dim"),
                (f" · {worded(shown.weakened)}" if shown.weakened else "", "warning"),
            ]
            lines.append(Line(tuple(fit_spans(said, width))))
        return lines

    def _title(self, width: int) -> Line:
        review = self.review
        scope = tr("Review: whole session") if review.turn is None else tr("Review: turn {turn}", turn=review.turn)
        if review.attempt:
            scope = tr("Review: attempt {number}", number=review.attempt.number)
        added = sum(file.change.added for file in review.files)
        removed = sum(file.change.removed for file in review.files)
        files = tr_count("{count:,} file", "{count:,} files", len(review.files))
        left = [(f" {scope}", "accent bold"), (f" · {files}", "dim"), *line_counts(added, removed)]
        right: list[Span] = []
        if review.dropped:
            right.append((tr("{count:,} to drop", count=len(review.dropped)) + " ", "bad"))
        if review.comments:
            right.append((" " + tr_count("{count:,} comment", "{count:,} comments", len(review.comments)), "warning"))
        return spread(left, [*right, (" ", "")], width)._replace(fill="user")

    def _stacked(self, width: int, rows: int) -> list[Line]:
        files = self._files(width, min(max(rows // 5, 1), len(self.review.files)))
        return [*files, *self._hunks(width, rows - len(files))]

    def _beside(self, width: int, rows: int) -> list[Line]:
        files = _filled(self._files(_LIST_WIDTH, rows), rows)
        pane_width = width - _LIST_WIDTH - 1
        return [
            Line((*as_column(file, _LIST_WIDTH), ("│", "rule"), *as_column(hunk, pane_width)))
            for file, hunk in zip(files, self._hunks(pane_width, rows), strict=True)
        ]

    def _files(self, width: int, rows: int) -> list[Line]:
        review = self.review
        first = max(min(review.file_index - rows // 2, len(review.files) - rows), 0)
        return [self._file(index, width) for index in range(first, min(first + rows, len(review.files)))]

    def _file(self, index: int, width: int) -> Line:
        review, file = self.review, self.review.files[index]
        items, current = review.items[index], index == review.file_index
        marks: list[Span] = []
        if not review.dropped.isdisjoint(items):
            marks.append((" ✗", "bad"))
        if any(item in review.comments for item in items):
            marks.append((" ✎", "warning"))
        right = [*marks, *line_counts(file.change.added, file.change.removed), (" ", "")]
        sign, role = _STATUS_SIGNS[file.change.status]
        name = _ending(one_line(file.path, 1000), width - 5 - cells(text_of(right)))
        left = [("❯ " if current else "  ", "accent"), (f"{sign} ", role), (name, "bold" if current else "")]
        return spread(left, right, width)._replace(fill=f"{'picked' if current else ''} {clickable(f'file:{index}')}")

    def _hunks(self, width: int, rows: int) -> list[Line]:
        review = self.review
        self.pane_height = max(rows - 1, 1)
        lines = _filled(self.pane.rows(width, self.pane_height), self.pane_height)
        place = tr("file {number:,} of {total:,}", number=review.file_index + 1, total=len(review.files))
        more = f" · {tr('↓ more')}" if self.pane.has_more else ""
        return [_rule(one_line(review.item.file.path, 1000), place + more, width), *lines][:rows]

    def _why(self, width: int, height: int) -> list[Line]:
        """Until `w` opens it, its height is fixed, so that the hunks do not move as the user goes through them."""
        origin = self.review.origin(self.review.item)
        usual_rows = min(max(height // 7, 2), 4)
        rows = max(height // 2, 4) if self.shows_why else usual_rows
        if not origin:
            return _filled(
                [_rule(tr("Why"), "", width), Line(((f" {tr('No step is on record.')}", "dim"),))], usual_rows + 1
            )
        reply, intent = origin.reply, origin.intent
        parts = [(tr("Request"), origin.request), (tr("Thought"), (reply.thought or reply.text) if reply else "")]
        if self.shows_why:
            parts.append((tr("Action"), f"{intent.tool} {intent.command or intent.title}" if intent else ""))
            parts.append((tr("Approved by"), worded(origin.started.approved_by) if origin.started else ""))
        lines = _labelled([(label, text) for label, text in parts if text.strip()], width, rows)
        return _filled([_rule(tr("Why"), "", width), *lines], max(len(lines), usual_rows) + 1)

    def _keys(self, width: int) -> list[Line]:
        if self.is_commenting:
            keys = [("enter", "Enter", tr("keeps the comment")), ("escape", "Esc", tr("goes back"))]
        else:
            usable = (each for each in _KEYS if not (self.review.attempt and each[0] in CHANGING_KEYS))
            keys = [(key, name, tr(words)) for key, name, words in usable]
            keys += [("a", "a", tr("next attempt"))] if self.review.attempts else []
            keys += [("enter", "Enter", self._what_enter_does()), ("escape", "Esc", tr("leaves, changing nothing"))]
        groups = [
            [(" ", ""), (name, f"accent bold {clickable(key)}"), (f" {words}", f"dim {clickable(key)}")]
            for key, name, words in keys
        ]
        return [_rule(self.remark, "", width, "warning"), *packed(groups, width)]

    def _what_enter_does(self) -> str:
        if self.review.attempt and self.review.verdicts().attempt:
            return tr("takes this attempt")
        if self.review.dropped:
            return tr("drops, and sends the comments") if self.review.comments else tr("drops what is marked")
        return tr("sends the comments") if self.review.comments else tr("keeps all")


def _labelled(parts: Sequence[tuple[str, str]], width: int, rows: int) -> list[Line]:
    """Short parts are shown whole, and long ones share the rows that are left."""
    label_width = max((cells(label) for label, _ in parts), default=0) + 3
    room = width - label_width - 1
    texts = [" ".join(text[:_LONGEST_REASON].split()) for _, text in parts]
    wrapped = [list(islice(wrap([(text, "")], room), rows + 1)) for text in texts]
    shares = [0] * len(parts)
    for done, index in enumerate(sorted(range(len(parts)), key=lambda index: len(wrapped[index]))):
        shares[index] = min(len(wrapped[index]), max((rows - sum(shares)) // (len(parts) - done), 1))
    lines: list[Line] = []
    for (label, _), whole, share in zip(parts, wrapped, shares, strict=True):
        shown = whole[:share]
        if share < len(whole):
            shown[-1] = Line(((fit(shown[-1].text + whole[share].text, room), ""),))
        lines += hang(shown, (padded(f" {label}", label_width), "thought"))
    return lines


def _rule(left: str, right: str, width: int, role: str = "bold") -> Line:
    ending = [(f" {right} ", "dim"), ("─", "rule")] if right else []
    words = f" {_ending(left, width - cells(text_of(ending)) - 5)} " if left else ""
    return spread([("─", "rule"), (words, role)], ending, width, ("─", "rule"))


def _ending(path: str, width: int) -> str:
    """The end of a path says most."""
    return fit(path[::-1], width)[::-1]


def _filled(lines: list[Line], rows: int) -> list[Line]:
    return [*lines, *[Line()] * rows][:rows]
