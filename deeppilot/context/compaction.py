"""Keeps the conversation inside the window: rarely, and by a lot, since each time costs a cache miss.

Old observations are shortened first, and stay readable on disk. When that is not enough, old steps are summarised.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from deeppilot.core.conversation import Message, estimate_tokens, tools_tokens
from deeppilot.core.events import WORKING, Activity, Compacted, Notice, Reply, UserMessage
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import UNLIMITED, ModelError, Request
from deeppilot.core.supervisor import AgentView, Supervisor
from deeppilot.core.values import Call, Intent, Observation, Stop
from deeppilot.settings.places import write_private

LATEST_STEP, NO_STEP = 0, -1
"""The least that a compaction can be asked to keep."""

# Shares of the window.
_COMPACT_AT = 0.75
_FULL = 0.95
# Shares of the size at which we compact.
_ONE_STEPS_OBSERVATIONS = 0.22
_CRAMPED = 0.6
_KEPT_WHOLE = 0.2
_SHORTENING_SUFFICES = 0.45
_WORTH_A_MISS = 0.15
_LONGEST_SUMMARY = 0.15

_SHORT_ENOUGH = 150
_SHORTENED = "\n[Shortened to save context."
_ASK = (
    "The context is nearly full. Write a summary from which you can go on with the work: the goal, what you found, "
    "what you changed and in which files, what failed, decisions, and what remains. Keep exact names, paths and "
    "commands. The user's messages and the latest steps will be kept. Call no tools, and use at most {words} words."
)


class Compactor(Supervisor):
    def __init__(self, window: Callable[[], int], ceiling: int, outputs: Path) -> None:
        self._window = window
        self._ceiling = ceiling
        self._outputs = outputs
        self._overflows = 0
        self._warned_of = 0

    @property
    def threshold(self) -> int:
        return min(self._ceiling, int(self._window() * _COMPACT_AT))

    async def before_prompt(self, agent: AgentView, message: UserMessage) -> Stop | None:
        # The user's words are never compacted away, so a message that cannot fit would end the session for good.
        conversation, window = agent.journal.conversation, self._window()
        tokens = Message("user", message.text, 0, message.attachments).tokens
        # Our estimates run high, so the earlier messages count for no more than the server says that all does.
        kept = min(_size(conversation.lasting(conversation.messages)), conversation.tokens)
        if 0 < window < tokens + kept:
            code = "context.messages_too_long" if tokens <= window else "context.message_too_long"
            return Stop("error", Phrase(code, tokens=tokens, window=window, earlier=kept))
        return None

    async def before_step(self, agent: AgentView) -> None:
        self._overflows = 0
        self._warn_if_cramped(agent)
        if agent.journal.conversation.tokens >= self.threshold:
            await self.compact(agent, least=int(self.threshold * _WORTH_A_MISS))

    async def after_step(self, agent: AgentView, reply: Reply) -> None:
        self._overflows = 0

    async def on_overflow(self, agent: AgentView) -> bool:
        """Our count was wrong, so each try keeps less than the one before."""
        while self._overflows < 3:
            self._overflows += 1
            usual = min(self.threshold, agent.journal.conversation.tokens) * _KEPT_WHOLE
            keep = (usual, LATEST_STEP, NO_STEP)[self._overflows - 1]
            if await self.compact(agent, keep=keep, summarise=self._overflows > 1):
                return True
        return False

    def room_for_observation(self, agent: AgentView) -> int:
        return int(self._tokens_for_observation(agent) * 3) if self._window() else UNLIMITED  # As we estimate them.

    def _tokens_for_observation(self, agent: AgentView) -> float:
        reply = next(
            (message.reply for message in reversed(agent.journal.conversation.messages) if message.reply), None
        )
        share = self.threshold * _ONE_STEPS_OBSERVATIONS / max(1, len(reply.calls) if reply else 1)
        return max(share, _SHORT_ENOUGH)

    async def after_call(self, agent: AgentView, call: Call, intent: Intent, observation: Observation) -> Observation:
        """Cuts what would crowd out all else, which would start a cycle of compacting and reading again."""
        text, allowed = observation.text, self._tokens_for_observation(agent)
        if not self._window() or (tokens := estimate_tokens(text)) <= allowed:
            return observation
        length = int(len(text) * allowed / tokens)
        head, tail = text[: length * 2 // 3], text[len(text) - length // 3 :]
        head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
        where = self._save(agent, call.key, text)
        gap = f"[{len(text) - len(head) - len(tail):,} characters cut to fit the context window. Ask for less at a time"
        return replace(observation, text=f"{head}\n{gap}{where and f', or see {where}'}.]\n{tail}")

    async def compact(
        self, agent: AgentView, focus: str = "", least: int = 1, keep: float | None = None, summarise: bool = False
    ) -> bool:
        """False when fewer than `least` tokens could be freed. The latest `keep` tokens of steps stay whole."""
        conversation = agent.journal.conversation
        # From our estimates to the server's count.
        scale = max(1, conversation.tokens) / max(1, conversation.estimate())
        keep = self.threshold * _KEPT_WHOLE if keep is None else keep
        keep_from = _first_kept_step(conversation.messages, keep / max(1, scale) if keep > 0 else keep)
        old = [message for message in conversation.messages if message.step < keep_from]
        lasting = [*conversation.lasting(old), *(message for message in old if message.kind == "summary")]
        if (_size(old) - _size(lasting)) * scale < least:
            return False
        shortened = {
            message.call.key: self._shorten(agent, message.call.key, message.text)
            for message in old
            if message.call and message.tokens > _SHORT_ENOUGH and _SHORTENED not in message.text
        }
        shorter = conversation.shortened(shortened)[: len(old)]
        left = conversation.tokens - (_size(old) - _size(shorter)) * scale
        if shortened and not summarise and left <= self.threshold * _SHORTENING_SUFFICES:
            agent.journal.record(Compacted(conversation.tokens, shortened))
            return True
        shorter_tokens = int(left - _size(conversation.messages[len(old) :]) * scale)
        reply = await self._ask_for_summary(agent, focus, shorter, shorter_tokens)
        summary = ("" if reply.calls else (reply.text or reply.written).strip()) or self._list_actions(old)
        agent.journal.record(Compacted(conversation.tokens, {}, summary, keep_from, reply.usage, reply.cost))
        return True

    async def _ask_for_summary(
        self, agent: AgentView, focus: str, shorter: list[Message], shorter_tokens: int
    ) -> Reply:
        """Asked as the same conversation plus one message, to hit the cache; on `shorter` if that does not fit."""
        conversation, prefix = agent.journal.conversation, agent.journal.conversation.prefix
        assert prefix
        words = min(1500, int(self.threshold * _LONGEST_SUMMARY / 3))
        question = Message("note", _ASK.format(words=words) + (f" Focus on: {focus}" if focus else ""))
        whole = Request(prefix, [*conversation.messages, question], conversation.tokens + question.tokens)
        smaller = Request(prefix, [*shorter, question], shorter_tokens + question.tokens)
        fits = not self._overflows and whole.tokens + 2 * words < self._window() * _FULL
        agent.journal.record(Activity(Phrase("session.compacting")))
        try:
            for request in (whole, smaller) if fits else (smaller,):
                try:
                    if request.tokens < self._window() * _FULL:
                        return await agent.ask_aside(request)
                except ModelError as error:
                    # What the server refuses in a request for a summary must not block every later step.
                    if error.kind != "overflow" and not error.about_content:
                        raise
            return Reply(0)
        finally:
            agent.journal.record(Activity(WORKING))

    def _warn_if_cramped(self, agent: AgentView) -> None:
        """Ollama's default window is this small, and it drops what does not fit without a word."""
        prefix, window = agent.journal.conversation.prefix, self._window()
        if prefix and window != self._warned_of:
            self._warned_of = window
            if (fixed := estimate_tokens(prefix.system) + tools_tokens(prefix)) > window * _COMPACT_AT * _CRAMPED:
                agent.journal.record(Notice(Phrase("context.cramped", tokens=fixed, window=window), "warning"))

    def _list_actions(self, old: Sequence[Message]) -> str:
        """Stands in for a summary that the model could not give."""
        lines = [
            f"- {message.call.name} {message.call.arguments[:160]} -> {message.text[:100]!r}"
            if message.call
            else message.text
            for message in old
            if message.call or message.kind == "summary" or (message.reply and message.text)
        ]
        listing = "\n".join(lines)[-int(self.threshold * _LONGEST_SUMMARY) :]
        return f"No summary could be had. The last things that you did:\n{listing}"

    def _shorten(self, agent: AgentView, key: str, text: str) -> str:
        where = self._save(agent, key, text)
        return f"{text[:100]}{_SHORTENED}{where and f' The whole of it: {where}'}]"

    def _save(self, agent: AgentView, key: str, text: str) -> str:
        path = self._outputs / f"observation-{key.replace('/', '-')}.txt"
        try:
            if not path.exists():
                write_private(path, agent.journal.scrub(text))
        except OSError:
            return ""
        return str(path)


def _size(messages: Sequence[Message]) -> int:
    return sum(message.tokens for message in messages)


def _first_kept_step(messages: Sequence[Message], keep: float) -> int:
    """The latest steps that fit in `keep` tokens, and at least one unless `keep` is NO_STEP."""
    first = messages[-1].step if messages else 0
    if keep == NO_STEP:
        return first + 1
    for message in reversed(messages):
        keep -= message.tokens
        if keep < 0:
            break
        if message.kind == "reply":
            first = message.step
    return first
