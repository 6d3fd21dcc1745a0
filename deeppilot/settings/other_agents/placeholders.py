"""What a command's or a skill's text may hold: arguments, folders and inline commands."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

INLINE_COMMAND = re.compile(r"(?<![^\s(\[:：*])!`([^`\n]+)`|^[ \t]*```![ \t]*\n((?s:.{0,100000}?))\n[ \t]*```", re.M)
_PLACEHOLDER = r"\$ARGUMENTS\[(?P<index>\d{1,3})\]|\$ARGUMENTS|\$(?P<number>\d{1,2})(?![0-9A-Za-z_]|[.,]\d)"
_PLACEHOLDER += r"""|\$\{(?P<braced>\w+)(?::-(?P<default>[^{}\n"'\\]*))?\}|\$(?P<name>[A-Za-z_]\w*)"""
_IN_PROSE = re.compile(rf"(?P<escaped>\\(?=\$(?:\d|ARGUMENTS)).)|{_PLACEHOLDER}", re.ASCII)
_IN_SHELL = re.compile(rf"(?P<escaped>\\.)|(?P<quote>[\"'])|{_PLACEHOLDER}", re.ASCII | re.DOTALL)
_QUOTED_PROGRAM = re.compile(r"\b(?:[gm]?awk|perl)(?: +(?:-\S{1,80}|\w+=\S{0,80}|'[^'`]{0,4000}')){1,20}")
_WORD = re.compile(r'"([^"]*)"(?!\S)|\'([^\']*)\'(?!\S)|“([^”]*)”(?!\S)|(\S+)')


def split_arguments(typed: str) -> list[str]:
    """At spaces. Quotes join words, and an apostrophe or a backslash is just text."""
    return ["".join(groups) for groups in _WORD.findall(typed)]


def counts_from_zero(prose: str) -> bool:
    """`$1` was the first argument at first, and is the second in newer files, which show it by using `$0`."""
    return any(found["number"] == "0" or found["index"] for found in _IN_PROSE.finditer(_escape_fields(prose)))


def _escape_fields(prose: str) -> str:
    """In `awk '{print $1}'`, `$1` is awk's own."""

    def escaped(quoted: re.Match[str]) -> str:
        return re.sub(r"\$(?=\d)", r"\\$", quoted[0])

    return _QUOTED_PROGRAM.sub(lambda program: re.sub("'[^']*'", escaped, program[0]), prose)


def folders(skill_folder: str, root: str) -> dict[str, str]:
    return {"CLAUDE_SKILL_DIR": skill_folder, "CLAUDE_PROJECT_DIR": root}


def variables(skill_folder: str, root: str, session_id: str) -> dict[str, str]:
    return folders(skill_folder, root) | {"CLAUDE_SESSION_ID": session_id}


@dataclass
class Placeholders:
    typed: str
    """All that follows the command's name."""
    variables: Mapping[str, str]
    names: Sequence[str] = ()
    """Of the arguments, in order."""
    from_zero: bool = False
    took_arguments: bool = False
    """Set once a placeholder for an argument has been filled."""

    def fill(self, body: str) -> tuple[str, dict[str, str]]:
        """The text, and its inline commands by the form in which each stands in it."""
        pieces, commands, position = [], {}, 0
        for found in INLINE_COMMAND.finditer(body):
            command = self._fill_command(found[1] or found[2] or "")
            commands[f"!`{command}`"] = command
            pieces += [self._fill_prose(body[position : found.start()]), f"!`{command}`"]
            position = found.end()
        return "".join(pieces) + self._fill_prose(body[position:]), commands

    def _fill_prose(self, prose: str) -> str:
        return _IN_PROSE.sub(self._in_prose, _escape_fields(prose))

    def _in_prose(self, found: re.Match[str]) -> str:
        if found["escaped"]:
            return "$"
        value = self._value(found)
        return found[0] if value is None else value or found["default"] or ""

    def _fill_command(self, command: str) -> str:
        """Each value is quoted for the place where it stands, so that an argument stays text."""
        pieces, quote, position = [], "", 0
        for found in _IN_SHELL.finditer(command):
            if found["quote"] and quote in ("", found["quote"]):
                quote = "" if quote else found["quote"]
            # In single quotes, `$1` is awk's or sed's.
            if found["quote"] or found["escaped"] or (quote == "'" and found["number"]):
                continue
            if (value := self._value(found)) is None:
                continue
            if not value and found["default"] is not None:
                quoted = found["default"]  # The author's own shell text.
            elif quote:
                quoted = f"{quote}{shlex.quote(value)}{quote}"
            elif "ARGUMENTS" in (found[0][1:], found["braced"]):
                quoted = shlex.join(split_arguments(value))
            else:
                quoted = shlex.quote(value)
            is_plain = shlex.quote(value) == value
            pieces += [command[position : found.start()], value if is_plain else quoted]
            position = found.end()
        return "".join(pieces) + command[position:]

    def _value(self, found: re.Match[str]) -> str | None:
        """None leaves it as written: `$5` with no fifth argument is more likely a price."""
        name = found["braced"] or found["name"]
        if found[0] == "$ARGUMENTS" or name == "ARGUMENTS":
            self.took_arguments = True
            return self.typed
        if name and name not in self.names:
            return self.variables.get(name)
        if name:
            place = self.names.index(name)
        elif found["index"]:
            place = int(found["index"])
        else:
            place = int(found["number"]) - (0 if self.from_zero else 1)
        words = split_arguments(self.typed)
        if not 0 <= place < len(words):
            return "" if name else None
        self.took_arguments = True
        return words[place]
