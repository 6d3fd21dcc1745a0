"""Characters that look the same on a screen, and so get typed one for the other."""

from __future__ import annotations

import os
import unicodedata
from pathlib import Path

_PLAIN_FORMS = {
    " ": "\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
    "'": "‘’‚‛ʼ",
    '"': "“”„‟",
    "-": "‐‑‒–—―−",
}
_TO_PLAIN = {ord(char): plain for plain, chars in _PLAIN_FORMS.items() for char in chars}
# Cyrillic and Greek letters that common fonts draw exactly as Latin ones.
_TO_LATIN = str.maketrans("аеорсухіѕјАВЕКМНОРСТХοΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "aeopcyxisjABEKMHOPCTXoABEZHIKMNOPTYX")


def with_plain_punctuation(text: str) -> str:
    """With ASCII spaces, quotes and dashes. Every character keeps its position."""
    return text if text.isascii() else text.translate(_TO_PLAIN)


def appearance(name: str) -> str:
    """The same for any two names that a reader cannot tell apart."""
    if name.isascii():
        return name
    visible = "".join(char for char in name if unicodedata.category(char) != "Cf" and not "\ufe00" <= char <= "\ufe0f")
    return with_plain_punctuation(unicodedata.normalize("NFKC", visible)).translate(_TO_LATIN)


class StoredNames:
    """Finds a path as it is stored from how it was typed. It lists each folder once, so keep it for one look-up."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def spelling(self, path: Path) -> Path:
        """`path`, with each name that does not exist replaced by the one in its folder that looks the same."""
        if os.path.lexists(path):
            return path
        stored = Path(path.anchor)
        names = path.relative_to(path.anchor).parts
        for number, name in enumerate(names):
            alike = [name] if os.path.lexists(stored / name) else self._listing(stored).get(appearance(name), [])
            if len(alike) != 1:
                return stored.joinpath(*names[number:])
            stored /= alike[0]
        return stored

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            try:
                names = os.listdir(folder)
            except (OSError, ValueError):
                names = []
            for name in names:
                listing.setdefault(appearance(name), []).append(name)
        return self._listings[folder]
