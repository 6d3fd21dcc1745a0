"""Learns from a refusal. One address can serve many models, each with its own demands, so no preset knows them all."""

from __future__ import annotations

import re
from dataclasses import replace

from deeppilot.core.values import Json, Level
from deeppilot.model.apis.writer import Recipient
from deeppilot.model.dialects import Lessons

_ESSENTIAL = ("model", "stream", "store")
_OUTPUT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_EFFORT_FIELDS = ("reasoning_effort", "reasoning", "thinking", "enable_thinking", "output_config")
_OBJECTION = re.compile(
    r"unsupported|unknown|unrecognized|unexpected|not (supported|support|permitted|allowed|valid)"
    r"|extra.(input|forbidden)|invalid|range of|too large|must be|should be|maximum allowed",
    re.IGNORECASE,
)
_WANTS_REASONING = re.compile(r"must be passed back|missing a .?thought.signature|must start with a thinking", re.I)
_BAD_SIGNATURE = re.compile(
    r"(invalid|corrupted).{0,20}signature|encrypted.content.{0,120}(verified|decrypted)|invalid_encrypted_content"
    r"|thinking.{0,60}cannot be modified",
    re.IGNORECASE,
)
_ALWAYS_THINKS = re.compile(r"(reasoning|thinking).{0,40}(is mandatory|cannot be (disabled|turned off))", re.IGNORECASE)
_SMALLEST_LIMIT = 256


def learned(recipient: Recipient, said: str, fields: Json, level: Level | None, has_seals: bool) -> Lessons:
    """The lessons, with what the server's words add. `fields` and `level` are those of the refused request."""
    lessons, words = recipient.lessons, set(re.findall(r"\w+", said))
    if "tools with reasoning_effort" in said:
        return replace(lessons, no_thinking_with_tools=True)
    if "roles must alternate" in said:
        return replace(lessons, alternates=True)
    if _WANTS_REASONING.search(said):
        return replace(lessons, needs_all_reasoning=True)
    if _BAD_SIGNATURE.search(said):
        return replace(lessons, signatures_refused=lessons.signatures_refused + 1) if has_seals else lessons
    if level == "off" and _ALWAYS_THINKS.search(said):
        return replace(lessons, refused_levels=lessons.refused_levels | {level})
    if not _OBJECTION.search(said):
        return lessons
    return (
        _about_output(recipient, said, words, fields)
        or _about_effort(lessons, said, words, fields, level)
        or _about_other_fields(recipient, words, fields)
    )


def _about_output(recipient: Recipient, said: str, words: set[str], fields: Json) -> Lessons | None:
    name = next((name for name in _OUTPUT_FIELDS if name in fields and name in words), None)
    if name is None or "budget_tokens" in words:
        return None
    if name == "max_tokens" and "max_completion_tokens" in words:
        return replace(recipient.lessons, output_field="max_completion_tokens")
    # The digits of a model's name or a request's id are joined to other signs.
    figures = map(int, re.findall(r"(?<![\w.-])\d{3,7}(?![\w-])", said))
    if lower := [figure for figure in figures if _SMALLEST_LIMIT * 4 <= figure < fields[name]]:
        return replace(recipient.lessons, output_limit=max(lower))
    if recipient.server.api == "messages":
        # It cannot be left out there.
        return replace(recipient.lessons, output_limit=max(fields[name] // 4, _SMALLEST_LIMIT))
    return None


def _about_effort(lessons: Lessons, said: str, words: set[str], fields: Json, level: Level | None) -> Lessons | None:
    if level is None:
        return None
    if "summary" in words and "summary" in fields.get("reasoning", {}):
        return replace(lessons, refused_fields=lessons.refused_fields | {"summary"})
    thinking = fields.get("thinking", {})
    if not lessons.thinking_type and "adaptive" in words:
        if thinking.get("type") == "adaptive":
            return replace(lessons, thinking_type="enabled")
        if "budget_tokens" in thinking:
            return replace(lessons, thinking_type="adaptive")
    # "low" and "high" are also ordinary words, so they count only near the name of the thing.
    names = {"none", "disabled"} if level == "off" else {level}
    if names & words and re.search(r"effort|thinking|value", said, re.IGNORECASE):
        return replace(lessons, refused_levels=lessons.refused_levels | {level})
    if "does not support thinking" in said:
        return replace(lessons, refused_fields=lessons.refused_fields.union(_EFFORT_FIELDS))
    return None


def _about_other_fields(recipient: Recipient, words: set[str], fields: Json) -> Lessons:
    lessons, dialect = recipient.lessons, recipient.dialect
    sends_thoughts = recipient.server.api == "chat" and dialect.thoughts_back == "given"
    if sends_thoughts and dialect.thought_field in words and not lessons.no_thoughts_back:
        return replace(lessons, no_thoughts_back=True)
    return replace(lessons, refused_fields=lessons.refused_fields | words.intersection(fields).difference(_ESSENTIAL))
