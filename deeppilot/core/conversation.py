"""The messages that the model sees, as a fold over the events.

Messages are only ever appended, short of a compaction or a rewind, so each request extends the one before.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from deeppilot.core.events import CallFinished, Compacted, Event, Note, Prefix, Reply, TodosChanged, UserMessage
from deeppilot.core.values import Attachment, Call, Observation, Todo

_IMAGE_TOKENS = 1024
_DROPPED = "[Dropped to save context. Read it again if you need it.]"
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

    @property
    def tokens(self) -> int:
        texts = [self.text, *(attachment.text for attachment in self.attachments)]
        if self.reply:
            texts += [self.reply.thought, *(call.id + call.name + call.arguments for call in self.reply.calls)]
        images = sum(1 for attachment in self.attachments if attachment.image)
        return 20 + sum(map(estimate_tokens, texts)) + images * _IMAGE_TOKENS


def estimate_tokens(text: str) -> int:
    """On the high side for English, code and Chinese alike."""
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // 3


def tools_tokens(prefix: Prefix) -> int:
    return sum(estimate_tokens(tool.description + json.dumps(tool.parameters)) + 16 for tool in prefix.tools)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


class Conversation:
    def __init__(self) -> None:
        self.prefix: Prefix | None = None
        self.messages: list[Message] = []
        self.todos: tuple[Todo, ...] = ()
        self.seen: dict[str, str] = {}
        self.facts: dict[str, str] = {}
        """A digest of what the model was last told on each topic."""
        self.tokens = 0
        """The size of the next request: the server's last count, plus an estimate of what came since."""
        self._step = 0
        self._awaited: dict[str, tuple[Call, Observation | None]] = {}
        self._held: list[Message] = []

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
                self.tokens = self.estimate()
            case UserMessage():
                self._close_step()
                self._append(Message("user", event.text, self._step, event.attachments))
            case Note():
                if event.topic:
                    self.facts[event.topic] = digest(event.text)
                self._append(Message("note", event.text, self._step, topic=event.topic))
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

    def _append(self, message: Message) -> None:
        # Servers refuse anything between a call and its result.
        if self._awaited:
            self._held.append(message)
        else:
            self.messages.append(message)
            self.tokens += message.tokens

    def _add_reply(self, reply: Reply) -> None:
        self._close_step()
        self._step = reply.step
        if not (reply.text or reply.calls or reply.finish == "cut"):
            return
        self._append(Message("reply", reply.text, reply.step, reply=reply))
        if reply.usage.input:
            self.tokens = reply.usage.total
        self._awaited = {call.key: (call, None) for call in reply.calls}

    def _close_step(self) -> None:
        """Appends the results in the order of the calls, then whatever had to wait for them."""
        results = [(call, observation or _LOST) for call, observation in self._awaited.values()]
        held, self._held, self._awaited = self._held, [], {}
        for call, observation in results:
            self._append(Message("observation", observation.text, self._step, call=call))
        # Only user messages can carry images.
        if images := tuple(image for _, observation in results for image in observation.images):
            self._append(Message("note", "The images from the calls above:", self._step, images))
        for message in held:
            self._append(message)

    def _compact(self, event: Compacted) -> None:
        self._close_step()
        messages = self.shortened(event.shortened)
        if event.summary:
            old = [message for message in messages if message.step < event.keep_from]
            todos = "".join(f"\n- [{todo.status}] {todo.content}" for todo in self.todos)
            text = f"Earlier steps were replaced by this summary:\n\n{event.summary}"
            summary = Message("summary", text + (f"\n\nThe to-do list:{todos}" if todos else ""), event.keep_from - 1)
            messages = [*self.lasting(old), summary, *messages[len(old) :]]
        self.messages = messages
        self.tokens = self.estimate()
