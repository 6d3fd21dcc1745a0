"""Syntax colours, from Pygments. It is imported when the first code is drawn."""

from __future__ import annotations

from functools import cache, lru_cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from deeppilot.frontends.render.lines import Span, text_of

if TYPE_CHECKING:
    from pygments.lexer import Lexer

# Some lexers are far from linear, so larger code stays plain.
_LONGEST_CODE = 40_000
_LONGEST_LINE = 500
_PIECE_LINES = 25
_ROLES = {
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Name.Tag": "keyword",
    "Comment": "dim italic",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Name.Builtin": "literal",
    "Name.Variable": "literal",
    "Name.Function": "function",
    "Name.Class": "function",
    "Name.Decorator": "function",
    "Generic.Heading": "bold",
    "Generic.Subheading": "accent",
    "Generic.Inserted": "good",
    "Generic.Deleted": "bad",
}


def highlight(code: str, language: str) -> list[Span]:
    """The spans hold exactly the characters of `code`."""
    fits = len(code) <= _LONGEST_CODE and max(map(len, code.split("\n"))) <= _LONGEST_LINE
    if fits and (lexer := _lexer(language.lower())):
        spans = [(text, _role(str(kind))) for _, kind, text in lexer.get_tokens_unprocessed(code + "\n") if text]
        if text_of(spans) == code + "\n":
            return [*spans[:-1], (spans[-1][0][:-1], spans[-1][1])]
    return [(code, "")]


def highlight_growing(code: str, language: str) -> list[Span]:
    """For code that is still streaming: quick, as only its last piece is new, but blind to a string across pieces."""
    lines = code.splitlines(keepends=True)
    pieces = ("".join(lines[start : start + _PIECE_LINES]) for start in range(0, len(lines), _PIECE_LINES))
    return [span for piece in pieces for span in _highlight_piece(piece, language)]


_highlight_piece = lru_cache(256)(highlight)


def language_of(path: str) -> str:
    file = PurePosixPath(path)
    return _languages().get(file.name) or _languages().get(f"*{file.suffix}", "")


@cache
def _languages() -> dict[str, str]:
    """By alias and by file pattern. Pygments' own look-ups scan every installed package for plug-ins."""
    from pygments.lexers import get_all_lexers

    table = {"*.h": "c", "*.sql": "sql", "*.html": "html", "*.xml": "xml", "*.pl": "perl", "*.txt": "text"}
    for _, aliases, patterns, _ in get_all_lexers(plugins=False):
        for name in (*aliases, *patterns) if aliases else ():
            table.setdefault(name, aliases[0])
    return table


@lru_cache(64)
def _lexer(language: str) -> Lexer | None:
    from pygments.lexers import get_lexer_by_name

    name = language and (_languages().get(language) or _languages().get(f"*.{language}"))
    return get_lexer_by_name(name) if name else None


@cache
def _role(kind: str) -> str:
    return next((role for prefix, role in _ROLES.items() if kind.startswith(f"Token.{prefix}")), "")
