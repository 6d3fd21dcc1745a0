"""Markdown. All outside text is in a fence or a code span that it cannot close, so none of it becomes markup."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from deeppilot.core.events import Event
from deeppilot.frontends.export.outline import (
    OutlinedAttempt,
    OutlinedCall,
    Part,
    Step,
    label,
    outline,
    overview,
    shown,
)
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.headlines import approval, headline
from deeppilot.frontends.render.text import backticks, moment, one_line
from deeppilot.frontends.render.transcript import Block


def render(events: Sequence[Event], currency: str) -> str:
    session = overview(events)
    figures = session.figures(currency)
    table = (figures, ["---"] * len(figures), figures.values())
    spent = {spending.step: spending.describe(currency) for spending in session.timeline}
    paragraphs = [
        f"# {_span(session.title)}",
        " · ".join(
            [tr("DeepPilot session {id}", id=_span(session.id)), moment(session.started), *map(_span, session.models)]
        ),
        "\n".join(f"| {' | '.join(row)} |" for row in table),
        *_parts(outline(events, currency), spent),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _parts(parts: Sequence[Part], spent: Mapping[int, str]) -> Iterator[str]:
    for part in parts:
        match part:
            case Step():
                yield "### " + tr("Step {number}", number=part.number)
                yield spent.get(part.number, "")
                yield from _parts(part.parts, {})
            case OutlinedCall():
                yield from _action(part)
            case OutlinedAttempt():
                yield f"**{_span(headline(part.block))}**"
                yield _quoted(_nested(part.parts))
            case Block(kind="user"):
                yield f"## {part.title.capitalize()}"
                yield from _block(tr("Request"), part)
            case Block(kind="end"):
                yield f"*{part.text}*"
            case Block():
                yield from _block(label(part.level if part.kind == "notice" else part.kind), part)


def _action(action: OutlinedCall) -> Iterator[str]:
    block = action.block
    approved = f", {_span(approval(block))}" if block.approved_by else ""
    yield f"**{label('action')}** {_span(headline(block))}{approved}"
    yield _fence(*action.input())
    if nested := _nested(action.subagent):
        yield f"**{tr('Subagent')}**"
        yield _quoted(nested)
    if action.observation:
        yield from _block(label("observation"), action.observation)


def _nested(parts: Sequence[Part]) -> str:
    return "\n\n".join(filter(None, _parts(parts, {})))


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.split("\n"))


def _block(name: str, block: Block) -> Iterator[str]:
    yield f"**{name}** {_span(block.title) if block.kind == 'note' else ''}".rstrip()
    yield _fence("markdown" if block.kind == "answer" else "text", block.text)
    yield from (tr("Attached: {name}", name=_span(path)) for path in block.attachments)
    for change in block.changes:
        yield f"{label(change.status)} {_span(change.path)} +{change.added} −{change.removed}"
        yield _fence("diff", change.diff)


def _fence(language: str, text: str) -> str:
    text = shown(text)
    fence = backticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}" if text.strip() else ""


def _span(text: str) -> str:
    line = one_line(text, 400)
    padding = " " if "`" in line else ""
    return f"{backticks(line)}{padding}{line}{padding}{backticks(line)}" if line else ""
