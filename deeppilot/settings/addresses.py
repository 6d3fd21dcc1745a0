"""The one check of a server's address, wherever the user writes it."""

from __future__ import annotations

from urllib.parse import urlsplit

# Left over from quoting, or from a variable that was never filled in.
_STRAY_SIGNS = frozenset(" \"'“”‘’`<>{}")


def is_web_address(text: str) -> bool:
    """Whether it is an http or https address with a host and a possible port. Space around it does not count."""
    text = text.strip()
    before_query = text.partition("?")[0]  # A query may hold JSON.
    if not text.isprintable() or not _STRAY_SIGNS.isdisjoint(before_query):
        return False
    try:
        address = urlsplit(text)
        port = address.port
    except ValueError:
        return False
    return address.scheme in ("http", "https") and bool(address.hostname) and port != 0 and "$" not in address.netloc
