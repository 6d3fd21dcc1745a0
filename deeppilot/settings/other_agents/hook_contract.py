"""What a hook that was written for Claude Code is given, and what its exit status and its output mean."""

from __future__ import annotations

import json
from dataclasses import dataclass

from deeppilot.core.values import Intent, Json, Mode, Observation
from deeppilot.settings.other_agents.tool_names import claude_names
from deeppilot.settings.schema import ClaudeEvent

_MODES: dict[Mode, str] = {"plan": "plan", "edits": "acceptEdits", "auto": "auto", "yolo": "bypassPermissions"}
_PLAIN_OUTPUT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit")
_BLOCKING_STATUS = 2


@dataclass(frozen=True)
class HookAnswer:
    """What any hook wants done. A reason is None where it is not wanted, since a hook may give an empty one."""

    objection: str | None = None
    """Blocks the call or the message, or sends the model back to work."""
    question: str | None = None
    """The user is to be asked about the call."""
    stop: str | None = None
    """Ends the turn."""
    for_model: str = ""
    for_user: str = ""
    approves: bool = False
    rewrites_call: bool = False
    broke: bool = False
    """It failed in a way that blocks nothing."""


def environment(root: str) -> dict[str, str]:
    return {"CLAUDE_PROJECT_DIR": root}


def about_session(event: ClaudeEvent, log: str, mode: Mode) -> Json:
    return {"hook_event_name": event, "transcript_path": log, "permission_mode": _MODES.get(mode, "default")}


def about_start(resumed: bool) -> Json:
    return {"source": "resume" if resumed else "startup"}


def about_call(tool: str, arguments: Json, intent: Intent, key: str) -> Json:
    """From the intent where it can be, since that is what will run."""
    given = dict(arguments)
    if "timeoutMs" in given:
        given["timeout"] = given.pop("timeoutMs")
    if intent.kind == "command":
        given["command"] = intent.command
    elif tool in ("read", "edit", "write") and intent.paths:
        given["file_path"] = intent.paths[0]
    elif tool in ("glob", "grep") and intent.paths:
        given["path"] = intent.paths[0]
        if "include" in given:
            given["glob"] = given.pop("include")
    elif tool == "web_search":
        given["query"] = intent.title
    elif tool == "skill":
        given["skill"] = given.get("name", "")
    elif tool == "subagent":
        given["subagent_type"] = given.get("subagent_type") or "general-purpose"
    return {"tool_name": claude_names(tool)[0], "tool_input": given, "tool_use_id": key}


def about_result(intent: Intent, observation: Observation) -> Json:
    if observation.status != "ok":
        return {"error": observation.text}
    if intent.kind == "command":
        return {"tool_response": {"stdout": observation.text, "stderr": "", "interrupted": False}}
    file = {"filePath": intent.paths[0]} if intent.paths else {}
    return {"tool_response": {"success": True, "content": observation.text} | file}


def about_end(answer: str, objected_before: bool, subagent: str | None) -> Json:
    fields = {"stop_hook_active": objected_before, "last_assistant_message": answer}
    return fields if subagent is None else fields | {"agent_type": subagent}


def read_answer(event: ClaudeEvent, status: int | None, output: str, errors: str) -> HookAnswer:
    """`status` is None after a timeout."""
    answer = _json_answer(output)
    if status == _BLOCKING_STATUS:
        # The reason may be on standard output, with only some program's complaint on standard error.
        printed = output
        if answer and (answer.objection or errors):  # Raw JSON is shown only when there is nothing else.
            printed = answer.objection or ""
        reason = f"{errors}\n{printed}".strip()
        return HookAnswer(for_user=reason) if event == "SessionStart" else HookAnswer(objection=reason)
    # A guard that has said no is heard, whatever went wrong with it afterwards.
    if answer and (status == 0 or answer.objection is not None):
        return answer
    if status != 0:
        return HookAnswer(broke=True)
    return HookAnswer(for_model=output if event in _PLAIN_OUTPUT_IS_CONTEXT else "")


def _json_answer(output: str) -> HookAnswer | None:
    fields = _last_object(output)
    if fields is None:
        return None
    specific = fields.get("hookSpecificOutput")
    fields |= specific if isinstance(specific, dict) else {}
    decisions = (fields.get("permissionDecision"), fields.get("decision"))
    reason = str(fields.get("permissionDecisionReason") or fields.get("reason") or "")
    return HookAnswer(
        objection=reason if "deny" in decisions or "block" in decisions else None,
        question=reason if "ask" in decisions or "defer" in decisions else None,
        stop=str(fields.get("stopReason") or "") if fields.get("continue") is False else None,
        for_model=str(fields.get("additionalContext") or ""),
        for_user=str(fields.get("systemMessage") or ""),
        approves="allow" in decisions or "approve" in decisions,
        rewrites_call=bool(fields.get("updatedInput")),
    )


def _last_object(output: str) -> Json | None:
    """The whole output, or what follows the lines that a shell's profile or a stray `echo` printed first."""
    for start in (0, output.rfind("\n{") + 1):
        try:
            found = json.loads(output[start:], strict=False)
        except (ValueError, RecursionError):
            continue
        if isinstance(found, dict):
            return found
    return None
