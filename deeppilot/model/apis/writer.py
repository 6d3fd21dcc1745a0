"""What all protocols share in writing a request. Each message is encoded once, and later requests only join the bytes.

Signed reasoning is valid only at the same server and model, and after the very bytes that preceded it. So a reply is
logged with a digest of all that, its `seal`, and its reasoning is sent back only where the digest comes out the same.
Compaction, a new tool, a masked key and a switch of model then need no rule of their own.
"""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from deeppilot.core.conversation import Message
from deeppilot.core.events import Prefix, Reply
from deeppilot.core.values import Call, Json, Level, ToolSpec
from deeppilot.model.calls import portable_name
from deeppilot.model.chosen_server import Server
from deeppilot.model.dialects import Dialect, Lessons
from deeppilot.model.images import Images
from deeppilot.model.schemas import schema_for
from deeppilot.model.text import protocol
from deeppilot.settings.schema import ModelFacts

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}


def encoded(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


@dataclass(frozen=True)
class Recipient:
    """All that is known of whoever gets the requests."""

    server: Server
    dialect: Dialect
    facts: ModelFacts
    lessons: Lessons
    session_id: str


class Writer(ABC):
    """Encodes the requests that share one prefix."""

    def __init__(self, prefix: Prefix, recipient: Recipient, images: Images) -> None:
        self.prefix = prefix
        self.recipient = recipient
        self.as_text = prefix.protocol == "text"
        self.system = prefix.system + (protocol.instructions(prefix.tools) if self.as_text else "")
        self._images = images
        specs = () if self.as_text else prefix.tools
        model, dialect = recipient.server.model, recipient.dialect
        tools = [self.tool(replace(spec, parameters=schema_for(spec.parameters, dialect, model))) for spec in specs]
        self._tools = b',"tools":' + encoded(tools) if tools else b""
        self._start_over()

    @abstractmethod
    def levels(self) -> Sequence[Level]:
        """The efforts that can be asked of the model over this protocol."""

    @abstractmethod
    def effort_fields(self, level: Level, output_limit: int) -> Json: ...

    @abstractmethod
    def fields(self, output_limit: int) -> Json:
        """The protocol's other fields. Those that the server has refused are taken out afterwards."""

    @abstractmethod
    def tool(self, spec: ToolSpec) -> Json: ...

    @abstractmethod
    def user(self, text: str, images: Sequence[str]) -> list[Json]: ...

    @abstractmethod
    def result(self, call_id: str, text: str, failed: bool) -> list[Json]: ...

    @abstractmethod
    def reply(self, reply: Reply, is_sealed: bool) -> list[Json]:
        """Signed reasoning may be among the parts only if `is_sealed`."""

    @abstractmethod
    def history(self) -> bytes:
        """The fields that hold the system text and `self.parts`."""

    def call_id(self, call: Call) -> str:
        """One that is well formed and is used once, whichever server made the call."""
        call_id = portable_name(call.id)
        if call_id in self._used_ids:
            call_id = f"call_{hashlib.sha256(call.key.encode()).hexdigest()[:16]}"
        self._used_ids.add(call_id)
        return call_id

    async def body(self, messages: Sequence[Message], fields: Json) -> bytes:
        if list(messages[: len(self._written)]) != self._written:
            self._start_over()
        for message in messages[len(self._written) :]:
            if message.attachments and self.recipient.facts.images:
                await self._images.prepare(message.attachments, self.recipient.dialect.image_side)
            for part in map(encoded, self._parts_of(message)):
                self.parts.append(part)
                self.from_model.append(message.reply is not None)
                self._digest.update(part)
            self._written.append(message)
        return b"".join((encoded(fields)[:-1], self._tools, b",", self.history(), b"}"))

    def seal(self, reply: Reply) -> str:
        """For a reply that follows all that has been written. Empty if it has nothing that may be signed."""
        if not (reply.items or reply.extra):
            return ""
        digest = self._digest.copy()
        digest.update(encoded((reply.items, reply.extra)))
        return f"{self._origin}-{digest.hexdigest()[:24]}"

    def _start_over(self) -> None:
        server = self.recipient.server
        self.parts: list[bytes] = []
        self.from_model: list[bool] = []
        """For each of the parts."""
        self._written: list[Message] = []
        self._ids: dict[str, str] = {}
        self._used_ids: set[str] = set()
        self._origin = hashlib.sha256(encoded((server.api, server.host, server.model))).hexdigest()[:8]
        self._digest = hashlib.sha256(encoded((self.recipient.lessons.signatures_refused, self.system)) + self._tools)

    def _parts_of(self, message: Message) -> list[Json]:
        if message.reply:
            return self._reply_parts(message.reply)
        if message.call:
            text = message.text if message.text.strip() else "(no output)"
            if self.as_text:
                return self.user(f"Observation: {text}", ())
            return self.result(self._ids[message.call.key or message.call.id], text, message.failed)
        # Notes go as the user's, since many chat templates refuse a system message after the first.
        text = message.text if message.kind == "user" else f"[DeepPilot] {message.text}"
        images = []
        for attachment in message.attachments:
            if attachment.image and self.recipient.facts.images:
                attachment = self._images.fitted(attachment, self.recipient.dialect.image_side)
            elif attachment.image:
                attachment = replace(attachment, image="", text="(an image, which this model cannot see)")
            if attachment.image:
                images.append(attachment.image)
            if attachment.text or not attachment.image:
                name = json.dumps(attachment.name, ensure_ascii=False)
                text += f"\n\n<attached path={name}>\n{attachment.text}\n</attached>"
        return self.user(text, images)

    def _reply_parts(self, reply: Reply) -> list[Json]:
        if self.as_text:
            return self.reply(Reply(reply.step, text=reply.written or protocol.written(reply)), is_sealed=False)
        if self.recipient.lessons.needs_all_reasoning:
            is_sealed = reply.seal.startswith(self._origin)
        else:
            is_sealed = bool(reply.seal) and reply.seal == self.seal(reply)
        calls = []
        for call in reply.calls:
            self._ids[call.key or call.id] = call_id = self.call_id(call)
            calls.append(replace(call, id=call_id, name=portable_name(call.name)))
        return self.reply(replace(reply, calls=tuple(calls)), is_sealed)
