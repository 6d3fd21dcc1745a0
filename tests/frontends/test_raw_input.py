import pytest

from deeppilot.frontends.interactive.raw_input import RawInput

START, END = "\x1b[200~", "\x1b[201~"


@pytest.mark.parametrize("keys", ["hello\r", "\r", "y\r", "\r\r", "a\x1b\rb", "a\r\x03b", f"{START}a\rb{END}\r"])
def test_keys_and_marked_pastes_pass_unchanged(keys):
    assert RawInput()(keys) == keys


@pytest.mark.parametrize("text", ["a\rb\rc", "a\rb\rc\r", "a\r\n\r\n\tb\r\n", "一\n二\n三\n"])
def test_lines_in_one_read_are_a_paste(text):
    assert RawInput()(text) == f"{START}{text}{END}"


def test_enter_after_lines_that_end_in_line_feeds_is_enter():
    assert RawInput()("a\nb\r") == f"{START}a\nb{END}\r"


def test_a_marked_paste_passes_unchanged_wherever_the_reads_split_it():
    whole = f"{START}a\rb\rc\rd{END}"
    for first in range(len(whole)):
        for second in range(first, len(whole)):
            mend = RawInput()
            assert "".join(map(mend, (whole[:first], whole[first:second], whole[second:]))) == whole
            assert mend("x\ry") == f"{START}x\ry{END}"


@pytest.mark.parametrize(
    ("answer", "is_light"),
    [("\x1b]11;rgb:ffff/ffff/dddd\x1b\\", True), ("\x1b]11;rgb:00/2b/36\a", False), ("\x1b]11;rgba:f/f/f/8\a", True)],
)
def test_the_terminals_background_is_heard_and_never_typed(answer, is_light):
    for split in (0, *range(3, len(answer))):
        heard = []
        mend = RawInput(heard.append)
        assert mend(f"a{answer[:split]}") + mend(f"{answer[split:]}b") == "ab"
        assert heard == [is_light]


def test_a_line_feed_is_enter_only_after_a_line_typed_ahead():
    mend = RawInput()
    assert (mend(""), mend("early\n"), mend("later\n"), RawInput()("\n")) == ("", "early\r", "later\n", "\n")
