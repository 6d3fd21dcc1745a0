"""Classic ReAct, for models with no tool calling: `Thought:`, then `Action:` or `Answer:`, all as text."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from deeppilot.core.events import Reply
from deeppilot.core.ports import Stream
from deeppilot.core.values import Call, ToolSpec
from deeppilot.model.calls import new_call_id
from deeppilot.model.text.written_calls import parse_action

_LABEL = re.compile(
    r"(?:^|(?<=[.!?。])(?=[ \t]*(?-i:Action|Answer)[:：]))"
    r"[ \t>#*]*(?:(?P<thought>Thought|Think)|(?P<action>Action|Act)|(?P<answer>Final[ _]Answer|Final|Answer)"
    r"|(?P<invented>Observation|Observe|Obs|User|Human))[ \t]*\d*\**[ \t]*[:：](?:\*\*)?[ \t]*",
    re.MULTILINE | re.IGNORECASE,
)
_NO_ACTION = re.compile(r"(?:None|N/A)\.?[ \t]*$", re.MULTILINE | re.IGNORECASE)
_LONGEST_LABEL = 24
_FORM = 'Action: name(key="value")'


def instructions(tools: Sequence[ToolSpec]) -> str:
    if not tools:
        return ""
    listing = "\n".join(f"- {tool.name}({_signature(tool.parameters)}): {tool.description}" for tool in tools)
    # A small model follows a real example where it ignores a bare form, and guesses unless it is told not to.
    example = ", ".join(f'{name}="..."' for name in tools[0].parameters.get("required", ()))
    return (
        f"\n\nTools:\n{listing}\n\nYou know nothing of the files until a tool shows them. Never guess.\n"
        'Begin every reply with "Thought:". To use a tool, write one Action, then stop and wait for its Observation:\n'
        f"Thought: what to do next\nAction: {tools[0].name}({example})\n\n"
        "When the Observations have given you all that you need:\nThought: why\nAnswer: your answer"
    )


def _signature(schema: dict[str, object]) -> str:
    properties, required = schema.get("properties"), schema.get("required")
    parts = []
    for name, field in properties.items() if isinstance(properties, dict) else ():
        optional = "" if isinstance(required, list) and name in required else "?"
        items = field.get("items") if isinstance(field, dict) else None
        shape = f"=[{{{_signature(items)}}}]" if isinstance(items, dict) and "properties" in items else ""
        parts.append(name + optional + shape)
    return ", ".join(parts)


def written(reply: Reply) -> str:
    """A reply that was made with native calls, as this protocol would have it."""
    actions = [f"Action: {call.name}({call.arguments})" for call in reply.calls]
    return "\n".join([f"Thought: {reply.text}", *actions]) if actions else f"Answer: {reply.text}"


@dataclass(frozen=True)
class Reading:
    thought: str
    answer: str
    calls: tuple[Call, ...]
    written: str
    """The reply up to where the model began to make things up."""
    overran: bool = False


def read(text: str, tools: Sequence[ToolSpec]) -> Reading:
    """Only the first action counts: whatever follows it was written without its observation."""
    labels = list(_LABEL.finditer(text))
    if not labels:
        return Reading("", text.strip(), (), text)
    last = next((label for label in labels if _ends_thought(label)), None)
    thought = _LABEL.sub("", text[: last.start() if last else None]).strip()
    if last is None:
        return Reading(thought, "", (), text)
    if last.lastgroup == "answer":
        return Reading(thought, text[last.end() :].strip(), (), text)
    if last.lastgroup == "invented":
        # Even with nothing before it, this is a reply to correct, not an empty one to ask for again.
        return Reading(thought, "", (), text[: last.start()].rstrip() or "Thought:", overran=True)
    try:
        name, arguments, end = parse_action(text, last.end(), tools)
    except ValueError as error:
        end = next((label.start() for label in labels if label.start() >= last.end()), len(text))
        fault = f"The action cannot be read: {error}. Write it as {_FORM}, or give your Answer:"
        call = Call(new_call_id(), "action", text[last.end() : end].strip(), fault=fault)
        # After a bracket, the next label may be inside an open string, so the stream must go on.
        overran = end < len(text) and not re.search(r"[(（{]", call.arguments)
        return Reading(thought, "", (call,), text[:end].rstrip(), overran)
    call = Call(new_call_id(), name, json.dumps(arguments, ensure_ascii=False))
    return Reading(thought, "", (call,), text[:end], overran=any(label.start() >= end for label in labels))


def _ends_thought(label: re.Match[str]) -> bool:
    idle = label.lastgroup == "action" and _NO_ACTION.match(label.string, label.end())
    return label.lastgroup != "thought" and not idle


class Listener:
    """Sorts streaming text into thought and answer for the screen, and notices when the model goes on too far."""

    def __init__(self, stream: Stream, tools: Sequence[ToolSpec]) -> None:
        self.overran = False
        self._stream = stream
        self._tools = tools
        self._pieces: list[str] = []
        self._section = "thought"
        self._line_start: str | None = ""

    def thought(self, text: str) -> None:
        self._stream.thought(text)

    def call(self, index: int, name: str, arguments: str) -> None:
        self._stream.call(index, name, arguments)

    def notice(self, text: str) -> None:
        self._stream.notice(text)

    def text(self, text: str) -> None:
        for piece in re.findall(r"[^\n]*\n|[^\n]+", text):
            self._pieces.append(piece)
            if self._line_start is not None and self._section != "answer":
                piece = self._line_start + piece
                if label := _LABEL.match(piece):
                    self.overran = self.overran or read("".join(self._pieces), self._tools).overran
                    self._section = label.lastgroup or "" if self._section == "thought" else self._section
                    piece = piece[label.end() :]
                elif len(piece) < _LONGEST_LABEL and not piece.endswith("\n"):
                    self._line_start = piece
                    continue
            self._line_start = "" if piece.endswith("\n") else None
            if piece and self._section in ("thought", "answer"):
                (self._stream.text if self._section == "answer" else self._stream.thought)(piece)
