"""One open session as the user sees it. It exists only while that session is open, and slash commands act on it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from deeppilot.core import events as e
from deeppilot.core.ports import Answer, Approval, Question
from deeppilot.frontends.interactive.dialogs.approval import ApprovalDialog
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu, Picked
from deeppilot.frontends.interactive.frontend import Frontend, InputError, choose, pick
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.transcript import Block, Transcript
from deeppilot.session.launch import Launch

if TYPE_CHECKING:
    from deeppilot.session.live import LiveSession

_LONG_TURN_SECONDS = 10
_LONGEST_TITLE = 70


class SessionView:
    def __init__(
        self,
        session: LiveSession,
        transcript: Transcript,
        frontend: Frontend,
        open_other: Callable[[Launch], Awaitable[SessionView]],
        spawn: Callable[[Callable[[], Awaitable[object]]], None],
    ) -> None:
        self.session, self.transcript, self.frontend = session, transcript, frontend
        self.open_other = open_other
        """Replaces this view with one of another session."""
        self.spawn = spawn
        """Runs work beside the prompt, and tells the user if it fails."""
        self.activity, self.busy_since = "", 0.0
        self.waiting: tuple[str, ...] = ()
        self.branch = ""
        self.step = session.step
        self.can_go_on = False
        """The last turn stopped at a budget, so Enter alone goes on."""
        session.answer_with(self)
        session.subscribe(self._on_event)

    async def close(self) -> None:
        self.session.unsubscribe(self._on_event)
        await self.session.close()

    async def send(self, text: str) -> None:
        self.session.send(*await self.session.compose(text))

    def take_back(self) -> bool:
        """Returns the messages that wait to steer to the draft."""
        messages = self.session.take_back()
        if messages:
            self.frontend.restore_draft("\n".join(message.text for message in messages))
        return bool(messages)

    def need_idle(self, command: str) -> None:
        if self.session.busy:
            text = tr("{command} has to wait until the agent is idle. Interrupt it, or let it finish.", command=command)
            raise InputError(text)

    def tell(self, text: str, level: str = "info") -> None:
        self.report(Block("notice", text, level=level))

    def report(self, block: Block) -> None:
        """Shows it without logging it."""
        self.transcript.add(block)
        self.frontend.show([block])

    async def choose(self, menu: Menu) -> Picked | None:
        return await choose(self.frontend, menu)

    async def pick(self, menu: Menu) -> int | None:
        return await pick(self.frontend, menu)

    async def read_branch(self) -> None:
        from deeppilot.workspace.git.branch import current_branch

        self.branch = await asyncio.to_thread(current_branch, self.session.workspace.root)
        self.frontend.show(())

    # The session asks the person through these two.

    async def approve(self, approval: Approval) -> Answer:
        action = self.transcript.mark_waiting(approval.key, True)
        dialog = ApprovalDialog(approval, str(self.session.workspace.root), bool(action and action.depth))
        self.frontend.call_user(dialog.title)
        try:
            return await self.frontend.dialogs.run(dialog)
        finally:
            self.transcript.mark_waiting(approval.key, False)

    async def ask(self, question: Question) -> tuple[str, ...]:
        fits_in_title = len(question.text) <= _LONGEST_TITLE and "\n" not in question.text
        title = question.text if fits_in_title else tr("A question for you")
        text = "\n\n".join(filter(None, (question.document, "" if fits_in_title else question.text)))
        menu = Menu(
            title,
            [Choice(*option) for option in question.options],
            document=Block("answer", text) if text else None,
            multiple=question.multiple,
            typing="answer",
            unasked=True,
        )
        self.frontend.call_user(title)
        picked = await self.choose(menu)
        if picked and picked.words:
            return (picked.words,)
        return tuple(question.options[index][0] for index in picked.indexes) if picked else ()

    def _on_event(self, event: e.Event) -> None:
        blocks = self.transcript.apply(event)
        match event:
            case e.Activity():
                self.busy_since = self.busy_since if self.activity else time.monotonic()
                self.activity = event.text
                if not event.text:
                    self.take_back()
                    self.spawn(self.read_branch)
            case e.StepStarted():
                self.step = event.step
            case e.InboxChanged():
                self.waiting = event.waiting
            case e.TurnStarted():
                self.can_go_on = False
            case e.TurnEnded():
                self.can_go_on = event.reason.startswith("max_")
                if event.seconds >= _LONG_TURN_SECONDS and event.reason != "interrupted":
                    self.frontend.call_user(blocks[-1].text)
        self.frontend.show(blocks)
        if isinstance(event, e.TurnEnded) and self.can_go_on:
            self.tell(tr("Enter goes on, with the same budget again."))
