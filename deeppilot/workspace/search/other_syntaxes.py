"""Other readings of a pattern that found nothing, for when it looks like the syntax of another program."""

from __future__ import annotations

import re
from collections.abc import Iterator

_BASIC_ESCAPE = re.compile(r"\\[|()+?{<>]")
_BASIC_TOKEN = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^]])*\]|\\.|.", re.DOTALL)


def other_line_patterns(pattern: str) -> list[tuple[str, str]]:
    """Each in our syntax, with what it was taken for. The likeliest comes first."""
    readings: dict[str, str] = {}
    for reading, taken_for in _line_readings(pattern):
        readings.setdefault(reading, taken_for)
    return [(reading, taken_for) for reading, taken_for in readings.items() if reading != pattern]


def _line_readings(pattern: str) -> Iterator[tuple[str, str]]:
    if "\b" in pattern:
        yield pattern.replace("\b", r"\b"), r"a pattern with \b, which JSON made a backspace"
    if _BASIC_ESCAPE.search(pattern):
        # In `foo\(\|bar` only the bar is meant as basic syntax.
        yield re.sub(r"\\([|<>])|\\.", _from_basic_escape, pattern), "grep's basic syntax"
        yield "".join(map(_from_basic, _BASIC_TOKEN.findall(pattern))), "grep's basic syntax"
    literal = re.fullmatch(r"/(.+)/([gimu]*)", pattern)
    if literal and (literal[2] or re.search(r"[\\^$|(\[*+]", literal[1])):
        yield (f"(?i){literal[1]}" if "i" in literal[2] else literal[1]), "a JavaScript literal"
    if re.search(r"\\\\[\w(.\[]", pattern):
        yield pattern.replace("\\\\", "\\"), "a pattern whose backslashes were doubled"
    if re.search(r"[(\[{*+?]|\$\w", pattern) and not re.search(r"\\|\.[*+]|^\^|\(\?[^i]", pattern):
        flags = "(?i)" if pattern.startswith("(?i)") else ""
        choices = pattern.removeprefix(flags).split("|")
        yield flags + _escaped("|".join(choices)), "plain text"
        if all(choices):
            yield flags + "|".join(map(_escaped, choices)), "plain texts with | between them"


def _escaped(text: str) -> str:
    return re.sub(r"[][(){}*+?.^$|]", r"\\\g<0>", text)


def _from_basic_escape(found: re.Match[str]) -> str:
    return _from_basic(found[0]) if found[1] else found[0]


def _from_basic(token: str) -> str:
    """In basic syntax these are operators with a backslash, and plain characters without."""
    if token in (r"\<", r"\>"):
        return r"\b"
    if token.removeprefix("\\") in tuple("|()+?{}"):
        return token[1:] or f"\\{token}"
    return token


def other_glob(glob: str) -> str | None:
    """The glob that a list, a shell's extended glob or a simple regular expression stands for."""
    if re.search(r"\.[*+]\\\.|^\^|\$$|\\\.", glob):
        meant = re.sub(r"\.[*+]", "*", glob.removeprefix("^").removesuffix("$")).replace("\\.", ".")
        meant = f"*{meant}" if meant.startswith(".") and not glob.startswith("^") else meant
    else:
        meant = glob.replace("\\", "/")
    meant = re.sub(r"[@+]?\((?:\?:)?([^()]*\|[^()]*)\)", lambda group: f"{{{group[1].replace('|', ',')}}}", meant)
    meant = re.sub(r"(?<![^/])\*\*(?=[^/*])", "**/*", meant)
    if "{" not in meant and len(choices := re.split(r" *[,|] *| +(?=\*)", meant)) > 1:
        meant = f"{{{','.join(choices)}}}"
    return meant if meant != glob else None
