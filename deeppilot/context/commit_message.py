"""Asks the model for a commit message, as a side question, so that the request hits the cache."""

from __future__ import annotations

import re
from collections.abc import Sequence

REQUEST = "Write a git commit message for the diff below"
_LONGEST_DIFF = 12_000


def question(diff: str, recent_subjects: Sequence[str]) -> str:
    shown = diff if len(diff) <= _LONGEST_DIFF else f"{diff[:_LONGEST_DIFF]}\n[The rest of the diff is left out.]"
    examples = "".join(f"\n- {subject}" for subject in recent_subjects)
    style = f" Follow the style and the language of this repository's latest subjects:{examples}" if examples else ""
    return (
        f"{REQUEST}: a subject of at most 72 characters and, only if it helps, a "
        f"blank line and a short body that says why. Reply with the message alone, and call no tools.{style}\n\n{shown}"
    )


def message_in(answer: str) -> str:
    """Models like to put it in a fence."""
    fenced = re.search(r"(?ms)\A\s*```\w*\n(.*?)\n```\s*\Z", answer)
    return (fenced[1] if fenced else answer).strip()
