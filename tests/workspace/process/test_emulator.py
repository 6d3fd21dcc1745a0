"""The expected screens follow ECMA-48 and xterm's list of control sequences."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deeppilot.workspace.process.emulator import Emulator
from deeppilot.workspace.process.terminal import ROWS


def shown(*writes, replies=None):
    emulator = Emulator(lambda row: None, (replies if replies is not None else []).append)
    for data in writes:
        emulator.feed(data)
    return "".join(map(emulator.row, range(ROWS))).rstrip("\n")


@pytest.mark.parametrize(
    ("output", "screen"),
    [
        ("=\x1b[4b", "====="),
        ("a\r\nb\x1b[1S", "b"),
        ("a\x1b[2T", "\n\na"),
        ("a\x1b[3;1Hc\x1b[1;1H\x1b[M", "\nc"),
        ("a\x1b[sb\x1b[uc\x1b[ud", "ad"),
        ("first\x1b[?1049h\x1b[Hsecond\x1b[?1049l!", "first!"),
        ("a\x1b[>4;2m\x1b[?4m\x1b[=1u\x1b[4:3m\x1b[2 q\x1bP+q544e\x1b\\\x1b]8;;file:///\ab", "ab"),
        ("a\x1b[1;2;3Ab\x1b[7Kc", "abc"),
        ("\x1b(0lqk\x1b(B", "┌─┐"),
        ("⚠\ufe0f careful", "⚠ careful"),
        ("x" + "好" * 70, "x" + "好" * 70),
    ],
)
def test_what_a_sequence_shows_however_it_is_split(output, screen):
    data = output.encode()
    assert shown(data) == screen
    assert shown(*(bytes([byte]) for byte in data)) == screen


def test_a_question_about_the_cursor_is_answered():
    replies = []
    shown(b"\r\nab\x1b[6n", replies=replies)
    assert replies == [b"\x1b[2;3R"]


@given(st.lists(st.sampled_from(["\x1b", "\x1b[", "\x1b[?", "好", *"0136;?>hlmnrKJdbSTML@Pc7\n\r\b"]), max_size=40))
def test_no_output_breaks_it(pieces):
    assert shown("".join(pieces).encode(), b"\x18\a\x1b\\\x1bc", b"\x1bcend").endswith("end")
