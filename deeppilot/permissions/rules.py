"""A rule, such as `bash(git diff *)` or `edit(src/**)`: how it is written, and what it matches."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Literal

from deeppilot.core.phrases import Phrase
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.globs import MOST_CHOICES, expand_braces, translate

Effect = Literal["allow", "ask", "deny"]
Source = Literal["settings", "session", "project"]

_FAMILIES = {"glob": "read", "grep": "read", "write": "edit"}
_WITH_PATH = ("read", "glob", "grep", "edit", "write")
_WITH_PATTERN = ("bash", "job_input", *_WITH_PATH, "web_fetch", "web_search", "net")
_QUOTED = re.compile(r"\\.|'[^']*'|" r'"(?:\\.|[^"\\])*"', re.DOTALL)


@dataclass(frozen=True)
class Rule:
    text: str
    tool: str
    pattern: str = ""
    """Empty in a rule for every call of the tool."""
    effect: Effect = "allow"
    source: Source = "settings"

    def names(self, tool: str) -> bool:
        """`read` stands for glob and grep too, `edit` for write, and `mcp__server` for all of that server's tools."""
        if self.tool.startswith("mcp__") and self.tool.count("__") == 1 and tool.startswith(f"{self.tool}__"):
            return True
        return self.tool == _FAMILIES.get(tool) or fnmatchcase(tool, self.tool)

    def matches_path(self, path: Path | str, root: Path) -> bool:
        """As in .gitignore: a pattern with no slash matches at any depth, and a folder stands for all that it holds."""
        if not self.pattern:
            return True
        return bool(_path_pattern(self.pattern, root, self.effect == "allow").fullmatch(f"{path}/"))

    def matches_host(self, host: str) -> bool:
        """`host` may end in a port, which counts only where the rule names one."""
        pattern = self.pattern.lower().split("://")[-1].removeprefix("domain:").rstrip("/.")
        return not pattern or any(_wildcard(pattern.split("*"), one) for one in (host, re.sub(r":\d+$", "", host)))

    def matches_words(self, words: Sequence[str]) -> bool:
        """Quoting and spacing make no difference. A last ` *` also matches nothing."""
        if not self.pattern:
            return True
        pieces = _command_pieces(self.pattern)
        text = "\0".join(words)
        open_ended = len(pieces) > 1 and not pieces[-1] and pieces[-2].endswith("\0")
        return _wildcard(pieces, text) or (open_ended and _wildcard(pieces, text + "\0"))

    def is_exactly(self, command: str) -> bool:
        return self.pattern == escape(command.strip())

    @property
    def is_compound(self) -> bool:
        """Whether the pattern is more than one command's words, as with `a && b` or `a > f`."""
        return bool(re.search(r"[;&|<>\n]", _QUOTED.sub("", self.pattern)))


def parse_rule(text: str, effect: Effect = "allow", source: Source = "settings") -> Rule:
    """SettingsError, naming the rule, if it is malformed."""
    found = re.fullmatch(r"([A-Za-z0-9_*-]+)\s*(?:\((.*)\))?", text.strip(), re.DOTALL)
    if not found:
        raise SettingsError(Phrase("rules.malformed", rule=text))
    tool, pattern = found[1] if found[1].startswith("mcp__") else found[1].lower(), found[2]
    if pattern is not None and not pattern.strip():
        raise SettingsError(Phrase("rules.empty_pattern", rule=text, tool=tool))
    if pattern and tool not in _WITH_PATTERN:
        raise SettingsError(Phrase("rules.takes_no_pattern", rule=text, tools=_WITH_PATTERN))
    if pattern and tool in _WITH_PATH:
        try:
            expand_braces(pattern)
        except ValueError:
            raise SettingsError(Phrase("rules.too_many_choices", rule=text, most=MOST_CHOICES)) from None
    return Rule(text.strip(), tool, (pattern or "").strip(), effect, source)


def escape(command: str) -> str:
    """As a pattern that matches this command alone."""
    return command.replace("*", r"\*")


@lru_cache(maxsize=4096)
def _command_pieces(pattern: str) -> tuple[str, ...]:
    """What lies between the wildcards, with NUL between words."""
    marked = re.sub(r"(?<!\\)\*", "\1", re.sub(r"(?<=\w):\*$", " *", pattern)).replace(r"\*", "*")
    try:
        words = shlex.split(marked)
    except ValueError:
        words = marked.split()
    return tuple("\0".join(words).split("\1"))


def _wildcard(pieces: Sequence[str], text: str) -> bool:
    """Whether `text` is the pieces in order, with anything between. It never backtracks."""
    if len(pieces) == 1:
        return text == pieces[0]
    position = len(pieces[0])
    for piece in pieces[1:-1]:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.startswith(pieces[0]) and text.endswith(pieces[-1]) and position <= len(text) - len(pieces[-1])


@lru_cache(maxsize=1024)
def _path_pattern(pattern: str, root: Path, allows: bool) -> re.Pattern[str]:
    pattern = os.path.expanduser(pattern).rstrip("/") or "/"
    if "/" not in pattern and pattern not in (".", ".."):
        # What forbids a name forbids it everywhere; what allows it does so in the workspace.
        base, rest = [str(root) if allows else ""], f"**/{pattern}"
    else:
        parts = pattern.removesuffix("/**").split("/")
        fixed = next((i for i, part in enumerate(parts) if re.search(r"[*?[{\\]", part)), len(parts))
        named = os.path.normpath(os.path.join(root, "/" if pattern[0] == "/" else "", *parts[:fixed]))
        # A link in the workspace may be the model's own, and must not carry an allowance elsewhere.
        base = [named] if allows and Path(named).is_relative_to(root) else [named, os.path.realpath(named)]
        rest = "".join(f"{part}/" for part in parts[fixed:]).rstrip("/")
    start = "|".join(re.escape(one.rstrip("/")) for one in base)
    # Case is ignored in what forbids, as macOS ignores it in file names.
    flags = re.DOTALL if allows else re.DOTALL | re.IGNORECASE
    below = "|".join(translate(f"{choice}/") for choice in expand_braces(rest)) if rest else ""
    return re.compile(f"(?:{start})/(?:{below}).*", flags)
