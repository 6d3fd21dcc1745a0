"""Claude Code's permission rules, as ours."""

from __future__ import annotations

import re

from deeppilot.core.phrases import Phrase
from deeppilot.settings.inventory import ItemKind
from deeppilot.settings.other_agents.tool_names import our_name
from deeppilot.settings.other_agents.translation import Translation

_RULE = re.compile(r"([\w*.:-]+)\s*(?:\((.*)\))?", re.DOTALL)
_FILE_TOOLS = ("read", "glob", "grep", "edit", "write")
_DENIED_BY_NAME: dict[str, ItemKind] = {"subagent": "subagent", "skill": "skill"}


class UntranslatableError(Exception):
    def __init__(self, why: Phrase, *, guards_nothing: bool = False) -> None:
        super().__init__(why)
        self.guards_nothing = guards_nothing
        """It is about a tool that we lack, so nothing is let through without it."""


def joined_rules(written: object) -> list[object]:
    """People join rules in one entry, as in `Edit(*.py)|Write(*.py)`, which would read as one odd pattern."""
    if not isinstance(written, str):
        return [written]
    pieces, depth, start = [], 0, 0
    for sign in re.finditer(r"\\.|[()]|\|\|?|,", written):
        depth += {"(": 1, ")": -1}.get(sign[0], 0)
        if depth == 0 and sign[0][0] in "|,":
            pieces.append(written[start : sign.start()].strip())
            start = sign.end()
    pieces.append(written[start:].strip())
    return [*pieces] if all(map(_RULE.fullmatch, pieces)) else [written]


def add_rule(result: Translation, effect: str, written: object) -> None:
    rules = joined_rules(written)
    if effect == "allow" and len(rules) > 1:  # Claude Code grants nothing for such an entry, so neither do we.
        result.pass_over("rule", f"{effect} {written}", Phrase("setup.rule_malformed"))
        return
    for rule in rules:
        _add_one(result, effect, rule)


def _add_one(result: Translation, effect: str, written: object) -> None:
    name = f"{effect} {written}"
    try:
        tool, pattern = _split(written)
        kind = _DENIED_BY_NAME.get(our_name(tool))
        named = re.fullmatch(r"([\w.-]+)(?:[: ]\*)?", pattern)
        if effect == "deny" and kind and named:
            result.switched_off.add((kind, named[1]))
        else:
            result.add(effect, translate_rule(written, forbids=effect != "allow"), "rule", name)
    except UntranslatableError as error:
        result.pass_over("rule", name, str(error), warns=effect != "allow" and not error.guards_nothing)


def translate_rule(written: object, *, forbids: bool = False) -> str:
    """A rule that `parse_rule` takes, or UntranslatableError."""
    theirs, pattern = _split(written)
    if theirs == "NotebookEdit":
        theirs, pattern = "Edit", pattern or "*.ipynb"
    tool = "*" if theirs == "*" else our_name(theirs)
    if not tool and "*" in theirs:
        raise UntranslatableError(Phrase("setup.rule_unsupported"))
    if not tool:
        raise UntranslatableError(Phrase("setup.rule_unknown_tool", tool=theirs), guards_nothing=True)
    if not pattern:
        return tool
    if tool == "bash":
        command = re.sub(r"\\([()])", r"\1", pattern)
        return f"bash({re.sub(r':[*]$', ' *', command)})"
    if tool == "web_fetch":
        return f"web_fetch({pattern.removeprefix('domain:').strip() or '*'})"
    if tool in _FILE_TOOLS and not pattern.startswith("!"):
        # Whoever forbids writing a file does not mean that it may be edited.
        return f"{'edit' if tool == 'write' and forbids else tool}({_path_pattern(pattern)})"
    raise UntranslatableError(Phrase("setup.rule_unsupported"))


def _split(written: object) -> tuple[str, str]:
    """The tool, and the pattern, which is empty in a rule for every call."""
    found = _RULE.fullmatch(written.strip()) if isinstance(written, str) and "\0" not in written else None
    if not found:
        raise UntranslatableError(Phrase("setup.rule_malformed"))
    pattern = (found[2] or "").strip()
    return found[1], "" if pattern in ("*", ":*") else pattern


def _path_pattern(pattern: str) -> str:
    """One slash starts at the project's root, and two at the file system's."""
    if pattern.startswith("//"):
        return pattern[1:]
    return f".{pattern}" if pattern.startswith("/") else pattern
