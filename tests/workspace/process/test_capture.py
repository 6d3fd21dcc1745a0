import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deeppilot.core.masking import MASK
from deeppilot.workspace.process import capture
from deeppilot.workspace.process.capture import Capture, readable


@pytest.fixture
def path(tmp_path):
    return tmp_path / "outputs" / "1.log"


def filled(path, data, chunk=65536, **options):
    output = Capture(path, **options)
    for start in range(0, len(data), chunk):
        output.add(data[start : start + chunk])
    return output


def numbers(count):
    return b"".join(b"%d\n" % number for number in range(1, count + 1))


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"10%\r50%\r100%\ndone\n", "100%\ndone\n"),
        (b"10%\r\x1b[K100%\r", "100%"),
        (b"old\x1b[2K\x1b[1Gnew\n", "new\n"),
        (b"a\r\nb\r\n", "a\nb\n"),
        (b"\x1b[1;31mred\x1b(B\x1b[m\n", "red\n"),
        (b"a\x1b[2J\x1b]0;t\x07b", "ab"),
        (b"a\x00b\x07\tc", "a␀b␇\tc"),
        ("编译失败：找不到文件\n".encode("gbk"), "编译失败：找不到文件\n"),
        ("ファイルが見つかりません\n".encode("shift_jis"), "ファイルが見つかりません\n"),
        ("开始测试 ✓\n".encode() + "错误：文件不存在\n".encode("gbk"), "开始测试 ✓\n错误：文件不存在\n"),
        ("café\n".encode() + "错误：文件不存在\n".encode("gbk"), "café\n错误：文件不存在\n"),
        ("你好\r\n".encode("utf-16"), "你好\n"),
    ],
)
def test_output_becomes_readable(data, text):
    assert readable(data) == text


def test_short_output_needs_no_file(path):
    assert filled(path, b"hi\n").take() == "hi\n"
    assert not path.parent.exists()


@pytest.mark.parametrize("count", [9_000, 30_000, 200_000])
def test_a_cut_names_exactly_what_is_missing(path, count):
    data = numbers(count)
    text = filled(path, data).take()
    head, size, first, last, tail = re.fullmatch(
        r"(?s)(.*)\[Cut here: about ([\d,]+) bytes, in lines (\d+) to (\d+)\..*\]\n(.*)", text
    ).groups()
    missing = "".join(f"{number}\n" for number in range(int(first), int(last) + 1))
    assert head + missing + tail == data.decode()
    assert int(size.replace(",", "")) == len(missing)
    assert str(path) in text
    assert path.read_bytes() == data
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize("line", ["x错误的文件", "x错误的文件\n"])
def test_a_cut_breaks_no_character(path, line, encoding):
    text = filled(path, (line * 60_001).encode(encoding)).take()
    assert set(re.sub(r"\[Cut here.*\]", "", text)) <= set(line + "\n")
    assert 20_000 < len(text.encode()) < 29_000


def test_a_long_lived_progress_bar_does_not_crowd_out_the_rest(path):
    bar = b"".join(b"\r%d of 50000" % number for number in range(50_001))
    text = filled(path, b"start\n" + bar + b"\nend\n").take()
    assert text.startswith("start\n")
    assert text.endswith("\n50000 of 50000\nend\n")
    assert len(text) < 500


def test_memory_is_flat_and_the_file_capped(path, monkeypatch):
    monkeypatch.setattr(capture, "FILE_BYTES", 1_000_000)
    output, chunk = Capture(path), b"0123456\n" * 8192
    tracemalloc.start()
    for _ in range(1000):
        output.add(chunk)
    text = output.take()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000
    assert path.stat().st_size == 1_000_000
    assert "only the first 1,000,000 bytes" in text


def test_a_file_that_cannot_be_written_costs_only_the_middle(path):
    path.parent.write_text("in the way")
    text = filled(path, numbers(100_000)).take()
    assert "could not be saved" in text
    assert text.startswith("1\n2\n")
    assert text.endswith("\n100000\n")


@pytest.mark.parametrize("chunk", [7, 65536])
def test_a_key_reaches_neither_text_nor_file(path, chunk):
    key = "sk-0123456789abcdef"
    text = filled(path, f"{key} yes".encode() * 3000, chunk, secrets=[key]).take()
    assert "0123" not in text
    assert text.endswith(" yes")
    assert path.read_text() == f"{MASK} yes" * 3000


def test_half_a_gbk_character_waits_for_the_other(path):
    data = "错误：文件不存在，请检查配置文件".encode("gbk")
    output = filled(path, data[:19])
    first = output.take(more_to_come=True)
    output.add(data[19:])
    assert first + output.take() == data.decode("gbk")


@settings(max_examples=100)
@given(st.lists(st.sampled_from(["a", "é", "好", "😀", "\n", "\x1b[31m"])), st.integers(1, 7))
def test_where_writes_and_reads_fall_changes_nothing(tmp_path_factory, pieces, chunk):
    data, output, text = "".join(pieces).encode(), Capture(tmp_path_factory.getbasetemp() / "unused"), ""
    for start in range(0, len(data), chunk):
        output.add(data[start : start + chunk])
        text += output.take(more_to_come=True)
    assert text + output.take() == "".join(pieces).replace("\x1b[31m", "")


@settings(max_examples=40)
@given(st.binary(min_size=1, max_size=40), st.sampled_from([1, 900, 9000]))
def test_any_bytes_give_bounded_text(tmp_path_factory, data, times):
    output = filled(tmp_path_factory.mktemp("out") / "log", data * times)
    assert "\x1b" not in output.glimpse()
    text = output.take()
    assert "\x1b" not in text
    assert len(text.encode()) < 29_000
