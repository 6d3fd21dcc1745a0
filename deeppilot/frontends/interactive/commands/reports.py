"""Commands that tell about the session, or hand over a copy of it."""

from __future__ import annotations

import asyncio
from collections import Counter
from pathlib import Path

from deeppilot.frontends.interactive import desktop
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, tr_count, translatable
from deeppilot.frontends.render.text import columns, compact_number, money
from deeppilot.frontends.render.transcript import Block
from deeppilot.settings.places import private_folder

_BAR = 30
_PARTS = {
    "system": translatable("system prompt"),
    "tools": translatable("tools"),
    "user": translatable("your messages"),
    "reply": translatable("thoughts, answers, calls"),
    "observation": translatable("observations"),
    "note": translatable("notes"),
    "summary": translatable("summary"),
}


async def context(view: SessionView, _: str) -> None:
    session, window = view.session, view.session.model.window
    parts = Counter({tr(_PARTS[kind]): tokens for kind, tokens in session.context_parts().items()})
    if not parts:
        raise InputError(tr("Nothing has been sent yet."))
    # The server counts only the whole, so the parts are our estimates, scaled to it.
    used, estimated = session.context_tokens, max(parts.total(), 1)
    rows = [(name, _bar(size / estimated), compact_number(size * used // estimated)) for name, size in parts.items()]
    title = tr("Context: {used:,} tokens, in a window of unknown size", used=used)
    if window:
        title = tr(
            "Context: {used:,} of {window:,} tokens; compaction at {limit:,}",
            used=used,
            window=window,
            limit=session.model.compacts_at,
        )
        rows += [(tr("the whole window"), _bar(used / window), f"{used / window:.0%}")]
    view.report(Block("report", columns(rows), title))


def _bar(share: float) -> str:
    return ("█" * min(round(share * _BAR), _BAR)).ljust(_BAR, "░")


async def status(view: SessionView, _: str) -> None:
    from deeppilot.frontends.reports.status import status_text

    view.report(Block("report", status_text(view.session), tr("Status")))


async def cost(view: SessionView, _: str) -> None:
    tally, currency = view.transcript.tally, view.session.settings.currency
    usage = tally.usage
    rows = [
        (tr("input tokens"), f"{usage.input:,}"),
        (f"  {tr('cache hits')}", f"{usage.cached:,} ({usage.cached / max(usage.input, 1):.0%})"),
        (f"  {tr('cache misses')}", f"{usage.input - usage.cached:,}"),
        (tr("output tokens"), f"{usage.output:,}"),
        (f"  {tr('reasoning')}", f"{usage.reasoning:,}"),
        (tr("money"), ", ".join(money(tally.cost, each) for each in dict.fromkeys((currency, *tally.cost)))),
    ]
    view.report(
        Block(
            "report",
            columns(rows if tally.steps else rows[:-1]),
            tr_count("Cost of {count:,} step", "Cost of {count:,} steps", tally.steps),
        )
    )


async def copy(view: SessionView, _: str) -> None:
    if not (answer := view.transcript.last_answer()):
        raise InputError(tr("There is no answer to copy yet."))
    desktop.copy(answer, view.frontend.send_codes)
    view.tell(tr("Copied the last answer."))


async def export(view: SessionView, name: str) -> None:
    """Without a name the page goes to our own folder: nothing is written into the workspace unasked."""
    from deeppilot.frontends.export import export, format_for

    session = view.session
    if name:
        path = view.session.cwd / Path(name).expanduser()
    else:
        path = private_folder(view.session.workspace.state / "exports") / f"{session.id}.html"
    if name and path.exists():
        raise InputError(tr("{path} exists already. Give another name.", path=path))
    text = await asyncio.to_thread(export, tuple(session.events), format_for(path.name), session.settings.currency)
    path.write_text(text, "utf-8", "replace")
    view.tell(tr("Exported to {path}", path=path))
