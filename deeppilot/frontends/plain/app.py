"""Plain mode's side of the app: its keys, and what it prints when."""

from __future__ import annotations

import asyncio
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from prompt_toolkit.application import in_terminal
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from rich.console import Console

from deeppilot.frontends.interactive import desktop
from deeppilot.frontends.interactive.completion import Completer
from deeppilot.frontends.interactive.controller import Controller, command_kind
from deeppilot.frontends.interactive.dialogs.typing_guard import Dialogs
from deeppilot.frontends.interactive.guide import Guide
from deeppilot.frontends.interactive.pastes import would_start_command
from deeppilot.frontends.interactive.status_line import status, window_title
from deeppilot.frontends.language import tr, tr_count, translatable
from deeppilot.frontends.plain.line_editor import LinePrompt
from deeppilot.frontends.plain.printer import Printer
from deeppilot.frontends.render.blocks import body
from deeppilot.frontends.render.lines import Line, text_of, wrap
from deeppilot.frontends.render.scrollback import print_lines
from deeppilot.frontends.render.text import one_line
from deeppilot.frontends.render.transcript import Block
from deeppilot.session.launch import Launch

if TYPE_CHECKING:
    from deeppilot.frontends.review.loading import ReviewSource
    from deeppilot.frontends.review.state import Review, Verdicts

T = TypeVar("T")
_KEYS = [
    ("Enter", translatable("send, or steer a turn")),
    ("Ctrl+J, Alt+Enter", translatable("add a line")),
    ("Esc", translatable("interrupt")),
    ("Ctrl+C", translatable("clear the draft or interrupt; twice quits")),
    ("Shift+Tab", translatable("change the mode")),
    ("Up, Ctrl+R", translatable("take back a waiting message; recall or search earlier ones")),
    ("Tab", translatable("complete; go to a waiting approval")),
    ("Ctrl+G", translatable("write the draft in $EDITOR")),
    ("Ctrl+V", translatable("paste the clipboard's image or text")),
    ("Ctrl+O", translatable("print panels whole from now on, or short again")),
    ("y a p n r e", translatable("answer an approval")),
]
_MOST_RESUMED_BLOCKS = 200
_PRINT_SECONDS = 0.05


def run_plain(launch: Launch, first_inputs: Sequence[str], guide: Guide | None = None) -> Path | None:
    """Returns the log of the session that was open at the end."""

    async def run() -> Path | None:
        app = PlainApp(launch, guide)
        await app.serve(first_inputs)
        return app.controller.view.session.path if app.controller.view else None

    return asyncio.run(run())


class PlainApp:
    numbers_menus = True

    def __init__(self, launch: Launch, guide: Guide | None = None) -> None:
        self.controller = Controller(launch, self, guide)
        self._prompt = LinePrompt(
            self._bindings(), Completer(self.controller), self.controller.sent.entries, self._above
        )
        self.dialogs = Dialogs(self._prompt, lambda: self.show(()))
        self._prompt.buffer.on_text_changed += lambda _: self._draft_changed()
        self._console, self._printer = Console(), Printer()
        self._changed: dict[Block, None] = {}
        self._printing: asyncio.TimerHandle | None = None
        self._told_dialog: object = None
        self._told_choices: object = None
        self._lent_out = False
        self._title = desktop.WindowTitle(self.send_codes)

    async def serve(self, first_inputs: Sequence[str]) -> None:
        def check(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self._prompt.app.exit(exception=error)

        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self.leave)
        (starting := asyncio.create_task(self.controller.start(first_inputs))).add_done_callback(check)
        try:
            await self._prompt.session.prompt_async(set_exception_handler=False)
        except (EOFError, KeyboardInterrupt):
            pass
        finally:
            starting.cancel()
            await self.controller.close()
            self._print()
            print("\r", end="", flush=True)
            if not self._prompt.is_dumb:
                self._title.put_back()

    def show_session(self) -> None:
        assert self.controller.view
        blocks = self.controller.view.transcript.blocks
        about = f"{text_of(status(self.controller.view, 200))}\n{tr('/help lists the commands and keys.')}"
        if len(blocks) > _MOST_RESUMED_BLOCKS:
            about += f" {tr('`deeppilot show` prints the earlier steps.')}"
        self._printer = Printer()
        self.show([Block("report", about, tr("DeepPilot in {folder}", folder=self.controller.launch.workspace.root))])
        self.show(blocks[-_MOST_RESUMED_BLOCKS:])

    def show(self, blocks: Sequence[Block]) -> None:
        for block in blocks:  # In the order of their last change, so that an action comes before its observation.
            self._changed[block] = self._changed.pop(block, None)
        self._printing = self._printing or asyncio.get_running_loop().call_later(_PRINT_SECONDS, self._print)

    def restore_draft(self, text: str) -> None:
        self._prompt.restore(text)

    def call_user(self, message: str) -> None:
        if self.controller.settings.notify:
            sys.stdout.write("\a")

    def send_codes(self, codes: str) -> None:
        if not self._prompt.is_dumb:
            print(codes, end="", flush=True)

    async def edit_text(self, text: str) -> str:
        return await self.lend_terminal(lambda: desktop.edit(text))

    async def lend_terminal(self, program: Callable[[], T]) -> T:
        self._lent_out = True
        try:
            async with in_terminal():
                return await asyncio.to_thread(program)
        finally:
            self._lent_out = False
            self.show(())

    def use_theme(self, theme: str) -> None:
        """Plain mode keeps to the terminal's own colours."""

    async def review(self, source: ReviewSource, review: Review) -> Verdicts | None:
        """Scrollback has no place to mark things in, so the changes are only printed."""
        changes = tuple(file.change for file in review.files)
        title = tr_count("This session changed {count:,} file", "This session changed {count:,} files", len(changes))
        if review.turn is not None:
            title = tr_count("That turn changed {count:,} file", "That turn changed {count:,} files", len(changes))
        if review.attempt:
            title = tr("Attempt {number}, which is not applied. /attempts takes one.", number=review.attempt.number)
        self.show([Block("report", title=title, changes=changes)])
        return None

    def describe_keys(self) -> list[tuple[str, str]]:
        return [(keys, tr(words)) for keys, words in _KEYS]

    def leave(self) -> None:
        if self._prompt.app.is_running and not self._prompt.app.is_done:
            self._prompt.app.exit(result="")

    def _print(self) -> None:
        self._printing = None
        if self._lent_out:
            return
        blocks, self._changed, width = self._changed, {}, self._console.width
        lines = [line for block in blocks for line in self._printer.news(block, width)]
        if lines := [*lines, *self._dialog_news(width)]:
            with self._prompt.lifted():
                print_lines(self._console, lines)
        if self.controller.view:
            self._title.show(window_title(self.controller.view))
        self._prompt.redraw()

    def _dialog_news(self, width: int) -> Iterable[Line]:
        dialog = self.dialogs.top
        if dialog and dialog is not self._told_dialog:
            yield from wrap([(f"\n{dialog.title}", "warning bold")], width)
            yield from body(dialog.about, width) if dialog.about else ()
        choices = (
            (dialog, dialog.has_keys, dialog.stage) if dialog and (dialog.has_keys or self._prompt.typed) else None
        )
        if dialog and choices and self._prompt.is_dumb and choices != self._told_choices:
            yield from dialog.choices(width, 40)
        self._told_dialog, self._told_choices = dialog, choices

    def _above(self) -> str:
        """What changes with each key, or soon, and so is not for the scrollback."""
        view, rows = self.controller.view, [*self.controller.banner()]
        if view:
            rows += [tr("(waiting: {text})", text=one_line(text, 60)) for text in view.waiting]
            rows += [tr("(after this turn: {text})", text=one_line(text, 50)) for text in view.queued]
        if dialog := self.dialogs.top:
            lines = dialog.choices(self._console.width - 1, self._console.height // 2)
            rows += [text_of((*line.margin, *line.spans)) for line in lines]
        elif self.controller.activity:
            rows += [tr("({activity}; Esc interrupts)", activity=one_line(self.controller.activity))]
        if not self._prompt.entry and command_kind(self._prompt.buffer.text) == "shell":
            rows += [f"({tr('Enter runs this in your shell')})"]
        return "".join(f"{row}\n" for row in rows)

    def _draft_changed(self) -> None:
        if self._prompt.buffer.text:
            self.controller.means_quit(False)
        self.dialogs.draft_changed()
        self._prompt.redraw()

    def _bindings(self) -> KeyBindings:
        bindings = KeyBindings()
        names = {"c-m": "enter", "c-i": "tab", "c-g": "ctrl+g"}
        for key in ("c-m", "c-i", "c-j", "escape", "up", "down", "s-tab", "c-c", "c-g", "c-o", "c-v"):
            bindings.add(key, filter=~is_searching)(lambda event, key=key: self._press(names.get(key, key), event))
        bindings.add("escape", "c-m")(lambda event: self._press("c-j", event))
        bindings.add("<bracketed-paste>")(lambda event: self._paste(event.data))
        is_empty = Condition(lambda: not self._prompt.buffer.text)
        bindings.add("c-d", filter=is_empty)(lambda event: self.controller.quit())
        asked = Condition(lambda: bool(self.dialogs.top))
        for character in map(chr, range(32, 127)):
            bindings.add(character, filter=asked & ~is_searching)(lambda event: self._press(event.data, event))
        return bindings

    def _paste(self, text: str) -> None:
        if self.controller.takes_paste(text):
            if not (self._prompt.entry or self._prompt.buffer.cursor_position) and would_start_command(text):
                self._prompt.type(" ")
            self._prompt.type(text)

    def _press(self, key: str, event: KeyPressEvent) -> None:
        prompt, buffer, controller = self._prompt, self._prompt.buffer, self.controller
        dialog, twice = self.dialogs.top, controller.means_quit(key == "c-c")
        if not self.dialogs.press(key, key if len(key) == 1 else ""):
            match key:
                case "enter" if not prompt.entry:
                    controller.submit(prompt.take())
                case "tab" if not prompt.open_chip():
                    if buffer.complete_state:
                        buffer.complete_next()
                    else:
                        buffer.start_completion(select_first=True)
                case "up" if not prompt.entry and (buffer.document.cursor_position_row or not controller.take_back()):
                    buffer.auto_up()
                case "down" if not prompt.entry:
                    buffer.auto_down()
                case "s-tab" if controller.view:
                    controller.cycle_mode()
                    controller.tell(tr("Mode {mode}.", mode=controller.settings.mode))
                case "c-c" if twice:
                    controller.quit()
                case "c-c" if dialog and not dialog.unasked:
                    self.dialogs.press("escape", "")
                case "c-c" if buffer.text and not prompt.entry:
                    prompt.take()
                case "c-c" if not controller.activity:
                    controller.tell(tr("Ctrl+C again quits."))
                case "c-c" | "escape":
                    controller.interrupt()
                case "ctrl+g" if not (prompt.entry and prompt.entry.secret):
                    controller.spawn(self._edit)
                case "c-o":
                    self._printer.whole = not self._printer.whole
                    if self._printer.whole:
                        controller.tell(tr("Panels are printed whole from now on."))
                    else:
                        controller.tell(tr("Panels are printed short from now on."))
                case "c-v":
                    controller.spawn(self._paste_clipboard)
                case _ if len(key) == 1 or key == "c-j":
                    prompt.type("\n" if key == "c-j" else key)
        prompt.redraw()

    async def _edit(self) -> None:
        self._prompt.replace_all(await self.edit_text(self._prompt.typed))

    async def _paste_clipboard(self) -> None:
        self._paste(await self.controller.read_clipboard(with_images=not self._prompt.entry))
