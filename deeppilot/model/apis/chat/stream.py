"""A Chat Completions stream as a reply, in all the shapes that servers and relays send."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from deeppilot.core.ports import Stream
from deeppilot.core.values import Call, Json, Usage
from deeppilot.model.apis.chat.reasoning_details import joined
from deeppilot.model.apis.reader import Reader, count
from deeppilot.model.apis.sse import DONE
from deeppilot.model.calls import is_whole


@dataclass
class _PartialCall:
    place: int
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)

    def is_whole(self) -> bool:
        ends_object = bool(self.pieces) and self.pieces[-1].rstrip()[-1:] in ("}", "")
        return ends_object and is_whole("".join(self.pieces))

    def is_repeated_by(self, arguments: str) -> bool:
        if not (arguments.startswith("{") and self.is_whole() and is_whole(arguments)):
            return False
        return Call("", "", arguments).parse() == Call("", "", "".join(self.pieces)).parse()

    def arguments(self) -> str:
        """Some relays send `{}` first, or all that they have so far each time. Their last piece is the whole."""
        if len(self.pieces) > 1 and not self.is_whole():
            before, last = self.pieces[-2:]
            if last.startswith(before) and is_whole(last) and before.startswith(self.pieces[0]):
                return last
            if self.pieces[0] == "{}":
                return "".join(self.pieces[1:])
        return "".join(self.pieces)


class ChatReader(Reader):
    def __init__(self, stream: Stream, output_limit: int) -> None:
        super().__init__(stream, output_limit)
        self._calls: list[_PartialCall] = []
        self._by_index: dict[int, _PartialCall] = {}
        self._details: list[Json] = []

    def error_in(self, chunk: Json) -> object:
        # MiniMax has a place of its own for errors.
        if "base_resp" in chunk and (chunk["base_resp"] or {}).get("status_code"):
            return {"error": chunk["base_resp"].get("status_msg")}
        return super().error_in(chunk)

    def feed(self, chunk: Json) -> None:
        if chunk is DONE:
            self._end()
        if usage := chunk.get("usage"):
            self._count(usage)
        for choice in (chunk.get("choices") or ())[:1]:
            if delta := choice.get("delta"):
                self._delta(delta)
            elif message := choice.get("message"):
                self._whole_message(message)
            if usage := choice.get("usage"):
                self._count(usage)
            self.finish_reason = choice.get("finish_reason") or self.finish_reason

    def calls(self) -> list[Call]:
        return [Call(call.id, call.name, call.arguments(), extra=call.extra) for call in self._calls]

    def extra(self) -> Json:
        return {"reasoning_details": joined(self._details)} if self._details else {}

    def _end(self) -> None:
        """Some relays leave the finish reason out. A count of the tokens and then `[DONE]` show an orderly end."""
        if not self.finish_reason and self.usage.total and all(is_whole(call.arguments()) for call in self._calls):
            self.finish_reason = "stop"

    def _delta(self, delta: Json) -> None:
        thought = delta.get("reasoning_content") or delta.get("reasoning")
        if thought:
            self.speech.thought(_text_of(thought))
        if details := delta.get("reasoning_details"):
            self._details += details
            if not thought:
                self.speech.thought("".join(each.get("text") or each.get("summary") or "" for each in details))
        if content := delta.get("content") or delta.get("refusal"):
            self._content(content)
        for part in delta.get("tool_calls") or ():
            self._call(part)
        if function := delta.get("function_call"):
            self._call({"function": function})

    def _whole_message(self, message: Json) -> None:
        """From a server that does not stream, or one that ends its stream with all of it again."""
        streamed = ["content"] if self.speech.has_text else []
        if self.speech.has_thought:
            streamed += ["reasoning_content", "reasoning", "reasoning_details"]
        if self._calls:
            streamed += ["tool_calls", "function_call"]
        self._delta({name: value for name, value in message.items() if name not in streamed})

    def _content(self, content: Any) -> None:
        if isinstance(content, str):
            self.speech.text(content)
            return
        for part in content if isinstance(content, list) else [content]:
            if isinstance(part, dict) and part.get("type") in ("thinking", "reasoning"):
                self.speech.thought(_text_of(part.get(part["type"]) or part))
            else:
                self.speech.text(_text_of(part))

    def _call(self, part: Json) -> None:
        function, call_id, index = part.get("function") or {}, part.get("id") or "", part.get("index")
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        call = self._continued_call(call_id, index, name, arguments)
        if call is None:
            call = _PartialCall(len(self._calls))
            self._calls.append(call)
            self.has_calls = True
        if index is not None:
            self._by_index[index] = call
        call.id, call.name = call.id or call_id, call.name or name
        if "extra_content" in part:
            call.extra["extra_content"] = part["extra_content"]
        if call.is_repeated_by(arguments):
            return
        if arguments:
            call.pieces.append(arguments)
        self.stream.call(call.place, call.name, arguments)

    def _continued_call(self, call_id: str, index: int | None, name: str, arguments: str) -> _PartialCall | None:
        """Servers disagree on ids and indexes. A new id starts a call; else the index picks one; else the latest."""
        latest = self._calls[-1] if self._calls else None
        call = latest if index is None else self._by_index.get(index)
        if call is None:
            return None
        if call_id and call.id and call_id != call.id:
            earlier = next((other for other in self._calls if other.id == call_id), None)
            return earlier if earlier and (not name or earlier.is_repeated_by(arguments)) else None
        starts_another = name and call.name and not call_id and call.is_whole()
        if starts_another and not (name == call.name and call.is_repeated_by(arguments)):
            return None
        return call

    def _count(self, usage: Json) -> None:
        self.usage = Usage(
            input=count(usage, "prompt_tokens", "input_tokens"),
            cached=count(usage, "prompt_cache_hit_tokens", "prompt_tokens_details.cached_tokens", "cached_tokens"),
            output=count(usage, "completion_tokens", "output_tokens"),
            reasoning=count(usage, "completion_tokens_details.reasoning_tokens"),
        )
        self.cache_written = count(usage, "prompt_tokens_details.cache_write_tokens")
        if isinstance(cost := usage.get("cost"), int | float):
            # With the user's own key for the provider, OpenRouter's figure is only its fee.
            upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost") if usage.get("is_byok") else 0
            self.billed = cost + (upstream or 0)


def _text_of(content: Any) -> str:
    """Text may come as a part, or as a list of them."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "".join(map(_text_of, content))
    return _text_of(content.get("text") or "")
