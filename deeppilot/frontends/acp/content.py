"""How an action looks in an editor. Editors draw text as Markdown, so what must read as it is goes in a fence."""

from __future__ import annotations

import re
from pathlib import Path

from acp import schema

from deeppilot.core.values import FileChange, Intent
from deeppilot.frontends.language import tr, translatable, worded
from deeppilot.frontends.render.text import backticks, one_line, visible

Content = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
_KINDS: dict[str, schema.ToolKind] = {
    **dict.fromkeys(("read", "skill", "job_output"), "read"),
    **dict.fromkeys(("edit", "write"), "edit"),
    **dict.fromkeys(("glob", "grep"), "search"),
    **dict.fromkeys(("bash", "hook", "job_input", "job_kill"), "execute"),
    **dict.fromkeys(("web_search", "web_fetch"), "fetch"),
    **dict.fromkeys(("subagent", "todo_write"), "think"),
    "exit_plan_mode": "switch_mode",
}
_STATUSES = {
    "added": translatable("{path} is added."),
    "modified": translatable("{path} is modified."),
    "deleted": translatable("{path} is deleted."),
}
_HUNK = re.compile(r"(?m)^@@ -(\S+) \+(\d+).*\n")


def kind(tool: str) -> schema.ToolKind:
    return _KINDS.get(tool, "other")


def title(key: str, intent: Intent) -> str:
    """The protocol has no nesting, so a sign marks a subagent's call."""
    return one_line(f"{'↳' if '/' in key else ''} {intent.tool} {worded(intent.title)}")


def locations(intent: Intent) -> list[schema.ToolCallLocation]:
    hunk = _HUNK.match(intent.diff)
    return [schema.ToolCallLocation(path=visible(path), line=int(hunk[2]) if hunk else None) for path in intent.paths]


def proposed(intent: Intent, root: Path) -> list[Content]:
    """All that an approval is given to."""
    if intent.diff and intent.paths:
        return changed(FileChange(intent.paths[0], "modified", intent.diff), root)
    place = tr("in {folder}", folder=intent.workdir) if intent.workdir not in ("", str(root)) else ""
    return [literal(text) for text in (intent.command, place, worded(intent.detail)) if text]


def changed(change: FileChange, root: Path) -> list[Content]:
    """The protocol wants the text before and after. The log has a unified diff, so each hunk makes one pair."""
    hunks, remarks = _HUNK.split(change.diff)[1:], re.findall(r"(?m)^\[.*", change.diff)
    pairs: list[Content] = [
        schema.FileEditToolCallContent(
            path=visible(str(root / change.path)),
            old_text=None if old_range == "0,0" else _side(lines, "-"),
            new_text=_side(lines, "+"),
        )
        for old_range, lines in zip(hunks[::3], hunks[2::3], strict=True)
    ]
    if remarks or not pairs:
        pairs.append(literal(" ".join((tr(_STATUSES[change.status], path=change.path), *remarks))))
    return pairs


def _side(hunk: str, sign: str) -> str:
    lines = re.findall(rf"(?m)^[ {sign}](.*)(\n\\)?", hunk)
    return visible("".join(line + ("" if unended else "\n") for line, unended in lines))


def fenced(text: str) -> str:
    fence = backticks(text, 3)
    return f"{fence}\n{text.rstrip()}\n{fence}"


def literal(text: str) -> Content:
    return prose(fenced(text))


def prose(text: str) -> Content:
    return schema.ContentToolCallContent(content=block(text))


def block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=visible(text))
