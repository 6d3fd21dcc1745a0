"""What each key does. A dialog is offered it first, then the completions, then the keymap, and last the draft."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from deeppilot.core.plurals import count
from deeppilot.frontends.interactive import desktop
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.render.blocks import LABELS, WHOLE
from deeppilot.frontends.render.text import one_line
from deeppilot.frontends.render.transcript import Block
from deeppilot.frontends.tui.overlays import Reader, Search
from deeppilot.frontends.tui.viewport import Place

if TYPE_CHECKING:
    from deeppilot.frontends.tui.app import DeepPilotApp

_READING = {"up": -1, "down": 1, "home": -WHOLE, "end": WHOLE}


class Controls:
    def __init__(self, app: DeepPilotApp) -> None:
        self._app, self._desk, self._prompt = app, app.desk, app.prompt

    async def press(self, key: str, character: str) -> None:
        app = self._app
        action = "" if character else app.keymap.actions.get(key, "")
        if self._desk.means_quit(action == "clear"):
            app.leave()
        elif not (
            app.dialogs.press(key, character)
            or await app.completions.press(key)
            or self._act(action)
            or self._move(key)
        ):
            await self._prompt.press(key, character)
        if action:
            await asyncio.sleep(0)  # A dialog that this key has opened must be there for the next.
        if key not in ("up", "down"):  # A recalled command is no reason to offer others.
            app.completions.update()

    def read(self, block: Block) -> None:
        title = f"{LABELS[block.kind]}: {block.headline()}" if block.kind in LABELS else one_line(block.title)
        self._desk.spawn(lambda: self._app.dialogs.run(Reader(title, block)))

    def copy(self, text: str) -> None:
        if text:
            self._app.copy_to_clipboard(text)
        self._app.hint = f"copied {count(len(text), 'character')}" if text else "nothing to copy"

    def _act(self, action: str) -> bool:
        app, desk, prompt, viewport = self._app, self._desk, self._prompt, self._app.view.viewport
        dialog = app.dialogs.top
        document = dialog.document() if dialog else None
        scrolled = app.scrolled_viewport()
        is_free = not prompt.entry and (not dialog or dialog.unasked)
        match action:
            case "send" if is_free and viewport.picked and not prompt.text:
                viewport.toggle(viewport.picked)
            case "send" if is_free:
                viewport.picked = None
                viewport.go_to(None)
                desk.submit(prompt.take())
            case "new_line":
                prompt.type("\n")
            case "interrupt":
                viewport.picked = None
                desk.interrupt()
            case "clear":
                self._clear()
            case "quit":
                app.leave()
            case "mode":
                desk.cycle_mode()
            case "history" if is_free:
                desk.spawn(self._search_history)
            case "editor" if not (prompt.entry and prompt.entry.secret):
                desk.spawn(self._edit)
            case "all_panels":
                viewport.toggle_all()
            case "previous_panel" | "next_panel":
                viewport.pick(1 if action == "next_panel" else -1)
            case "whole" if not isinstance(dialog, Reader):
                last = (
                    block for block in reversed(viewport.blocks) if block.kind == "observation" and not block.hidden
                )
                if block := viewport.picked or document or next(last, None):
                    self.read(block)
            case "copy":
                block = document if isinstance(dialog, Reader) else viewport.picked
                self.copy(block.source() if block else desk.transcript.last_answer())
            case "search" if is_free:
                desk.spawn(self._search)
            case "page_up" | "page_down":
                scrolled.scroll(max(scrolled.height - 1, 1) * (1 if action == "page_down" else -1))
            case "top" | "bottom":
                scrolled.go_to(Place(0, 0) if action == "top" else None)
            case "palette" if is_free:
                app.open_palette()
            case "suspend":
                app.action_suspend_process()
            case "help" if not isinstance(dialog, Reader):
                from deeppilot.frontends.interactive.commands import help_page

                self.read(help_page(desk))
            case _:
                return False
        return True

    def _move(self, key: str) -> bool:
        """The keys whose meaning depends on where the user is."""
        prompt, dialog = self._prompt, self._app.dialogs.top
        if key in _READING and dialog and dialog.has_keys and not prompt.entry:
            self._app.document.viewport.scroll(_READING[key])
        elif key == "ctrl+d" and not prompt.text and not dialog:
            self._app.leave()
        elif key == "up" and not (prompt.entry or prompt.cursor_location[0]) and self._desk.take_back():
            pass
        elif key in ("up", "down"):
            return prompt.recall(1 if key == "down" else -1)
        else:
            return key == "tab" and prompt.open_chip()
        return True

    def _clear(self) -> None:
        app, prompt, dialog = self._app, self._prompt, self._app.dialogs.top
        app.hint = f"{app.keymap.name('clear')} again quits"
        if prompt.selected_text and not (prompt.entry and prompt.entry.secret):
            self.copy(prompt.selected_text)
        elif dialog and not dialog.unasked:
            app.dialogs.press("escape", "")
        elif prompt.text and not prompt.entry:
            self._desk.history.entries.append(prompt.take())  # Up brings it back.
        else:
            self._desk.interrupt()

    async def _search(self) -> None:
        await self._app.dialogs.run(Search(self._app.view))

    async def _search_history(self) -> None:
        entries = list(dict.fromkeys(reversed(self._desk.history.entries)))
        index = await self._desk.pick(Menu("Earlier messages", [*map(Choice, entries)], typing="search"))
        if index is not None:
            self._prompt.replace_all(entries[index])

    async def _edit(self) -> None:
        app, prompt = self._app, self._prompt
        entry, editing = prompt.entry, asyncio.to_thread(desktop.edit, prompt.typed)
        # The turn goes on meanwhile, unseen.
        with app.suspend(), app.batch_update():
            app.lent_out = True
            (outcome,) = await asyncio.gather(editing, return_exceptions=True)
            app.lent_out = False
        if isinstance(outcome, BaseException):
            raise outcome
        if prompt.entry is entry:
            prompt.replace_all(outcome)
        else:
            prompt.restore(outcome)
