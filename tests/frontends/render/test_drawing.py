import re
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from deeppilot.core.values import Call, FileChange, Intent
from deeppilot.frontends.interactive.completion import best_paths
from deeppilot.frontends.render.blocks import WHOLE, body, draw_block
from deeppilot.frontends.render.diff import draw_diff
from deeppilot.frontends.render.lines import source_of, text_of, wrap
from deeppilot.frontends.render.markdown import Markdown
from deeppilot.frontends.render.text import columns, visible
from deeppilot.frontends.render.transcript import Block
from deeppilot.frontends.tui.viewport import Place, Viewport
from deeppilot.workspace.files.diffs import file_change

PIECES = [
    *"[]/\\\t\r\n\0\a\x1b\x9b *_`#>|-1.",
    "[/x]",
    "[a=1,b]",
    "\x1b[2J",
    "\x1b]0;t\a",
    "你好",
    "e\u0301",
    "❤️",
    "👨‍👩‍👧",
]
PIECES += ["\u202e", "\ud83d", "\u2028", "```py\n", "\n\n", "|a|b|\n|-|-|\n", "&#27;", "word", "@@ -1 +1 @@\n", "\n- "]
TEXTS = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=40).map("".join)


def every_kind(text):
    change = file_change(text[:50], "old\nsame\n", f"{text}\nsame\n")
    intent = Intent(text[:50], "command", text, ("a.py",), text, diff=change.diff, detail=text)
    for state in ("ok", "running"):
        for kind in ("user", "thought", "answer", "observation", "note", "notice", "report", "end"):
            yield Block(kind, text, text if kind in ("note", "report") else "", state, step=7, attachments=(text,))
    yield Block("action", intent=intent, summary=text, approved_by=text, depth=1)
    yield Block("action", call=Call("", text, text), state="invalid")
    yield Block("observation", changes=(change, FileChange(text[:50], "added", text)))


def is_dangerous(character):
    """By Unicode's own tables: a control code, half a surrogate pair, a line break, or a mark that reorders text."""
    category = unicodedata.category(character)
    if category == "Cf":
        reorders = unicodedata.bidirectional(character) in [
            "LRE",
            "RLE",
            "LRO",
            "RLO",
            "PDF",
            "LRI",
            "RLI",
            "FSI",
            "PDI",
        ]
        return reorders or bool(re.search("(TO-RIGHT|TO-LEFT|LETTER) MARK|^TAG ", unicodedata.name(character)))
    return category in ("Cc", "Cs", "Zl", "Zp")


def test_no_character_that_moves_or_hides_text_stays_raw():
    dangerous = [*filter(is_dangerous, map(chr, range(sys.maxunicode + 1)))]
    assert {"\u202e", "\u200f", "\u061c", "\u2066"} <= {*dangerous}
    assert [*filter(is_dangerous, visible("".join(dangerous)))] == ["\t", "\n"]
    assert visible("👨‍👩‍👧 שלום") == "👨‍👩‍👧 שלום"


def test_columns_align_chinese():
    assert columns([["修复测试", "a"], ["fix", "b"]]) == "修复测试  a\nfix       b"


def check(lines, width):
    for line in lines:
        row = text_of((*line.margin, *line.spans))
        assert not any(map(is_dangerous, row))
        assert cell_len(row.rstrip(" ")) <= width


@settings(max_examples=120)
@given(TEXTS, st.integers(60, 130), st.sampled_from([0, 3, WHOLE]))
def test_any_text_in_any_panel_stays_text_and_fits(text, width, rows):
    for block in every_kind(text):
        check([*draw_block(block, width, rows), *body(block, width)], width)


@pytest.mark.parametrize("unit", ["x", "好 "])
def test_a_line_of_a_megabyte_in_every_panel(unit):
    for block in every_kind(unit * (1_000_000 // len(unit.encode()))):
        viewport = Viewport([block])
        viewport.toggle_all()
        assert viewport.rows()
        check([row.line for row in viewport.rows()], 80)


@given(TEXTS, st.integers(2, 30))
def test_wrapping_loses_nothing(text, width):
    joined = "".join(("" if line.wrapped else "\n") + source_of(line.spans) for line in wrap([(text, "")], width))
    assert joined[1:] == visible(text)


@given(TEXTS, st.integers(1, 7))
def test_streamed_markdown_ends_as_if_drawn_at_once(text, piece):
    streamed = Markdown(40)
    for end in range(0, len(text), piece):
        streamed.draw(text[:end], growing=True)
    assert streamed.draw(text) == Markdown(40).draw(text)


def test_finished_markdown_is_not_drawn_again():
    markdown = Markdown(40)
    first = markdown.draw("One.\n\n1. a\n\n2", growing=True)
    later = markdown.draw("One.\n\n1. a\n\n2. b\n\nTwo\nmore", growing=True)
    assert later[0] is first[0]
    assert [text_of((*line.margin, *line.spans)) for line in later] == ["One.", "", "1. a", "2. b", "", "Two", "more"]


def test_markup_is_shown_as_typed():
    text = "[/x] [a=1,b] z [b + __init__.py <b>c</b>\n\n[ref]: here"
    assert "\n".join(line.text for line in Markdown(80).draw(text)) == text


def test_a_diff_has_numbers_colours_and_changed_words():
    diff = file_change("a.py", "\n" * 9 + "return a - b\n", "\n" * 9 + "return a + b\n").diff
    *_, removed, added = draw_diff(diff, "a.py", 80)
    assert (text_of(removed.margin), text_of(added.margin)) == ("10 - ", "10 + ")
    assert ("return", "keyword") in added.spans
    assert [text for text, roles in added.spans if "added-word" in roles] == ["+"]


def test_only_the_blocks_in_sight_are_drawn():
    viewport = Viewport([Block("thought", f"thought {n}") for n in range(100_000)])
    assert "thought 99999" in viewport.rows()[-1].line.text
    viewport.go_to(Place(50_000, 0))
    viewport.scroll(-5)
    assert "thought 49995" in viewport.rows()[0].line.text
    assert len(viewport._drawings) < 100


def test_paths_are_ranked_by_their_name():
    paths = ["docs/apple/x.md", "src/wrapper.py", "src/app.py", "a/p/p.c", "other.py", ".env.app"]
    assert best_paths("APP", paths) == ["src/app.py", "src/wrapper.py", "docs/apple/x.md", "a/p/p.c"]
