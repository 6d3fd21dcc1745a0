"""Events folded into the blocks that people read. Live and resumed sessions go through this one reducer."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from deeppilot.core import events as e
from deeppilot.core.budget import Tally
from deeppilot.core.plurals import count
from deeppilot.core.trajectory import is_redo, surviving
from deeppilot.core.values import Call, FileChange, Intent, Status
from deeppilot.frontends.render.text import compact_number, duration, one_line, turn_summary

Kind = Literal["user", "thought", "answer", "action", "observation", "note", "notice", "report", "end"]
State = Literal["queued", "waiting", "running"] | Status

# A sign and a word for each state, so that none relies on colour.
SIGNS: dict[State, str] = {"queued": "·", "waiting": "?", "running": "…", "ok": "✓", "failed": "✗", "invalid": "✗"}
_WORDS: dict[State, str] = {
    "waiting": "waiting for you",
    "running": "running",
    "invalid": "invalid call",
    "denied": "denied",
    "rejected": "rejected",
    "interrupted": "interrupted",
    "never_ran": "never ran",
    "may_have_run": "may have run",
}


@dataclass(eq=False)
class Block:
    kind: Kind
    text: str = ""
    title: str = ""
    state: State = "ok"
    step: int = 0
    """Set on the first block of each step."""
    depth: int = 0
    """1 inside a subagent."""
    seconds: float = 0.0
    summary: str = ""
    level: str = "info"
    call: Call | None = None
    intent: Intent | None = None
    approved_by: str = ""
    changes: tuple[FileChange, ...] = ()
    attachments: tuple[str, ...] = ()
    hidden: bool = False
    seq: int = 0
    """Of the first record that it shows."""
    rewound: bool = False
    """A rewind has taken it out of the conversation."""
    version: int = 0
    """Grows with each change, so that a view knows when to draw it again."""

    @property
    def settled(self) -> bool:
        return self.state not in ("queued", "waiting", "running")

    def headline(self) -> str:
        """The one line that a folded panel shows."""
        name, details = self.headline_parts()
        return " · ".join(filter(None, (name, *details)))

    def headline_parts(self) -> tuple[str, list[str]]:
        """What may be cut to fit, and what must stay."""
        word = _WORDS.get(self.state, "")
        if self.kind == "action":
            name = self.intent.tool if self.intent else self.call.name if self.call else ""
            title = (self.intent.title if self.intent else _gist(self.call))[:999].strip().replace("\n", " ⏎ ")
            slow = self.seconds >= 0.5 or (self.intent and self.intent.kind == "command" and self.seconds)
            summary = "" if word else one_line(self.summary, 40) or ("failed" if self.state == "failed" else "")
            details = [word, summary if (self.intent and self.intent.kind != "edit") or self.state != "ok" else ""]
            details += [duration(self.seconds) if slow else ""]
            return f"{SIGNS.get(self.state, '⊘')} {one_line(f'{name} {title}')}", [*filter(None, details)]
        if self.kind == "thought" and self.state == "running":
            return "thinking…", []
        if self.kind == "thought":
            return one_line(self.text), [*filter(None, (word, duration(self.seconds)))]
        if self.kind == "observation" and self.state == "running":
            return "so far", []
        if self.kind == "observation":
            lines = self.text.strip().splitlines() or [""]
            # A command's last words say most, but the status line after them is on the action already.
            said = [line for line in lines[-4:] if line.strip() and not line.startswith("[")] or lines
            line = said[-1] if self.intent and self.intent.kind == "command" else re.sub(r"^\d+\t", "", lines[0])
            details = [count(len(lines), "line")] if len(lines) > 1 else []
            return one_line(line), details + ([f"{count(len(self.changes), 'file')} changed"] if self.changes else [])
        return one_line(self.title or self.text), []

    def source(self) -> str:
        """What copying it gives."""
        if self.kind == "action":
            intent = self.intent or Intent("", "internal", "")
            return intent.command or intent.diff or intent.detail or (self.call.arguments if self.call else "")
        diffs = (f"--- a/{change.path}\n+++ b/{change.path}\n{change.diff}" for change in self.changes)
        return "\n".join(filter(None, (self.text, *diffs)))


def _gist(call: Call | None) -> str:
    return next((value for value in call.parse_or_empty().values() if isinstance(value, str)), "") if call else ""


@dataclass
class _Speaker:
    """The main agent, or one subagent."""

    depth: int = 0
    before: Block | None = None
    """A subagent's blocks go before its report."""
    step: int = 0
    began: float = 0.0
    streaming: dict[str, Block] = field(default_factory=dict)


class Transcript:
    def __init__(self, currency: str = "USD", events: Iterable[e.Event] = ()) -> None:
        self.blocks: list[Block] = []
        self.tally = Tally()
        self._currency = currency
        self._calls: dict[str, tuple[Block, Block]] = {}
        self._speakers = {"": _Speaker()}
        self._turn = 0
        self._turn_unshown = False
        self._touched: list[Block] = []
        self._rewinds: list[e.Rewound] = []
        for event in events:
            self.apply(event)

    def apply(self, event: e.Event) -> list[Block]:
        """Returns the blocks that it added or changed."""
        self._touched = []
        self.tally.add(event)
        key, inner = (event.key, event.event) if isinstance(event, e.Nested) else ("", event)
        if key not in self._speakers:
            self._speakers[key] = _Speaker(1, self._calls[key][1] if key in self._calls else None)
        self._apply(inner, self._speakers[key])
        for block in self._touched:
            block.seq = block.seq or event.seq
        return self._touched

    def add(self, block: Block) -> None:
        """For what is shown but not logged, such as a command's report."""
        self._add(block, self._speakers[""])

    def mark_waiting(self, key: str, waiting: bool) -> Block | None:
        """Returns the call's action."""
        action = self._calls[key][0] if key in self._calls else None
        if action and not action.settled:
            self._change(action, state="waiting" if waiting else "running" if action.approved_by else "queued")
        return action

    def last_answer(self) -> str:
        answers = (block for block in reversed(self.blocks) if block.kind == "answer" and not block.depth)
        return next((block.text for block in answers if not block.hidden), "")

    def _apply(self, event: e.Event, speaker: _Speaker) -> None:
        match event:
            case e.TurnStarted():
                self._turn, self._turn_unshown = event.turn, True
            case e.UserMessage() if not speaker.depth:
                title = f"turn {self._turn}" if self._turn_unshown else "steering"
                names = tuple(attachment.name for attachment in event.attachments)
                self._add(Block("user", event.text, title, attachments=names), speaker)
                self._turn_unshown = False
            case e.StepStarted():
                self._drop_stream(speaker)
                speaker.step = event.step
            case e.ThoughtDelta() | e.TextDelta():
                self._delta(event, speaker)
            case e.Reply():
                self._reply(event, speaker)
            case e.CallPrepared() | e.CallStarted() | e.OutputDelta() | e.CallFinished():
                self._call(event, speaker)
            case e.Note():
                self._add(Block("note", event.text.strip()), speaker)
            case e.Notice():
                self._add(Block("notice", event.text, level=event.level), speaker)
            case e.Compacted():
                how = "summarised" if event.summary else f"{count(len(event.shortened), 'old observation')} shortened"
                title = f"Context compacted from {compact_number(event.tokens_before)} tokens: {how}"
                self._add(Block("note", event.summary or title, title), speaker)
            case e.Restored():
                title = f"{event.action.capitalize()}: {count(len(event.changes), 'file')} changed"
                self._add(Block("note", "", title, changes=event.changes), speaker)
            case e.Rewound():
                self._rewind(event)
            case e.TurnEnded():
                for each in self._speakers.values():
                    self._drop_stream(each)
                if event.detail:
                    self.add(Block("notice", event.detail, level="error" if event.reason == "error" else "warning"))
                state: State = "ok" if event.reason == "completed" else "failed"
                self.add(Block("end", turn_summary(event, self._currency), state=state))

    def _delta(self, event: e.ThoughtDelta | e.TextDelta, speaker: _Speaker) -> None:
        if not speaker.streaming:
            speaker.began = time.monotonic()
        if isinstance(event, e.TextDelta) and (thought := speaker.streaming.get("thought")) and not thought.settled:
            self._change(thought, state="ok", seconds=time.monotonic() - speaker.began)
        block = self._streamed("thought" if isinstance(event, e.ThoughtDelta) else "answer", speaker)
        self._change(block, text=block.text + event.text)

    def _reply(self, reply: e.Reply, speaker: _Speaker) -> None:
        if not speaker.streaming:
            speaker.step = reply.step
        state: State = "interrupted" if reply.finish == "interrupted" else "ok"
        said: tuple[tuple[Kind, str], ...] = (("thought", reply.thought), ("answer", reply.text))
        for kind, text in said:
            if text.strip():
                self._change(self._streamed(kind, speaker), text=text, state=state, seconds=reply.thought_seconds)
                del speaker.streaming[kind]
        self._drop_stream(speaker)
        for call in reply.calls:
            self._add_call(call.key, call, speaker)
        speaker.step = 0

    def _call(self, event: e.CallPrepared | e.CallStarted | e.OutputDelta | e.CallFinished, speaker: _Speaker) -> None:
        if event.key not in self._calls:
            self._add_call(event.key, None, speaker)
        action, observation = self._calls[event.key]
        match event:
            case e.CallPrepared():
                self._change(action, intent=event.intent)
                observation.intent = event.intent
            case e.CallStarted():
                failure = f"; no checkpoint: {event.before.error}" if event.before and event.before.error else ""
                sandbox = ", in the sandbox" if event.sandboxed else ""
                asks = action.intent and action.intent.tool in ("ask_user_question", "exit_plan_mode")
                self._change(
                    action, state="waiting" if asks else "running", approved_by=event.approved_by + sandbox + failure
                )
            case e.OutputDelta():
                self._change(observation, text=event.tail, state="running", hidden=False)
            case e.CallFinished():
                result = event.observation
                self._change(action, state=result.status, seconds=event.seconds, summary=result.summary)
                self._change(observation, text=result.text, state=result.status, changes=event.changes, hidden=False)
                if event.after and event.after.error:
                    text = f"The checkpoint failed, so this action cannot be undone: {event.after.error}"
                    self._add(Block("notice", text, level="warning"), speaker)

    def _add_call(self, key: str, call: Call | None, speaker: _Speaker) -> None:
        action = Block("action", state="queued", call=call)
        self._calls[key] = (action, Block("observation", state="queued", call=call, hidden=True))
        for block in self._calls[key]:
            self._add(block, speaker)

    def _streamed(self, kind: Kind, speaker: _Speaker) -> Block:
        if kind not in speaker.streaming:
            speaker.streaming[kind] = Block(kind, state="running")
            self._add(speaker.streaming[kind], speaker)
        return speaker.streaming[kind]

    def _drop_stream(self, speaker: _Speaker) -> None:
        """What has streamed and is in no reply, as after a retry, goes from the screen too."""
        for block in speaker.streaming.values():
            speaker.step = speaker.step or block.step
            self._change(block, hidden=True, state="interrupted", text="")
        speaker.streaming = {}

    def _rewind(self, event: e.Rewound) -> None:
        # Nothing is erased, so the rewound steps stay in sight, above a line that says the model has lost them.
        undone = is_redo(event, self._rewinds)
        self._rewinds.append(event)
        logged = [block for block in self.blocks if block.seq and block.kind != "notice"]
        course = sorted([*self._rewinds, *(e.Event(seq=block.seq) for block in logged)], key=lambda each: each.seq)
        kept = {each.seq for each in surviving(course)}
        for block in logged:
            if block.rewound != (block.seq not in kept):
                block.rewound, block.version = not block.rewound, block.version + 1
        steps = [block.step for block in logged if block.step and not (block.depth or block.rewound)]
        where = f"just after step {steps[-1]}" if steps else "its start"
        text = f"The conversation is rewound to {where}. The model does not see what came after."
        self.add(
            Block(
                "notice",
                f"The rewind is taken back: the model sees the conversation up to {where}." if undone else text,
            )
        )

    def _add(self, block: Block, speaker: _Speaker) -> None:
        block.depth = speaker.depth
        if block.kind in ("thought", "answer", "action"):
            block.step, speaker.step = speaker.step, 0
        position = len(self.blocks)
        if speaker.before:
            position = next(n for n in range(position - 1, -1, -1) if self.blocks[n] is speaker.before)
        self.blocks.insert(position, block)
        self._touched.append(block)

    def _change(self, block: Block, **changes: object) -> None:
        vars(block).update(changes)
        block.version += 1
        if block not in self._touched:
            self._touched.append(block)
