"""The file for the details of unexpected errors."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

from deeppilot.settings.places import Home, private_folder


class _ErrorFile(logging.FileHandler):
    def _open(self) -> Any:
        path = private_folder(Path(self.baseFilename).parent) / Path(self.baseFilename).name
        path.touch(0o600)
        return super()._open()


def log_errors(home: Home) -> None:
    """Sends the details of unexpected errors, and what libraries log, to a file rather than over the screen."""
    handler = _ErrorFile(home.state / "errors.log", delay=True, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s"))
    logging.root.addHandler(handler)
    logging.raiseExceptions = False
    logging.captureWarnings(True)
