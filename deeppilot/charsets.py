"""Bytes to text, whatever encoding they were saved in."""

from __future__ import annotations

import codecs


def decode(data: bytes) -> str:
    """For reading only: the BOM is dropped, line ends become `\\n`, and a stray byte becomes U+FFFD."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")
