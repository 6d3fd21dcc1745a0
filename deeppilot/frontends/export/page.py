"""HTML: one page with no script. Its policy allows nothing but its own style sheet."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files

from deeppilot.core.events import Event
from deeppilot.core.values import FileChange
from deeppilot.frontends.export.markup import Html, prose, tag
from deeppilot.frontends.export.outline import (
    OutlinedAttempt,
    OutlinedCall,
    Overview,
    Part,
    Step,
    label,
    outline,
    overview,
    shown,
)
from deeppilot.frontends.export.timeline import timeline
from deeppilot.frontends.language import catalog_locale, tr, tr_count
from deeppilot.frontends.render.headlines import approval, headline_parts
from deeppilot.frontends.render.text import moment
from deeppilot.frontends.render.transcript import Block

_MOST_OPEN_STEPS = 30
_LONGEST_OPEN_DIFF = 60
_DIFF_LINES = {"+": "span.added", "-": "span.removed", "@": "span.hunk"}


def render(events: Sequence[Event], currency: str) -> str:
    session, style = overview(events), files(__package__).joinpath("page.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    head = Html(
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
    )
    spent = {spending.step: spending.describe(currency) for spending in session.timeline}
    story = tag("main", *_parts(outline(events, currency), spent))
    body = tag("body", _header(session, currency), timeline(session.timeline, currency), story)
    language = catalog_locale().replace("_", "-") or "en"
    page = tag("html", tag("head", head, tag("title", session.title), tag("style", Html(style))), body, lang=language)
    return f"<!doctype html>\n{page}\n"


def _header(session: Overview, currency: str) -> Html:
    facts = (session.id, moment(session.started), *session.models, session.cwd)
    figures = (tag("div", tag("dt", name), tag("dd", value)) for name, value in session.figures(currency).items())
    return tag(
        "header",
        tag("p.label", tr("DeepPilot session")),
        tag("h1", session.title),
        tag("p.quiet", " · ".join(filter(None, facts))),
        tag("dl", *figures),
    )


def _parts(parts: Sequence[Part], spent: Mapping[int, str]) -> Iterator[Html]:
    """`spent` is empty within a step, so a subagent's steps have neither figures nor anchors."""
    for part in parts:
        match part:
            case Step():
                yield _step(part, spent)
            case OutlinedCall():
                yield _action(part)
            case OutlinedAttempt():
                summary = _summary(part.block.title, "", headline_parts(part.block)[1])
                yield tag("details.step", summary, tag("div.body", *_parts(part.parts, {})))
            case Block(kind="user"):
                attached = (tag("p.quiet", tr("Attached: {name}", name=name)) for name in part.attachments)
                yield tag("section.user", tag("h2.label", part.title), tag("div.text", part.text), *attached)
            case Block(kind="answer"):
                yield prose(part.text)
            case Block(kind="notice"):
                yield tag(f"p.notice.{part.level}", part.text)
            case Block(kind="end"):
                yield tag(f"p.end.{part.state}", part.text)
            case Block():
                body = (tag("div.text", part.text), *map(_change, part.changes))
                yield tag(f"details.{part.kind}", _summary(label(part.kind), *headline_parts(part)), *body)


def _step(step: Step, spent: Mapping[int, str]) -> Html:
    actions = [headline_parts(part.block)[0] for part in step.parts if isinstance(part, OutlinedCall)]
    summary = _summary(tr("Step {number}", number=step.number), "   ".join(actions), [spent.get(step.number, "")])
    # Browsers open a fold to reach an anchor that lies within it.
    body = tag("div.body", *_parts(step.parts, {}), id=f"step-{step.number}" if spent else None)
    return tag("details.step", summary, body, open=len(spent) <= _MOST_OPEN_STEPS or not actions)


def _action(action: OutlinedCall) -> Html:
    block, observation = action.block, action.observation
    language, asked = action.input()
    inside = [_diff(asked) if language == "diff" else tag("pre", asked)] if asked else []
    if block.approved_by:
        inside.append(tag("p.quiet", approval(block)))
    if action.subagent:
        steps = sum(isinstance(part, Step) for part in action.subagent)
        title = tr_count("Subagent · {count:,} step", "Subagent · {count:,} steps", steps)
        inside.append(tag("section.subagent", tag("p.label", title), *_parts(action.subagent, {})))
    if observation:
        inside += [tag("p.label", label("observation")), tag("pre", observation.text)]
    fold = tag("details", _summary(label("action"), *headline_parts(block)), *inside, open=bool(action.subagent))
    return tag(f"div.action.{block.state}", fold, *map(_change, observation.changes if observation else ()))


def _summary(name: str, gist: str, details: Sequence[str]) -> Html:
    return tag("summary", tag("span.label", name), tag("span.gist", gist), tag("span.quiet", " · ".join(details)))


def _change(change: FileChange) -> Html:
    summary = _summary(label(change.status), change.path, [f"+{change.added} −{change.removed}"])
    short = change.diff.count("\n") < _LONGEST_OPEN_DIFF
    return tag("details.change", summary, _diff(change.diff) if change.diff else "", open=short)


def _diff(diff: str) -> Html:
    lines = (tag(_DIFF_LINES.get(line[:1], "span"), line) for line in shown(diff).split("\n"))
    return tag("pre.diff", Html("\n".join(lines)))
