"""What goes where on the screen: the transcript, a dialog, the prompt, the status line and the side panel."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from textual.containers import HorizontalGroup
from textual.widget import Widget

from deeppilot.frontends.interactive.controller import Controller, command_kind
from deeppilot.frontends.interactive.dialogs.typing_guard import Dialog
from deeppilot.frontends.interactive.status_line import status
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.lines import Line, cells, fit, spread, text_of, wrap
from deeppilot.frontends.render.transcript import Block
from deeppilot.frontends.tui import prompt_area, side_panel
from deeppilot.frontends.tui.completions import Completions
from deeppilot.frontends.tui.key_bindings import Keymap
from deeppilot.frontends.tui.prompt import Prompt
from deeppilot.frontends.tui.side_panel import SidePanel
from deeppilot.frontends.tui.viewport import Viewport
from deeppilot.frontends.tui.views import Canvas, ViewportWidget

CSS = """
Screen { overflow: hidden; }
#transcript { height: 1fr; }
#side { dock: right; width: 1; height: 100%; }
#sign { width: 3; height: 100%; }
#prompt, #prompt:focus { height: 1; padding: 0; background: $surface; scrollbar-size: 0 0; }
#prompt .text-area--placeholder { color: $foreground 60%; }
"""
_LEAST_TRANSCRIPT_ROWS = 4
_TALL_SCREEN = 32


class Layout:
    def __init__(self, controller: Controller, keymap: Keymap, prompt: Prompt, completions: Completions) -> None:
        self._controller, self._keymap, self._prompt, self._completions = controller, keymap, prompt, completions
        self.transcript = ViewportWidget(Viewport([]), "transcript")
        self.document = ViewportWidget(Viewport([]), "document")
        """What there is to read before a dialog is answered."""
        self.document.shade = "card"
        self.choices, self.side = Canvas(), Canvas("side")
        self.side_panel: SidePanel | None = None
        self._above, self._sign, self._status = Canvas(), Canvas("sign"), Canvas()
        self._side_wanted: bool | None = None
        self._has_side = False
        self._width = self._height = 0
        """Of all but the side panel."""

    def widgets(self) -> Iterator[Widget]:
        yield from (self.side, self.transcript, self._above, self.document, self.choices)
        yield HorizontalGroup(self._sign, self._prompt)
        yield self._status

    def toggle_side_panel(self) -> None:
        self._side_wanted = not self._has_side

    def draw(self, screen_width: int, screen_height: int, hint: str) -> None:
        """Its cost depends on what is in sight, and each widget repaints only the rows that changed."""
        self._draw_side(screen_width, screen_height)
        view, dialog, width = self._controller.view, self._controller.frontend.dialogs.top, self._width
        is_tall = screen_height >= _TALL_SCREEN
        padding = [Line(fill="user")] if is_tall else []
        if self.choices.colours in ("terminal", "none"):  # These have no shade to set the prompt apart.
            over_prompt, padding = [prompt_area.rule([], "", width)], []
        else:
            over_prompt = padding
        help_key = [(tr("{key} help", key=self._keymap.name("help")), "faint")]
        self._status.show([*padding, spread(status(view, width - 1), help_key, width - 1).indented((" ", ""))])
        self._draw_sign(awaits_letter=bool(dialog and dialog.has_keys and dialog.letters()))

        above = [Line()] if is_tall or (view and view.activity and not dialog) else []
        above += prompt_area.waiting(view, width) if view else []
        below = [*self._completions.lines(width), *self._banner(), self._news(dialog, hint), *over_prompt]
        if dialog:
            self._draw_dialog(dialog, above, below, len(self._status.lines))
        else:
            self._show_document(None, 0)
            self._above.show(above)
            self.choices.show(below)
        self.transcript.draw()

    def _draw_side(self, screen_width: int, screen_height: int) -> None:
        self._has_side = side_panel.is_shown(screen_width, self._side_wanted, self.side_panel)
        # Hidden, it is the screen's right margin.
        width = side_panel.WIDTH + 2 if self._has_side else 1
        self._width, self._height = screen_width - width, screen_height
        self.side.set_width(width)
        if not self._has_side:
            self.side.paint([])
        elif self.side_panel:
            lines = self.side_panel.lines(screen_height, self._keymap.name("side_panel"))
            self.side.paint([line.indented(("  ", "")) for line in lines])
        else:
            self.side.paint([Line(margin=(("  ", ""),), fill="card")] * screen_height)

    def _banner(self) -> list[Line]:
        rows = zip(self._controller.banner(), ("accent bold", "bold"), strict=False)
        lines = (line for text, role in rows for line in wrap([(text, role)], self._width - 2, "picked"))
        return [line.indented((" ", "picked")) for line in lines]

    def _draw_sign(self, awaits_letter: bool) -> None:
        prompt = self._prompt
        hint = tr("Press one key and pause to answer, or keep typing to write a message.")
        prompt.placeholder = f" {hint}" if awaits_letter else ""
        if prompt.entry:
            sign, role = f" {prompt.entry.label} ❯ ", "accent"
        elif command_kind(prompt.text) == "shell":
            sign, role = " $ ", "warning"
        else:
            sign, role = " ❯ ", "faint" if awaits_letter else "accent"
        self._sign.set_width(cells(sign))
        self._sign.paint([Line(((sign, f"{role} bold"),), fill="user"), *[Line(fill="user")] * 10])

    def _news(self, dialog: Dialog[Any] | None, hint: str) -> Line:
        """The row over the prompt."""
        view, dialogs = self._controller.view, self._controller.frontend.dialogs
        kind = "" if self._prompt.entry else command_kind(self._prompt.text)
        if hint:
            right = hint
        elif kind == "shell":
            right = tr("Enter runs this in your shell")
        elif kind == "slash":
            right = tr("Enter runs this command")
        elif dialog:
            right = tr("the agent is waiting for you") if dialogs.holds_up_agent and not dialog.unasked else ""
        elif not self.transcript.viewport.following:
            right = tr("↓ more below · {key}", key=self._keymap.name("bottom"))
        else:
            right = prompt_area.todo_in_hand(view) if view and not self._has_side else ""
        activity = prompt_area.activity(view, self._keymap) if view and not dialog else []
        room = max(self._width - cells(text_of(activity)) - 5, self._width // 2)
        return prompt_area.row(activity, fit(right, room), self._width)

    def _draw_dialog(self, dialog: Dialog[Any], above: list[Line], below: list[Line], status_rows: int) -> None:
        width, height = self._width, self._height
        choices = dialog.choices(width - 2, max(height // 3, 3))
        choices = [(line if line.margin else line.indented((" ", ""))).shaded("card") for line in choices]
        # The transcript and the title each keep a row.
        room = height - len(above) - self._prompt.size.height - status_rows - 2
        kept = 0 if dialog.fills_screen else max(_LEAST_TRANSCRIPT_ROWS, height // 5)
        document_rows = self._use_document(dialog.document())
        gap = [Line(fill="card")]
        if document_rows and (height >= _TALL_SCREEN or document_rows + len(choices) + len(below) + 2 <= room - kept):
            above, choices, room = above or [Line()], [*gap, *choices], room - (not above)
        below = [*choices, *below][-max(room - 1, 2) :]  # In a tiny window the keys stay in sight.
        room -= len(below)
        place = self._show_document(dialog.document(), max(room - kept, min(room, 3), 1))
        role = "warning" if dialog.unasked else "accent"
        title = prompt_area.rule([(dialog.title, f"{role} bold")], place, width, role)
        self._above.show([*above, title.shaded("card")])
        self.choices.show(below)

    def _use_document(self, block: Block | None) -> int:
        """Returns how many rows it has."""
        blocks = [block] if block else []
        if self.document.viewport.blocks != blocks:
            self.document.viewport = Viewport(blocks, document=True)
            self.document.clear_selection()
        self.document.viewport.width = self._width
        return len(self.document.viewport.lines(block)) if block else 0

    def _show_document(self, block: Block | None, most_rows: int) -> str:
        """Returns which of its lines are in sight, if not all are."""
        total, viewport = self._use_document(block), self.document.viewport
        viewport.height = min(total, most_rows)
        self.document.set_height(viewport.height)
        self.document.draw(self._width, viewport.height)
        if total <= most_rows:
            return ""
        rows = viewport.rows()
        return tr(
            "lines {first}–{last} of {total:,} · {key}",
            first=rows[0].place.line + 1,
            last=rows[-1].place.line + 1,
            total=total,
            key=self._keymap.name("page_down"),
        )
