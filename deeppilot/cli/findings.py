"""One line of `deeppilot doctor`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from deeppilot.frontends.language import tr, translatable, worded
from deeppilot.frontends.render.text import padded

_STATES = {
    "ok": translatable("ok"),
    "warn": translatable("warn"),
    "FAIL": translatable("FAIL"),
    "skip": translatable("skip"),
}
_PARTS = {
    "key": translatable("key"),
    "server": translatable("server"),
    "model": translatable("model"),
    "tool calling": translatable("tool calling"),
    "result": translatable("result"),
    "reasoning": translatable("reasoning"),
    "cache": translatable("cache"),
    "effort": translatable("effort"),
    "sandbox": translatable("sandbox"),
    "settings": translatable("settings"),
}


def part_name(part: str) -> str:
    """A program keeps its name."""
    return tr(_PARTS[part]) if part in _PARTS else part


@dataclass(frozen=True)
class Finding:
    part: str
    state: Literal["ok", "warn", "FAIL", "skip"]
    text: str

    def line(self) -> str:
        return f"{padded(tr(_STATES[self.state]), 5)} {padded(part_name(self.part), 13)} {worded(self.text)}"
