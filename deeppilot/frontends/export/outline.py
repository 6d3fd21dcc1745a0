"""A session as a document needs it: its figures, and the transcript's blocks grouped into steps."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from deeppilot.core import events as e
from deeppilot.core.budget import Tally
from deeppilot.frontends.language import tr, translatable, worded
from deeppilot.frontends.render.text import compact_number, duration, money, visible
from deeppilot.frontends.render.transcript import Block, Transcript

_LABELS = {
    "thought": translatable("Thought"),
    "action": translatable("Action"),
    "observation": translatable("Observation"),
    "answer": translatable("Answer"),
    "note": translatable("Note"),
    "report": translatable("Report"),
    "info": translatable("Info"),
    "warning": translatable("Warning"),
    "error": translatable("Error"),
    "added": translatable("Added"),
    "modified": translatable("Modified"),
    "deleted": translatable("Deleted"),
}


def label(kind: str) -> str:
    """For a block's kind, a notice's level or a change's status."""
    return tr(_LABELS[kind]) if kind in _LABELS else kind.capitalize()


@dataclass
class Spending:
    """What one step took, its subagents included."""

    step: int = 0
    model_seconds: float = 0.0
    action_seconds: float = 0.0
    tally: Tally = field(default_factory=Tally)

    def describe(self, currency: str) -> str:
        tokens = tr("{tokens} tokens", tokens=compact_number(self.tally.usage.total))
        parts = [duration(self.model_seconds + self.action_seconds), tokens]
        return " · ".join([*parts, money(self.tally.cost, currency)] if currency in self.tally.cost else parts)


@dataclass
class Overview:
    id: str = ""
    title: str = ""
    cwd: str = ""
    started: float = 0.0
    models: dict[str, None] = field(default_factory=dict)
    seconds: float = 0.0
    """Spent in turns that have ended."""
    tally: Tally = field(default_factory=Tally)
    timeline: list[Spending] = field(default_factory=list)

    def figures(self, currency: str) -> dict[str, str]:
        usage, steps = self.tally.usage, len(self.timeline)
        nested = self.tally.steps - steps
        return {
            tr("steps"): tr("{steps:,} + {nested:,} nested", steps=steps, nested=nested) if nested else f"{steps:,}",
            tr("time"): duration(self.seconds),
            tr("tokens"): compact_number(usage.total),
            tr("cache hits"): f"{usage.cached / (usage.input or 1):.0%}",
            tr("cost"): money(self.tally.cost, currency) if currency in self.tally.cost else tr("unknown"),
            tr("files changed"): f"{len(self.tally.files):,}",
        }


@dataclass
class OutlinedCall:
    block: Block
    subagent: list[Part] = field(default_factory=list)
    observation: Block | None = None

    def input(self) -> tuple[str, str]:
        """The kind of text, and what was asked for; none where the observation's changes show the same."""
        intent, call = self.block.intent, self.block.call
        if intent and intent.diff:
            return "diff", "" if self.observation and self.observation.changes else intent.diff
        if intent and (intent.command or intent.detail):
            return "sh" if intent.command else "text", self.block.source()
        parsed = call.parse_or_empty() if call else {}
        return "json", json.dumps(parsed, ensure_ascii=False) if parsed else self.block.source()


@dataclass
class Step:
    number: int
    parts: list[Part] = field(default_factory=list)


@dataclass
class OutlinedAttempt:
    block: Block
    parts: list[Part]


Part = Block | OutlinedCall | Step | OutlinedAttempt


def overview(events: Sequence[e.Event]) -> Overview:
    found, spending = Overview(title=tr("Untitled session")), Spending()
    for event in events:
        match event:
            case e.SessionStarted():
                found.id, found.cwd, found.started = event.id, event.cwd, event.at
            case e.Titled():
                found.title = event.title
            case e.Prefix():
                found.models[event.model] = None
            case e.Reply():
                found.timeline.append(spending := Spending(event.step, event.seconds))
            case e.CallFinished():
                spending.action_seconds += event.seconds
            case e.TurnEnded():
                found.seconds += event.seconds
        found.tally.add(event)
        spending.tally.add(event)
    return found


def outline(events: Sequence[e.Event], currency: str) -> list[Part]:
    return _outline(Transcript(currency, events))


def _outline(transcript: Transcript) -> list[Part]:
    top: list[Part] = []
    # By depth. A subagent's blocks lie between the action that started it and that action's observation.
    latest: dict[int, OutlinedCall] = {}
    for block in transcript.blocks:
        if block.hidden:
            continue
        if block.attempt:
            top.append(OutlinedAttempt(block, _outline(block.attempt.steps)))
            continue
        if block.kind == "observation":
            latest[block.depth].observation = block
            continue
        siblings = latest[0].subagent if block.depth and latest.get(0) else top
        if block.step:
            siblings.append(Step(block.step))
        of_the_model = block.kind in ("thought", "answer") or block.call is not None
        if of_the_model and siblings and isinstance(siblings[-1], Step):
            siblings = siblings[-1].parts
        if block.kind == "action":
            latest[block.depth] = OutlinedCall(block)
        siblings.append(latest[block.depth] if block.kind == "action" else block)
    return top


def shown(text: str) -> str:
    """Outside text with its control codes made visible, since a document may be printed to a terminal."""
    return visible(worded(text).replace("\r\n", "\n")).strip("\n")
