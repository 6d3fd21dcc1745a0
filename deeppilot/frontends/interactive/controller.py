"""The app above any one session: it opens and switches sessions, and decides what becomes of the user's input."""

from __future__ import annotations

import asyncio
import gc
import re
import time
import unicodedata
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from deeppilot.core.faults import report_unexpected
from deeppilot.core.journal import LogError
from deeppilot.core.ports import ModelError, ToolError
from deeppilot.core.values import Mode
from deeppilot.frontends.interactive.frontend import Frontend, InputError
from deeppilot.frontends.interactive.guide import Guide
from deeppilot.frontends.interactive.sent_messages import SentMessages
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr
from deeppilot.frontends.render import markdown
from deeppilot.frontends.render.transcript import Block, Transcript
from deeppilot.session.launch import Launch
from deeppilot.session.log import SessionError
from deeppilot.settings.schema import Settings, SettingsError

if TYPE_CHECKING:
    from deeppilot.session.live import LiveSession

GO_ON = "Go on."
_LARGEST_PASTE = 4_000_000
_TWICE_SECONDS = 3
_NEXT_MODE: dict[Mode, Mode] = {"ask": "edits", "edits": "auto", "auto": "plan"}
_COMMAND = re.compile(r"/([^\s/]+)(?:\s+(.*))?", re.DOTALL)


def command_kind(text: str) -> Literal["slash", "shell", ""]:
    """What Enter would make of this draft. "" is a message."""
    text = _at_half_width(text)
    if _COMMAND.fullmatch(text):
        return "slash"
    return "shell" if text.startswith("!") and text[1:].strip() else ""


def _at_half_width(text: str) -> str:
    """A Chinese input method gives the two signs that start a command at full width."""
    return re.sub(r"^[／！](?=[a-z])", lambda sign: unicodedata.normalize("NFKC", sign[0]), text)


class Controller:
    def __init__(self, launch: Launch, frontend: Frontend, guide: Guide | None = None) -> None:
        self.launch, self.frontend, self.guide = launch, frontend, guide
        self.view: SessionView | None = None
        """None until the first session has opened. The prompt takes keys before that."""
        self.sent = SentMessages(launch.workspace.state / "history.jsonl")
        self._opened = asyncio.Event()
        self._ctrl_c_at: float | None = None
        self._one_input = asyncio.Lock()
        self._pasted_images: TemporaryDirectory[str] | None = None
        self._tasks: set[asyncio.Future[None]] = set()

    @property
    def settings(self) -> Settings:
        return self.view.session.settings if self.view else self.launch.configuration.settings

    @property
    def activity(self) -> str:
        return self.view.activity if self.view else ""

    def banner(self) -> tuple[str, ...]:
        """The guide's title and advice, if there is a guide."""
        return self.guide.banner(self.view) if self.guide and self.view else ()

    async def start(self, first_inputs: Sequence[str]) -> None:
        async with self._one_input:
            view = await self._open(self.launch)
            self._opened.set()
            if view.session.model.lacks_key and "/login" not in first_inputs:
                from deeppilot.frontends.interactive.commands.login import login

                await self._reporting_errors(partial(login, view, "", with_tour=True))
            for text in first_inputs:
                await self._reporting_errors(partial(self._act_on, text), text)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self.view:
            await self.view.session.close()
        if self._pasted_images:
            self._pasted_images.cleanup()

    def quit(self) -> None:
        if self.view:
            self.view.quit()
        else:
            self.frontend.leave()

    def submit(self, text: str) -> None:
        """Inputs are taken one at a time, in order. One that comes before the session is open waits for it."""
        text = _at_half_width(text)
        if text.strip():
            self.spawn(partial(self._take_input, text), text)
        elif self.view and self.view.can_go_on:
            self.view.can_go_on = False
            self.spawn(partial(self.view.send, GO_ON))

    def spawn(self, work: Callable[[], Awaitable[object]], draft: str = "") -> None:
        """Runs it beside the prompt. If it fails, the user is told and gets `draft` back."""
        task = asyncio.ensure_future(self._reporting_errors(work, draft))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def interrupt(self) -> None:
        if self.view:
            self.view.session.interrupt()

    def take_back(self) -> bool:
        return self.view.take_back() if self.view else False

    def cycle_mode(self) -> None:
        if self.view:
            self.view.session.configure(mode=_NEXT_MODE.get(self.settings.mode, "ask"))
        else:
            self.spawn(self._cycle_mode_once_open)

    def means_quit(self, is_ctrl_c: bool) -> bool:
        """Told of every key. A second Ctrl+C quits, unless the first only cleared a draft and a turn still runs."""
        pressed_at, self._ctrl_c_at = self._ctrl_c_at, time.monotonic() if is_ctrl_c else None
        if self.view and self.view.activity and not self.view.session.stopping:
            return False
        return is_ctrl_c and pressed_at is not None and time.monotonic() < pressed_at + _TWICE_SECONDS

    def takes_paste(self, text: str) -> bool:
        if len(text) > _LARGEST_PASTE:
            refusal = tr("A paste takes up to {most:,} characters. Save it, and name the file.", most=_LARGEST_PASTE)
            self.tell(refusal, "error")
        return len(text) <= _LARGEST_PASTE

    async def read_clipboard(self, with_images: bool) -> str:
        """What to put in the draft: its text, or the mention of a file that holds its image until the app ends."""
        from deeppilot.frontends.interactive import clipboard

        image = await asyncio.to_thread(clipboard.read_image) if with_images else b""
        if image:
            self._pasted_images = self._pasted_images or TemporaryDirectory(prefix="deeppilot-")
            folder = Path(self._pasted_images.name)
            path = folder / f"image-{len([*folder.iterdir()]) + 1}.png"
            path.write_bytes(image)
            return f'@"{path}" '
        text = await asyncio.to_thread(clipboard.read_text)
        if not text:
            raise InputError(
                tr("The clipboard has nothing to paste. On Linux this needs wl-paste or xclip; over SSH, use @FILE.")
            )
        return text

    def tell(self, text: str, level: str = "info") -> None:
        if self.view:
            self.view.tell(text, level)
        else:
            self.spawn(partial(self._tell_once_open, text, level))

    async def _open(self, launch: Launch) -> SessionView:
        """Leaves the present session, if there is one, only once the next has opened."""
        left = self.view
        session, transcript = await asyncio.to_thread(_load, launch, switching=left is not None)
        if left:
            jobs = [job.command for job in left.session.jobs() if job.running and not job.outlives_session]
            if jobs:
                transcript.add(
                    Block("notice", tr("Ended with the session that you left: {jobs}", jobs="; ".join(jobs)))
                )
            await left.close()
        self.view = view = SessionView(session, transcript, self.frontend, open_other=self._open, spawn=self.spawn)
        self.frontend.show_session()
        await session.start(warm_up=True)
        if self.guide:
            self.guide.begin(view)
        self.spawn(view.read_branch)
        self.spawn(partial(asyncio.to_thread, markdown.warm_up))
        return view

    async def _open_view(self) -> SessionView:
        await self._opened.wait()
        assert self.view
        return self.view

    async def _take_input(self, text: str) -> None:
        view = await self._open_view()
        self.sent.add(view.session.without_keys(text))
        async with self._one_input:
            await self._act_on(text)

    async def _act_on(self, text: str) -> None:
        view, command = await self._open_view(), _COMMAND.fullmatch(text)
        if command:
            from deeppilot.frontends.interactive.commands import run_slash_command

            await run_slash_command(view, command[1], (command[2] or "").strip())
            if self.guide:
                self.guide.note_command(command[1])
                self.frontend.show(())
        elif command_kind(text) == "shell":
            view.session.run_command(text[1:].strip())
        else:
            await view.send(text)

    async def _cycle_mode_once_open(self) -> None:
        await self._open_view()
        async with self._one_input:
            self.cycle_mode()

    async def _tell_once_open(self, text: str, level: str) -> None:
        (await self._open_view()).tell(text, level)

    async def _reporting_errors(self, work: Callable[[], Awaitable[object]], draft: str = "") -> None:
        try:
            await work()
        except (InputError, SettingsError, SessionError, ToolError, ModelError, LogError, OSError) as error:
            plainer = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else ""
            self._give_back(draft, plainer or str(error))
        except Exception as error:
            self._give_back(draft, report_unexpected(error))

    def _give_back(self, draft: str, error: str) -> None:
        self.tell(error, "error")
        # A slash command is short, and would be in the way of the next input.
        if draft and not _COMMAND.fullmatch(draft):
            self.frontend.restore_draft(draft)


def _load(launch: Launch, switching: bool) -> tuple[LiveSession, Transcript]:
    from deeppilot.session.wiring import open_session

    if switching:
        gc.unfreeze()
        gc.collect()
    session = open_session(launch)
    transcript = Transcript(session.settings.currency, session.events)
    # All this lives as long as the session, and a collection that walked it again would make a key late.
    gc.freeze()
    return session, transcript
