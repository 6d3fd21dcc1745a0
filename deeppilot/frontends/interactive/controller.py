"""What the full screen and plain mode share: the open session, its transcript, and what becomes of the user's input."""

from __future__ import annotations

import asyncio
import gc
import re
import time
import unicodedata
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Protocol

from deeppilot.core import events as e
from deeppilot.core.faults import report_unexpected
from deeppilot.core.journal import LogError
from deeppilot.core.ports import Answer, Approval, ModelError, Question, ToolError
from deeppilot.core.values import Mode
from deeppilot.frontends.interactive.dialogs.approval import ApprovalDialog
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu, MenuDialog, Picked
from deeppilot.frontends.interactive.dialogs.stack import Dialogs
from deeppilot.frontends.interactive.sent_messages import SentMessages
from deeppilot.frontends.render import markdown
from deeppilot.frontends.render.transcript import Block, Transcript
from deeppilot.session.launch import Launch
from deeppilot.session.log import SessionError
from deeppilot.settings.schema import SettingsError

if TYPE_CHECKING:
    from deeppilot.session.live import Handle

GO_ON = "Go on."
_LARGEST_PASTE = 4_000_000
_LONG_TURN_SECONDS = 10
_TWICE_SECONDS = 3
_NEXT_MODE: dict[Mode, Mode] = {"ask": "edits", "edits": "auto", "auto": "plan"}
_COMMAND = re.compile(r"/([^\s/]+)(?:\s+(.*))?", re.DOTALL)


class InputError(Exception):
    """What the user typed cannot be done. The message says why, and the input returns to the draft."""


class Front(Protocol):
    dialogs: Dialogs
    numbers_menus: bool

    def show_session(self) -> None:
        """The desk has another transcript."""

    def show(self, blocks: Sequence[Block]) -> None:
        """These blocks are new or changed, and the desk's state may have changed too."""

    def restore_draft(self, text: str) -> None: ...

    def call_user(self, message: str) -> None: ...

    def send_codes(self, codes: str) -> None:
        """Writes control codes of our own to the terminal."""

    def use_theme(self, theme: str) -> None: ...

    def describe_keys(self) -> list[tuple[str, str]]: ...

    def leave(self) -> None: ...


class Desk:
    handle: Handle
    """There once `is_open`."""

    def __init__(self, launch: Launch, front: Front) -> None:
        self.launch, self.front = launch, front
        self.transcript = Transcript()
        self.history = SentMessages(launch.workspace.state / "history.jsonl")
        self.is_open = False
        self.activity, self.busy_since = "", 0.0
        self.waiting: tuple[str, ...] = ()
        self.branch = ""
        self.step = 0
        self.can_go_on = False
        """The last turn stopped at a budget, so Enter alone goes on."""
        self._ctrl_c_at: float | None = None
        self._one_input = asyncio.Lock()
        self._tasks: set[asyncio.Future[None]] = set()

    async def start(self, first_inputs: Sequence[str]) -> None:
        """The prompt takes keys meanwhile; what is sent waits its turn."""
        async with self._one_input:
            await self.open(self.launch)
            if self.handle.link.server.lacks_key:
                from deeppilot.frontends.interactive.commands.models import login

                await self._guarded(lambda: login(self, ""))
            for text in first_inputs:
                await self._guarded(partial(self._take, text), text)

    async def open(self, launch: Launch) -> None:
        """Leaves the present session, if there is one, only once the next has opened."""
        handle, transcript = await asyncio.to_thread(_load, launch, self.is_open)
        if self.is_open:
            if jobs := [job.command for job in self.handle.shell.jobs() if job.status == "running"]:
                transcript.add(Block("notice", f"Ended with the session that you left: {'; '.join(jobs)}"))
            self.handle.journal.listeners.remove(self._on_event)
            await self.handle.close()
        self.handle, self.transcript, self.is_open = handle, transcript, True
        self.activity, self.waiting, self.can_go_on = "", (), False
        self.step = handle.journal.step
        handle.agent.gate.person = self
        handle.journal.listeners.append(self._on_event)
        self.front.show_session()
        await handle.start(warm_up=True)
        self.spawn(self._read_branch)
        self.spawn(lambda: asyncio.to_thread(markdown.warm_up))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self.is_open:
            await self.handle.close()

    def submit(self, text: str) -> None:
        # A Chinese input method gives these two signs at full width.
        text = re.sub(r"^[／！](?=[a-z])", lambda sign: unicodedata.normalize("NFKC", sign[0]), text)

        async def in_turn() -> None:
            async with self._one_input:
                self.history.add(self.handle.journal.scrub(text))
                await self._take(text)

        if text.strip():
            self.spawn(in_turn, text)
        elif self.can_go_on:
            self.can_go_on = False
            self.spawn(lambda: self.send(GO_ON))

    def spawn(self, work: Callable[[], Awaitable[object]], draft: str = "") -> None:
        """Runs it beside the prompt. If it fails, the user is told and gets `draft` back."""
        self._tasks.add(task := asyncio.ensure_future(self._guarded(work, draft)))
        task.add_done_callback(self._tasks.discard)

    async def send(self, text: str) -> None:
        self.handle.send(*await self.handle.compose(text))

    def interrupt(self) -> None:
        if self.is_open:
            self.handle.agent.cancel()

    def take_back(self) -> bool:
        """Returns the messages that wait to steer to the draft."""
        messages = self.handle.agent.take_back() if self.is_open and self.handle.agent.inbox else []
        if messages:
            self.front.restore_draft("\n".join(message.text for message in messages))
        return bool(messages)

    def cycle_mode(self) -> None:
        async def once_open() -> None:
            async with self._one_input:
                self.cycle_mode()

        if self.is_open:
            self.handle.set_mode(_NEXT_MODE.get(self.handle.policy.mode, "ask"))
        else:
            self.spawn(once_open)

    def means_quit(self, is_ctrl_c: bool) -> bool:
        """Told of every key. A second Ctrl+C quits, unless the first only cleared a draft and a turn still runs."""
        pressed_at, self._ctrl_c_at = self._ctrl_c_at, time.monotonic() if is_ctrl_c else None
        if self.activity and not self.handle.agent.stopping:
            return False
        return is_ctrl_c and pressed_at is not None and time.monotonic() < pressed_at + _TWICE_SECONDS

    def takes_paste(self, text: str) -> bool:
        if len(text) > _LARGEST_PASTE:
            self.tell(f"A paste takes up to {_LARGEST_PASTE:,} characters. Save it, and name the file.", "error")
        return len(text) <= _LARGEST_PASTE

    def need_idle(self, what: str) -> None:
        if self.handle.agent.busy:
            raise InputError(f"{what} has to wait until the agent is idle. Interrupt it, or let it finish.")

    def tell(self, text: str, level: str = "info") -> None:
        self.report(Block("notice", text, level=level))

    def report(self, block: Block) -> None:
        """Shows it without logging it."""
        self.transcript.add(block)
        self.front.show([block])

    async def choose(self, menu: Menu) -> Picked | None:
        return await self.front.dialogs.run(MenuDialog(menu, self.front.numbers_menus))

    async def pick(self, menu: Menu) -> int | None:
        picked = await self.choose(menu)
        return picked.indexes[0] if picked and picked.indexes else None

    async def approve(self, approval: Approval) -> Answer:
        action = self.transcript.mark_waiting(approval.key, True)
        dialog = ApprovalDialog(approval, str(self.launch.workspace.root), bool(action and action.depth))
        self.front.call_user(dialog.title)
        try:
            return await self.front.dialogs.run(dialog)
        finally:
            self.transcript.mark_waiting(approval.key, False)

    async def ask(self, question: Question) -> tuple[str, ...]:
        short = len(question.text) <= 70 and "\n" not in question.text
        text = "\n\n".join(filter(None, (question.document, "" if short else question.text)))
        choices = [Choice(*option) for option in question.options]
        title, document = question.text if short else "A question for you", Block("answer", text) if text else None
        self.front.call_user(title)
        picked = await self.choose(Menu(title, choices, document, question.multiple, "answer", unasked=True))
        if picked and picked.words:
            return (picked.words,)
        return tuple(question.options[index][0] for index in picked.indexes) if picked else ()

    async def _take(self, text: str) -> None:
        from deeppilot.frontends.interactive.commands import run_slash_command

        if command := _COMMAND.fullmatch(text):
            await run_slash_command(self, command[1], (command[2] or "").strip())
        elif text.startswith("!") and text[1:].strip():
            self.need_idle("A command of yours")
            self.handle.run_for_user(text[1:].strip())
        else:
            await self.send(text)

    async def _guarded(self, work: Callable[[], Awaitable[object]], draft: str = "") -> None:
        try:
            await work()
        except (InputError, SettingsError, SessionError, ToolError, ModelError, LogError, OSError) as error:
            plainer = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else ""
            self.tell(plainer or str(error), "error")
            # A slash command is short, and would be in the way of the next input.
            if draft and not _COMMAND.fullmatch(draft):
                self.front.restore_draft(draft)
        except Exception as error:
            self.tell(report_unexpected(error), "error")

    def _on_event(self, event: e.Event) -> None:
        blocks = self.transcript.apply(event)
        match event:
            case e.Activity():
                self.busy_since = self.busy_since if self.activity else time.monotonic()
                self.activity = event.text
                if not event.text:
                    self.take_back()
                    self.spawn(self._read_branch)
            case e.StepStarted():
                self.step = event.step
            case e.InboxChanged():
                self.waiting = event.waiting
            case e.TurnStarted():
                self.can_go_on = False
            case e.TurnEnded():
                self.can_go_on = event.reason.startswith("max_")
                if event.seconds >= _LONG_TURN_SECONDS and event.reason != "interrupted":
                    self.front.call_user(blocks[-1].text)
        self.front.show(blocks)
        if isinstance(event, e.TurnEnded) and self.can_go_on:
            self.tell("Enter goes on, with the same budget again.")

    async def _read_branch(self) -> None:
        from deeppilot.workspace.git.branch import current_branch

        self.branch = await asyncio.to_thread(current_branch, self.launch.workspace.root)
        self.front.show(())


def _load(launch: Launch, switching: bool) -> tuple[Handle, Transcript]:
    from deeppilot.session.wiring import assemble

    if switching:
        gc.unfreeze()
        gc.collect()
    handle = assemble(launch)
    transcript = Transcript(handle.settings.currency, handle.journal.events)
    # All this lives as long as the session, and a collection that walked it again would make a key late.
    gc.freeze()
    return handle, transcript
