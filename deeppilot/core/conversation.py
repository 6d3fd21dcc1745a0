"""The messages that the model sees, as a fold over the events.

Messages are only ever appended, short of a compaction, a rewind or a refusal, so each request extends the last.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from deeppilot.core.events import (
    AttemptChosen,
    AttemptsStarted,
    CallFinished,
    Compacted,
    Event,
    InAttempt,
    Note,
    Prefix,
    Reply,
    SetAside,
    TodosChanged,
    UserMessage,
)
from deeppilot.core.values import Attachment, Call, Observation, Todo

_IMAGE_TOKENS = 1024
_DROPPED = "[Dropped to save context. Read it again if you need it.]"
_SET_ASIDE = "[Set aside by DeepPilot: the server refused the request while this was in it.]"
_RESULT_SET_ASIDE = (
    "[The call ran, but DeepPilot set its result aside: the server refused the request while that was in it. "
    "The same result would be refused again, so ask for another part of it, or go on without.]"
)
_LOST = Observation("The result of this call was lost. It may have run.", "may_have_run")


@dataclass(frozen=True, eq=False)
class Message:
    kind: Literal["user", "note", "reply", "observation", "summary"]
    text: str
    step: int = 0
    """The step that it belongs to or, for input, that it follows."""
    attachments: tuple[Attachment, ...] = ()
    reply: Reply | None = None
    call: Call | None = None
    topic: str = ""
    id: str = ""
    """The `seq` of its event; for the others `result KEY`, `images STEP` or `summary SEQ`."""
    failed: bool = False
    seen: tuple[str, ...] = ()
    """The paths of the files that an observation shows."""

    @property
    def images(self) -> list[Attachment]:
        return [attachment for attachment in self.attachments if attachment.image]

    @property
    def files(self) -> list[Attachment]:
        return [each for each in self.attachments if not each.image and each.text not in (_DROPPED, _SET_ASIDE)]

    @property
    def is_set_aside(self) -> bool:
        return self.text in (_SET_ASIDE, _RESULT_SET_ASIDE)

    @property
    def tokens(self) -> int:
        texts = [self.text, *(attachment.text for attachment in self.attachments)]
        if self.reply:
            texts += [self.reply.thought, *(call.id + call.name + call.arguments for call in self.reply.calls)]
        return 20 + sum(map(estimate_tokens, texts)) + len(self.images) * _IMAGE_TOKENS

    def without(self, aside: SetAside) -> Message:
        """With a line in place of each part that is set aside, so that the model knows of the gap."""
        if self.id not in (*aside.texts, *aside.files, *aside.images):
            return self
        attachments = tuple(
            Attachment(each.name, _SET_ASIDE) if self.id in (aside.images if each.image else aside.files) else each
            for each in self.attachments
        )
        if self.id not in aside.texts:
            return replace(self, attachments=attachments)
        reply = self.reply
        if reply:
            # Its calls stay, without their arguments, since each has a result.
            calls = tuple(replace(call, arguments="{}") for call in reply.calls)
            reply = replace(reply, thought="", text=_SET_ASIDE, calls=calls, written="", extra={}, items=(), seal="")
        return replace(self, text=_RESULT_SET_ASIDE if self.call else _SET_ASIDE, attachments=attachments, reply=reply)


def estimate_tokens(text: str) -> int:
    """On the high side for English, code and Chinese alike."""
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // 3


def tools_tokens(prefix: Prefix) -> int:
    return sum(estimate_tokens(tool.description + json.dumps(tool.parameters)) + 16 for tool in prefix.tools)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _without_attempts(state: dict[str, object]) -> dict[str, object]:
    """A conversation's fields, with lists and tables of their own."""
    kept = {name: value for name, value in state.items() if name not in ("_attempts", "_before_attempts")}
    return {name: value.copy() if isinstance(value, list | dict) else value for name, value in kept.items()}


class Conversation:
    def __init__(self) -> None:
        self.prefix: Prefix | None = None
        self.messages: list[Message] = []
        self.todos: tuple[Todo, ...] = ()
        self.seen: dict[str, str] = {}
        self.facts: dict[str, str] = {}
        """A digest of what the model was last told on each topic."""
        self._tokens: int | None = 0
        """The size with the first `_counted` messages. None until it is estimated, which a replay seldom needs."""
        self._counted = 0
        self._step = 0
        self._awaited: dict[str, tuple[Call, Observation | None]] = {}
        self._held: list[Message] = []
        self._before_attempts: dict[str, object] = {}
        self._attempts: dict[int, list[Event]] = {}

    @property
    def tokens(self) -> int:
        """The size of the next request: the server's last count, plus an estimate of what came since."""
        if self._tokens is None:
            self._tokens = self.estimate()
        else:
            self._tokens += sum(message.tokens for message in self.messages[self._counted :])
        self._counted = len(self.messages)
        return self._tokens

    @property
    def owes_reply(self) -> bool:
        return bool(self.messages) and self.messages[-1].kind != "reply"

    def estimate(self) -> int:
        """The size of the next request by our own count alone."""
        fixed = estimate_tokens(self.prefix.system) + tools_tokens(self.prefix) if self.prefix else 0
        return fixed + sum(message.tokens for message in self.messages)

    def estimate_by_kind(self) -> dict[str, int]:
        if not self.prefix:
            return {}
        sizes = {"system": estimate_tokens(self.prefix.system), "tools": tools_tokens(self.prefix)}
        for message in self.messages:
            sizes[message.kind] = sizes.get(message.kind, 0) + message.tokens
        return sizes

    def shortened(self, texts: dict[str, str]) -> list[Message]:
        """The messages, with other texts for the observations of the calls that have these keys."""
        return [
            replace(message, text=texts[message.call.key]) if message.call and message.call.key in texts else message
            for message in self.messages
        ]

    def lasting(self, old: Sequence[Message]) -> list[Message]:
        """What no summary replaces: the user's own words, and the latest note on each topic."""
        latest = {message.topic: message for message in self.messages if message.topic}
        return [
            replace(message, attachments=tuple(Attachment(each.name, _DROPPED) for each in message.attachments))
            for message in old
            if message.kind == "user" or latest.get(message.topic) is message
        ]

    def apply(self, event: Event) -> None:
        match event:
            case Prefix():
                self.prefix = event
                self.facts |= event.facts
                self._tokens = None
            case UserMessage():
                self._close_step()
                self._append(Message("user", event.text, self._step, event.attachments, id=str(event.seq)))
            case Note():
                if event.topic:
                    self.facts[event.topic] = digest(event.text)
                self._append(Message("note", event.text, self._step, topic=event.topic, id=str(event.seq)))
            case Reply():
                self._add_reply(event)
            case CallFinished():
                self.seen |= event.observation.seen
                if event.key in self._awaited:
                    self._awaited[event.key] = (self._awaited[event.key][0], event.observation)
                    if all(observation for _, observation in self._awaited.values()):
                        self._close_step()
            case TodosChanged():
                self.todos = event.todos
            case Compacted():
                self._compact(event)
            case SetAside():
                self._set_aside(event)
            case AttemptsStarted():
                self._attempts, self._before_attempts = {}, _without_attempts(vars(self))
            case InAttempt():
                self._attempts.setdefault(event.number, []).append(event.event)
            case AttemptChosen():
                vars(self).update(_without_attempts(self._before_attempts))
                for each in self._attempts.get(event.number, ()):
                    self.apply(each)

    def _append(self, message: Message) -> None:
        # Servers refuse anything between a call and its result.
        if self._awaited:
            self._held.append(message)
        else:
            self.messages.append(message)

    def _add_reply(self, reply: Reply) -> None:
        self._close_step()
        self._step = reply.step
        if not (reply.text or reply.calls or reply.finish == "cut"):
            return
        self._append(Message("reply", reply.text, reply.step, reply=reply, id=str(reply.seq)))
        if reply.usage.input:
            self._tokens, self._counted = reply.usage.total, len(self.messages)
        self._awaited = {call.key: (call, None) for call in reply.calls}

    def _close_step(self) -> None:
        """Appends the results in the order of the calls, then whatever had to wait for them."""
        if not self._awaited:
            return
        results = [(call, observation or _LOST) for call, observation in self._awaited.values()]
        held, self._held, self._awaited = self._held, [], {}
        for call, observation in results:
            text, name, failed = observation.text, f"result {call.key}", observation.status != "ok"
            seen = tuple(observation.seen)
            self._append(Message("observation", text, self._step, call=call, id=name, failed=failed, seen=seen))
        # Only user messages can carry images.
        if images := tuple(image for _, observation in results for image in observation.images):
            self._append(
                Message("note", "The images from the calls above:", self._step, images, id=f"images {self._step}")
            )
        for message in held:
            self._append(message)

    def _set_aside(self, event: SetAside) -> None:
        unseen = {path for message in self.messages if message.id in event.texts for path in message.seen}
        self.seen = {path: known for path, known in self.seen.items() if path not in unseen}
        self.messages = [message.without(event) for message in self.messages]
        self._tokens = None

    def _compact(self, event: Compacted) -> None:
        self._close_step()
        messages = self.shortened(event.shortened)
        if event.summary:
            old = [message for message in messages if message.step < event.keep_from]
            todos = "".join(f"\n- [{todo.status}] {todo.content}" for todo in self.todos)
            text = f"Earlier steps were replaced by this summary:\n\n{event.summary}"
            text += f"\n\nThe to-do list:{todos}" if todos else ""
            summary = Message("summary", text, event.keep_from - 1, id=f"summary {event.seq}")
            messages = [*self.lasting(old), summary, *messages[len(old) :]]
        self.messages = messages
        self._tokens = None
