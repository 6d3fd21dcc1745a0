"""The boundaries of the core: what it needs from a model, a tool, a policy, a checkpoint store and a person."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from deeppilot.core.conversation import Message
from deeppilot.core.events import Event, Prefix, Reply
from deeppilot.core.values import Call, FileChange, Intent, Json, Observation, Snapshot, ToolSpec


@dataclass(frozen=True)
class Request:
    prefix: Prefix
    messages: Sequence[Message]
    tokens: int


FailureKind = Literal["fatal", "passing", "rate_limit", "overflow"]


class ModelError(Exception):
    """A request failed. The message is for the user, and says what to do."""

    def __init__(
        self,
        message: str,
        kind: FailureKind = "fatal",
        retry_after: float = 0,
        *,
        hint: str = "",
        about_content: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.hint = hint
        """What the model is told before the next try, where the fault was its own."""
        self.about_content = about_content
        """The server may have refused something in the conversation, and take the request without it."""


class Stream(Protocol):
    """Takes a reply piece by piece. It may raise ModelError to cut the reply off."""

    def thought(self, text: str) -> None: ...

    def text(self, text: str) -> None: ...

    def call(self, index: int, name: str, arguments: str) -> None:
        """The next piece of the arguments of the reply's call number `index`, from 0."""

    def notice(self, text: str) -> None:
        """Tells the user of something that could not be sent as they gave it."""


class Model(Protocol):
    async def reply(self, request: Request, stream: Stream) -> Reply:
        """One attempt at a whole reply, or ModelError. The caller numbers the step and keys the calls."""


@dataclass(frozen=True)
class Verdict:
    effect: Literal["allow", "ask", "deny"]
    why: str
    """Completes "approved by …" for an allow (`mode edits`, `rule bash(ls *)`); else a sentence for the user."""
    rules: tuple[str, ...] = ()
    """What "always" would save. Empty when no rule could spare the question."""
    read_only: bool = False
    """Proved to change no file, so it needs no checkpoint."""
    sandboxed: bool = False


class Policy(Protocol):
    async def judge(self, intent: Intent) -> Verdict: ...

    def remember(self, rules: Sequence[str], scope: Literal["session", "project"]) -> None: ...


class Checkpoints(Protocol):
    def exclusive(self) -> AbstractAsyncContextManager[object]:
        """Held round each changing action, so that those in one workspace take turns, across processes too."""

    async def take(self, intent: Intent) -> Snapshot:
        """Never raises: a failure is in the snapshot's `error`."""

    async def changes(self, before: Snapshot, after: Snapshot) -> tuple[FileChange, ...]: ...

    def start_turn(self) -> None: ...

    async def end_turn(self) -> tuple[Snapshot | None, tuple[str, ...]]:
        """A last snapshot if a job ran, as that works between calls; and warnings about the turn. Never raises."""

    async def promise(self, intent: Intent) -> str:
        """A sentence on how far this action could be undone."""


@dataclass(frozen=True)
class Approval:
    """A question for the person: may this run?"""

    key: str
    intent: Intent
    why: str
    rules: tuple[str, ...] = ()
    undo: str = ""


@dataclass(frozen=True)
class Answer:
    """`text` is the reason for a rejection, or the command after an edit."""

    choice: Literal["once", "session", "project", "reject", "edit"]
    text: str = ""

    def __post_init__(self) -> None:
        if self.choice not in ("once", "session", "project", "reject", "edit"):
            raise ValueError(f"An answer is once, session, project, reject or edit, and not {self.choice!r}.")


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[tuple[str, str], ...] = ()
    """Label and description. The person may always write something else."""
    multiple: bool = False
    document: str = ""
    """Markdown to read first, such as a plan."""
    editable: bool = False
    """The person may rewrite `document`. Their version then comes last in the answer."""


class Person(Protocol):
    """A front end's part. It only answers: what is asked is decided below it."""

    async def approve(self, approval: Approval) -> Answer: ...

    async def ask(self, question: Question) -> tuple[str, ...]:
        """The chosen labels, or the person's own words; empty when they decline."""


class ToolError(Exception):
    """A call cannot be done. The message becomes the observation, so it tells the model how to do better."""


UNLIMITED = 1 << 30


async def _no_objection(call: Call, intent: Intent) -> str:
    return ""


@dataclass
class CallContext:
    """What a tool may use of the session during one call."""

    key: str
    seen: Mapping[str, str]
    """Every `Observation.seen` of this conversation, merged."""
    record: Callable[[Event], None]
    permit: Callable[[Intent], Awaitable[bool]]
    """Seeks permission for something that came up on the way, such as a redirect."""
    ask: Callable[[Question], Awaitable[tuple[str, ...] | None]]
    """None when nobody is there."""
    objection: Callable[[Call, Intent], Awaitable[str]] = _no_objection
    """Why a hook would refuse another call that this one implies, or ""."""
    messages: Sequence[Message] = ()
    """All that the model has before it."""
    keys: Collection[str] = ()
    """Our own, which the model only sees masked."""
    room: int = UNLIMITED
    """The bytes that the observation may take without being cut."""
    sandboxed: bool = False
    read_only: bool = False
    """This and `sandboxed` are the policy's verdict, so they are known only once the action runs."""
    partial: str = ""
    """A cancelled tool leaves here what it has so far."""


@dataclass(frozen=True)
class Action:
    intent: Intent
    run: Callable[[], Awaitable[Observation]]


class Tool(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def spec(self) -> ToolSpec: ...

    @property
    def parallel(self) -> bool:
        """Whether its calls may run side by side."""

    async def prepare(self, arguments: Json, context: CallContext) -> Action:
        """Validates, and works out exactly what would happen. No side effects."""


@dataclass(frozen=True)
class Repair:
    """What a call means, in our own tools' terms."""

    calls: tuple[Call, ...]
    """One, but for a patch to several files."""
    note: str = ""
    """Tells the model what was put right."""
    has_follow_up: bool = False
    """The last call is a command that follows the patch, and is no part of it."""
