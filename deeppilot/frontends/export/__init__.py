"""A session as one document. Each format's module is loaded only when it is asked for."""

from __future__ import annotations

import importlib
from collections.abc import Sequence

from deeppilot.core.events import Event

_MODULES = {"md": "markdown", "json": "records", "html": "page", "atif": "atif"}
FORMATS = tuple(_MODULES)
_ENDINGS = {".atif.json": "atif", ".atif": "atif", ".json": "json", ".html": "html", ".htm": "html"}


def export(events: Sequence[Event], format: str, currency: str) -> str:
    """`events` are those of a log. ValueError for a format that is not in FORMATS."""
    if format not in FORMATS:
        raise ValueError(f"The format must be one of {', '.join(FORMATS)}, not {format!r}.")
    document: str = importlib.import_module(f"{__name__}.{_MODULES[format]}").render(events, currency)
    return document


def format_for(file_name: str) -> str:
    return next((format for ending, format in _ENDINGS.items() if file_name.lower().endswith(ending)), "md")
