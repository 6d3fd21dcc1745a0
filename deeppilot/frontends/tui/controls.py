"""What each key does. A dialog is offered it first, then the completions, then the keymap, and last the draft."""

from __future__ import annotations

import asyncio

from deeppilot.frontends.interactive.controller import Controller
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.interactive.frontend import pick
from deeppilot.frontends.language import tr, tr_count
from deeppilot.frontends.render.blocks import LABELS, WHOLE
from deeppilot.frontends.render.headlines import headline
from deeppilot.frontends.render.text import one_line
from deeppilot.frontends.render.transcript import Block
from deeppilot.frontends.tui.completions import Completions
from deeppilot.frontends.tui.key_bindings import Keymap
from deeppilot.frontends.tui.layout import Layout
from deeppilot.frontends.tui.overlays import Reader, Search
from deeppilot.frontends.tui.prompt import Prompt
from deeppilot.frontends.tui.terminal import TerminalApp
from deeppilot.frontends.tui.viewport import Place, Viewport

_READING = {"up": -1, "down": 1, "home": -WHOLE, "end": WHOLE}


class Controls:
    def __init__(
        self,
        *,
        terminal: TerminalApp,
        controller: Controller,
        keymap: Keymap,
        prompt: Prompt,
        completions: Completions,
        layout: Layout,
    ) -> None:
        self._terminal, self._controller, self._keymap = terminal, controller, keymap
        self._prompt, self._completions, self._dialogs = prompt, completions, controller.frontend.dialogs
        self._layout, self._transcript, self._document = layout, layout.transcript, layout.document
        self.hint = ""
        """Shown until the next key."""

    async def press(self, key: str, character: str) -> None:
        self.hint = ""
        action = "" if character else self._keymap.actions.get(key, "")
        if self._controller.means_quit(action == "clear"):
            self._controller.quit()
        elif not (
            self._dialogs.press(key, character)
            or await self._completions.press(key)
            or self._act(action)
            or self._move(key)
        ):
            await self._prompt.press(key, character)
        if action:
            await asyncio.sleep(0)  # A dialog that this key has opened must be there for the next.
        if key not in ("up", "down"):  # A recalled command is no reason to offer others.
            self._completions.update()

    def read(self, block: Block) -> None:
        title = f"{tr(LABELS[block.kind])}: {headline(block)}" if block.kind in LABELS else one_line(block.title)
        self._controller.spawn(lambda: self._dialogs.run(Reader(title, block)))

    def copy(self, text: str) -> None:
        if text:
            self._terminal.copy_to_clipboard(text)
            self.hint = tr_count("copied {count:,} character", "copied {count:,} characters", len(text))
        else:
            self.hint = tr("nothing to copy")

    def paste_clipboard(self) -> None:
        self._controller.spawn(self._paste_clipboard)

    def _picked(self) -> Block | None:
        """A call that is drawn as one row stands for what it found."""
        viewport = self._transcript.viewport
        block = viewport.picked
        if block and block.kind == "action" and block.partner and not block.partner.hidden:
            return block if viewport.is_drawn(block.partner) else block.partner
        return block

    def _scrolled(self) -> Viewport:
        """What the paging keys move: a dialog's document that does not fit, or else the transcript."""
        document = self._document.viewport
        overflows = document.blocks and len(document.lines(document.blocks[0])) > document.height
        return document if overflows else self._transcript.viewport

    def _act(self, action: str) -> bool:
        controller, prompt, viewport = self._controller, self._prompt, self._transcript.viewport
        dialog = self._dialogs.top
        document = dialog.document() if dialog else None
        scrolled = self._scrolled()
        is_free = not prompt.entry and (not dialog or dialog.unasked)
        match action:
            case "send" if is_free and viewport.picked and not prompt.text:
                viewport.toggle(viewport.picked)
            case "send" if is_free:
                viewport.picked = None
                viewport.go_to(None)
                controller.submit(prompt.take())
            case "new_line":
                prompt.type("\n")
            case "interrupt":
                viewport.picked = None
                controller.interrupt()
            case "clear":
                self._clear()
            case "quit":
                self._controller.quit()
            case "mode":
                controller.cycle_mode()
            case "history" if is_free:
                controller.spawn(self._search_history)
            case "editor" if not (prompt.entry and prompt.entry.secret):
                controller.spawn(self._edit)
            case "paste":
                self.paste_clipboard()
            case "side_panel":
                self._layout.toggle_side_panel()
            case "all_panels":
                viewport.toggle_all()
            case "previous_panel" | "next_panel":
                viewport.pick(1 if action == "next_panel" else -1)
            case "whole" if not isinstance(dialog, Reader):
                last = (
                    block for block in reversed(viewport.blocks) if block.kind == "observation" and not block.hidden
                )
                if block := self._picked() or document or next(last, None):
                    self.read(block)
            case "copy":
                block = document if isinstance(dialog, Reader) else self._picked()
                last_answer = controller.view.transcript.last_answer() if controller.view else ""
                self.copy(block.source() if block else last_answer)
            case "search" if is_free:
                controller.spawn(self._search)
            case "page_up" | "page_down":
                scrolled.scroll(max(scrolled.height - 1, 1) * (1 if action == "page_down" else -1))
            case "top" | "bottom":
                scrolled.go_to(Place(0, 0) if action == "top" else None)
            case "palette" if is_free:
                from deeppilot.frontends.tui.palette import palette

                self._terminal.push_screen(palette(controller))
            case "suspend":
                self._terminal.action_suspend_process()
            case "help" if not isinstance(dialog, Reader):
                from deeppilot.frontends.interactive.commands import help_page

                self.read(help_page(controller.frontend, controller.view))
            case _:
                return False
        return True

    def _move(self, key: str) -> bool:
        """The keys whose meaning depends on where the user is."""
        prompt, dialog = self._prompt, self._dialogs.top
        if key in _READING and dialog and dialog.has_keys and not prompt.entry:
            self._document.viewport.scroll(_READING[key])
        elif key == "ctrl+d" and not prompt.text and not dialog:
            self._controller.quit()
        elif key == "up" and not (prompt.entry or prompt.cursor_location[0]) and self._controller.take_back():
            pass
        elif key in ("up", "down"):
            return prompt.recall(1 if key == "down" else -1)
        else:
            return key == "tab" and prompt.open_chip()
        return True

    def _clear(self) -> None:
        prompt, dialog = self._prompt, self._dialogs.top
        # During a turn, a second press after one that cleared the draft only interrupts.
        if not (self._controller.activity and prompt.text):
            self.hint = tr("{key} again quits", key=self._keymap.name("clear"))
        if prompt.selected_text and not (prompt.entry and prompt.entry.secret):
            self.copy(prompt.selected_text)
        elif dialog and not dialog.unasked:
            self._dialogs.press("escape", "")
        elif prompt.text and not prompt.entry:
            self._controller.sent.entries.append(prompt.take())  # Up brings it back.
        else:
            self._controller.interrupt()

    async def _search(self) -> None:
        await self._dialogs.run(Search(self._transcript))

    async def _search_history(self) -> None:
        entries = list(dict.fromkeys(reversed(self._controller.sent.entries)))
        index = await pick(
            self._controller.frontend, Menu(tr("Earlier messages"), [*map(Choice, entries)], typing="search")
        )
        if index is not None:
            self._prompt.replace_all(entries[index])

    async def _edit(self) -> None:
        prompt, entry = self._prompt, self._prompt.entry
        edited = await self._controller.frontend.edit_text(prompt.typed)
        if prompt.entry is entry:
            prompt.replace_all(edited)
        else:
            prompt.restore(edited)

    async def _paste_clipboard(self) -> None:
        self._terminal.paste(await self._controller.read_clipboard(with_images=not self._prompt.entry))
