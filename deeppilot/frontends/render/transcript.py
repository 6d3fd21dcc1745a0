"""Events folded into the blocks that people read. Live and resumed sessions go through this one reducer."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from deeppilot.core import events as e
from deeppilot.core.budget import Tally
from deeppilot.core.trajectory import is_redo, surviving
from deeppilot.core.values import Call, FileChange, Intent, Status
from deeppilot.frontends.language import tr, tr_count, worded
from deeppilot.frontends.render.attempts import attempt_name
from deeppilot.frontends.render.lines import Line
from deeppilot.frontends.render.streamed_call import StreamedCall
from deeppilot.frontends.render.text import compact_number, files_changed, turn_summary

Kind = Literal["user", "thought", "answer", "action", "observation", "note", "notice", "report", "end", "attempt"]
State = Literal["queued", "waiting", "running"] | Status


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
    streamed: StreamedCall | None = None
    """For an action that the model is still writing."""
    partner: Block | None = field(default=None, repr=False)
    """An action's observation, or an observation's action."""
    follows: Block | None = field(default=None, repr=False)
    """The block above it, on which the space between them depends."""
    approved_by: str = ""
    sandboxed: bool = False
    checkpoint_error: str = ""
    changes: tuple[FileChange, ...] = ()
    attachments: tuple[str, ...] = ()
    attempt: AttemptRow | None = field(default=None, repr=False)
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

    @property
    def is_for_model(self) -> bool:
        """Such a note shows only when all panels are open."""
        return self.kind == "note" and not self.title

    @property
    def tool(self) -> str:
        if self.intent:
            return self.intent.tool
        call = self.call or self.streamed
        return call.name if call else ""

    def source(self) -> str:
        """What copying it gives."""
        if self.kind == "action":
            intent = self.intent or Intent("", "internal", "")
            return intent.command or intent.diff or intent.detail or (self.call.arguments if self.call else "")
        diffs = (f"--- a/{change.path}\n+++ b/{change.path}\n{change.diff}" for change in self.changes)
        return "\n".join(filter(None, (self.text, *diffs)))


@dataclass(eq=False)
class AttemptRow:
    number: int
    steps: Transcript
    ended: e.AttemptEnded | None = None
    is_chosen: bool = False
    drawn: dict[Block, tuple[object, list[Line]]] = field(default_factory=dict)
    """The lines of its blocks, each with what they depend on."""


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
        self._root = ""
        self._turn = 0
        self._turn_unshown = False
        self._touched: list[Block] = []
        self._rewinds: list[e.Rewound] = []
        self._attempts: dict[int, tuple[Block, AttemptRow]] = {}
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
            otherwise = "running" if action.approved_by else "queued"
            self._change(action, state="waiting" if waiting else otherwise)
        return action

    def last_answer(self) -> str:
        answers = (block for block in reversed(self.blocks) if block.kind == "answer" and not block.depth)
        return next((block.text for block in answers if not block.hidden), "")

    def _apply(self, event: e.Event, speaker: _Speaker) -> None:
        match event:  # The commonest come first, as each case is tried in turn.
            case e.CallPrepared() | e.CallStarted() | e.OutputDelta() | e.CallFinished():
                self._call(event, speaker)
            case e.Reply():
                self._reply(event, speaker)
            case e.SessionStarted():
                self._root = event.cwd
            case e.TurnStarted():
                self._turn, self._turn_unshown = event.turn, True
            case e.UserMessage() if not speaker.depth:
                title = tr("turn {number}", number=self._turn) if self._turn_unshown else tr("steering")
                names = tuple(attachment.name for attachment in event.attachments)
                self._add(Block("user", event.text, title, attachments=names), speaker)
                self._turn_unshown = False
            case e.StepStarted():
                self._drop_stream(speaker)
                speaker.step = event.step
            case e.ThoughtDelta() | e.TextDelta():
                self._delta(event, speaker)
            case e.CallDelta():
                self._call_delta(event, speaker)
            case e.Note():
                self._add(Block("note", event.text.strip()), speaker)
            case e.Notice():
                self._add(Block("notice", event.text, level=event.level), speaker)
            case e.Compacted():
                title = _compaction_title(event)
                self._add(Block("note", event.summary or title, title), speaker)
            case e.Restored():
                title = f"{_restoration_word(event)}: {files_changed(len(event.changes))}"
                title = tr("{title}, and git's state", title=title) if event.git else title
                self._add(Block("note", "\n".join(event.git), title, changes=event.changes), speaker)
            case e.Rewound():
                self._rewind(event)
            case e.AttemptsStarted() | e.InAttempt() | e.AttemptEnded() | e.AttemptsCompared() | e.AttemptChosen():
                self._attempt(event)
            case e.TurnEnded():
                for block, _ in self._attempts.values():
                    if not block.settled:
                        self._change(block, state="interrupted")
                for each in self._speakers.values():
                    self._drop_stream(each)
                if event.detail:
                    self.add(Block("notice", event.detail, level="error" if event.reason == "error" else "warning"))
                state: State = "ok" if event.reason == "completed" else "failed"
                self.add(Block("end", turn_summary(event, self._currency), state=state))

    def _attempt(self, event: e.Event) -> None:
        match event:
            case e.AttemptsStarted():
                self._attempts = {}
                for number in range(1, event.count + 1):
                    row = AttemptRow(number, Transcript(self._currency))
                    self.add(block := Block("attempt", title=attempt_name(number), state="running", attempt=row))
                    self._attempts[number] = block, row
            case e.InAttempt() if event.number in self._attempts:
                block, row = self._attempts[event.number]
                if row.steps.apply(event.event):
                    self._change(block)
            case e.AttemptEnded() if event.number in self._attempts:
                block, row = self._attempts[event.number]
                row.ended = event
                states: dict[str, State] = {"completed": "ok", "interrupted": "interrupted"}
                self._change(block, state=states.get(event.reason, "failed"), text=event.answer, seconds=event.seconds)
            case e.AttemptsCompared():
                values = {"winner": event.winner, "loser": event.loser, "reason": event.reason}
                self.add(
                    Block("notice", tr("Attempt {winner} is preferred to attempt {loser}. {reason}", **values).strip())
                )
            case e.AttemptChosen() if event.number in self._attempts:
                for block, row in self._attempts.values():
                    row.is_chosen = row.number == event.number
                    self._change(block)
                said = tr("The conversation goes on from attempt {number}.", number=event.number)
                self.add(Block("notice", said))
                if (answer := self._attempts[event.number][0].text).strip():
                    self.add(Block("answer", answer))

    def _delta(self, event: e.ThoughtDelta | e.TextDelta, speaker: _Speaker) -> None:
        if not speaker.streaming:
            speaker.began = time.monotonic()
        if isinstance(event, e.TextDelta):
            self._end_thought(speaker)
        block = self._streamed("thought" if isinstance(event, e.ThoughtDelta) else "answer", speaker)
        self._change(block, text=block.text + event.text)

    def _call_delta(self, event: e.CallDelta, speaker: _Speaker) -> None:
        self._end_thought(speaker)
        action = self._streamed("action", speaker, f"call {event.index}")
        action.streamed = action.streamed or StreamedCall(event.name, self._root)
        action.streamed.name = event.name or action.streamed.name
        action.streamed.feed(event.arguments)
        self._change(action)

    def _end_thought(self, speaker: _Speaker) -> None:
        thought = speaker.streaming.get("thought")
        if thought and not thought.settled:
            self._change(thought, state="ok", seconds=time.monotonic() - speaker.began)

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
            # The model did not ask for it, so it must not take the number of a step that has just begun.
            step, speaker.step = speaker.step, 0
            self._add_call(event.key, None, speaker)
            speaker.step = step
        action, observation = self._calls[event.key]
        match event:
            case e.CallPrepared():
                self._change(action, intent=event.intent, call=event.repaired or action.call)
                observation.intent = event.intent
            case e.CallStarted():
                asks = action.tool in ("ask_user_question", "exit_plan_mode")
                self._change(action, state="waiting" if asks else "running", approved_by=event.approved_by)
                action.sandboxed, action.checkpoint_error = event.sandboxed, event.before.error if event.before else ""
            case e.OutputDelta():
                self._change(observation, text=event.tail, state="running", hidden=False)
            case e.CallFinished():
                result = event.observation
                self._change(action, state=result.status, seconds=event.seconds, summary=result.summary)
                self._change(observation, text=result.text, state=result.status, changes=event.changes, hidden=False)
                observation.summary = result.summary
                if event.after and event.after.error:
                    error = worded(event.after.error)
                    text = tr("The checkpoint failed, so this action cannot be undone: {error}", error=error)
                    self._add(Block("notice", text, level="warning"), speaker)

    def _add_call(self, key: str, call: Call | None, speaker: _Speaker) -> None:
        action = Block("action", state="queued", call=call)
        action.partner = Block("observation", state="queued", call=call, partner=action, hidden=True)
        self._calls[key] = (action, action.partner)
        for block in self._calls[key]:
            self._add(block, speaker)

    def _streamed(self, kind: Kind, speaker: _Speaker, name: str = "") -> Block:
        name = name or kind
        if name not in speaker.streaming:
            speaker.streaming[name] = Block(kind, state="running")
            self._add(speaker.streaming[name], speaker)
        return speaker.streaming[name]

    def _drop_stream(self, speaker: _Speaker) -> None:
        """What has streamed and is in no reply, as after a retry, goes from the screen too."""
        for block in speaker.streaming.values():
            speaker.step = speaker.step or block.step
            self._change(block, hidden=True, state="interrupted", text="", streamed=None)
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
        self.add(Block("notice", _rewind_notice(steps[-1] if steps else 0, undone)))

    def _add(self, block: Block, speaker: _Speaker) -> None:
        block.depth = speaker.depth
        if block.kind in ("thought", "answer", "action"):
            block.step, speaker.step = speaker.step, 0
        position = len(self.blocks)
        if speaker.before:
            position = next(n for n in range(position - 1, -1, -1) if self.blocks[n] is speaker.before)
        block.follows = self._shown_above(position)
        self.blocks.insert(position, block)
        self._touched.append(block)

    def _shown_above(self, position: int) -> Block | None:
        for index in range(position - 1, -1, -1):
            block = self.blocks[index]
            if not block.hidden and not block.is_for_model:
                return block
        return None

    def _change(self, block: Block, **changes: object) -> None:
        vars(block).update(changes)
        block.version += 1
        if block not in self._touched:
            self._touched.append(block)


def _compaction_title(event: e.Compacted) -> str:
    tokens = compact_number(event.tokens_before)
    if event.summary:
        return tr("Context compacted from {tokens} tokens: summarised", tokens=tokens)
    return tr_count(
        "Context compacted from {tokens} tokens: {count} old observation shortened",
        "Context compacted from {tokens} tokens: {count} old observations shortened",
        len(event.shortened),
        tokens=tokens,
    )


def _restoration_word(event: e.Restored) -> str:
    return {"undo": tr("Undo"), "redo": tr("Redo"), "rewind": tr("Rewind")}.get(event.action, tr("Undo"))


def _rewind_notice(step: int, taken_back: bool) -> str:
    if taken_back and step:
        return tr("The rewind is taken back: the model sees the conversation up to just after step {step}.", step=step)
    if taken_back:
        return tr("The rewind is taken back: the model sees the conversation up to its start.")
    if step:
        return tr(
            "The conversation is rewound to just after step {step}. The model does not see what came after.", step=step
        )
    return tr("The conversation is rewound to its start. The model does not see what came after.")
