"""A conversation as a Responses request."""

from __future__ import annotations

from collections.abc import Sequence

from deeppilot.core.events import Reply
from deeppilot.core.values import Call, Json, Level, ToolSpec
from deeppilot.model.apis.writer import Writer, encoded
from deeppilot.model.calls import portable_arguments

_USUAL_LEVELS: tuple[Level, ...] = ("off", "low", "medium", "high")
_SMALLEST_OUTPUT = 16
_LONGEST_ID = 64


class ResponsesWriter(Writer):
    def levels(self) -> Sequence[Level]:
        own = self.recipient.facts.efforts
        return _USUAL_LEVELS if own is None or "on" in own else own

    def effort_fields(self, level: Level, output_limit: int) -> Json:
        if level == "off":
            return {"reasoning": {"effort": "none"}}
        # With no summary there is no thought to show, but some accounts may not have one.
        summary = {} if "summary" in self.recipient.lessons.refused_fields else {"summary": "auto"}
        return {"reasoning": {"effort": level, **summary}}

    def fields(self, output_limit: int) -> Json:
        fields: Json = {"store": False, "max_output_tokens": max(output_limit, _SMALLEST_OUTPUT)}
        if self.levels():
            fields["include"] = ["reasoning.encrypted_content"]
        if self.recipient.session_id:
            fields["prompt_cache_key"] = self.recipient.session_id[:_LONGEST_ID]
        return fields

    def tool(self, spec: ToolSpec) -> Json:
        function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
        return {"type": "function", **function, "strict": False}

    def user(self, text: str, images: Sequence[str]) -> list[Json]:
        pictures = [{"type": "input_image", "image_url": image, "detail": "auto"} for image in images]
        return [{"role": "user", "content": [{"type": "input_text", "text": text}, *pictures]}]

    def result(self, call_id: str, text: str, failed: bool) -> list[Json]:
        return [{"type": "function_call_output", "call_id": call_id, "output": text}]

    def reply(self, reply: Reply, is_sealed: bool) -> list[Json]:
        if is_sealed:
            return _as_they_came(reply)
        calls = [{"type": "function_call", **_call_fields(call)} for call in reply.calls]
        if not reply.text:
            return calls
        message: Json = {"type": "message", "role": "assistant", "content": reply.text}
        phases = [item["phase"] for item in reply.items if item.get("phase")]
        if phases and reply.model == self.recipient.server.model:
            message["phase"] = phases[-1]
        return [message, *calls]

    def history(self) -> bytes:
        return b'"instructions":%s,"input":[%s]' % (encoded(self.system), b",".join(self.parts))


def _call_fields(call: Call) -> Json:
    return {"call_id": call.id, "name": call.name, "arguments": portable_arguments(call)}


def _as_they_came(reply: Reply) -> list[Json]:
    calls = iter(reply.calls)
    items = [item | _call_fields(next(calls)) if item["type"] == "function_call" else item for item in reply.items]
    # Reasoning is refused without the item that followed it.
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    if all(map(_can_keep_id, items)):
        return items
    # An id asks the server to look the item up, and it has stored none. The ids of one reply stand or fall together.
    kept = [item for item in items if item["type"] != "reasoning" or _holds_reasoning(item)]
    return [{name: value for name, value in item.items() if name != "id"} for item in kept]


def _holds_reasoning(item: Json) -> bool:
    return bool(item.get("encrypted_content") or item.get("content"))


def _can_keep_id(item: Json) -> bool:
    if item["type"] == "reasoning" and not item.get("encrypted_content"):
        return False
    return len(item.get("id") or "") <= _LONGEST_ID
