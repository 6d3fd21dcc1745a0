"""The plain values that events are made of."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from deeppilot.core.lenient_json import read_arguments

Json = dict[str, Any]
Money = dict[str, float]
"""One amount in each currency whose price is known; empty when none is."""

Mode = Literal["strict", "plan", "ask", "edits", "auto", "yolo"]
Effort = Literal["off", "low", "high", "max"]
Level = Literal["off", "on", "minimal", "low", "medium", "high", "xhigh", "max"]
"""An effort as a model has it. `on` is thinking that has no grades."""
Api = Literal["chat", "responses", "messages"]
Reason = Literal[
    "completed", "max_steps", "max_tokens", "max_cost", "max_time", "stuck", "check_failed", "interrupted", "error"
]
Status = Literal["ok", "failed", "invalid", "denied", "rejected", "interrupted", "never_ran", "may_have_run"]
Kind = Literal["read", "edit", "command", "network", "external", "internal"]
"""What an action does. `external` has effects that we cannot see (MCP); `internal` stays within the session."""


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens, as the server counts them. `cached` is part of `input`, and `reasoning` is part of `output`."""

    input: int = 0
    cached: int = 0
    output: int = 0
    reasoning: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input + other.input,
            self.cached + other.cached,
            self.output + other.output,
            self.reasoning + other.reasoning,
        )

    @property
    def total(self) -> int:
        return self.input + self.output


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call as the model wrote it."""

    id: str
    name: str
    arguments: str
    key: str = ""
    """Unique in the session, which `id` is not: some servers reuse ids."""
    extra: Json = field(default_factory=dict)
    """Fields that the server wants back, such as a thought signature."""
    fault: str = ""
    """Why it could not be read as a call at all."""

    def parse(self) -> Json:
        """The arguments; ValueError when they are not a JSON object."""
        try:
            parsed = json.loads(self.arguments.strip() or "{}", strict=False)
        except RecursionError:
            raise ValueError("they are nested too deeply") from None
        if not isinstance(parsed, dict):
            raise ValueError(f"found {type(parsed).__name__}")
        return parsed

    def parse_or_empty(self) -> Json:
        try:
            return self.parse()
        except ValueError:
            return {}

    def portable_arguments(self) -> Json:
        """For other programs' parsers, which refuse slips in JSON, NaN and half surrogate pairs."""
        try:
            meant, _ = read_arguments(self.arguments)
        except ValueError:
            meant = self.parse_or_empty()
        written = json.dumps(meant, ensure_ascii=False).encode(errors="replace")
        arguments: Json = json.loads(written, parse_constant=str)
        return arguments


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file's text, or an image as a `data:` URL."""

    name: str
    text: str = ""
    image: str = ""


@dataclass(frozen=True, slots=True)
class Typing:
    """Where typed text goes."""

    job: str
    sandboxed: bool
    line: str = ""
    """What was typed there since the last Enter, which the text continues."""


@dataclass(frozen=True, slots=True)
class Intent:
    """Exactly what a call is about to do. Permission is given to this."""

    tool: str
    kind: Kind
    title: str
    """What follows the tool's name on one line: `src/app.py +3 −1`."""
    paths: tuple[str, ...] = ()
    """The files or folders read or written: absolute, with links resolved."""
    command: str = ""
    workdir: str = ""
    hosts: tuple[str, ...] = ()
    diff: str = ""
    detail: str = ""
    """Whatever else the person should see before approving."""
    leaves_sandbox: bool = False
    private_address: bool = False
    typing: Typing | None = None
    """Set when `command` is text that is typed into a job."""


@dataclass(frozen=True, slots=True)
class Observation:
    """What came of a call. The model sees `text` and `images`."""

    text: str
    status: Status = "ok"
    summary: str = ""
    """A few words for a folded panel: `exit 1`, `42 lines`."""
    images: tuple[Attachment, ...] = ()
    seen: dict[str, str] = field(default_factory=dict)
    """Real path to fingerprint, for each file whose present content the model now knows."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The workspace's files at one moment. One that failed has an `error` and no `id`."""

    id: str = ""
    left_out: tuple[str, ...] = ()
    error: str = ""


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    status: Literal["added", "modified", "deleted"]
    diff: str = ""
    added: int = 0
    removed: int = 0


@dataclass(frozen=True, slots=True)
class Todo:
    content: str
    status: Literal["pending", "in_progress", "completed"]


@dataclass(frozen=True, slots=True)
class Stop:
    """Why a turn ends."""

    reason: Reason
    detail: str = ""
