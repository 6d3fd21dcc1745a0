"""Commands that tell about the session, or hand over a copy of it."""

from __future__ import annotations

import asyncio
from collections import Counter
from pathlib import Path

from deeppilot.core.conversation import estimate_tokens, tools_tokens
from deeppilot.core.plurals import count
from deeppilot.frontends.interactive import desktop
from deeppilot.frontends.interactive.controller import Desk, InputError
from deeppilot.frontends.render.text import columns, compact_number, money
from deeppilot.frontends.render.transcript import Block
from deeppilot.settings.places import private_folder

_BAR = 30
_PARTS = {
    "user": "your messages",
    "reply": "thoughts, answers, calls",
    "observation": "observations",
    "note": "notes",
    "summary": "summary",
}


async def context(desk: Desk, _: str) -> None:
    conversation, window = desk.handle.journal.conversation, desk.handle.link.window
    if not (prefix := conversation.prefix):
        raise InputError("Nothing has been sent yet.")
    parts = Counter({"system prompt": estimate_tokens(prefix.system), "tools": tools_tokens(prefix)})
    for message in conversation.messages:
        parts[_PARTS[message.kind]] += message.tokens
    # The server counts only the whole, so the parts are our estimates, scaled to it.
    used, estimated = conversation.tokens, max(parts.total(), 1)
    rows = [(name, _bar(size / estimated), compact_number(size * used // estimated)) for name, size in parts.items()]
    title = f"Context: {used:,} tokens, in a window of unknown size"
    if window:
        title = f"Context: {used:,} of {window:,} tokens; compaction at {desk.handle.compactor.threshold:,}"
        rows += [("the whole window", _bar(used / window), f"{used / window:.0%}")]
    desk.report(Block("report", columns(rows), title))


def _bar(share: float) -> str:
    return ("█" * min(round(share * _BAR), _BAR)).ljust(_BAR, "░")


async def cost(desk: Desk, _: str) -> None:
    tally, currency = desk.transcript.tally, desk.handle.settings.currency
    usage = tally.usage
    rows = [
        ("input tokens", f"{usage.input:,}"),
        ("  cache hits", f"{usage.cached:,} ({usage.cached / max(usage.input, 1):.0%})"),
        ("  cache misses", f"{usage.input - usage.cached:,}"),
        ("output tokens", f"{usage.output:,}"),
        ("  reasoning", f"{usage.reasoning:,}"),
        ("money", ", ".join(money(tally.cost, each) for each in dict.fromkeys((currency, *tally.cost)))),
    ]
    desk.report(Block("report", columns(rows if tally.steps else rows[:-1]), f"Cost of {count(tally.steps, 'step')}"))


async def copy(desk: Desk, _: str) -> None:
    if not (answer := desk.transcript.last_answer()):
        raise InputError("There is no answer to copy yet.")
    desktop.copy(answer, desk.front.send_codes)
    desk.tell("Copied the last answer.")


async def export(desk: Desk, name: str) -> None:
    """Without a name the page goes to our own folder: nothing is written into the workspace unasked."""
    from deeppilot.frontends.export import export, format_for

    handle = desk.handle
    if name:
        path = desk.launch.cwd / Path(name).expanduser()
    else:
        path = private_folder(desk.launch.workspace.state / "exports") / f"{handle.id}.html"
    if name and path.exists():
        raise InputError(f"{path} exists already. Give another name.")
    text = await asyncio.to_thread(
        export, tuple(handle.journal.events), format_for(path.name), handle.settings.currency
    )
    path.write_text(text, "utf-8", "replace")
    desk.tell(f"Exported to {path}")
