"""A transcript's block as lines: a panel's headline and body, a message, or an answer."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import islice

from deeppilot.frontends.render.code import highlight
from deeppilot.frontends.render.diff import draw_diff
from deeppilot.frontends.render.lines import Line, Span, cells, fit, hang, wrap
from deeppilot.frontends.render.markdown import Markdown
from deeppilot.frontends.render.transcript import Block

WHOLE = 1 << 30
GUTTER = 4
"""The cells at the left that hold the step's number."""
LABELS = {"thought": "Thought", "action": "Action", "observation": "Observation", "note": "Note"}
"""The kinds of block that are panels, which fold."""

_LABEL_WIDTH = 12
_LABEL_ROLES = {"thought": "thought", "action": "accent"}
_STATE_ROLES = {"ok": "good", "failed": "bad", "invalid": "bad", "queued": "dim", "running": "accent"}
_NOTICES = {"info": ("· ", "dim"), "warning": ("! ", "warning"), "error": ("✗ ", "bad")}
_LIVE_ROWS = {"thought": 3, "observation": 5}
_SHORT_ROWS = 14


def usual_rows(block: Block) -> int:
    """How much of its body a block shows until the user decides: none, but for live text, diffs and `!` output."""
    if block.kind not in LABELS:
        return _SHORT_ROWS if block.kind == "user" else WHOLE
    if block.state == "running":
        return _LIVE_ROWS.get(block.kind, 0)
    return _SHORT_ROWS if block.kind == "observation" and (block.changes or not block.call) else 0


def draw_block(block: Block, width: int, rows: int, more: str = "", markdown: Markdown | None = None) -> list[Line]:
    """At most `rows` of its body. `more` says how to see the rest, and `markdown` is an answer's earlier drawing."""
    if block.hidden:
        return []
    inner = inner_width(block, width)
    match block.kind:
        case "user":
            title = f"  {block.title}"
            lines = list(hang(_capped(body(block, inner - 2 - len(title)), rows, more), ("❯ ", "user accent bold")))
            lines = [line._replace(margin=((line.margin[0][0], "user accent bold"),), fill="user") for line in lines]
            gap = " " * (inner - 2 - len(title) - cells(lines[0].text))
            lines[0] = lines[0]._replace(spans=(*lines[0].spans, (gap + title, "aside dim")))
        case "answer":
            lines = list((markdown or Markdown(inner)).draw(block.text, block.state == "running"))
            lines += [Line(margin=(("⊘ interrupted", "warning"),))] if block.state == "interrupted" else []
        case "notice":
            sign, role = _NOTICES[block.level]
            lines = list(hang(wrap([(block.text, role)], inner - 2), (sign, role)))
        case "report":
            lines = [*wrap([(block.title, "bold")], inner), *body(block, inner)]
        case "end":
            sign, role = ("✓ ", "good") if block.state == "ok" else ("■ ", "warning")
            lines = list(hang(wrap([(block.text, "dim")], inner - 2), (sign, role)))
        case _:
            lines = [_headline(block, inner, rows > 0), *_panel_body(block, inner - 2, rows, more)]
    return placed(block, [*map(_faded, lines)] if block.rewound else lines)


def _faded(line: Line) -> Line:
    margin = tuple((text, "dim") for text, _ in line.margin)
    return Line(tuple((text, f"{roles} dim strike") for text, roles in line.spans), margin, "", line.wrapped)


def inner_width(block: Block, width: int) -> int:
    return width - GUTTER - 1 - 2 * block.depth


def placed(block: Block, lines: list[Line]) -> list[Line]:
    """With the gutter before them, and the space above that sets a message or a step apart."""
    if block.depth:
        return [line.indented((" " * GUTTER, ""), ("┆ ", "dim")) for line in lines]
    number = f"{block.step or ''} ".rjust(GUTTER)[-GUTTER - 1 :]
    apart = (
        block.step or block.kind in ("user", "answer", "report", "end") or (block.kind, block.call) == ("action", None)
    )
    return [Line()] * bool(apart) + list(hang(lines, (number[:GUTTER], "dim bold")))


def body(block: Block, width: int) -> Iterator[Line]:
    """All that a block holds."""
    if block.kind == "answer":
        yield from Markdown(width).draw(block.text)
    elif block.kind == "action":
        yield from _action(block, width)
    else:
        yield from _changes(block, width)
        if block.text:
            role = {"thought": "dim italic", "note": "dim"}.get(block.kind, "dim" if block.changes else "")
            yield from wrap([(block.text.strip("\n").replace("\r\n", "\n"), role)], width)
        for name in block.attachments:
            yield from wrap([(f"attached: {name}", "dim")], width)
        if not (block.text or block.changes):
            yield Line()


def _headline(block: Block, width: int, is_open: bool) -> Line:
    label = LABELS[block.kind].ljust(_LABEL_WIDTH)
    name, details = block.headline_parts()
    beneath_diff = block.changes and block.intent and block.intent.command and "\n" in block.text.strip()
    if is_open and block.kind != "action" and block.settled and not (block.title or beneath_diff):
        name = ""  # It is the body's first words.
    trouble = block.kind == "action" and block.state not in ("ok", "queued", "running")
    ending = " · ".join(details)
    room = width - 2 - len(label)
    ending = fit(f" · {ending}" if name and ending else ending, max(room // 2, room - cells(name)))
    name = fit(name, room - cells(ending))
    state = _STATE_ROLES.get(block.state, "warning")
    spans: list[Span] = [(name[:1], state), (name[1:], "")] if block.kind == "action" else [(name, "dim")]
    margin = (("▾ " if is_open else "▸ ", "dim"), (label, _LABEL_ROLES.get(block.kind, "dim")))
    return Line((*spans, (ending, state if trouble else "dim")), margin)


def _panel_body(block: Block, width: int, rows: int, more: str) -> Iterator[Line]:
    if not rows:
        return
    if block.state == "running" and block.kind in _LIVE_ROWS:
        # Only the end is drawn, from a start that seldom moves, so that the rows do not shift as it grows.
        start = max(len(block.text) - rows * width * 2, 0) // 2000 * 2000
        tail = wrap([(block.text[start:], "dim italic" if block.kind == "thought" else "dim")], width)
        lines = [line for line in tail if line.text.strip()][-rows:]
    else:
        lines = _capped(body(block, width), rows, more)
    yield from hang(lines, ("│ ", "rule"), ("│ ", "rule"))


def _capped(lines: Iterator[Line], rows: int, more: str) -> list[Line]:
    shown = list(islice(lines, rows + 2))
    if len(shown) <= rows + 1:
        return shown
    return [*shown[:rows], Line(((f"… there is more. {more}".rstrip(), "aside more dim"),))]


def _changes(block: Block, width: int) -> Iterator[Line]:
    titles = [
        [
            (change.path.replace("\n", "␊"), "bold"),
            ("" if change.status == "modified" else f" {change.status}", "dim"),
            (f" +{change.added}", "good"),
            (f" −{change.removed}", "bad"),
        ]
        for change in block.changes
    ]
    if len(titles) > 1:  # Named first, so that a long diff does not hide the files after it.
        for title in titles:
            yield from wrap(title, width)
    for change, title in zip(block.changes, titles, strict=True):
        if len(titles) > 1:
            yield Line()
        yield from wrap(title, width)
        yield from draw_diff(change.diff, change.path, width)


def _action(block: Block, width: int) -> Iterator[Line]:
    intent = block.intent
    if intent and intent.command:
        yield from hang(wrap(highlight(intent.command, "bash"), width - 2, "code"), ("$ ", "code dim"), ("  ", "code"))
    if intent and intent.diff and not (block.state == "ok" and block.approved_by):  # Else its observation has it.
        yield from draw_diff(intent.diff, next(iter(intent.paths), ""), width)
    if intent and intent.detail:
        yield from wrap([(intent.detail, "dim" if intent.command or intent.diff else "")], width)
    if not (intent and (intent.command or intent.diff or intent.detail)):
        arguments = block.call.parse_or_empty() if block.call else {}
        listed = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items()]
        fallback = block.call.arguments if block.call else intent.title if intent else ""
        yield from wrap([("\n".join(listed) or fallback, "")], width)
    if block.approved_by:
        yield from wrap([(f"approved by {block.approved_by}", "dim")], width)
