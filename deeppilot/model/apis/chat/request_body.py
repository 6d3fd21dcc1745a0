"""The body of a request. Each message is encoded once, and later requests only join the bytes."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from deeppilot.core.conversation import Message
from deeppilot.core.events import Prefix, Reply
from deeppilot.core.values import Call, Json
from deeppilot.model.dialects import Dialect
from deeppilot.model.text import protocol


def _encoded(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


class Wire:
    """Encodes the requests that share one prefix."""

    def __init__(self, prefix: Prefix, model: str, dialect: Dialect, images: bool) -> None:
        self.prefix = prefix
        self.dialect = dialect
        self._model = model
        self._images = images
        self._as_text = prefix.protocol == "text"
        self._sent: list[Message] = []
        self._parts: list[bytes] = []
        system = prefix.system + (protocol.instructions(prefix.tools) if self._as_text else "")
        self._system = _encoded({"role": "system", "content": system})
        tools = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
            for t in prefix.tools
        ]
        self._tools = b',"tools":' + _encoded(tools) if tools and not self._as_text else b""

    def body(self, messages: Sequence[Message], fields: Json) -> bytes:
        if list(messages[: len(self._sent)]) != self._sent:
            self._sent, self._parts = [], []
        for message in messages[len(self._sent) :]:
            if self.dialect.alternates and self._sent and self._is_users(self._sent[-1]) and self._is_users(message):
                self._parts.append(_encoded({"role": "assistant", "content": "(waiting)"}))
            self._sent.append(message)
            self._parts.append(_encoded(self._message(message)))
        history = b",".join((self._system, *self._parts))
        return b"".join((_encoded(fields)[:-1], self._tools, b',"messages":[', history, b"]}"))

    def _is_users(self, message: Message) -> bool:
        return not message.reply and (self._as_text or not message.call)

    def _message(self, message: Message) -> Json:
        if message.reply:
            return self._reply(message.reply)
        if message.call:
            text = message.text or "(no output)"
            if self._as_text:
                return {"role": "user", "content": f"Observation: {text}"}
            return {"role": "tool", "tool_call_id": message.call.id, "content": text}
        # Notes go as the user's, since many chat templates refuse a system message after the first.
        text = message.text if message.kind == "user" else f"[DeepPilot] {message.text}"
        images = []
        for attachment in message.attachments:
            if attachment.image and self._images:
                images.append({"type": "image_url", "image_url": {"url": attachment.image}})
            else:
                content = "(an image, which this model cannot see)" if attachment.image else attachment.text
                text += f"\n\n<attached path={json.dumps(attachment.name, ensure_ascii=False)}>\n{content}\n</attached>"
        return {"role": "user", "content": [{"type": "text", "text": text}, *images] if images else text}

    def _reply(self, reply: Reply) -> Json:
        dialect, own = self.dialect, reply.model == self._model
        if self._as_text:
            message: Json = {"role": "assistant", "content": reply.written or protocol.written(reply)}
            return message | ({dialect.thought_field: ""} if dialect.thoughts_back == "always" else {})
        message = {"role": "assistant", "content": reply.text}
        if dialect.thoughts_back == "always" or (dialect.thoughts_back == "given" and own and reply.thought):
            message[dialect.thought_field] = reply.thought
        if reply.calls:
            message["tool_calls"] = [_call(call) | (call.extra if own else {}) for call in reply.calls]
        return message | (reply.extra if own else {})


def _call(call: Call) -> Json:
    """Some servers refuse every later request for one broken call in the history. Its result quotes the original."""
    arguments = call.arguments
    if not _is_strict_object(arguments):
        arguments = _encoded(call.portable_arguments()).decode()
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.name)[:64] or "unnamed"
    return {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _is_strict_object(text: str) -> bool:
    """Python also reads NaN and lone surrogates, which other parsers refuse."""
    try:
        return isinstance(json.loads(text, parse_constant=int), dict) and not re.search(r"(?i)\\ud[89a-f]", text)
    except (ValueError, RecursionError):
        return False
