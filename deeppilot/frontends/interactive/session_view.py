"""One open session as the user sees it. It exists only while that session is open, and slash commands act on it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from deeppilot.core import events as e
from deeppilot.core.ports import Answer, Approval, Question
from deeppilot.frontends.interactive.dialogs.approval import ApprovalDialog
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu, Picked
from deeppilot.frontends.interactive.dialogs.question import QuestionDialog
from deeppilot.frontends.interactive.frontend import Frontend, InputError, choose, pick
from deeppilot.frontends.language import tr, tr_count
from deeppilot.frontends.render.text import columns, one_line
from deeppilot.frontends.render.transcript import Block, Transcript
from deeppilot.session.launch import Launch

if TYPE_CHECKING:
    from deeppilot.session.live import LiveSession
    from deeppilot.workspace.process.job import JobInfo

_LONG_TURN_SECONDS = 10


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
        """Messages that will steer the next step."""
        self.queued: list[str] = []
        """Messages that will each start a turn, once this one is done."""
        self.side_questions: list[str] = []
        """Those that are not answered yet."""
        self.retry_in = 0
        self.running_jobs: set[str] = set()
        self.title = next((event.title for event in reversed(session.events) if isinstance(event, e.Titled)), "")
        self.branch = ""
        self.step = session.step
        self.can_go_on = False
        """The last turn stopped at a budget, so Enter alone goes on."""
        self.refused_commit_message = ""
        """Offered again by the next /commit."""
        self._stopped_early = False
        self._asks_to_quit = False
        session.answer_with(self)
        session.subscribe(self._on_event)

    async def close(self) -> None:
        self.session.unsubscribe(self._on_event)
        await self.session.close()

    async def send(self, text: str) -> None:
        self.session.send(*await self.session.compose(text))

    def take_back(self) -> bool:
        """Returns to the draft the messages that wait to steer or, if there are none, the last that was queued."""
        texts = [message.text for message in self.session.take_back()]
        if self.queued and not texts:
            texts = [f"/queue {self.queued.pop()}"]
        if texts:
            self.frontend.restore_draft("\n".join(texts))
        return bool(texts)

    def quit(self) -> None:
        """It asks first if that would end jobs. A second request meanwhile is the answer."""
        ending = [job for job in self.session.jobs() if job.running and not job.outlives_session]
        if ending and not self._asks_to_quit:
            self._asks_to_quit = True
            self.spawn(partial(self._ask_to_quit, ending))
        else:
            self.frontend.leave()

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
        document = question.document
        while True:
            dialog = QuestionDialog(question, document, self.frontend.numbers_menus)
            self.frontend.call_user(dialog.title)
            picked = await self.frontend.dialogs.run(dialog)
            if not picked:
                return ()
            if picked != dialog.edit:
                break
            try:
                document = (await self.frontend.edit_text(document)).strip() or document
            except OSError as error:
                self.tell(str(error), "error")
        answer = (picked.words,) if picked.words else tuple(question.options[index][0] for index in picked.indexes)
        return answer if document.strip() == question.document.strip() else (*answer, document)

    async def _ask_to_quit(self, jobs: Sequence[JobInfo]) -> None:
        title = tr_count("{count} job is still running. Quit?", "{count} jobs are still running. Quit?", len(jobs))
        listing = Block("report", columns([(job.id, one_line(job.command)) for job in jobs]))
        choices = [Choice(tr("Quit"), tr_count("ends it", "ends them", len(jobs))), Choice(tr("Stay"))]
        try:
            if await self.pick(Menu(title, choices, listing)) == 0:
                self.frontend.leave()
        finally:
            self._asks_to_quit = False

    def _on_idle(self) -> None:
        """What was queued assumed that the turn would succeed. If it did not, all that waits returns to the draft."""
        unsent = [message.text for message in self.session.take_back()]
        if self._stopped_early:
            unsent, self.queued = unsent + self.queued, []
        if unsent:
            self.frontend.restore_draft("\n".join(unsent))
        if self.queued:
            self.spawn(partial(self._send_queued, self.queued.pop(0)))
        self.retry_in, self._stopped_early = 0, False
        self.spawn(self.read_branch)

    async def _send_queued(self, text: str) -> None:
        try:
            await self.send(text)
        except Exception:
            self.frontend.restore_draft("\n".join([text, *self.queued]))
            self.queued = []
            raise

    def _on_event(self, event: e.Event) -> None:
        blocks = self.transcript.apply(event)
        match event:
            case e.Activity():
                self.busy_since = self.busy_since if self.activity else time.monotonic()
                self.activity = event.text
                if not event.text:
                    self._on_idle()
            case e.StepStarted():
                self.step, self.retry_in = event.step, 0
            case e.InAttempt():
                self.step = self.session.step
            case e.Waiting():
                self.retry_in = event.seconds
            case e.Titled():
                self.title = event.title
            case e.JobChanged() if event.running:
                self.running_jobs.add(event.id)
            case e.JobChanged():
                self.running_jobs.discard(event.id)
            case e.InboxChanged():
                self.waiting = event.waiting
            case e.TurnStarted():
                self.can_go_on = False
            case e.TurnEnded():
                self.can_go_on = event.reason.startswith("max_")
                self._stopped_early = event.reason != "completed"
                if event.seconds >= _LONG_TURN_SECONDS and event.reason != "interrupted":
                    self.frontend.call_user(blocks[-1].text)
        self.frontend.show(blocks)
        if isinstance(event, e.TurnEnded) and event.files_changed:
            self.tell(tr("/diff reviews the changes · /commit commits them · /undo takes them back"))
        if isinstance(event, e.TurnEnded) and (made := self.session.attempts) and made.ended:
            self.tell(tr("In /diff, a flips between the attempts · /attempts takes another"))
        if isinstance(event, e.TurnEnded) and self.can_go_on:
            self.tell(tr("Enter goes on, with the same budget again."))
