"""What the user is told of an error that nobody foresaw."""

from __future__ import annotations

import logging


def report_unexpected(error: BaseException) -> str:
    """Logs the details, and returns a short message that says where they are."""
    logging.getLogger(__name__).error("Unexpected error", exc_info=error)
    files = filter(None, (getattr(handler, "baseFilename", "") for handler in logging.root.handlers))
    return f"Unexpected error: {error!r}. The session is saved." + "".join(f" Details: {file}" for file in files)
