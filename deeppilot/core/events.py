"""Everything that happens in a session. The log of these events is the only truth; all else is a view of it.

Field names are the stored format (docs/sessions.md): add fields with defaults, and never rename one.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from deeppilot.core.copy_events import AttemptChosen as AttemptChosen
from deeppilot.core.copy_events import AttemptEnded as AttemptEnded
from deeppilot.core.copy_events import AttemptsCompared as AttemptsCompared
from deeppilot.core.copy_events import AttemptsStarted as AttemptsStarted
from deeppilot.core.copy_events import InAttempt as InAttempt
from deeppilot.core.copy_events import Merged as Merged
from deeppilot.core.event_base import Event as Event
from deeppilot.core.phrases import Phrase
from deeppilot.core.values import (
    Attachment,
    Call,
    Effort,
    FileChange,
    Intent,
    Json,
    Mode,
    Money,
    Observation,
    Reason,
    Snapshot,
    Todo,
    ToolSpec,
    Usage,
)

FORMAT = 2
WORKING = Phrase("loop.working")
"""The `Activity` of an ordinary turn."""


class Live(Event):
    """An event for the screen alone, never logged."""


@dataclass(frozen=True)
class SessionStarted(Event):
    id: str
    cwd: str
    format: int = FORMAT
    forked_from: str = ""


@dataclass(frozen=True)
class Titled(Event):
    title: str


@dataclass(frozen=True)
class Prefix(Event):
    """All that comes before the messages in a request. A new one costs a cache miss."""

    model: str
    base_url: str
    effort: Effort
    system: str
    tools: tuple[ToolSpec, ...]
    protocol: str = "native"
    profile: str = ""
    local: str = ""
    toolset: str = "standard"
    approach: str = "balanced"
    facts: dict[str, str] = field(default_factory=dict)
    """A digest, by topic, of each changeable fact that the system text states."""
    api: str = "chat"


@dataclass(frozen=True)
class TurnStarted(Event):
    turn: int


@dataclass(frozen=True)
class UserMessage(Event):
    text: str
    attachments: tuple[Attachment, ...] = ()
    branch: str = ""
    """The git branch that the workspace was on."""


@dataclass(frozen=True)
class Note(Event):
    """A message from DeepPilot to the model. The latest on each `topic` outlives compaction."""

    text: str
    topic: str = ""


@dataclass(frozen=True)
class Notice(Event):
    """A message from DeepPilot to the user. The model never sees it."""

    text: str
    level: Literal["info", "warning", "error"] = "info"


@dataclass(frozen=True)
class Reply(Event):
    """The model's part of a step."""

    step: int
    thought: str = ""
    text: str = ""
    calls: tuple[Call, ...] = ()
    finish: Literal["done", "cut", "interrupted"] = "done"
    usage: Usage = field(default_factory=Usage)
    cost: Money = field(default_factory=dict)
    seconds: float = 0.0
    thought_seconds: float = 0.0
    model: str = ""
    written: str = ""
    """Under the text protocol, the reply as the model wrote it."""
    extra: Json = field(default_factory=dict)
    """Fields that the server wants back, such as `reasoning_details`."""
    items: tuple[Json, ...] = ()
    """Its parts as the server sent them, signed reasoning among them."""
    seal: str = ""
    """A digest of `extra`, `items` and the request. They are sent back only while it holds."""
    cache_written: int = 0
    """The part of `usage.input` that the server put in its cache, where it charges for that."""


@dataclass(frozen=True)
class CallPrepared(Event):
    key: str
    intent: Intent
    repaired: Call | None = None
    """The call that really runs, if the model wrote it otherwise. Part N of the call K has the key `K.N`."""


@dataclass(frozen=True)
class CallStarted(Event):
    """On disk before any side effect, so recovery can tell "never ran" from "may have run"."""

    key: str
    approved_by: str
    before: Snapshot | None = None
    sandboxed: bool = False


@dataclass(frozen=True)
class CallFinished(Event):
    """Every call gets exactly one, whatever became of it."""

    key: str
    observation: Observation
    seconds: float = 0.0
    after: Snapshot | None = None
    changes: tuple[FileChange, ...] = ()


@dataclass(frozen=True)
class Nested(Event):
    """An event of the subagent that the call `key` started."""

    key: str
    event: Event


@dataclass(frozen=True)
class TurnEnded(Event):
    turn: int
    reason: Reason
    detail: str = ""
    answer: str = ""
    steps: int = 0
    seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)
    cost: Money = field(default_factory=dict)
    files_changed: tuple[str, ...] = ()
    after: Snapshot | None = None
    """The workspace at this moment, if a background job ran in the turn."""


@dataclass(frozen=True)
class ModeChanged(Event):
    mode: Mode


@dataclass(frozen=True)
class SettingsChanged(Event):
    """The user changed these settings while the session was open. A change of mode is a `ModeChanged`."""

    values: Json


@dataclass(frozen=True)
class RuleChanged(Event):
    """An allow rule for this session was added, or taken away."""

    rule: str
    removed: bool = False


@dataclass(frozen=True)
class HostReached(Event):
    """The sandboxed command of the call `key` connected to `host`, which ends in a port. Once for each command."""

    key: str
    host: str
    approved_by: str


@dataclass(frozen=True)
class SandboxBlocked(Event):
    """The sandbox was in the way of the command of the call `key`. `obstacles` are what the model was told."""

    key: str
    obstacles: tuple[str, ...] = ()


@dataclass(frozen=True)
class TodosChanged(Event):
    todos: tuple[Todo, ...]


@dataclass(frozen=True)
class Compacted(Event):
    """Room was made: observations replaced by short texts, and steps before `keep_from` by a summary."""

    tokens_before: int
    shortened: dict[str, str] = field(default_factory=dict)
    summary: str = ""
    keep_from: int = 0
    usage: Usage = field(default_factory=Usage)
    cost: Money = field(default_factory=dict)


@dataclass(frozen=True)
class SetAside(Event):
    """A refused request passed without these, so later ones leave them out too. Each is a `Message.id`."""

    texts: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    images: tuple[str, ...] = ()


@dataclass(frozen=True)
class Aside(Event):
    """What a request cost that is no part of the conversation, such as a side question."""

    usage: Usage = field(default_factory=Usage)
    cost: Money = field(default_factory=dict)


@dataclass(frozen=True)
class Rewound(Event):
    """The conversation is again as it was just after record `to`. Nothing is erased, so this too can be rewound."""

    to: int


@dataclass(frozen=True)
class Restored(Event):
    """Files were put back by an undo, a redo or a rewind."""

    action: Literal["undo", "redo", "rewind"]
    before: Snapshot
    after: Snapshot
    changes: tuple[FileChange, ...] = ()
    calls: tuple[str, ...] = ()
    """The keys of the calls whose work was taken back or, by a redo, brought back."""
    left: tuple[str, ...] | None = None
    """The paths whose changes by those calls still stand. None in format 1."""
    kept: tuple[str, ...] = ()
    """Those of `left` that the next undo does not offer again."""
    forced: tuple[str, ...] = ()
    """The paths at which it went over a conflict."""
    dropped: tuple[str, ...] = ()
    """Only for a drop, as is the next: the paths that it took back whole. All else of those calls stands."""
    dropped_in_part: tuple[str, ...] = ()
    git: tuple[str, ...] = ()
    """What it did to git's own state, in words."""


@dataclass(frozen=True)
class StepStarted(Live):
    """A request is going out. A second one for the same step is a retry, and voids what has streamed."""

    step: int


@dataclass(frozen=True)
class ThoughtDelta(Live):
    text: str


@dataclass(frozen=True)
class TextDelta(Live):
    text: str


@dataclass(frozen=True)
class CallDelta(Live):
    """The next piece of the JSON text of a call's arguments. `index` is the call's place in the reply."""

    index: int
    name: str
    arguments: str


@dataclass(frozen=True)
class Waiting(Live):
    """The whole seconds until a failed request is tried again. It comes once a second, and last with 0."""

    seconds: int


@dataclass(frozen=True)
class OutputDelta(Live):
    """The last lines of a running call's output. Each replaces the one before."""

    key: str
    tail: str


@dataclass(frozen=True)
class Activity(Live):
    """What the agent is busy with, or "" once it is idle."""

    text: str


@dataclass(frozen=True)
class JobChanged(Live):
    """A command has become a background job, or that job has ended."""

    id: str
    command: str
    running: bool
    exit_status: int | None = None
    """None while it runs, and if it was killed."""


@dataclass(frozen=True)
class InboxChanged(Live):
    waiting: tuple[str, ...]


def is_live(event: Event) -> bool:
    return is_live(event.event) if isinstance(event, Nested | InAttempt) else isinstance(event, Live)
