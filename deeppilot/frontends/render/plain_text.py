"""A block as plain text, with no colours and no wrapping. That is many times quicker than drawing it."""

from __future__ import annotations

from deeppilot.frontends.language import tr, worded
from deeppilot.frontends.render import headlines
from deeppilot.frontends.render.text import visible
from deeppilot.frontends.render.transcript import Block

_EDGE = "\n      │ "
_ROW_LENGTH = 200


def plain_text(block: Block, rows: int, more: str) -> str:
    """Whole lines, with at most `rows` of a panel's body. `more` says how to see the rest."""
    if block.hidden:
        return ""
    title, parts = _title_and_body(block)
    body = "\n".join(filter(None, parts)).replace("\r\n", "\n").strip("\n")
    if block.kind != "answer" and (body.count("\n") > rows or len(body) > rows * _ROW_LENGTH):
        body = "\n".join([*body[: rows * _ROW_LENGTH].split("\n")[:rows], f"{tr('… there is more.')} {more}"])
    # Each line starts with a margin, so no text can pass for a step of its own.
    text = title.replace("\n", _EDGE) + (_EDGE + body.replace("\n", _EDGE) if body else "")
    if block.depth:
        return visible("      ┆ " + text.replace("\n      ", "\n      ┆ ") + "\n")
    gap = "\n" if block.step or block.kind in ("user", "end") else ""
    return visible(f"{gap}{block.step or '':>5} {text}\n")


def _title_and_body(block: Block) -> tuple[str, list[str]]:
    match block.kind:
        case "action":
            return headlines.headline(block), [*_what_it_does(block), headlines.approval(block)]
        case "observation":
            return tr("Observation"), [*_changes(block), worded(block.text)]
        case "thought":
            return tr("Thought"), [block.text]
        case "answer":
            return tr("Answer"), [block.text, tr("interrupted") if block.state == "interrupted" else ""]
        case "user":
            return f"❯ {block.title}", [block.text, *(tr("attached: {name}", name=name) for name in block.attachments)]
        case "note":
            return block.title or tr("Note"), [*_changes(block), worded(block.text)]
        case "report":
            return block.title, [block.text]
    return worded(block.text), []


def _what_it_does(action: Block) -> list[str]:
    intent = action.intent
    if not (intent and (intent.command or intent.diff or intent.detail)):
        return [action.call.arguments if action.call else ""]
    command = worded(intent.title) if intent.typing else intent.command and f"$ {intent.command}"
    has_run = action.state == "ok" and action.approved_by  # Then its observation has the diff.
    return [command, "" if has_run else worded(intent.diff), worded(intent.detail)]


def _changes(block: Block) -> list[str]:
    if not block.changes:
        return []
    # Named first, so that a long diff does not hide the files after it.
    parts = [f"{change.path} +{change.added} −{change.removed}" for change in block.changes]
    if block.intent and block.intent.kind != "edit":
        parts.append(tr("Changed while this ran, by it or by you"))
    for change in block.changes:
        parts += [change.path if len(block.changes) > 1 else "", worded(change.diff).rstrip("\n")]
    return parts
