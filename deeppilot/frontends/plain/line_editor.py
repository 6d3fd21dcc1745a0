"""The line being typed, on prompt_toolkit. It stays open all session, and output is printed above it."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager

from prompt_toolkit import PromptSession, completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output import DummyOutput, create_output

from deeppilot.frontends.interactive.completion import Completer
from deeppilot.frontends.interactive.dialogs.typing_guard import Entry
from deeppilot.frontends.interactive.pastes import Pastes
from deeppilot.frontends.interactive.raw_input import RawInput
from deeppilot.frontends.render.lines import cells, reach
from deeppilot.frontends.render.text import one_line, visible
from deeppilot.frontends.tty import is_dumb_terminal


class LinePrompt:
    def __init__(self, bindings: KeyBindings, completer: Completer, sent: list[str], above: Callable[[], str]) -> None:
        """`above` gives the text that stands over the line."""
        self.is_dumb = is_dumb_terminal() or not sys.stdout.isatty()
        self.entry: Entry | None = None
        self.pastes = Pastes()
        self._put_aside = Document()
        self._echoed = ""
        output = DummyOutput() if self.is_dumb else create_output()
        vars(output)["enable_cpr"] = False  # Asking where the cursor is costs a round trip, and nothing needs it.
        self.session: PromptSession[str] = PromptSession(
            lambda: above() + self._sign,
            key_bindings=bindings,
            completer=_Completions(completer, lambda: not self.entry),
            complete_while_typing=Condition(lambda: not self.is_dumb and completer.applies(self.buffer.text)),
            history=InMemoryHistory([*map(self.pastes.fold, sent)]),
            is_password=Condition(self._is_secret),
            enable_suspend=True,
            erase_when_done=True,
            reserve_space_for_menu=5,
            output=output,
        )
        self.buffer, self.app = self.session.default_buffer, self.session.app
        if isinstance(self.app.input, Vt100Input):
            reader, mend = self.app.input.stdin_reader, RawInput()
            read = reader.read
            vars(reader)["read"] = lambda count=1024: mend(read(count))
        self.app.timeoutlen = self.app.ttimeoutlen = 0.05

    @property
    def typed(self) -> str:
        return self.pastes.unfold(self.buffer.text)

    def type(self, text: str) -> None:
        self.buffer.insert_text(self.pastes.fold(text))

    def erase_letter(self) -> None:
        self.buffer.delete_before_cursor()

    def replace_all(self, text: str) -> None:
        self.buffer.document = Document(self.pastes.fold(text))

    def restore(self, text: str) -> None:
        """Puts it before whatever the user's own draft holds."""
        if self.entry:
            self._put_aside = Document("\n".join(filter(None, (self.pastes.fold(text), self._put_aside.text))))
        else:
            self.replace_all("\n".join(filter(None, (text, self.typed))))

    def open_chip(self) -> bool:
        text = self.buffer.text
        if chip := self.pastes.chip_at(text, self.buffer.cursor_position):
            opened = text[: chip[0]] + visible(self.pastes.unfold(text[slice(*chip)]))
            self.buffer.document = Document(opened + text[chip[1] :], len(opened))
        return bool(chip)

    def take(self) -> str:
        text = self.typed
        self.buffer.reset(append_to_history=True)
        return text

    def lend(self, entry: Entry | None) -> None:
        if not self.entry:
            self._put_aside = self.buffer.document
        self.entry = entry
        self.buffer.reset(Document(entry.text) if entry else self._put_aside)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Takes the line off the screen while something is printed."""
        self.app.renderer.erase()
        self._echo("")
        yield
        self.redraw()

    def redraw(self) -> None:
        self.app.invalidate()
        text = "*" * len(self.buffer.text) if self._is_secret() else visible(self.buffer.text[-400:])
        # Only its end, as a line that has wrapped cannot be written again.
        backwards, room = re.sub(r"[\n\t]", " ", text)[::-1], shutil.get_terminal_size().columns - len(self._sign) - 1
        self._echo(self._sign + backwards[: reach(backwards, 0, room)][::-1])

    @property
    def _sign(self) -> str:
        return f"{self.entry.label} > " if self.entry else "> "

    def _is_secret(self) -> bool:
        return bool(self.entry and self.entry.secret)

    def _echo(self, line: str) -> None:
        """A dumb terminal can only add to its line, or write it again."""
        if self.is_dumb:
            old, self._echoed = self._echoed, line
            sys.stdout.write(line[len(old) :] if line.startswith(old) else f"\r{' ' * cells(old)}\r{line}")
            sys.stdout.flush()


class _Completions(completion.Completer):
    def __init__(self, completer: Completer, wanted: Callable[[], bool]) -> None:
        self._completer, self._wanted = completer, wanted

    def get_completions(self, document: Document, event: completion.CompleteEvent) -> list[completion.Completion]:
        return []  # prompt_toolkit's buffer asks only the other method.

    async def get_completions_async(
        self, document: Document, event: completion.CompleteEvent
    ) -> AsyncGenerator[completion.Completion, None]:
        for found in await self._completer.complete(document.text_before_cursor) if self._wanted() else ():
            yield completion.Completion(found.text, -found.replaces, display_meta=one_line(found.detail))
