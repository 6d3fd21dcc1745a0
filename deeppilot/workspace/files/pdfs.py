"""The text of a PDF."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Iterator
from typing import BinaryIO

from deeppilot.core.ports import ToolError

PDF_SECONDS = 60
_NO_TEXT = "[No text on this page. It may be a scan.]"


def is_pdf(head: bytes) -> bool:
    return head.startswith(b"%PDF-")


class Pdf:
    def __init__(self, file: BinaryIO, name: str) -> None:
        import pypdf

        # It reports each flaw that it works round, which would be printed over the screen.
        logging.getLogger("pypdf").setLevel(logging.CRITICAL)
        self._name = name
        try:
            self._pages = pypdf.PdfReader(file).pages
            self.page_count = len(self._pages)
        except pypdf.errors.FileNotDecryptedError:
            raise ToolError(f"{name} is a PDF that needs a password.") from None
        except Exception as error:  # A damaged file raises all kinds.
            raise ToolError(f"{name} is a PDF that cannot be read: {error}.") from None

    def text(self, pages: str = "") -> Iterator[str]:
        """A page at a time, so that only those up to the last one shown are worked out. `pages` is like `3-5`."""
        deadline = time.monotonic() + PDF_SECONDS
        for number in self._numbers(pages):
            if time.monotonic() > deadline:
                raise ToolError(f'{self._name} took too long, at page {number}. Read it with pages="{number}-".')
            try:
                text = self._pages[number - 1].extract_text().strip("\n").rstrip() or _NO_TEXT
            except Exception as error:
                text = f"[This page cannot be read: {error}]"
            text = text.replace("\r\n", "\n").replace("\0", "").encode(errors="replace").decode()
            yield f"<page {number} of {self.page_count}>\n{text}\n"

    def _numbers(self, pages: str) -> range:
        found = re.fullmatch(r"(\d{1,9})(-(\d{1,9})?)?", pages.replace(" ", "") or "1-")
        if not found:
            raise ToolError('Give pages as "3", "3-5" or "3-".')
        first = int(found[1])
        last = int(found[3] or self.page_count) if found[2] else first
        if pages and not 1 <= first <= min(last, self.page_count):
            raise ToolError(f"{self._name} has pages 1 to {self.page_count}, and none of them is in {pages}.")
        return range(first, min(last, self.page_count) + 1)
