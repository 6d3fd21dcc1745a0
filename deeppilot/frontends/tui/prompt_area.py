"""The lines round the prompt: the to-do list, waiting messages, what is going on, and the welcome."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from deeppilot.core.values import Todo
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, translatable
from deeppilot.frontends.render.lines import Line, Span, cells, fit, fit_spans, hang, spread, text_of, wrap
from deeppilot.frontends.render.text import duration, one_line, padded
from deeppilot.frontends.tui.key_bindings import Keymap
from deeppilot.version import __version__

_MOST_WAITING = 3
_TODO_LOOKS = {"completed": ("✓ ", "good", "dim"), "in_progress": ("● ", "accent", ""), "pending": ("○ ", "dim", "dim")}
_THINGS_TO_TRY = (
    (translatable("fix the failing test"), translatable("it looks, edits and runs, and asks you first")),
    (translatable("explain @README.md"), translatable("@ attaches a file")),
    ("!git status", translatable("! runs a command and shares its output")),
    ("/init", translatable("drafts an AGENTS.md; / lists all commands")),
    ("/undo", translatable("puts files back, also after a command")),
)


def welcome(root: Path, keys: Keymap, width: int) -> list[Line]:
    place = tr("{version} in {folder}", version=__version__, folder=one_line(str(root)))
    spans = [("\nDeepPilot", "accent bold"), (fit(f" {place}", width - 14), "dim")]
    spans += [(f"\n\n{tr('Things to try')}\n", "bold")]
    for example, effect in _THINGS_TO_TRY:
        spans += [(f"  {padded(tr(example), 24)}", "literal"), (f"{tr(effect)}\n", "dim")]
    advice = tr("{mode} changes the mode. {help} lists the keys.", mode=keys.name("mode"), help=keys.name("help"))
    return [line.indented(("    ", "")) for line in wrap([*spans, (f"\n{advice}", "dim")], width - 5)]


def todo_lines(todo: Todo, width: int) -> list[Line]:
    sign, sign_role, role = _TODO_LOOKS[todo.status]
    return list(hang(wrap([(one_line(todo.content, 100), role)], width - 2), (sign, sign_role)))


def todo_in_hand(view: SessionView) -> str:
    """For a screen without the side panel, until all are done."""
    todos = view.session.todos
    remaining = [todo for todo in todos if todo.status != "completed"]
    if not remaining:
        return ""
    todo = next((todo for todo in remaining if todo.status == "in_progress"), remaining[0])
    progress = tr("To do {done}/{total}", done=len(todos) - len(remaining), total=len(todos))
    return f"{progress} · {one_line(todo.content)}"


def waiting(view: SessionView, width: int) -> list[Line]:
    rows = [(text, tr("waiting · Up takes back")) for text in view.waiting]
    rows += [(text, tr("after this turn · Up takes back")) for text in view.queued]
    rows += [(text, tr("side question · asking")) for text in view.side_questions]
    return [row([("❯ ", "accent"), (one_line(text), "")], hint, width) for text, hint in rows[-_MOST_WAITING:]]


def activity(view: SessionView, keys: Keymap) -> list[Span]:
    if not view.activity:
        return []
    doing = tr("trying again in {seconds} s", seconds=view.retry_in) if view.retry_in else one_line(view.activity)
    elapsed = duration(int(time.monotonic() - view.busy_since)).replace(".0", "")
    how_to_stop = tr("{key} interrupts", key=keys.name("interrupt"))
    return [(f"● {doing}", "accent"), (f" · {elapsed} · {how_to_stop}", "dim")]


def row(left: Sequence[Span], right: str, width: int) -> Line:
    """Words at each end. Those at the left are cut to fit."""
    ending = fit_spans([(right, "dim")], width - 2) if right else []
    return spread(fit_spans(left, width - 3 - cells(text_of(ending))), ending, width - 1).indented((" ", ""))


def rule(left: Sequence[Span], right: str, width: int, role: str = "rule") -> Line:
    """A line across the screen, with words set into it."""
    ending = [(f" {right} ", "dim"), ("─", role)] if right else []
    words = [(" ", ""), *fit_spans(left, width - cells(text_of(ending)) - 6), (" ", "")] if left else []
    return spread([("──", role), *words], ending, width, ("─", role))
