"""A transcript's block as lines: a message, an answer, or a panel that opens and closes."""

from __future__ import annotations

from collections.abc import Iterator

from deeppilot.frontends.language import tr, translatable, worded
from deeppilot.frontends.render import calls, headlines
from deeppilot.frontends.render.lines import Line, capped, cells, fit, hang, wrap
from deeppilot.frontends.render.markdown import Markdown
from deeppilot.frontends.render.transcript import AttemptRow, Block

WHOLE = 1 << 30
FOLDED = 0
"""In place of a number of rows: a panel shows its headline, and at most a few rows that say most."""
GUTTER = 4
"""The cells at the left that hold the step's number."""
LABELS = {
    "thought": translatable("Thought"),
    "action": translatable("Action"),
    "observation": translatable("Observation"),
    "note": translatable("Note"),
    "attempt": translatable("Attempt"),
}
"""The kinds of block that are panels, which fold."""

_NOTICES = {"info": ("· ", "dim"), "warning": ("! ", "warning"), "error": ("✗ ", "bad")}
_SHADES = {"user": "user", "action": "card", "observation": "card"}
_THINKING_ROWS = 3
_MESSAGE_ROWS = 14
_EDGE = ("│ ", "rule")


def usual_rows(block: Block) -> int:
    """How much of its body a block shows until the user decides."""
    if block.kind in LABELS:
        return FOLDED
    return _MESSAGE_ROWS if block.kind == "user" else WHOLE


def draw_block(block: Block, width: int, rows: int, more: str = "", markdown: Markdown | None = None) -> list[Line]:
    """At most `rows` of its body. `more` says how to see the rest, and `markdown` is an answer's earlier drawing."""
    if block.hidden:
        return []
    inner = inner_width(block, width)
    match block.kind:
        case "user":
            lines = _message(block, inner, rows or _MESSAGE_ROWS, more)
        case "answer":
            lines = list((markdown or Markdown(inner)).draw(block.text, block.state == "running"))
            if block.state == "interrupted":
                lines.append(Line(margin=((f"⊘ {tr('interrupted')}", "warning"),)))
        case "notice":
            sign, role = _NOTICES[block.level]
            lines = list(hang(wrap([(worded(block.text), role)], inner - 2), (sign, role)))
        case "report":
            lines = [*wrap([(block.title, "bold")], inner), *body(block, inner)]
        case "end":
            sign, role = ("✓ ", "good") if block.state == "ok" else ("■ ", "warning")
            lines = list(hang(wrap([(block.text, "dim")], inner - 2), (sign, role)))
        case "action":
            lines = calls.draw_action(block, inner, rows, more)
        case "observation":
            lines = calls.draw_observation(block, inner, rows, more)
        case "thought":
            lines = _thought(block, inner, rows, more)
        case "note":
            lines = _note(block, inner, rows, more)
        case "attempt":
            lines = _attempt(block, inner, rows, more)
    return placed(block, [*map(_faded, lines)] if block.rewound else lines)


def inner_width(block: Block, width: int) -> int:
    return width - GUTTER - 1 - 2 * block.depth


def placed(block: Block, lines: list[Line]) -> list[Line]:
    """With the gutter before them, and the space above that sets a message, a step or a card apart."""
    if not lines:
        return []
    if block.depth:
        return [line.indented((" " * GUTTER, ""), ("┆ ", "faint")) for line in lines]
    # A card's shade starts one cell before its text.
    shade = _SHADES.get(block.kind, "") if lines[0].fill else ""
    number = (f"#{block.step}" if block.step else "").rjust(GUTTER - 1)[-GUTTER + 1 :]
    lines = list(hang((line.indented((" ", shade)) for line in lines), (number, "faint")))
    return [Line(), *lines] if _stands_apart(block) else lines


def body(block: Block, width: int) -> Iterator[Line]:
    """All that a block holds."""
    if block.kind == "answer":
        yield from Markdown(width).draw(block.text)
    elif block.kind == "action":
        yield from calls.action_body(block, width)
    elif block.attempt:
        yield from _steps(block.attempt, width, WHOLE)
    elif block.kind == "thought":
        yield from wrap([(block.text.strip("\n").replace("\r\n", "\n"), "dim italic")], width)
    else:
        yield from calls.observation_body(block, width)
        for name in block.attachments:
            yield from wrap([(tr("attached: {name}", name=name), "dim")], width)


def _stands_apart(block: Block) -> bool:
    if block.step or block.kind in ("user", "answer", "report", "end"):
        return True
    if block.kind == "observation":
        return False
    above = block.follows
    if above and (above.kind in ("user", "answer", "report") or calls.is_card(above, FOLDED)):
        return True
    return block.kind == "action" and calls.is_card(block, FOLDED)


def _message(block: Block, width: int, rows: int, more: str) -> list[Line]:
    title = f"  {block.title}"
    room = width - 2 - cells(title)
    first, *rest = hang(capped(body(block, room), rows, more), ("❯ ", "accent bold"))
    first = first._replace(spans=(*first.spans, (" " * (room - cells(first.text)) + title, "aside faint")))
    return [line.shaded("user") for line in (first, *rest)]


def _thought(block: Block, width: int, rows: int, more: str) -> list[Line]:
    if block.state == "running":
        title = _title(tr("Thinking…"), "thought", "", "", width, is_open=rows > 0)
        rows = rows or _THINKING_ROWS
        # Only the end is drawn, from a start that seldom moves, so that the rows do not shift as it grows.
        start = max(len(block.text) - rows * width * 2, 0) // 2000 * 2000
        tail = [line for line in wrap([(block.text[start:], "dim italic")], width - 2) if line.text.strip()]
        return [title, *hang(tail[-rows:], _EDGE, _EDGE)]
    gist, details = headlines.headline_parts(block)
    title = _title(tr("Thought"), "thought", "" if rows > 0 else gist, " · ".join(details), width, is_open=rows > 0)
    return [title, *hang(capped(body(block, width - 2), rows, more) if rows > 0 else (), _EDGE, _EDGE)]


def _note(block: Block, width: int, rows: int, more: str) -> list[Line]:
    if rows == FOLDED and block.is_for_model:
        return []
    inner = width - 2
    beneath = capped(body(block, inner), rows, more) if rows else calls.changed_files(block, inner, more)
    gist = headlines.headline_parts(block)[0] if block.title else tr("to the model")
    return [_title(tr("Note"), "dim", gist, "", width, is_open=rows > 0), *hang(beneath, _EDGE, _EDGE)]


def _attempt(block: Block, width: int, rows: int, more: str) -> list[Line]:
    row = block.attempt
    assert row
    role = {"ok": "good", "failed": "bad", "running": "accent"}.get(block.state, "warning")
    lead = (("▾ " if rows else "▸ ", "faint"), (f"{headlines.sign(block)} ", role), (f"{block.title}  ", "bold"))
    state = fit(" · ".join(headlines.attempt_state(block)), width - 6 - cells(block.title))
    lines = [Line(((state, "good" if row.is_chosen else "dim"),), lead, toggles=True)]
    if row.ended and row.ended.weakened:
        lines += hang(wrap([(worded(row.ended.weakened), "warning")], width - 4), ("  ! ", "warning"))
    if rows:
        steps = list(_steps(row, width - 2, WHOLE if rows == WHOLE else FOLDED))
        lines += hang(steps[-rows:] if block.state == "running" else capped(steps, rows, more), _EDGE, _EDGE)
    return lines


def _steps(row: AttemptRow, width: int, panel_rows: int) -> Iterator[Line]:
    """Only the blocks that have changed are drawn again."""
    for block in row.steps.blocks:
        key = (block.version, width, panel_rows)
        if block not in row.drawn or row.drawn[block][0] != key:
            lines = draw_block(block, width, panel_rows if block.kind in LABELS else WHOLE)
            row.drawn[block] = key, [line._replace(toggles=False) for line in lines if line.text.strip() or line.margin]
        yield from row.drawn[block][1]


def _title(label: str, role: str, gist: str, details: str, width: int, is_open: bool) -> Line:
    room = width - 4 - cells(label)
    ending = fit(f" · {details}" if gist and details else details, room // 2)
    spans = ((fit(gist, room - cells(ending)), "dim italic" if role == "thought" else "dim"), (ending, "faint"))
    return Line(spans, (("▾ " if is_open else "▸ ", "faint"), (f"{label}  ", role)), toggles=True)


def _faded(line: Line) -> Line:
    margin = tuple((text, "dim") for text, _ in line.margin)
    spans = tuple((text, roles if "aside" in roles else f"{roles} dim strike") for text, roles in line.spans)
    return line._replace(spans=spans, margin=margin, fill="")
