"""The two kinds of pattern that searches take: globs for names, and regular expressions for lines."""

from __future__ import annotations

import importlib
import math
import re
import warnings
from collections.abc import Iterable
from typing import Any

from deeppilot.charsets import spellings
from deeppilot.core.ports import ToolError
from deeppilot.workspace.globs import expand_braces, translate

LONGEST_PATTERN = 4_000
_MOST_REPEATS = 100_000


class Glob:
    """Matches relative paths. One without a slash matches a name at any depth, unless it is `anchored`."""

    def __init__(self, choices: Iterable[str], anchored: bool = False) -> None:
        choices = [f"{choice}**" if choice.endswith("/") else choice for choice in choices]
        self.endings = tuple({re.split(r"[^\w.-]", choice)[-1] for choice in choices})
        """Every match ends in one of these, which is far quicker to check."""
        self._ending_decides = all(
            re.fullmatch(r"\*\*/\*[\w.-]*" if anchored else r"(\*\*/)?\*[\w.-]*", choice) for choice in choices
        )
        expressions = (
            translate(choice.removeprefix("./").lstrip("/") if anchored or "/" in choice else f"**/{choice}")
            for choice in choices
        )
        self._matches = re.compile("|".join(expressions), re.DOTALL).fullmatch

    def select(self, paths: Iterable[str]) -> list[str]:
        endings, matches = self.endings, self._matches
        return [path for path in paths if path.endswith(endings) and (self._ending_decides or matches(path))]


def glob_choices(glob: str) -> list[str]:
    if len(glob) > LONGEST_PATTERN:
        raise ToolError(f"The glob is longer than {LONGEST_PATTERN:,} characters.")
    try:
        return expand_braces(glob)
    except ValueError as error:
        raise ToolError(f"The braces in the glob give {error}.") from None


def line_pattern(given: str) -> str:
    """A regular expression in the syntax of `regex`, from one that may also use rg's. ToolError if it is of no use."""
    if len(given) > LONGEST_PATTERN:
        raise ToolError(f"The pattern is longer than {LONGEST_PATTERN:,} characters.")
    # Compiling writes out each counted repeat, and those of groups multiply.
    counts = [(group, int(count[:9]) or 1) for group, count in re.findall(r"(\)?)(?<!\\[xu])\{(\d+)[,}]", given)]
    if math.prod(n for group, n in counts if group) * (1 + sum(n for group, n in counts if not group)) > _MOST_REPEATS:
        raise ToolError(f"The counts in the pattern's braces come to more than {_MOST_REPEATS:,} repeats.")
    if "[" not in given and "\n" in given.replace("\\\\", "").replace("\\n", "\n"):
        raise ToolError("The pattern holds a line end, but lines are matched one at a time.")
    return re.sub(r"\\[xu]\{([0-9A-Fa-f]{1,6})\}|(\\.)", lambda found: found[2] or f"\\U{found[1]:0>8}", given)


def sieve(pattern: str) -> str:
    """An expression over bytes that is found in every file where `pattern` is, whatever the file's encoding.

    It keeps only what every match must contain, in a syntax that rg and git read alike. It is empty if that is nothing.
    """
    if re.search(r"\[:\^?\w+:\]|\{[\d<=+,]*[eids][\deids<=+,]*[:}]", pattern):
        return ""  # POSIX classes and fuzzy matches, which the parser below would take for plain text.
    # The standard library has no public parser, and does not know Unicode properties.
    parser = importlib.import_module("re._parser")
    known = re.sub(r"(?s)\\[pP](?:\{[^}]*\}|\w)|(\\.)", lambda found: found[1] or r"\S", pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = parser.parse(known)
    except (re.error, RecursionError, OverflowError):
        return ""
    required = _required(tree, fold=bool(re.search(r"\(\?\w*i", pattern)))
    # A notebook is searched as its cells, and its JSON may hold these characters as escapes.
    return f'{required}|"cell_type"' if re.search(r"\\x(22|5c|09|[89a-f])", required) else required


def _required(tree: Any, fold: bool) -> str:
    """The two longest runs of known characters, in order. Each more would make a long line dearer to search."""
    runs: list[list[str]] = [[]]
    for operator, value in tree:
        match str(operator):
            case "LITERAL" if value not in (10, 13, 0, 0xFFFD):
                runs[-1].append(_spelled(chr(value), fold))
            case "AT":
                pass
            case "SUBPATTERN" if inner := _required(value[-1], fold):
                runs += [inner], []
            case "MAX_REPEAT" | "MIN_REPEAT" if value[0] and (inner := _required(value[-1], fold)):
                runs += [inner], []
            case "BRANCH" if all(branches := [_required(branch, fold) for branch in value[1]]):
                runs += [f"(?:{'|'.join(branches)})"], []
            case _:
                runs.append([])
    joined = ["".join(run) for run in runs if run]
    longest = sorted(range(len(joined)), key=lambda n: len(joined[n]))[-2:]
    return ".*".join(joined[n] for n in sorted(longest))


def _spelled(char: str, fold: bool) -> str:
    forms = {char, char.lower(), char.upper()} if fold else {char}
    codes = sorted({code for form in forms for code in spellings(form)})
    options = [code.decode() if code.isalnum() else "".join(f"\\x{byte:02x}" for byte in code) for code in codes]
    return options[0] if len(options) == 1 else f"(?:{'|'.join(options)})"
