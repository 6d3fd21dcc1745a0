"""The status line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from deeppilot.frontends.render.lines import Span, cells, fit, text_of
from deeppilot.frontends.render.text import compact_number, money, one_line

if TYPE_CHECKING:
    from deeppilot.frontends.interactive.controller import Desk

_MODE_ROLES = {"yolo": "bad", "auto": "warning", "edits": "good", "plan": "thought"}


def status(desk: Desk, width: int) -> list[Span]:
    """Model, mode, branch, turn and step, context, cache hits and cost. Names are cut so that the figures fit."""
    if not desk.is_open:
        return [("starting…", "dim")]
    handle, tally = desk.handle, desk.transcript.tally
    journal, mode, window = handle.journal, handle.policy.mode, handle.link.window
    figures = []
    if journal.turn:
        tokens = journal.conversation.tokens
        figures += [f"turn {journal.turn} step {desk.step}"]
        figures += [f"context {compact_number(tokens)}" + (f" ({tokens / window:.0%})" if window else "")]
    if tally.usage.input:
        figures += [f"cache {tally.usage.cached / tally.usage.input:.0%}", money(tally.cost, handle.settings.currency)]
    model, branch = one_line(handle.link.server.model or handle.link.server.host), one_line(desk.branch)
    if journal.turn and cells(" · ".join((model, mode, branch, *figures))) > width:
        figures[1] = f"ctx {tokens / window:.0%}" if 0 < window < tokens * 20 else f"ctx {compact_number(tokens)}"
    room = width - cells(" · ".join(("", mode, "", *figures)))
    branch = fit(branch, max(room - cells(model), 8))
    parts = [(fit(model, max(room - cells(branch), 8)), ""), (mode, f"bold {_MODE_ROLES.get(mode, 'accent')}")]
    parts += [(text, "dim") for text in (branch, *figures) if text]
    spans = [span for part in parts for span in (part, (" · ", "dim"))][:-1]
    while len(spans) > 3 and cells(text_of(spans)) > width:
        del spans[-2:]
    return spans
