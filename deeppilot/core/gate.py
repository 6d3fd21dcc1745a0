"""Permission for an action: the policy decides, and where it says so the person is asked."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass

from deeppilot.core.budget import Meter
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Approval, Checkpoints, Person, Policy, Question
from deeppilot.core.values import Intent, Observation


@dataclass(frozen=True)
class Grant:
    by: str
    read_only: bool = False
    sandboxed: bool = False
    checkpointed: bool = True


@dataclass(frozen=True)
class Edited:
    """The person rewrote the command, which has to be prepared again."""

    command: str


class Gate:
    """Subagents share their parent's gate, and so its rights and its one queue of questions."""

    def __init__(self, policy: Policy, checkpoints: Checkpoints) -> None:
        self.person: Person | None = None
        self._policy = policy
        self._checkpoints = checkpoints
        self._one_question = asyncio.Lock()

    async def decide(self, key: str, intent: Intent, meter: Meter, given_by: str = "") -> Grant | Edited | Observation:
        """An Observation is a refusal. `given_by` names who wrote the command, and so needs not be asked."""
        verdict = await self._policy.judge(intent)
        if verdict.effect == "ask" and self.person and not given_by:
            async with self._one_question:
                # An "always" given while this call waited its turn may cover it too.
                verdict = await self._policy.judge(intent)
                if verdict.effect == "ask":
                    approval = Approval(key, intent, verdict.why, verdict.rules, self._checkpoints.promise(intent))
                    with meter.paused():
                        answer = await self.person.approve(approval)
                    given_by = Phrase("approved.user")
                    match answer.choice:
                        case "reject":
                            why = f"Their reason: {answer.text}" if answer.text else "Do not try it again unasked."
                            return Observation(f"The user rejected this action. {why}", "rejected", answer.text)
                        case "edit":
                            return Edited(answer.text)
                        case "session" | "project" if verdict.rules:
                            self._policy.remember(verdict.rules, answer.choice)
        if verdict.effect == "deny":
            return Observation(f"Denied: {verdict.why}", "denied", verdict.why)
        if verdict.effect == "ask" and not given_by:
            text = f"Denied: this needs the user's approval, and nobody is there to give it. {verdict.why}"
            return Observation(text, "denied", Phrase("permission.needs_approval"))
        return Grant(given_by or verdict.why, verdict.read_only, verdict.sandboxed)

    async def ask(self, question: Question, meter: Meter) -> tuple[str, ...] | None:
        if self.person is None:
            return None
        async with self._one_question:
            with meter.paused():
                return await self.person.ask(question)
