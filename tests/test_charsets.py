import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deeppilot.charsets import decode, detect

COMMENTS = {
    "gbk": [
        "你好",
        "中文注释",
        "计算总价",
        "初始化数据库连接",
        "张三",
        "目录",
        "系统状态",
        "他说“好”",
        "用户ID不能为空",
        "這是繁體",
    ],
    "gb18030": ["生僻字𠮷", "完成了😀"],
    "big5": ["你好", "中文", "繁體中文", "計算總價", "許功蓋", "讀取設定檔"],
    "shift_jis": ["こんにちは", "日本語", "テスト", "表示する", "合計を計算", "東京"],
    "cp932": ["手順①を実行"],
    "euc_jp": ["こんにちは", "設定を読み込む"],
    "euc_kr": ["안녕", "한글 주석", "합계를 계산한다", "사용자 이름"],
    "latin-1": ["café", "Größe", "año", "© 2020", "não é válido", "déjà vu", "25 °C", "naïve", "Müller"],
    "cp1252": ["it’s", "“quoted” – text", "5 €"],
    "cp1251": ["Привет", "тест", "вычислить сумму", "Ошибка чтения"],
    "koi8-r": ["Привет, это проверка"],
    "cp1250": ["Zażółć gęślą jaźń", "příliš žluťoučký"],
}


@pytest.mark.parametrize("encoding", COMMENTS)
def test_one_short_comment_is_enough(encoding):
    sources = [f"x = 1  # {comment}\ny = 2\n" for comment in COMMENTS[encoding]]
    assert [decode(source.encode(encoding)) for source in sources] == sources


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_unicode_and_line_ends(encoding, bom):
    assert decode(f"{bom}a = '好'\r\nb\rc\n".encode(encoding)) == "a = '好'\nb\nc\n"


@pytest.mark.parametrize("text", ["a=1", "# 中文", "# café", "# Привет", "# 好", "# 😀", "# 数据\n" * 500])
@pytest.mark.parametrize("stray", [b"\x99", b"\xff", b"\x81", b"\xc3"])
def test_a_stray_byte_leaves_utf8_as_it_is(text, stray):
    assert detect(text.encode() + b"\n# " + stray + b"\n").name == "utf-8"


@pytest.mark.parametrize("text", ["да", "ça ü", "°½", "λμ", "çı", "łą", "·"])
def test_short_utf8_is_not_taken_for_gbk(text):
    assert decode(text.encode()) == text


def test_utf8_cut_in_the_middle_of_a_character():
    assert decode("错误信息".encode()[:-1]) == "错误信\ufffd"


def test_a_legacy_file_with_a_stray_byte():
    assert decode("# 读取配置文件\n".encode("gbk") + b"\xff\n") == "# 读取配置文件\n\ufffd\n"


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"# -*- coding: gb2312 -*-\n", "gbk"),
        (b'<?xml version="1.0" encoding="ISO-8859-5"?>\n<a>\xd0</a>', "iso8859-5"),
        ("# coding: gbk\n# 其实是 UTF-8\n".encode(), "utf-8"),
        (b'open(path, encoding="gbk")\n', "utf-8"),
        (b"# coding: rot13\n", "utf-8"),
    ],
)
def test_declared_encodings(data, name):
    assert detect(data).name == name


@given(st.binary())
def test_any_bytes_decode_to_text_that_can_be_stored(data):
    assert "\r" not in decode(data).encode().decode()


def test_no_library_is_loaded():
    code = "import sys, deeppilot.charsets as c; c.decode('好'.encode()); print('encodings.gbk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
