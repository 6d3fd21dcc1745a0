"""What a glob means. Rules and searches both read theirs here, so a rule covers the files that its glob would find."""

from __future__ import annotations

import re

MOST_CHOICES = 256
_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_TOKEN = re.compile(
    r"""
      (?<![^/]) (?:\*\*/)+                        # any number of folders
    | (?<![^/]) \*\*$                             # all that lies below
    | \*+
    | \[ [!^]?+ \]?+ (?:\[:\w+:\]|\\[^/]|[^]/])*+ \]  # one of a set of characters
    | \\?.
    """,
    re.DOTALL | re.VERBOSE,
)
_MEMBER = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_NAMED_SETS = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


def expand_braces(glob: str) -> list[str]:
    """The globs that `{a,b}` stands for. ValueError past `MOST_CHOICES`."""
    done, waiting = [], [glob]
    while waiting:
        choice = waiting.pop()
        if found := _BRACES.search(choice):
            waiting += (choice[: found.start()] + part + choice[found.end() :] for part in found[1].split(","))
        else:
            done.append(choice)
        if len(done) + len(waiting) > MOST_CHOICES:
            raise ValueError(f"more than {MOST_CHOICES} choices")
    return done


def translate(glob: str) -> str:
    """A regular expression for a glob whose braces are expanded. Compile it with `re.DOTALL`."""
    parts: list[str] = []
    star = -1  # Where in `parts` the last star of the present name is.
    for token in _TOKEN.findall(glob):
        if token.startswith("**/"):
            parts.append("(?:.*/)?")
        elif token == "**":
            parts.append(".*")
        elif token[0] == "*":
            if star >= 0:
                # Between two stars the first place that fits is as good as any, and trying all is exponential.
                parts[star:] = [f"(?>[^/]*?{''.join(parts[star + 1 :])})"]
            star = len(parts)
            parts.append("[^/]*")
        elif token[0] == "[" and len(token) > 2:
            # Web frameworks name files like `[id].tsx`, so the brackets may also mean themselves.
            parts.append(f"(?:{re.escape(token)}|{_one_of(token[1:-1])})")
        else:
            parts.append("[^/]" if token == "?" else re.escape(token[-1]))
        if "/" in token or token == "**":
            star = -1
    return "".join(parts)


def _one_of(inside: str) -> str:
    """The expression for what stands between brackets."""
    negated = inside[0] in "!^"
    members = []
    for name, low, high in _MEMBER.findall(inside[1:] if negated else inside):
        if name:
            members.append(_NAMED_SETS.get(name, re.escape(f"[:{name}:]")))
        elif high > low:
            members.append(f"{re.escape(low)}-{re.escape(high)}")
        else:
            members.append(re.escape(low))  # Also for a range that runs backwards, as in `[post-id]`.
    return f"(?!/)[{'^' if negated else ''}{''.join(members)}]"
