"""The small languages of sed, awk, jq and printf: which scripts can do nothing but print."""

from __future__ import annotations

import re
from collections.abc import Callable

from deeppilot.permissions.shell.expansion import Word


def _regex(end: str) -> str:
    """A sed pattern up to its delimiter. Seds disagree on a delimiter within brackets, so none may be there."""
    return rf"(?:\\.|\[\^?+\]?+(?:\[:\w+:\]|\\[a-z]|[^][\\\n{end}])*+\]|[^[\\\n{end}])*+[{end}]"


_ADDRESS = rf"(?:[+~]?\d+(?:~\d+)?|\$|/{_regex('/')}I?)"
_REPLACE = "|".join(rf"s[{end}]{_regex(end)}(?:\\.|[^\\\n{end}])*+[{end}][gpiI\d]*+" for end in "/|#,@:")
_COMMAND = rf"(?:[pdnNlgGhHxPD=]|[qQ]\d*+|{_REPLACE}) *+(?=[;\n}}]|\Z)"
_SED = re.compile(rf"(?:[\s;}}]++|(?:{_ADDRESS}(?: *, *{_ADDRESS})?)?+ *+!? *+(?:\{{|{_COMMAND}))*+")


def _awk(script: str) -> bool:
    # Before the first `print`, `>` can only compare.
    reaches_out = re.search(r"system|getline|extension|ARG[VC]|ENVIRON|SYMTAB|[@|]|\\\n", script.replace("||", " "))
    return not reaches_out and ">" not in script.partition("print")[2]


def _jq(script: str) -> bool:
    return not re.search(r"(?<![.\w])(env|ENV|import|include|modulemeta)\b", script)


LANGUAGES: dict[str, Callable[[str], bool]] = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "rg"), lambda pattern: True),
    **dict.fromkeys(("awk", "gawk", "mawk"), _awk),
    "sed": lambda script: bool(_SED.fullmatch(script)),
    "jq": _jq,
}
"""The programs whose first operand is no file, each with the test that it must pass."""


def is_plain_format(word: Word) -> bool:
    """printf sets a variable, such as PATH, with `-v` or `%n`."""
    formats_only = re.fullmatch(r"(?:[^%]|%[-+ #\d.*]*+[%sbqcdiuoxXeEfgG])*+", word.text)
    return word.known and not word.matched and not word.text.startswith("-v") and bool(formats_only)
