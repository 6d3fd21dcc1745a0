"""A Messages stream as a reply."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from deeppilot.core.ports import Stream
from deeppilot.core.values import Call, Json, Usage
from deeppilot.model.apis.reader import Reader, count

_REASONING_TYPES = ("thinking", "redacted_thinking")


@dataclass
class _Block:
    start: Json
    place: int
    """Among the calls, if it is one."""
    pieces: list[str] = field(default_factory=list)
    signature: str = ""

    @property
    def kind(self) -> str:
        return str(self.start.get("type"))

    def call(self) -> Call:
        """With no pieces at all, the arguments are those that it began with, which are usually none."""
        arguments = "".join(self.pieces) or json.dumps(self.start.get("input") or {}, ensure_ascii=False)
        return Call(self.start.get("id") or "", self.start.get("name") or "", arguments)

    def whole(self) -> Json:
        match self.kind:
            case "thinking":
                signature = self.signature or self.start.get("signature") or ""
                return self.start | {"thinking": "".join(self.pieces), "signature": signature}
            case "text":
                return self.start | {"text": "".join(self.pieces)}
            case "tool_use":
                return self.start | {"input": self.call().portable_arguments()}
        return self.start


class MessagesReader(Reader):
    def __init__(self, stream: Stream, output_limit: int) -> None:
        super().__init__(stream, output_limit)
        self._blocks: list[_Block] = []
        self._by_index: dict[int, _Block] = {}
        self._stop_reason = ""
        self._totals: Json = {}

    def feed(self, chunk: Json) -> None:
        match chunk.get("type"):
            case "content_block_delta":
                self._add(self._by_index[chunk["index"]], chunk["delta"])
            case "content_block_start":
                self._begin(chunk["index"], chunk["content_block"])
            case "message_start":
                self._count(chunk["message"].get("usage"))
            case "message_delta":
                self._stop_reason = (chunk.get("delta") or {}).get("stop_reason") or self._stop_reason
                self._count(chunk.get("usage"))
            case "message_stop":
                self.finish_reason, self.has_ended = self._stop_reason, True
            case "message":
                for index, block in enumerate(chunk.get("content") or ()):
                    self._begin(index, block)
                self._count(chunk.get("usage"))
                self.finish_reason, self.has_ended = chunk.get("stop_reason") or "", True

    def calls(self) -> list[Call]:
        return [block.call() for block in self._blocks if block.kind == "tool_use"]

    def items(self) -> tuple[Json, ...]:
        """A reply with no reasoning can be built again from its text and calls."""
        if not any(block.kind in _REASONING_TYPES for block in self._blocks):
            return ()
        return tuple(block.whole() for block in self._blocks if block.kind in (*_REASONING_TYPES, "text", "tool_use"))

    def _begin(self, index: int, start: Json) -> None:
        block = _Block(start, place=sum(1 for each in self._blocks if each.kind == "tool_use"))
        self._blocks.append(block)
        self._by_index[index] = block
        if block.kind == "tool_use":
            self.has_calls = True
            self.stream.call(block.place, start.get("name") or "", "")
        elif block.kind == "thinking":
            if self.speech.has_thought:
                self.speech.thought("\n\n")
            self._add(block, {"type": "thinking_delta", "thinking": start.get("thinking") or ""})
        elif block.kind == "text":
            self._add(block, {"type": "text_delta", "text": start.get("text") or ""})

    def _add(self, block: _Block, delta: Json) -> None:
        match delta.get("type"):
            case "text_delta":
                block.pieces.append(delta["text"])
                self.speech.text(delta["text"])
            case "thinking_delta":
                block.pieces.append(delta["thinking"])
                self.speech.thought(delta["thinking"])
            case "input_json_delta" if block.kind == "tool_use":
                block.pieces.append(delta["partial_json"])
                self.stream.call(block.place, block.start.get("name") or "", delta["partial_json"])
            case "signature_delta":
                block.signature += delta["signature"]

    def _count(self, usage: Json | None) -> None:
        """The figures are running totals, and `input_tokens` leaves out what the cache gave or took."""
        self._totals |= {name: figure for name, figure in (usage or {}).items() if figure}
        cached = count(self._totals, "cache_read_input_tokens")
        self.cache_written = count(self._totals, "cache_creation_input_tokens")
        self.usage = Usage(
            input=count(self._totals, "input_tokens") + cached + self.cache_written,
            cached=cached,
            output=count(self._totals, "output_tokens"),
            reasoning=count(self._totals, "output_tokens_details.thinking_tokens"),
        )
