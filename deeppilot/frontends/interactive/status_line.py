"""The status line."""

from __future__ import annotations

from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.render.lines import Span, cells, fit, text_of
from deeppilot.frontends.render.text import compact_number, money, one_line

_MODE_ROLES = {"yolo": "bad", "auto": "warning", "edits": "good", "plan": "thought"}


def status(view: SessionView | None, width: int) -> list[Span]:
    """Model, mode, branch, turn and step, context, cache hits and cost. Names are cut so that the figures fit."""
    if not view:
        return [("starting…", "dim")]
    session, tally = view.session, view.transcript.tally
    info, mode = session.model, session.settings.mode
    window = info.window
    figures = []
    if session.turn:
        tokens = session.context_tokens
        figures += [f"turn {session.turn} step {view.step}"]
        figures += [f"context {compact_number(tokens)}" + (f" ({tokens / window:.0%})" if window else "")]
    if tally.usage.input:
        figures += [f"cache {tally.usage.cached / tally.usage.input:.0%}", money(tally.cost, session.settings.currency)]
    model, branch = one_line(info.name or info.host), one_line(view.branch)
    if session.turn and cells(" · ".join((model, mode, branch, *figures))) > width:
        figures[1] = f"ctx {tokens / window:.0%}" if 0 < window < tokens * 20 else f"ctx {compact_number(tokens)}"
    room = width - cells(" · ".join(("", mode, "", *figures)))
    branch = fit(branch, max(room - cells(model), 8))
    parts = [(fit(model, max(room - cells(branch), 8)), ""), (mode, f"bold {_MODE_ROLES.get(mode, 'accent')}")]
    parts += [(text, "dim") for text in (branch, *figures) if text]
    spans = [span for part in parts for span in (part, (" · ", "dim"))][:-1]
    while len(spans) > 3 and cells(text_of(spans)) > width:
        del spans[-2:]
    return spans
