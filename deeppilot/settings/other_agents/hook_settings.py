"""The `hooks` of Claude Code's settings, as our hooks."""

from __future__ import annotations

import re
import shlex
from typing import cast

from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Json
from deeppilot.settings.other_agents.rules import UntranslatableError, joined_rules, translate_rule
from deeppilot.settings.other_agents.translation import Translation
from deeppilot.settings.schema import ClaudeEvent, ClaudeHook, Hook, HookEvent

_EVENTS: dict[str, HookEvent] = {
    "SessionStart": "session_start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "PostToolUseFailure": "after_tool",
    "Stop": "turn_end",
    "SubagentStop": "turn_end",
}
# A hook on one of these can block something, so its absence is worth a warning.
_GUARD_EVENTS = ("pretooluse", "permissionrequest", "userpromptsubmit", "stop", "subagentstop")
# Many published hooks expect these, though Claude Code does not set them either.
_SUPPOSED_VARIABLE = re.compile(r"\$\{?(CLAUDE_(?:TOOL|FILE)_\w+|TOOL_(?:INPUT|NAME|OUTPUT)\w*)")
_DEFAULT_TIMEOUT = 600.0
_LONGEST_TIMEOUT = 86_400.0


def add_hooks(result: Translation, by_event: object) -> None:
    if not isinstance(by_event, dict):
        result.pass_over("setting", "hooks", Phrase("setup.wrong_shape"), warns=True)
        return
    for event, groups in by_event.items():
        for group in groups if isinstance(groups, list) else [groups]:
            handlers = group.get("hooks") if isinstance(group, dict) else None
            if not isinstance(handlers, list) or not all(isinstance(handler, dict) for handler in handlers):
                result.pass_over("hook", event, Phrase("setup.wrong_shape"), warns=True)
                continue
            for handler in handlers:
                _add_hook(result, event, group.get("matcher") or "", handler)


def matches(matcher: str, *names: str) -> bool:
    """A list of plain names must hold one of `names`; anything else is a regular expression that is searched for."""
    if matcher in ("", "*"):
        return True
    if re.fullmatch(r"[\w|, -]+", matcher):
        return any(word.strip() in names for word in re.split(r"[|,]", matcher))
    return any(re.search(matcher, name) for name in names)


def _add_hook(result: Translation, event: str, matcher: object, handler: Json) -> None:
    name = f"{event} {handler.get('command') or handler.get('type', '')}"
    is_guard = event.lower() in _GUARD_EVENTS
    try:
        hook = _hook(event, matcher, handler)
    except UntranslatableError as error:
        result.pass_over("hook", name, str(error), warns=is_guard and not error.guards_nothing)
        return
    unset = [one for one in dict.fromkeys(_SUPPOSED_VARIABLE.findall(hook.command)) if f"{one}=" not in hook.command]
    remark = Phrase("setup.hook_variables", names=unset) if unset else ""
    result.add("hooks", hook, "hook", name, remark, warns=is_guard and bool(unset))


def _hook(event: str, matcher: object, handler: Json) -> Hook:
    if event not in _EVENTS:
        raise UntranslatableError(Phrase("setup.hook_event"))
    if handler.get("type", "command") != "command":
        raise UntranslatableError(Phrase("setup.hook_type", type=handler["type"]))
    if handler.get("async") is True:
        raise UntranslatableError(Phrase("setup.hook_background"), guards_nothing=True)
    command = _command(handler)
    if not isinstance(matcher, str) or not _is_readable(matcher):
        raise UntranslatableError(Phrase("setup.hook_matcher"))
    if event == "SessionStart" and not matches(matcher, "startup", "resume"):
        raise UntranslatableError(Phrase("setup.hook_start_source"))
    try:
        conditions = tuple(map(translate_rule, joined_rules(handler["if"]))) if handler.get("if") else ()
    except UntranslatableError:
        raise UntranslatableError(Phrase("setup.hook_condition")) from None
    timeout = handler.get("timeout")
    seconds = min(timeout, _LONGEST_TIMEOUT) if isinstance(timeout, int | float) and timeout > 0 else _DEFAULT_TIMEOUT
    claude = ClaudeHook(cast(ClaudeEvent, event), matcher, conditions)
    return Hook(_EVENTS[event], command, timeout=seconds, claude=claude)


def _command(handler: Json) -> str:
    command, arguments = handler.get("command"), handler.get("args")
    words = [command, *arguments] if isinstance(arguments, list) else [command]
    if not command or not all(isinstance(word, str) and "\0" not in word for word in words):
        raise UntranslatableError(Phrase("setup.wrong_shape"))
    if arguments is None:
        return str(command)
    # With `args` no shell reads the words, and only the project's folder is filled in.
    return shlex.join(map(str, words)).replace("${CLAUDE_PROJECT_DIR}", """'"$CLAUDE_PROJECT_DIR"'""")


def _is_readable(matcher: str) -> bool:
    try:
        matches(matcher, "")
    except (re.error, RecursionError, OverflowError):
        return False
    return True
