"""The status line, and the terminal's title."""

from __future__ import annotations

from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, tr_count
from deeppilot.frontends.render.lines import Span, cells, fit, text_of
from deeppilot.frontends.render.text import compact_number, money, one_line

_MODE_ROLES = {"yolo": "bad", "auto": "warning", "edits": "good", "plan": "thought"}
_SHORTEST_NAME, _READABLE_NAME = 8, 11


def status(view: SessionView | None, width: int) -> list[Span]:
    """Model, mode, jobs, branch, turn and step, context, cache hits and cost. Names are cut so that the figures fit."""
    if not view:
        return [(tr("starting…"), "dim")]
    session, mode = view.session, view.session.settings.mode
    model, branch = one_line(session.model.name or session.model.host), one_line(view.branch)
    running = len(view.running_jobs)
    jobs = tr_count("{count} job", "{count} jobs", running) if running else ""
    figures = _figures(view, short=False)
    if _width(model, mode, jobs, branch, *figures) > width:
        figures = _figures(view, short=True)
    if session.turn and _width(fit(model, _READABLE_NAME), mode, jobs, fit(branch, _SHORTEST_NAME), *figures) > width:
        del figures[0]  # The transcript numbers the turns and steps too.
    room = width - _width(mode, jobs, *figures) - (2 if branch else 1) * len(" · ")
    branch = fit(branch, max(room - cells(model), _SHORTEST_NAME))
    model = fit(model, max(room - cells(branch), _SHORTEST_NAME))
    parts = [(model, ""), (mode, f"bold {_MODE_ROLES.get(mode, 'accent')}"), (jobs, "accent")]
    parts += [(text, "dim") for text in (branch, *figures)]
    spans = [span for part in parts if part[0] for span in (part, (" · ", "faint"))][:-1]
    while len(spans) > 3 and cells(text_of(spans)) > width:
        del spans[-2:]
    return spans


def window_title(view: SessionView) -> str:
    """The state comes first, since a narrow tab shows only the start."""
    name = one_line(view.title or view.session.workspace.root.name, 60)
    if view.frontend.dialogs.holds_up_agent:
        return tr("? waiting for you · {name} · DeepPilot", name=name)
    if view.activity:
        return tr("● working · {name} · DeepPilot", name=name)
    return f"{name} · DeepPilot"


def _figures(view: SessionView, short: bool) -> list[str]:
    session, usage, figures = view.session, view.transcript.tally.usage, []
    if session.turn:
        figures.append(tr("turn {turn} step {step}", turn=session.turn, step=view.step))
        figures.append(_context(session.context_tokens, session.model.window, short))
    if usage.input:
        figures.append(tr("cache {share:.0%}", share=usage.cached / usage.input))
        figures.append(money(view.transcript.tally.cost, session.settings.currency))
    return figures


def _context(tokens: int, window: int, short: bool) -> str:
    size, share = compact_number(tokens), f"{tokens / window:.0%}" if window else ""
    if short:
        return tr("ctx {size}", size=share if 0 < window < tokens * 20 else size)
    return tr("context {size}", size=f"{size} ({share})" if 0 < window < tokens * 100 else size)


def _width(*parts: str) -> int:
    return cells(" · ".join(filter(None, parts)))
