"""The syntax tree of a command, from tree-sitter, and checks for where that parser and bash are known to differ."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

OPERATORS = {"&&", "||", "|", "|&", ";", "&"}
REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_CHAINS = {"list", "pipeline", "redirected_statement"}
_WORDS = {"string", "concatenation", "expansion", "simple_expansion", "heredoc_body", "brace_expression"}


@dataclass
class ChainedCommand:
    """One command of a chain, with the operators on either side."""

    node: Node | None
    before: str
    after: str = ";"
    redirects: list[Node] = field(default_factory=list)


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def parse(source: str) -> Node:
    """`source` has one character a byte."""
    return Parser(_language()).parse(source.encode("latin-1")).root_node


def chain(nodes: list[Node]) -> list[ChainedCommand]:
    """The commands in the order written. The parser's own nesting is wrong round a redirect, so it is dropped."""
    links: list[ChainedCommand] = []
    operator, waiting = ";", nodes[::-1]
    while waiting:
        node = waiting.pop()
        if node.type in _CHAINS:
            if node.children[0].type in REDIRECTS:
                links.append(ChainedCommand(None, operator))
                operator = ";"
            waiting += node.children[::-1]
        elif node.type in OPERATORS:
            operator = node.type
            if links:
                links[-1].after = operator
        elif node.type in REDIRECTS:
            links = links or [ChainedCommand(None, operator)]
            links[-1].redirects.append(node)
            if node.type == "heredoc_redirect":  # It holds the rest of its line.
                waiting += [one for one in node.children[::-1] if one.is_named or one.type in OPERATORS]
        elif node.is_named and node.type != "comment" and not node.type.startswith("heredoc_"):
            links.append(ChainedCommand(node, operator))
            operator = ";"
    return links


def substitutions(node: Node) -> Iterator[Node]:
    """The outermost ones within `node`."""
    waiting = [node]
    while waiting:
        if (one := waiting.pop()).type in SUBSTITUTIONS:
            yield one
        else:
            waiting += one.children[::-1]


def heredoc_body(node: Node, source: str) -> str | None:
    """The text of a here-document. None if it may run something, or bash would end it elsewhere."""
    start, end = (
        next((one for one in node.children if one.type == f"heredoc_{name}"), None) for name in ("start", "end")
    )
    if not start or not end:
        return None
    written = re.fullmatch(r"""(['"]?)([\w.-]+)\1""", source[start.start_byte : start.end_byte])
    if not written:
        return None
    indent = r"\t*" if node.children[0].type == "<<-" else ""
    rest = re.compile(rf"[^\n]*\n(.*?)^{indent}{re.escape(written[2])}$", re.DOTALL | re.MULTILINE)
    found = rest.match(source, start.end_byte)
    if not found or found.end() != end.end_byte or (not written[1] and re.search(r"`|\$[({\[]|\\\n", found[1])):
        return None
    inside = [one for one in node.children if not one.type.startswith("heredoc_")]
    return None if any(one.end_byte > found.start(1) for one in inside) else found[1]


def is_faithful(root: Node, source: str) -> bool:
    """Whether the parser passed over nothing but what bash, too, takes for blank space."""
    if root.has_error or re.search(r"[\0\v\f]", source):
        return False
    if source[: root.start_byte].strip(" \t\n") or source[root.end_byte :].strip(" \t\n"):
        return False
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _WORDS:
            waiting += substitutions(node)
            continue
        before = source[max(node.start_byte - 2, 0) : node.start_byte]
        if node.type == "comment" and not re.fullmatch(r"|[^\\]?[ \t\n]", before):
            return False
        backticks = node.type == "command_substitution" and "`" in node.children[0].type
        if backticks and re.search(r"[`\\#]", source[node.start_byte : node.end_byte].strip()[1:-1]):
            return False
        one_line = node.type in ("command", "file_redirect", "herestring_redirect", "redirected_statement")
        at = node.start_byte
        for child in node.children:
            gap = source[at : child.start_byte]
            blank = gap.replace("\\\n", "")
            if blank.strip(" \t" if one_line else " \t\n") or (gap and not blank):
                return False
            at = child.end_byte
        if node.children and source[at : node.end_byte].strip(" \t\n"):
            return False
        waiting += node.children
    return True
