"""Permission for an action: the policy decides, and where it says so the person is asked."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from deeppilot.core.budget import Meter
from deeppilot.core.phrases import Phrase, code_of
from deeppilot.core.ports import Answer, Approval, Checkpoints, Person, Policy, Question, Verdict
from deeppilot.core.values import Intent, Observation

_STEADY_MODE_SECONDS = 0.8
"""Shift+Tab passes through `auto` on its way to `plan`, and that must not let the waiting command run."""


@dataclass(frozen=True)
class Grant:
    by: str
    read_only: bool = False
    sandboxed: bool = False
    checkpointed: bool = True
    accepts_loss: bool = False
    """The person approved it knowing that checkpoints fail."""


@dataclass(frozen=True)
class Edited:
    """The person rewrote the command, which has to be prepared again."""

    command: str


class Gate:
    """Subagents share their parent's gate, and so its rights and its one queue of questions."""

    def __init__(
        self, policy: Policy, checkpoints: Checkpoints, never_asks: Callable[[], bool] = lambda: False
    ) -> None:
        """`never_asks` says whether the mode is one that runs even what cannot be undone."""
        self._never_asks = never_asks
        self.person: Person | None = None
        self._policy = policy
        self._checkpoints = checkpoints
        self._one_question = asyncio.Lock()
        self._mode_changed = asyncio.Event()
        self._must_ask: dict[str, str] = {}

    def require_approval(self, key: str, why: str) -> None:
        """The next decision on this call asks, even where the policy would allow it."""
        self._must_ask[key] = why

    def take_required_approval(self, key: str) -> str:
        """Why the next decision on this call would have had to ask, or "". It then need not."""
        return self._must_ask.pop(key, "")

    def judge_again(self) -> None:
        """The mode has changed, so the approval that waits may no longer be needed, or be allowed."""
        self._mode_changed.set()

    async def decide(self, key: str, intent: Intent, meter: Meter, given_by: str = "") -> Grant | Edited | Observation:
        """An Observation is a refusal. `given_by` names who wrote the command, and so needs not be asked."""
        must_ask = self.take_required_approval(key)
        verdict, promise = await self._judge(intent, must_ask), ""
        if verdict.effect == "ask" and self.person and not given_by:
            async with self._one_question:
                self._mode_changed.clear()
                # An "always" given while this call waited its turn may cover it too.
                verdict = await self._judge(intent, must_ask)
                while verdict.effect == "ask" and not given_by:
                    promise = await self._checkpoints.promise(intent)
                    answering = self.person.approve(Approval(key, intent, verdict.why, verdict.rules, promise))
                    with meter.paused():
                        outcome = await _first(answering, self._other_verdict(intent, must_ask, verdict))
                    if isinstance(outcome, Verdict):
                        verdict, promise = outcome, ""
                        continue
                    given_by = Phrase("approved.user")
                    match outcome.choice:
                        case "reject":
                            return _rejection(outcome.text)
                        case "edit":
                            return Edited(outcome.text)
                        case "session" | "project" if verdict.rules:
                            self._policy.remember(verdict.rules, outcome.choice)
        if verdict.effect == "deny":
            return Observation(f"Denied: {verdict.why}", "denied", verdict.why)
        if verdict.effect == "ask" and not given_by:
            text = f"Denied: this needs the user's approval, and nobody is there to give it. {verdict.why}"
            return Observation(text, "denied", Phrase("permission.needs_approval"))
        was_warned = code_of(promise) == "checkpoints.promise_failed"
        return Grant(given_by or verdict.why, verdict.read_only, verdict.sandboxed, accepts_loss=was_warned)

    async def without_checkpoint(
        self, key: str, intent: Intent, grant: Grant, why: str, meter: Meter
    ) -> Grant | Observation:
        """The checkpoint has failed, and whatever allowed the action counted on it."""
        if grant.accepts_loss or code_of(grant.by) == "approved.user_typed" or self._never_asks():
            return grant
        if not self.person:
            text = f"Denied: this needs the user's approval, and nobody is there to give it. {why}"
            return Observation(text, "denied", Phrase("permission.needs_approval"))
        async with self._one_question:
            with meter.paused():
                answer = await self.person.approve(Approval(key, intent, why))
        if answer.choice == "edit":
            return Observation(f"It did not run. The user wants this command in its place: {answer.text}", "rejected")
        return _rejection(answer.text) if answer.choice == "reject" else replace(grant, by=Phrase("approved.user"))

    async def ask(self, question: Question, meter: Meter) -> tuple[str, ...] | None:
        if self.person is None:
            return None
        async with self._one_question:
            with meter.paused():
                return await self.person.ask(question)

    async def _other_verdict(self, intent: Intent, must_ask: str, asked_under: Verdict) -> Verdict:
        """Waits until a change of mode has made a difference."""
        verdict = asked_under
        while verdict == asked_under or self._mode_changed.is_set():
            await self._mode_changed.wait()
            self._mode_changed.clear()
            await asyncio.sleep(_STEADY_MODE_SECONDS)
            verdict = await self._judge(intent, must_ask)
        return verdict

    async def _judge(self, intent: Intent, must_ask: str) -> Verdict:
        verdict = await self._policy.judge(intent)
        if must_ask and verdict.effect != "deny":
            return replace(verdict, effect="ask", why=must_ask, rules=())
        return verdict


async def _first(answer: Awaitable[Answer], verdict: Awaitable[Verdict]) -> Answer | Verdict:
    """Whichever comes first. The other is cancelled."""
    answering, judging = asyncio.ensure_future(answer), asyncio.ensure_future(verdict)
    try:
        await asyncio.wait([answering, judging], return_when=asyncio.FIRST_COMPLETED)
        return answering.result() if answering.done() else judging.result()
    finally:
        answering.cancel()
        judging.cancel()
        await asyncio.wait([answering, judging])


def _rejection(reason: str) -> Observation:
    why = f"Their reason: {reason}" if reason else "Do not try it again unasked."
    return Observation(f"The user rejected this action. {why}", "rejected", reason)
