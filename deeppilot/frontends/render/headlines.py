"""The words that sum up a block in one row."""

from __future__ import annotations

import re

from deeppilot.frontends.language import tr, tr_count, translatable, worded
from deeppilot.frontends.render.attempts import outcome
from deeppilot.frontends.render.text import duration, files_changed, one_line
from deeppilot.frontends.render.transcript import Block

# A sign and a word for each state, so that none relies on colour.
_SIGNS = {"queued": "·", "waiting": "?", "running": "…", "ok": "✓", "failed": "✗", "invalid": "✗"}
_STATES = {
    "waiting": translatable("waiting for you"),
    "running": translatable("running"),
    "invalid": translatable("invalid call"),
    "denied": translatable("denied"),
    "rejected": translatable("rejected"),
    "interrupted": translatable("interrupted"),
    "never_ran": translatable("never ran"),
    "may_have_run": translatable("may have run"),
}
_TOOLS = {
    "read": translatable("Read"),
    "write": translatable("Write"),
    "edit": translatable("Edit"),
    "patch": translatable("Patch"),
    "grep": translatable("Search"),
    "glob": translatable("Find files"),
    "bash": translatable("Run"),
    "job_output": translatable("Check on"),
    "job_input": translatable("Type"),
    "job_kill": translatable("Stop"),
    "todo_write": translatable("To-dos"),
    "ask_user_question": translatable("Ask"),
    "exit_plan_mode": translatable("Plan"),
    "subagent": translatable("Subagent"),
    "skill": translatable("Skill"),
    "web_search": translatable("Search the web"),
    "web_fetch": translatable("Fetch"),
    "hook": translatable("Hook"),
    "apply": translatable("Apply"),
}
_NOTICEABLE_SECONDS = 0.5


def sign(block: Block) -> str:
    return _SIGNS.get(block.state, "⊘")


def state_word(block: Block) -> str:
    return tr(_STATES[block.state]) if block.state in _STATES else ""


def tool_word(name: str) -> str:
    """In place of the name that the model uses."""
    if name in _TOOLS:
        return tr(_TOOLS[name])
    return one_line(name.removeprefix("mcp__").replace("__", ": ").replace("_", " "), 60)


def subject(action: Block) -> str:
    """What the action is done to: a file, a command, a pattern."""
    if action.intent:
        text = worded(action.intent.title)
    elif action.streamed:
        text = action.streamed.subject
    else:
        arguments = action.call.parse_or_empty() if action.call else {}
        text = next((value for value in arguments.values() if isinstance(value, str)), "")
    return one_line(text[:999].strip().replace("\n", " ⏎ "))


def time_taken(block: Block) -> str:
    return duration(block.seconds) if block.seconds >= _NOTICEABLE_SECONDS else ""


def approval(action: Block) -> str:
    """Who let it run, or "" if it never started."""
    if not action.approved_by:
        return ""
    parts = [tr("approved by {who}", who=worded(action.approved_by))]
    if action.sandboxed:
        parts.append(tr("in the sandbox"))
    if action.checkpoint_error:
        parts.append(tr("no checkpoint: {error}", error=worded(action.checkpoint_error)))
    return " · ".join(parts)


def headline(block: Block) -> str:
    name, details = headline_parts(block)
    return " · ".join(filter(None, (name, *details)))


def headline_parts(block: Block) -> tuple[str, list[str]]:
    """For a record, such as an export, which gives tools their exact names: what may be cut, and what must stay."""
    if block.kind == "action":
        name = f"{sign(block)} {one_line(f'{block.tool} {subject(block)}')}"
        details = [state_word(block) or _result(block), time_taken(block)]
    elif block.kind == "thought":
        name, details = one_line(block.text), [state_word(block), time_taken(block)]
    elif block.attempt:
        name, details = f"{sign(block)} {block.title}", attempt_state(block)
        details.append(worded(block.attempt.ended.weakened) if block.attempt.ended else "")
    elif block.kind == "observation":
        name, details = _observation_parts(block)
    else:
        name, details = one_line(block.title or block.text), []
    return name, [*filter(None, details)]


def attempt_state(block: Block) -> list[str]:
    """How it ended or, while it runs, the step that it is at."""
    row = block.attempt
    assert row
    if row.ended:
        return [*([tr("applied")] if row.is_chosen else []), *outcome(row.ended)]
    if block.settled:
        return [state_word(block)]
    shown = (each for each in reversed(row.steps.blocks) if each.kind in ("action", "thought", "answer"))
    latest = next((each for each in shown if not each.hidden), None)
    is_acting = latest is not None and latest.kind == "action"
    doing = f"{tool_word(latest.tool)} {subject(latest)}" if latest and is_acting else tr("Thinking…")
    steps = row.steps.tally.steps + (not is_acting or bool(latest and latest.streamed))
    return [tr("step {number}", number=steps), doing]


def _result(action: Block) -> str:
    if action.state == "ok" and not (action.intent and action.intent.kind != "edit"):
        return ""  # An edit's title has its counts.
    return one_line(action.summary, 40) or (tr("failed") if action.state == "failed" else "")


def _observation_parts(block: Block) -> tuple[str, list[str]]:
    lines = block.text.strip().splitlines() or [""]
    if block.intent and block.intent.kind == "command":
        # A command's last words say most, but the status line after them is on the action already.
        line = ([line for line in lines[-4:] if line.strip() and not line.startswith("[")] or lines)[-1]
    else:
        line = re.sub(r"^\d+\t", "", lines[0])
    size = tr_count("{count} line", "{count:,} lines", len(lines)) if len(lines) > 1 else ""
    return one_line(line), [size, files_changed(len(block.changes)) if block.changes else ""]
