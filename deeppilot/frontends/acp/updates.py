"""Events as the protocol's updates. A loaded session and a live one go through the same translation."""

from __future__ import annotations

import math
from pathlib import Path

from acp import schema

from deeppilot.core import events as e
from deeppilot.core.values import Call, Intent
from deeppilot.frontends.acp import content
from deeppilot.frontends.language import tr, worded
from deeppilot.frontends.render.text import one_line

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.SessionInfoUpdate
    | schema.ConfigOptionUpdate
    | schema.UsageUpdate
)
_DEEPEST = 32


class Updates:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._open_calls: dict[str, Intent | None] = {}
        self._streamed: set[type[e.Event]] = set()

    def replayed(self, event: e.Event) -> list[Update]:
        match event:
            case e.UserMessage():
                return [schema.UserMessageChunk(content=content.block(event.text))]
            case e.TurnEnded(reason="error"):  # Live, it is the error with which the prompt is answered.
                return notice(event.detail)
            case e.ModeChanged():  # The response to the load has the mode that holds now.
                return []
        return self.live(event)

    def live(self, event: e.Event) -> list[Update]:
        match event:
            case e.Nested():
                return self._actions(event.event)
            case e.StepStarted():
                self._streamed.clear()
            case e.ThoughtDelta():
                self._streamed.add(e.ThoughtDelta)
                return [schema.AgentThoughtChunk(content=content.block(event.text))]
            case e.TextDelta():
                self._streamed.add(e.TextDelta)
                return [schema.AgentMessageChunk(content=content.block(event.text))]
            case e.Reply():
                whole = (e.ThoughtDelta(event.thought), e.TextDelta(event.text))
                unsent = [part for part in whole if part.text and type(part) not in self._streamed]
                updates = [update for part in unsent for update in self.live(part)]
                self._streamed.clear()
                return updates + self._actions(event)
            case e.TodosChanged():
                entries = [
                    schema.PlanEntry(content=one_line(todo.content), status=todo.status, priority="medium")
                    for todo in event.todos
                ]
                return [schema.AgentPlanUpdate(entries=entries)]
            case e.ModeChanged():
                return [schema.CurrentModeUpdate(current_mode_id=event.mode)]
            case e.Titled():
                return [schema.SessionInfoUpdate(title=one_line(event.title))]
            case e.Compacted():
                return notice(tr("The context was compacted."))
            case e.TurnEnded() if event.detail and event.reason != "error":
                return notice(event.detail)
        return self._actions(event)

    def _actions(self, event: e.Event) -> list[Update]:
        """What is shown of a subagent too."""
        match event:
            case e.Notice():
                return notice(event.text)
            case e.Reply():
                return [self._start(call) for call in event.calls]
            case e.CallPrepared():
                key, intent = event.key, event.intent
                # A hook or the check is in no reply.
                start = [] if key in self._open_calls else [self._start(Call("", intent.tool, "", key))]
                self._open_calls[key] = intent
                progress = schema.ToolCallProgress(
                    tool_call_id=key,
                    title=content.title(key, intent),
                    content=content.proposed(intent, self._root),
                    locations=content.locations(intent),
                )
                return [*start, progress]
            case e.CallStarted() if event.key in self._open_calls:
                return [schema.ToolCallProgress(tool_call_id=event.key, status="in_progress")]
            case e.OutputDelta() if event.key in self._open_calls:
                return [schema.ToolCallProgress(tool_call_id=event.key, content=[content.literal(event.tail)])]
            case e.CallFinished() if event.key in self._open_calls:
                return [self._finish(event)]
        return []

    def _start(self, call: Call) -> Update:
        self._open_calls[call.key] = None
        return schema.ToolCallStart(
            tool_call_id=call.key,
            title=one_line(call.name),
            kind=content.kind(call.name),
            status="pending",
            raw_input=_encodable(call.parse_or_empty()),
        )

    def _finish(self, event: e.CallFinished) -> Update:
        intent, observation = self._open_calls.pop(event.key), event.observation
        shown = content.proposed(intent, self._root) if intent and not (intent.diff and event.changes) else []
        shown += [content.literal(observation.text)] if observation.text else []
        shown += [hunk for change in event.changes for hunk in content.changed(change, self._root)]
        status: schema.ToolCallStatus = "completed" if observation.status == "ok" else "failed"
        return schema.ToolCallProgress(tool_call_id=event.key, status=status, content=shown)


def _encodable(value: object, depth: int = 0) -> object:
    """Python reads more than the SDK can write, or an editor parse: NaN, and very deep nesting."""
    if depth > _DEEPEST or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, dict):
        return {key: _encodable(item, depth + 1) for key, item in value.items()}
    return [_encodable(item, depth + 1) for item in value] if isinstance(value, list) else value


def notice(text: str) -> list[Update]:
    shown = content.fenced(f"[DeepPilot] {worded(text)}")
    return [schema.AgentMessageChunk(content=content.block(f"\n\n{shown}\n\n"))]
