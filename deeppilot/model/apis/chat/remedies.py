"""Learns from a refusal. One address can serve many models, each with its own demands, so no preset knows them all."""

from __future__ import annotations

import re
from dataclasses import replace

from deeppilot.core.values import Json
from deeppilot.model.dialects import Dialect

_ESSENTIAL = ("model", "stream")
_OBJECTION = re.compile(
    r"unsupported|unknown|unrecognized|unexpected|not (supported|permitted|allowed)|extra.(input|forbidden)"
    r"|invalid|range of|too large",
    re.IGNORECASE,
)


def amended(dialect: Dialect, said: str, fields: Json) -> Dialect:
    """The dialect as the server's words show it to be; the same one where they teach nothing."""
    words = set(re.findall(r"\w+", said))
    if "tools with reasoning_effort" in said:
        return replace(dialect, needed={"reasoning_effort": "none"})
    if "roles must alternate" in said:
        return replace(dialect, alternates=True)
    if not _OBJECTION.search(said):
        return dialect
    if "max_tokens" in fields and {"max_tokens", "max_completion_tokens"} <= words:
        return replace(dialect, output_field="max_completion_tokens")
    if dialect.thought_field in words and dialect.thoughts_back == "given":
        return replace(dialect, thoughts_back="never")
    return replace(dialect, refused=dialect.refused | words.intersection(fields).difference(_ESSENTIAL))
