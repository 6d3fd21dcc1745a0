"""An attempt in words: what it is doing, or how it ended."""

from __future__ import annotations

from deeppilot.core.events import AttemptEnded
from deeppilot.frontends.language import tr, tr_count
from deeppilot.frontends.render.text import one_line


def attempt_name(number: int) -> str:
    return tr("Attempt {number}", number=number)


def verdict(ended: AttemptEnded) -> str:
    if ended.reason == "completed":
        return tr("passed the check") if ended.checked else tr("finished")
    if ended.reason == "check_failed":
        return tr("failed the check")
    if ended.reason == "interrupted":
        return tr("interrupted")
    return one_line(ended.detail) or ended.reason


def size(ended: AttemptEnded) -> str:
    if not ended.changes:
        return tr("no change")
    return tr_count(
        "{count:,} file +{added} −{removed}",
        "{count:,} files +{added} −{removed}",
        len(ended.changes),
        added=sum(change.added for change in ended.changes),
        removed=sum(change.removed for change in ended.changes),
    )


def outcome(ended: AttemptEnded) -> list[str]:
    return [verdict(ended), size(ended), tr_count("{count} step", "{count} steps", ended.steps)]
