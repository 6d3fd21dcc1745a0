"""A conversation as a Messages request. Its parts are content blocks, and neighbours of one role share a message."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from deeppilot.core.events import Reply
from deeppilot.core.values import Call, Json, Level, ToolSpec
from deeppilot.model.apis.writer import CACHE_MARK, Writer, encoded

_BUDGETS: dict[Level, int] = {"low": 2048, "high": 12_288, "max": 32_768}
_SMALLEST_BUDGET = 1024
_LOOK_BACK = 20
"""A cache mark finds an earlier entry only within this many blocks."""


class MessagesWriter(Writer):
    def levels(self) -> Sequence[Level]:
        own = self.recipient.facts.efforts
        if own == ():
            return ()
        if self._has_budget():
            return ["off", *_BUDGETS] if own is None or "off" in own else [*_BUDGETS]
        return ["off", *_BUDGETS] if own is None or "on" in own else own

    def effort_fields(self, level: Level, output_limit: int) -> Json:
        if level == "off":
            return {"thinking": {"type": "disabled"}}
        if self._has_budget():
            if output_limit <= _SMALLEST_BUDGET:
                return {}
            budget = max(_SMALLEST_BUDGET, min(_BUDGETS[level], output_limit * 3 // 4))
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        # Some models hide the thought unless they are asked to show it.
        thinking = {"type": "enabled"} if self._is_deepseek() else {"type": "adaptive", "display": "summarized"}
        return {"thinking": thinking, "output_config": {"effort": level}}

    def fields(self, output_limit: int) -> Json:
        # Claude caches nothing that is unmarked. Up here, the mark stands for one on the last block.
        return {"max_tokens": output_limit, **CACHE_MARK}

    def tool(self, spec: ToolSpec) -> Json:
        return {"name": spec.name, "description": spec.description, "input_schema": spec.parameters}

    def user(self, text: str, images: Sequence[str]) -> list[Json]:
        return [*_text(text), *map(_image, images)] or _text("(empty)")

    def result(self, call_id: str, text: str, failed: bool) -> list[Json]:
        block: Json = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        return [block | {"is_error": True} if failed else block]

    def reply(self, reply: Reply, is_sealed: bool) -> list[Json]:
        if not is_sealed:
            return [*_text(reply.text), *map(_tool_use, reply.calls)]
        calls = iter(reply.calls)
        blocks = []
        for block in reply.items:
            if block["type"] == "tool_use":
                blocks.append(_tool_use(next(calls)))
            elif block["type"] == "text":
                blocks += _text(block["text"])
            else:
                blocks.append(block)
        return blocks

    def history(self) -> bytes:
        sizes = [(from_model, len(list(run))) for from_model, run in groupby(self.from_model)]
        parts = list(self.parts)
        if "cache_control" in self.recipient.lessons.refused_fields:
            parts[-1] = _marked(parts[-1])
        # After a step with many calls, the end of the request before it is out of the last mark's reach.
        since_last_request = sum(size for _, size in sizes[-2:])
        if _LOOK_BACK <= since_last_request < len(parts):
            parts[-since_last_request - 1] = _marked(parts[-since_last_request - 1])
        messages, start = [], 0
        for from_model, size in sizes:
            role = b"assistant" if from_model else b"user"
            messages.append(b'{"role":"%s","content":[%s]}' % (role, b",".join(parts[start : start + size])))
            start += size
        system = [block | CACHE_MARK for block in _text(self.system)]
        return b'"system":%s,"messages":[%s]' % (encoded(system), b",".join(messages))

    def _has_budget(self) -> bool:
        """Older models take a number of tokens to think in, and newer ones a level."""
        own, learned = self.recipient.facts.efforts, self.recipient.lessons.thinking_type
        if learned:
            return learned == "enabled"
        if own is None:
            return not self._is_deepseek() and self.recipient.dialect.name != "anthropic"
        return "on" in own

    def _is_deepseek(self) -> bool:
        return self.recipient.dialect.name == "deepseek"


def _text(text: str) -> list[Json]:
    """An empty block is refused."""
    return [{"type": "text", "text": text}] if text.strip() else []


def _image(url: str) -> Json:
    head, _, data = url.partition(",")
    media_type = head.removeprefix("data:").partition(";")[0]
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def _tool_use(call: Call) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.portable_arguments()}


def _marked(block: bytes) -> bytes:
    return block[:-1] + b"," + encoded(CACHE_MARK)[1:]
