"""Keeps the conversation inside the window: rarely, and by a lot, since each time costs a cache miss.

Old observations are shortened first, and stay readable on disk. When that is not enough, old steps are summarised.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from deeppilot.core.agent import Agent
from deeppilot.core.asking import with_retries
from deeppilot.core.conversation import Message, estimate_tokens
from deeppilot.core.events import Activity, Compacted, Reply, UserMessage
from deeppilot.core.ports import ModelError, Request, Unheard
from deeppilot.core.supervisor import Supervisor
from deeppilot.core.values import Call, Intent, Observation, Stop
from deeppilot.settings.places import write_private

# Shares of the window.
_COMPACT_AT = 0.75
_ONE_STEPS_OBSERVATIONS = 0.2
# Shares of the size at which we compact.
_KEPT_WHOLE = 0.2
_SHORTENING_SUFFICES = 0.45
_WORTH_A_MISS = 0.15
_LONGEST_SUMMARY = 0.15

_SHORT_ENOUGH = 150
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

    @property
    def threshold(self) -> int:
        return min(self._ceiling, int(self._window() * _COMPACT_AT))

    async def before_prompt(self, agent: Agent, message: UserMessage) -> Stop | None:
        # The user's words are never compacted away, so a message that cannot fit would end the session for good.
        tokens, window = Message("user", message.text, 0, message.attachments).tokens, self._window()
        if 0 < window < tokens:
            advice = "Put it in a file and name the file, so that it can be read in parts."
            return Stop("error", f"That message has about {tokens:,} tokens, and the window holds {window:,}. {advice}")
        return None

    async def before_step(self, agent: Agent) -> None:
        self._overflows = 0
        if agent.journal.conversation.tokens >= self.threshold:
            await self.compact(agent, least=int(self.threshold * _WORTH_A_MISS))

    async def on_overflow(self, agent: Agent) -> bool:
        """Our count was wrong, so each try keeps less than the one before."""
        while self._overflows < 3:
            self._overflows += 1
            keep = (min(self.threshold, agent.journal.conversation.tokens) * _KEPT_WHOLE, 0, -1)[self._overflows - 1]
            if await self.compact(agent, keep=keep, summarise=self._overflows > 1):
                return True
        return False

    async def after_call(self, agent: Agent, call: Call, intent: Intent, observation: Observation) -> Observation:
        """Cuts what would crowd out all else, which would start a cycle of compacting and reading again."""
        reply = next(
            (message.reply for message in reversed(agent.journal.conversation.messages) if message.reply), None
        )
        share = self._window() * _ONE_STEPS_OBSERVATIONS / max(1, len(reply.calls) if reply else 1)
        text, allowed = observation.text, max(share, _SHORT_ENOUGH)
        if not self._window() or (tokens := estimate_tokens(text)) <= allowed:
            return observation
        length = int(len(text) * allowed / tokens)
        head, tail = text[: length * 2 // 3], text[len(text) - length // 3 :]
        head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
        where = self._save(agent, call.key, text)
        gap = f"[{len(text) - len(head) - len(tail):,} characters cut to fit the context window. Ask for less at a time"
        return replace(observation, text=f"{head}\n{gap}{where and f', or see {where}'}.]\n{tail}")

    async def compact(
        self, agent: Agent, focus: str = "", least: int = 1, keep: float | None = None, summarise: bool = False
    ) -> bool:
        """False when fewer than `least` tokens could be freed. The latest `keep` tokens of steps stay whole."""
        conversation = agent.journal.conversation
        keep_from = _first_kept_step(conversation.messages, self.threshold * _KEPT_WHOLE if keep is None else keep)
        old = [message for message in conversation.messages if message.step < keep_from]
        removable = sum(message.tokens for message in old if message.kind in ("reply", "observation"))
        # The server may count more than we estimate, and then more is freed too.
        scale = max(1.0, conversation.tokens / conversation.estimate())
        if removable * scale < least:
            return False
        long = [message for message in old if message.call and message.tokens > _SHORT_ENOUGH]
        left = conversation.tokens - sum(message.tokens - _SHORT_ENOUGH // 2 for message in long)
        shortened = {
            message.call.key: self._shorten(agent, message.call.key, message.text) for message in long if message.call
        }
        if long and not summarise and left <= self.threshold * _SHORTENING_SUFFICES:
            agent.journal.record(Compacted(conversation.tokens, shortened))
            return True
        reply = await self._ask_for_summary(agent, focus, shortened)
        summary = reply.text.strip() or self._list_actions(old)
        agent.journal.record(Compacted(conversation.tokens, {}, summary, keep_from, reply.usage, reply.cost))
        return True

    async def _ask_for_summary(self, agent: Agent, focus: str, shortened: dict[str, str]) -> Reply:
        """Asked as the same conversation plus one message, to hit the cache; shortened only if that does not fit."""
        conversation, prefix = agent.journal.conversation, agent.journal.conversation.prefix
        assert prefix
        words = min(1500, int(self.threshold * _LONGEST_SUMMARY / 3))
        question = Message("note", _ASK.format(words=words) + (f" Focus on: {focus}" if focus else ""))
        whole, smaller = [*conversation.messages, question], [*conversation.shortened(shortened), question]
        saved = sum(message.tokens for message in whole) - sum(message.tokens for message in smaller)
        tokens = conversation.tokens + question.tokens
        requests = [Request(prefix, whole, tokens), *([Request(prefix, smaller, tokens - saved)] if saved else [])]
        agent.journal.record(Activity("compacting"))
        try:
            for request in requests:
                try:
                    if request.tokens < self._window():
                        return await with_retries(agent, partial(agent.model.reply, request, Unheard()))
                except ModelError as error:
                    if error.kind != "overflow":
                        raise
            return Reply(0)
        finally:
            agent.journal.record(Activity("working"))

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

    def _shorten(self, agent: Agent, key: str, text: str) -> str:
        where = self._save(agent, key, text)
        return f"{text[:100]}\n[Shortened to save context.{where and f' The whole of it: {where}'}]"

    def _save(self, agent: Agent, key: str, text: str) -> str:
        path = self._outputs / f"observation-{key.replace('/', '-')}.txt"
        try:
            if not path.exists():
                write_private(path, agent.journal.scrub(text))
        except OSError:
            return ""
        return str(path)


def _first_kept_step(messages: Sequence[Message], keep: float) -> int:
    """The latest steps that fit in `keep` tokens, and at least one unless `keep` is negative."""
    first = messages[-1].step if messages else 0
    if keep < 0:
        return first + 1
    for message in reversed(messages):
        keep -= message.tokens
        if keep < 0:
            break
        if message.kind == "reply":
            first = message.step
    return first
