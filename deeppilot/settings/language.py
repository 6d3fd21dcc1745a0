"""The `language` setting alone, since help and the errors of the other settings must already be in that language."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from deeppilot.settings.files import read_dotenv, read_small
from deeppilot.settings.places import Home
from deeppilot.settings.schema import LANGUAGES, SettingsError

_VARIABLE = "DEEPPILOT_LANGUAGE"


def read_language(root: Path, home: Home) -> str:
    """From the strongest layer that has one. A fault in a file is passed over here: loading the settings reports it."""
    layers: tuple[Callable[[], object], ...] = (
        lambda: os.environ.get(_VARIABLE, "").strip(),
        lambda: read_dotenv(root / ".env").get(_VARIABLE),
        lambda: _from_config(root / ".deeppilot" / "config.toml"),
        lambda: _from_config(home.config / "config.toml"),
    )
    for read in layers:
        with suppress(SettingsError, ValueError, RecursionError):
            if (language := read()) in LANGUAGES:
                return str(language)
    return "auto"


def _from_config(path: Path) -> object:
    """Without checking the other settings, so that an error in one of them is told in this language."""
    if "language" not in (text := read_small(path)):
        return None
    import tomllib

    return tomllib.loads(text).get("language")
