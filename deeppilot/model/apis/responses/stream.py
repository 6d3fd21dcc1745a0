"""A Responses stream as a reply."""

from __future__ import annotations

import json

from deeppilot.core.ports import Stream
from deeppilot.core.values import Call, Json, Usage
from deeppilot.model.apis.reader import Reader, count

_KEPT_TYPES = ("reasoning", "message", "function_call")


class ResponsesReader(Reader):
    def __init__(self, stream: Stream, output_limit: int) -> None:
        super().__init__(stream, output_limit)
        self._items: list[Json] = []
        """Only those that are done. One that has merely begun may lack half its content."""
        self._begun_calls: list[Json] = []
        self._call_places: dict[object, int] = {}
        """By each call's `output_index` and by its id, since not every server sends both."""

    def error_in(self, chunk: Json) -> object:
        if chunk.get("type") == "response.failed":
            return {"error": (chunk.get("response") or {}).get("error")}
        return super().error_in(chunk)

    def feed(self, chunk: Json) -> None:
        match chunk.get("type", "").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self.speech.text(chunk["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.speech.thought(chunk["delta"])
            case "function_call_arguments.delta" if self._begun_calls:
                place = self._place_of(chunk)
                self.stream.call(place, self._begun_calls[place].get("name") or "", chunk["delta"])
            case "reasoning_summary_part.added" if self.speech.has_thought:
                self.speech.thought("\n\n")
            case "output_item.added":
                self._begin(chunk["item"], chunk.get("output_index"))
            case "output_item.done":
                self._items.append(chunk["item"])
            case "completed" | "incomplete" | "done" as ending:
                self._end(chunk["response"], "incomplete" if ending == "incomplete" else "completed")
            case "" if chunk.get("object") == "response":
                self._items = list(chunk.get("output") or ())
                self._end(chunk, "completed")

    def calls(self) -> list[Call]:
        return [_call(item) for item in self._items if item.get("type") == "function_call"]

    def items(self) -> tuple[Json, ...]:
        if self.speech.has_text and not _text_in(self._items, "message"):
            return ()  # The text came in deltas alone, so these are not the whole reply.
        return tuple(item for item in self._items if item.get("type") in _KEPT_TYPES)

    def _place_of(self, delta: Json) -> int:
        for name in (delta.get("output_index"), delta.get("item_id")):
            if name in self._call_places:
                return self._call_places[name]
        return len(self._begun_calls) - 1

    def _begin(self, item: Json, index: int | None) -> None:
        if item.get("type") == "message" and self.speech.has_text:
            self.speech.text("\n\n")
        elif item.get("type") == "function_call":
            place = len(self._begun_calls)
            self._call_places |= {name: place for name in (index, item.get("id")) if name is not None}
            self._begun_calls.append(item)
            self.has_calls = True
            self.stream.call(place, item.get("name") or "", "")

    def _end(self, response: Json, usual_status: str) -> None:
        self.has_ended = True
        status = response.get("status") or usual_status
        self.finish_reason = (response.get("incomplete_details") or {}).get("reason") or status
        if self.finish_reason == "completed" and len(self.calls()) < len(self._begun_calls):
            self.finish_reason = "unfinished_call"
        self._complete_items(response.get("output") or [])
        usage = response.get("usage") or {}
        self.usage = Usage(
            input=count(usage, "input_tokens"),
            cached=count(usage, "input_tokens_details.cached_tokens"),
            output=count(usage, "output_tokens"),
            reasoning=count(usage, "output_tokens_details.reasoning_tokens"),
        )
        self.cache_written = count(usage, "input_tokens_details.cache_write_tokens")
        # llama.cpp calls a reply completed even where the limit cut it.
        if status == "completed" and self.usage.output == self.output_limit:
            self.finish_reason = "max_output_tokens"

    def _complete_items(self, output: list[Json]) -> None:
        """Azure may give the encrypted reasoning only at the end, and a relay may send text with no deltas."""
        encrypted = {item.get("id"): item["encrypted_content"] for item in output if item.get("encrypted_content")}
        for item in self._items:
            if item.get("id") in encrypted and not item.get("encrypted_content"):
                item["encrypted_content"] = encrypted[item.get("id")]
        if not self.speech.has_thought:
            self.speech.thought(_text_in(self._items, "reasoning"))
        if not self.speech.has_text:
            self.speech.text(_text_in(self._items, "message"))


def _call(item: Json) -> Call:
    arguments = item.get("arguments") or ""
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return Call(item.get("call_id") or "", item.get("name") or "", arguments)


def _text_in(items: list[Json], kind: str) -> str:
    ours = [item for item in items if item.get("type") == kind]
    parts = [part for item in ours for part in item.get("summary") or item.get("content") or ()]
    return "\n\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
