"""HTML in which text is escaped unless it is known to be ours."""

from __future__ import annotations

import html
from functools import cache

from markdown_it import MarkdownIt

from deeppilot.frontends.export.outline import shown

_LONGEST_PROSE = 200_000
_DEEPEST_PROSE = 16


class Html(str):
    """Markup. Any other string is text."""


def tag(name: str, *children: str, **attributes: object) -> Html:
    """`name` may carry classes, as in `div.step.open`. True makes a bare attribute; False and None leave it out."""
    name, *classes = name.split(".")
    written = "".join(
        f" {key}" if value is True else f' {key.replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in {"class": " ".join(classes) or None, **attributes}.items()
        if value is not None and value is not False
    )
    inner = "".join(child if isinstance(child, Html) else html.escape(shown(child)) for child in children)
    return Html(f"<{name}{written}>{inner}</{name}>")


def prose(text: str) -> Html:
    """An answer's Markdown, laid out. HTML, links, images and entities in it stay as they were typed."""
    parser = _parser()
    tokens = parser.parse(shown(text)) if len(text) <= _LONGEST_PROSE else []
    # The parser drops what is nested too deeply.
    if not tokens or any(token.level >= _DEEPEST_PROSE for token in tokens):
        return tag("div.text", text)
    for token in tokens:
        token.attrs.pop("style", None)  # A column's alignment, which the page's policy would refuse.
    return tag("div.prose", Html(parser.renderer.render(tokens, parser.options, {})))


@cache
def _parser() -> MarkdownIt:
    blocks = ["blockquote", "code", "fence", "heading", "hr", "list", "table"]
    return MarkdownIt("zero", {"breaks": True}).enable([*blocks, "backticks", "emphasis", "escape", "newline"])
