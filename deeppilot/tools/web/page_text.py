"""From a downloaded body to text for the model: the right charset, the main content as Markdown, and pages."""

from __future__ import annotations

import codecs
import html
import re
from contextlib import suppress

from deeppilot import charsets
from deeppilot.core.ports import ToolError

PAGE = 20_000
_LARGEST_TREE = 50_000
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Browsers read each of these as the larger set that grew from it, and pages rely on that.
_WIDER = {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "big5hkscs"}
_LATIN = ("iso8859-1", "ascii", "cp1252")


def readable(body: bytes, content_type: str, url: str) -> str:
    text = _decode(body, content_type)
    if "\0" in text[:8000]:
        raise ToolError(f"{url} is binary data, not text. To work with it, download it with a command.")
    looks_like_html = re.match(r"\s*<(!doctype html|html|head|body)", text[:1000], re.IGNORECASE)
    is_html = "html" in content_type or (looks_like_html and not content_type.startswith("text/"))
    return _markdown(text, url) if is_html else text


def pages(text: str, most_bytes: int = 4 * PAGE) -> list[str]:
    """Together they are the whole text. Each ends with a line, where one ends in its second half."""
    found: list[str] = []
    start = 0
    while True:
        fits = text[start : start + PAGE].encode(errors="replace")[:most_bytes].decode(errors="ignore")
        if start + len(fits) >= len(text):
            return [*found, text[start:]]
        end = start + (fits.rfind("\n", len(fits) // 2) + 1 or len(fits))
        found.append(text[start:end])
        start = end


def _decode(body: bytes, content_type: str) -> str:
    """By its BOM, else by the first declared charset that fits, else by a guess."""
    head = body[:4096].decode("latin-1")
    labels = re.findall(r"""charset\s*=\s*["']?([\w-]+)""", content_type)
    labels += re.findall(r"""(?i)<(?:meta[^<>]*charset|\?xml[^<>]*encoding)\s*=\s*["']?([\w-]+)""", head)[:1]
    names = []
    for label in () if body.startswith(_BOMS) else labels:
        with suppress(LookupError):
            name = codecs.lookup(label.lower().removeprefix("x-").replace("windows-31j", "cp932")).name
            names.append("cp1252" if name in _LATIN else _WIDER.get(name, name))
    # Servers say Latin-1 when they were told nothing, and any bytes at all fit it.
    if "cp1252" in names:
        names = [*(name for name in names if name != "cp1252"), "utf-8", "cp1252"]
    for name in names:
        with suppress(LookupError, UnicodeError):
            text = body.decode(name, "replace")
            # A few stray bytes, or a last character that was cut, do not make the declaration wrong.
            if text[:-1].count("\ufffd") * 100 <= len(text) - len(text.encode("ascii", "ignore")):
                return text.replace("\r\n", "\n")
    return charsets.decode(body)


def _markdown(page: str, url: str) -> str:
    import trafilatura

    found = re.search(r"(?is)<title[^<>]*>([^<]{1,500})</title", page)
    title = " ".join(html.unescape(found[1]).split()) if found else ""
    main = None
    if page.count("<") <= 2 * _LARGEST_TREE:  # Finding the main content takes more than linear time.
        main = trafilatura.extract(page, url, output_format="markdown", include_links=True, favor_recall=True)
    text = main or _all_text(page)
    return f"# {title}\n\n{text}" if title and title not in text[:500] else text


def _all_text(page: str) -> str:
    bare = re.sub(r"(?is)<(script|style|title|svg|template)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)", "", page)
    broken = re.sub(r"(?i)<(?:/(?:p|div|li|tr|h\d|pre|dt|dd)|br)\b[^<>]*>", "\n", bare)
    lines = (" ".join(line.split()) for line in html.unescape(re.sub(r"<[^<>]*>", " ", broken)).splitlines())
    return "\n".join(filter(None, lines))
