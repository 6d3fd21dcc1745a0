"""What the user is told of an error that nobody foresaw."""

from __future__ import annotations

import logging

from deeppilot.core.phrases import Phrase


def report_unexpected(error: BaseException) -> str:
    """Logs the details, and returns a short message that says where they are."""
    logging.getLogger(__name__).error("Unexpected error", exc_info=error)
    files = [handler.baseFilename for handler in logging.root.handlers if isinstance(handler, logging.FileHandler)]
    if files:
        return Phrase("loop.unexpected_with_details", error=repr(error), files=files)
    return Phrase("loop.unexpected", error=repr(error))
