"""Bytes to text, whatever encoding they were saved in.

A legacy encoding is told by how likely its reading is as writing. Each candidate has a rough cost in bits for every
character, and the cheapest reading wins. That needs only a word or two, which is all that many source files offer.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice


@dataclass(frozen=True)
class Charset:
    name: str = "utf-8"
    bom: bytes = b""

    @property
    def wide(self) -> bool:
        """Whether ASCII takes more than a byte."""
        return self.name.startswith(("utf-16", "utf-32"))


_MARKED = (
    Charset("utf-8", codecs.BOM_UTF8),
    Charset("utf-32-le", codecs.BOM_UTF32_LE),
    Charset("utf-32-be", codecs.BOM_UTF32_BE),
    Charset("utf-16-le", codecs.BOM_UTF16_LE),
    Charset("utf-16-be", codecs.BOM_UTF16_BE),
)
_WIDER = {"gbk": "gb18030", "cp950": "big5hkscs"}
_USUAL = {"gb2312": "gbk", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "cp950"}
_DECLARED = rb"""\A(?:.*\n)?[ \t]*(?:#|<\?xml|.*-\*-).*?coding[:=][ \t]*["']?([-\w]+)"""


def decode(data: bytes) -> str:
    """For reading only: the BOM is dropped, line ends become `\\n`, and a stray byte becomes U+FFFD."""
    charset = detect(data)
    return data[len(charset.bom) :].decode(charset.name, "replace").replace("\r\n", "\n").replace("\r", "\n")


def detect(data: bytes) -> Charset:
    for charset in _MARKED:
        if data.startswith(charset.bom):
            return charset
    if b"\0" in data[:512] and (name := _unmarked_utf16(data[:4096])):
        return Charset(name)
    if not data.isascii() and _fits(data, "utf-8"):
        return Charset("gbk") if _passes_for_utf8(data) else Charset()
    name = _declared(data[:300])
    if not (name and _fits(data, name)):
        name = "utf-8" if data.isascii() else _likeliest(data)
    wider = _WIDER.get(name)
    return Charset(wider if wider and not _fits(data, name) and _fits(data, wider) else name)


def _fits(data: bytes, name: str) -> bool:
    try:
        data.decode(name)
    except UnicodeError:
        return False
    return True


def _passes_for_utf8(data: bytes) -> bool:
    """A lone Chinese word in GBK can be valid UTF-8 by chance, but spells letters that no language has together."""
    text = data.decode()
    if not 2 <= len(data) - len(text) <= 6:
        return False
    runs = re.findall(r"[^\0-\x7f]+", text)
    return all(
        len(run) > 1
        and set(run.encode().decode("gbk", "replace")) <= set(_HAN)
        and not any(len(run.encode(f"cp{page}", "ignore")) == len(run) for page in range(1250, 1259))
        for run in runs
    )


def _unmarked_utf16(head: bytes) -> str:
    even, odd = head[::2].count(0), head[1::2].count(0)
    if len(head) % 2 or max(even, odd) < max(2, len(head) / 8, 4 * min(even, odd)):
        return ""
    name = "utf-16-le" if odd > even else "utf-16-be"
    return "" if re.search("[\0-\x08\x0e-\x1a\ufffd]", head.decode(name, "replace")[:-1]) else name


def _declared(head: bytes) -> str:
    """The legacy encoding named by a `coding:` comment or an XML declaration."""
    try:
        name = codecs.lookup(found[1].decode()).name if (found := re.match(_DECLARED, head)) else ""
    except LookupError:
        return ""
    name = _USUAL.get(name, name)
    return name if re.fullmatch(r"gbk|gb18030|euc_jp|cp(125\d|9\d\d|8[56]\d|437)|iso8859-\d+|koi8-[ru]", name) else ""


def _likeliest(data: bytes) -> str:
    # Only the stretches outside ASCII tell anything, with a neighbour on each side.
    stretches = islice(re.finditer(rb"[\x80-\xff](?:[\0-\x7f]{0,2}[\x80-\xff]){0,200}[\0-\x7f]{0,2}", data), 60)
    sample = b" ".join(data[max(0, found.start() - 1) : found.end()] for found in stretches)[:1500]
    # The first stretches may be the only damage in a long UTF-8 file.
    text = data.decode("utf-8", "replace")
    strays = text.count("\ufffd")
    if len(text) - len(text.encode("ascii", "ignore")) - strays > 2 * strays + 4:
        return "utf-8"
    return min(_CANDIDATES, key=lambda candidate: _cost(sample, *candidate))[0]


def _cost(sample: bytes, name: str, total: float, bits: _Bits) -> float:
    text = f" {sample.decode(_WIDER['gbk'] if name == 'gbk' else name, 'surrogateescape')} "
    for before, char, after in zip(text, text[1:], text[2:], strict=False):
        if char.isascii():
            total += 4 if char.isalnum() or char.isspace() else 6
        elif "\udc80" <= char <= "\udcff":
            total += 14 if name == "utf-8" else 26
        else:
            total += bits(before, char, after)
    return total


def _is_latin(char: str) -> bool:
    return char.isascii() and char.isalpha()


def _unicode(before: str, char: str, after: str) -> float:
    # Two legacy bytes often pass for one of the rarer letters below U+0800; three seldom pass for anything.
    if char >= "\u2000":
        return 6 if char in _HAN or char < "\u3100" or char > "\uff00" else 12
    return 6 if "\xa0" <= char <= "\xff" else 11 if "А" <= char <= "я" else 22


def _latin(letters: str, before: str, char: str, after: str) -> float:
    if char in "©°’“”–—«»€£§·…®±¿¡\xa0":
        return 9 + 4 * (not before.isascii())
    if not char.isalpha():
        return 15
    bits = 5 if char in letters or char.lower() in letters else 11
    alone = not (before.isalpha() or after.isalpha()) and char not in "àè"
    capital = char.isupper() * (9 if before.islower() else 2)
    return bits + capital + 7 * alone + 2 * (not before.isascii()) + 4 * (not before.isascii() and not after.isascii())


def _alphabet(letters: str, before: str, char: str, after: str) -> float:
    """For scripts whose words hold no ASCII letter. `letters` go from frequent to rare."""
    if not char.isalpha():
        return 10 if char in "«»—–№…" else 16
    bits = 3 + rank / 7 if (rank := letters.find(char.lower())) >= 0 else 13
    alone = not (before.isalpha() or after.isalpha())
    capital = char.isupper() * (10 if before.islower() else 2)
    return bits + capital + 7 * alone + 8 * (_is_latin(before) + _is_latin(after))


def _ideographs(common: str, standard: str, first: int, last: int, before: str, char: str, after: str) -> float:
    """`first` to `last` are the codes that a national standard gives to its everyday characters."""
    bits: float
    if char in common or char in "，。、：（）「」！？；“”\u3000":
        bits = 8 if standard == "euc_kr" else 9
    elif "ぁ" <= char <= "ー":
        bits = 7.5 if standard == "euc_jp" else 17
    elif "\uff61" <= char <= "\uff9f":
        bits = 10
    elif len(code := char.encode(standard, "ignore")) == 2 and first <= int.from_bytes(code) <= last:
        # Most Korean syllables end in a vowel or in one of five consonants.
        bits = 13 if standard == "euc_kr" and (ord(char) - ord("가")) % 28 in (0, 1, 4, 8, 16, 21) else 14
    elif char in _TRADITIONAL:
        bits = 12
    else:
        bits = 19 if len(code) == 2 or "一" <= char <= "龥" else 23
    alone = before.isascii() and after.isascii()
    return bits + 2 * alone + 3 * (_is_latin(before) + _is_latin(after))


# Characters that are frequent in prose and in the comments of programs.
_HAN = (
    "的一是不了在人有我他你中大上下为个到以要和地出也就可对生能而子那得于自之年过后作里用道行所然家事成方多法如都同"
    "当起看定天分好小部其些主理心本前但因只从想日者意力它把十第公此已工使情明性知全三点正外两高由很最重物手向文相被"
    "利二等或新制身果加月合回特代内信表化老世位次度任常先通教原提立比水名真入平打更别各目金安件量感建接必计期市直命"
    "山指保至形反解管配置函数字符串列值返输取示程序文档试错误失败功始束初查找存除删改修空格式型模版号码密服器求息"
    "注释例参变类象组路径录户据库网页请没这说们来时会发经现动进样开实机关间问题体应设测读写载处算果默认启停止换"
    "令支持效需未否包含项选释标界面典编译世姓告警交易支付商品价单源系统端口址连态调获"
    "搜索务状图片按钮窗界排序循环判断临缓志消类属签链验证登册权限订购额总统钱颜色左右移像视频音谢欢迎"
)
_TRADITIONAL = (
    "為個對於過後裡當從點兩內計數輸檔試錯誤敗刪號碼註釋參變類組徑錄戶據庫網頁請沒這說們來時會發經現動進樣開實機關間"
    "問題體應設測讀寫載處認啟換項選標編譯單統連態調獲預訊資料無與將並顯結尋傳執稱國學長區傳繁"
)
_KANJI = (
    "日本語設定関数変値返読込書処理実行結果場合必要使用名前表示入力出取得作成削除確認"
    "初期化文字列配番号情報更新終了開始失敗指無効一時上下中大小年月分間内部全対応警告通信接続検索計算"
)
_HANGUL = (
    "이다는을를의에가하고지한로기서사은리도니자수스시대어정인일해들있아나그보전것게부라만으주적과제상용합습없할입성트"
    "파문드요소화여장되구오면된값함설명력출데터경우음실행류작업름키션내동중개위치식비필재환선택변반호버디안녕세국글석"
    "테계산결초읽쓰목록확생삭추연번프모미마간공형래크포않됩와러료종검색저신유효열잘못법접속본블템플릿패람랑학교년월"
)

_Bits = Callable[[str, str, str], float]
_cyrillic = partial(_alphabet, "оеаинтсрвлкмдпуяыізьбйгчжхюшцщфэєїъё")
_japanese = partial(_ideographs, _KANJI, "euc_jp", 0xB0A1, 0xCFD3)
_CANDIDATES: tuple[tuple[str, float, _Bits], ...] = (
    # An encoding, a handicap in bits for how seldom it is met, and a language written in it.
    ("utf-8", 0, _unicode),
    ("gbk", 0, partial(_ideographs, _HAN, "gb2312", 0xB0A1, 0xD7F9)),
    ("cp932", 2, _japanese),
    ("cp950", 3, partial(_ideographs, _HAN + _TRADITIONAL, "big5", 0xA440, 0xC67E)),
    ("cp949", 3, partial(_ideographs, _HANGUL, "euc_kr", 0xB0A1, 0xC8FE)),
    ("euc_jp", 7, _japanese),
    *(("cp1252", 1, partial(_latin, letters)) for letters in ("éèàêçôîùâûïëœ", "äöüßé", "áéíóúñü", "ãçáéíóõêúâôà")),
    *(("cp1252", 3, partial(_latin, letters)) for letters in ("àèéìòù", "åäöé", "åæøé")),
    *(("cp1250", 5, partial(_latin, letters)) for letters in ("ąęłśżćńóź", "áéíýčěřšžůúňťď", "áéíóöőüűú", "ăîşţâ")),
    ("cp1254", 5, partial(_latin, "ıçşğüöİ")),
    ("cp1251", 3, _cyrillic),
    ("koi8-r", 7, _cyrillic),
    ("cp866", 9, _cyrillic),
    ("cp1253", 6, partial(_alphabet, "ατοεινρσηπμκυλςίόάέδγήωχύθφώβξζψ")),
)


@cache
def spellings(char: str) -> tuple[bytes, ...]:
    """The bytes that stand for a character in each narrow encoding that can be detected."""
    names = {*(name for name, _, _ in _CANDIDATES), *_WIDER.values()}
    return tuple(sorted({char.encode(name, "ignore") for name in names} - {b""}))
