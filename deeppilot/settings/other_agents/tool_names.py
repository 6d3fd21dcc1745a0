"""Claude Code's names for our tools."""

from __future__ import annotations

import re

# The first name is the one that a hook is told.
_CLAUDE_NAMES = {
    "bash": ("Bash",),
    "read": ("Read", "NotebookRead"),
    "edit": ("Edit", "MultiEdit"),
    "write": ("Write",),
    "glob": ("Glob", "LS"),
    "grep": ("Grep",),
    "web_fetch": ("WebFetch",),
    "web_search": ("WebSearch",),
    "subagent": ("Task", "Agent"),
    "skill": ("Skill",),
    "todo_write": ("TodoWrite",),
    "ask_user_question": ("AskUserQuestion",),
    "exit_plan_mode": ("ExitPlanMode",),
    "mcp__*__read_mcp_resource": ("ReadMcpResourceTool", "ListMcpResourcesTool"),
    "job_output": ("BashOutput", "TaskOutput"),
    "job_kill": ("KillShell", "KillBash", "TaskStop"),
}
_OUR_NAMES = {name.lower(): ours for ours, names in _CLAUDE_NAMES.items() for name in (ours, *names)}


def claude_names(tool: str) -> tuple[str, ...]:
    """An MCP tool has one name in both."""
    # What is typed into a job's terminal may be a command, which a guard on Bash has to see.
    return _CLAUDE_NAMES.get("bash" if tool == "job_input" else tool, (tool,))


def our_name(tool: str) -> str:
    """Empty where we have no such tool."""
    if tool.startswith("mcp__"):
        return re.sub(r"[^A-Za-z0-9_*-]", "_", tool)
    return _OUR_NAMES.get(tool.lower(), "")
