import io
import random

import pytest

from deeppilot.charsets import Charset, detect
from deeppilot.workspace.files import textfile
from deeppilot.workspace.files.textfile import Change, TextFile, text_blocks

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gbk", "gb18030", "cp932", "big5", "euc_kr", "cp1252", "cp1251"]
WORDS = ["a", "b = 1", " ", "\t", "\n", "\r\n", "\r", "中文", "表示", "한글", "é", "Привет", "😀", "\f", "\u2028"]


def random_bytes(chance):
    """Text in some encoding, or noise, or text with noise in it."""
    data = "".join(chance.choices(WORDS, k=chance.randrange(12))).encode(chance.choice(ENCODINGS), "ignore")
    cut = chance.randint(0, len(data))
    return data[:cut] + chance.randbytes(chance.choice([0, 0, 1, 3, 30])) + data[cut:]


@pytest.mark.parametrize("seed", range(4))
def test_a_random_edit_on_random_bytes_changes_only_its_span(seed):
    chance = random.Random(seed)
    for _ in range(250):
        data = random_bytes(chance)
        charset = detect(data)
        file = TextFile(data, charset)
        cuts = [n for n in range(len(charset.bom), len(data) + 1) if splits_cleanly(file, n)]
        first, last = sorted(chance.choices(cuts, k=2))
        start, end = (len(TextFile(data[:n], charset).text) for n in (first, last))
        new = "".join(chance.choices(["X", "YZ", "\n"], k=chance.randrange(4)))
        result = file.changed([Change(start, end, new)])
        assert result.startswith(data[:first]) and result.endswith(data[last:])
        written = result[first : len(result) - len(data) + last].decode(charset.name)
        assert written.replace("\r\n", "\n").replace("\r", "\n") == new
        assert file.changed([Change(0, len(file.text), file.text)]) == data


def splits_cleanly(file, offset):
    """Whether the offset lies between two characters, and not within a CRLF."""
    charset, data = file.charset, file.data
    if charset.wide and offset % 2:
        return False
    parts = (TextFile(data[:offset], charset), TextFile(data[offset:], Charset(charset.name)))
    return "".join(part.text for part in parts).replace("\r", "\n") == file.text.replace("\r", "\n")


def test_characters_with_two_codes_keep_the_one_they_had():
    data = b"\xfa\x5c \x87\x90 a \xed\x40\n"
    assert data.decode("cp932").encode("cp932") != data
    file = TextFile(data, Charset("cp932"))
    assert file.changed([Change(0, len(file.text), file.text.replace("a", "bb"))]) == data.replace(b"a", b"bb")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
@pytest.mark.parametrize("size", [7, 8, 9])
def test_blocks_may_end_anywhere(monkeypatch, encoding, size):
    monkeypatch.setattr(textfile, "BLOCK_BYTES", size)
    data = ("\r\n" + "中文注释\r\nab\r\n\r\n" * 9).encode(encoding)
    assert "".join(text_blocks(io.BytesIO(data), detect(data))) == "\n" + "中文注释\nab\n\n" * 9
