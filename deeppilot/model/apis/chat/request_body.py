"""A conversation as a Chat Completions request."""

from __future__ import annotations

import json
from collections.abc import Sequence

from deeppilot.core.events import Reply
from deeppilot.core.values import Call, Json, Level, ToolSpec
from deeppilot.model.apis.chat.reasoning_details import joined
from deeppilot.model.apis.writer import CACHE_MARK, Writer, encoded
from deeppilot.model.calls import portable_arguments


class ChatWriter(Writer):
    def levels(self) -> Sequence[Level]:
        thinking, own = self.recipient.dialect.thinking, self.recipient.facts.efforts
        if thinking.levels is None:
            return ()
        if own is None:
            return thinking.levels
        grades: list[Level] = [level for level in own if level not in ("off", "on")]
        if not thinking.level_field:
            grades = ["on"] if grades or "on" in own else []
        elif "on" in own:
            # A server with no plain switch turns a level into whatever the model takes.
            grades = ["on"] if thinking.on else [level for level in thinking.levels if level != "off"]
        return ["off", *grades] if "off" in own else grades

    def effort_fields(self, level: Level, output_limit: int) -> Json:
        thinking = self.recipient.dialect.thinking
        if level in ("off", "on"):
            return thinking.off if level == "off" else thinking.on
        outer, _, inner = thinking.level_field.partition(".")
        return thinking.beside_level | {outer: {inner: level} if inner else level}

    def fields(self, output_limit: int) -> Json:
        dialect, lessons = self.recipient.dialect, self.recipient.lessons
        fields: Json = {"stream_options": {"include_usage": True}, **dialect.chat_fields}
        fields[lessons.output_field or dialect.output_field] = output_limit
        if self._cache_marks() == "request":
            fields |= CACHE_MARK
        if lessons.no_thinking_with_tools:
            fields["reasoning_effort"] = "none"
        return fields

    def tool(self, spec: ToolSpec) -> Json:
        function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
        return {"type": "function", "function": function}

    def call_id(self, call: Call) -> str:
        """Unchanged, since DeepSeek reads a marker in it."""
        return call.id

    def user(self, text: str, images: Sequence[str]) -> list[Json]:
        pictures = [{"type": "image_url", "image_url": {"url": image}} for image in images]
        message = {"role": "user", "content": [{"type": "text", "text": text}, *pictures] if images else text}
        if self.recipient.lessons.alternates and self.parts and self.parts[-1].startswith(b'{"role":"user"'):
            return [{"role": "assistant", "content": "(waiting)"}, message]
        return [message]

    def result(self, call_id: str, text: str, failed: bool) -> list[Json]:
        return [{"role": "tool", "tool_call_id": call_id, "content": text}]

    def reply(self, reply: Reply, is_sealed: bool) -> list[Json]:
        dialect = self.recipient.dialect
        is_own = reply.model == self.recipient.server.model
        takes_thoughts = dialect.thoughts_back == "given" and not self.recipient.lessons.no_thoughts_back
        message: Json = {"role": "assistant", "content": reply.text}
        if self._needs_every_thought():
            message[dialect.thought_field] = reply.thought if is_own or not reply.seal else ""
        elif takes_thoughts and is_own and reply.thought and not (reply.extra or reply.items):
            # A signed thought goes back in its signed form, or not at all.
            message[dialect.thought_field] = reply.thought
        if reply.calls:
            message["tool_calls"] = calls = [_call(call) | (call.extra if is_own else {}) for call in reply.calls]
            # Only the first call of a reply is ever signed.
            calls[0] |= {name: value for name, value in dialect.unsigned_call.items() if name not in calls[0]}
        # A format 1 log has no seals, and holds the details in the pieces in which they were streamed.
        is_from_format_1 = is_own and not reply.seal and not self.recipient.lessons.signatures_refused
        if (is_sealed or is_from_format_1) and "reasoning_details" in reply.extra:
            message["reasoning_details"] = joined(reply.extra["reasoning_details"])
        return [message]

    def history(self) -> bytes:
        parts = [encoded({"role": "system", "content": self.system}), *self.parts]
        if self._cache_marks() == "blocks":
            parts[0], parts[-1] = _marked(parts[0]), _marked(parts[-1])
        return b'"messages":[%s]' % b",".join(parts)

    def _needs_every_thought(self) -> bool:
        """DeepSeek's models refuse a reply without the field, also where another company hosts them."""
        dialect, lessons = self.recipient.dialect, self.recipient.lessons
        if dialect.thoughts_back != "given" or dialect.thought_field != "reasoning_content":
            return dialect.thoughts_back == "always"
        is_deepseeks = self.recipient.server.model.startswith("deepseek-")
        return (is_deepseeks or lessons.needs_all_reasoning) and not lessons.no_thoughts_back

    def _cache_marks(self) -> str:
        marks, model = self.recipient.dialect.cache_marks, self.recipient.server.model
        return next((place for start, place in marks.items() if model.startswith(start)), "")


def _call(call: Call) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": portable_arguments(call)}}


def _marked(part: bytes) -> bytes:
    message = json.loads(part)
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    message["content"][-1] |= CACHE_MARK
    return encoded(message)
