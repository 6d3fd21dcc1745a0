"""Markdown as lines. While an answer streams, its finished parts are drawn once and only its end again."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest
from typing import TYPE_CHECKING

from deeppilot.frontends.render.code import highlight, highlight_growing
from deeppilot.frontends.render.lines import Line, Span, cells, hang, text_of, wrap
from deeppilot.frontends.render.text import visible

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode as Node

_LONGEST_PARSED = 100_000
_INLINE_ROLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "accent underline"}


class Markdown:
    def __init__(self, width: int) -> None:
        self.width = width
        self.finished: list[Line] = []
        """The lines that no further text can change."""
        self._finished_text = ""

    def draw(self, text: str, growing: bool = False) -> list[Line]:
        if not text.startswith(self._finished_text):
            self.finished, self._finished_text = [], ""
        rest = text[len(self._finished_text) :]
        if len(rest) > _LONGEST_PARSED:
            return [*self.finished, *wrap([(rest, "")], self.width)]
        parts = _parse(rest)
        # A part is finished once the line that starts the next is whole: `2` may yet become the item `2.` of a list.
        starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", rest))] if growing else []
        begun = [number for number, part in enumerate(parts) if part.map and part.map[0] < len(starts) - 1]
        if begun and (last := begun[-1]) and (place := parts[last].map):
            self.finished = [*self.finished, *_parts(parts[:last], self.width), Line()]
            self._finished_text += rest[: starts[place[0]]]
            parts = parts[last:]
        return [*self.finished, *_parts(parts, self.width, growing=growing)]


def warm_up() -> None:
    """Loads the parser and the commonest lexers, which would else hold up the first answer for a frame or two."""
    Markdown(80).draw("```bash\na\n```\n```python\na\n```")


def _parse(text: str) -> list[Node]:
    from markdown_it.tree import SyntaxTreeNode

    # The parser would turn NUL into a sign that says nothing.
    return SyntaxTreeNode(_parser().parse(text.replace("\0", visible("\0")))).children


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # Without references, a line such as `[a]: b` stays in sight, and no part depends on a later one.
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")


def _parts(parts: Sequence[Node], width: int, tight: bool = False, growing: bool = False) -> Iterator[Line]:
    for number, part in enumerate(parts):
        if number and not tight:
            yield Line()
        yield from _part(part, width, growing)


def _part(node: Node, width: int, growing: bool) -> Iterator[Line]:
    match node.type:
        case "heading":
            yield from wrap(_inline(node, "accent bold" if node.tag in ("h1", "h2") else "bold"), width)
        case "fence" | "code_block":
            language = next(iter(node.info.split()), "")
            spans = (highlight_growing if growing else highlight)(node.content.removesuffix("\n"), language)
            yield from hang(wrap(spans, width - 1, "code"), (" ", "code"), (" ", "code"))
        case "blockquote":
            yield from hang(_parts(node.children, width - 2, growing=growing), ("│ ", "dim"), ("│ ", "dim"))
        case "bullet_list" | "ordered_list":
            for number, item in enumerate(node.children):
                sign = f"{int(node.attrs.get('start', 1)) + number}. " if node.type == "ordered_list" else "• "
                lines = list(_parts(item.children, width - len(sign), True, growing)) or [Line()]
                yield from hang(lines, (sign, "dim"))
        case "table":
            yield from _table(node, width)
        case "hr":
            yield Line(margin=(("─" * min(width, 80), "rule"),))
        case _:
            yield from wrap(_inline(node, ""), width)


def _inline(node: Node, roles: str) -> Iterator[Span]:
    for child in node.children:
        if child.type in ("softbreak", "hardbreak"):
            yield "\n", ""
        elif child.type in ("text", "code_inline"):
            yield child.content, f"{roles} literal" if child.type == "code_inline" else roles
        elif child.markup == "__":  # Far more often `__init__.py` than bold.
            yield from (("__", roles), *_inline(child, roles), ("__", roles))
        else:
            inner = list(_inline(child, f"{roles} {_INLINE_ROLES.get(child.type, '')}"))
            yield from inner
            # A link's address is always in sight, so that its words cannot pass for another one.
            if (address := child.attrs.get("href") or child.attrs.get("src")) and address != text_of(inner):
                yield f" ({address})", "dim"


def _table(table: Node, width: int) -> Iterator[Line]:
    rows = [
        [list(_inline(cell, "bold" if cell.type == "th" else "")) for cell in row.children]
        for section in table.children
        for row in section.children
    ]
    columns = zip(*rows, strict=True)
    wanted = [max(2, *(cells(visible(text_of(cell)).expandtabs(4)) for cell in column)) for column in columns]
    room = width - 3 * (len(wanted) - 1)
    widest = next((limit for limit in range(room, 3, -1) if sum(min(size, limit) for size in wanted) <= room), 0)
    if not widest:
        for row in rows:
            yield from wrap([span for cell in row for span in (*cell, (" │ ", "rule"))][:-1], width)
        return
    widths = [min(size, widest) for size in wanted]
    for number, row in enumerate(rows):
        for pieces in zip_longest(*map(wrap, row, widths), fillvalue=Line()):
            spans: list[Span] = []
            for piece, size in zip(pieces, widths, strict=True):
                spans += [*piece.spans, (" " * (size + 1 - cells(piece.text)), ""), ("│ ", "rule")]
            yield Line(tuple(spans[:-2]))
        if not number:
            yield Line(margin=(("─┼─".join("─" * size for size in widths), "rule"),))
