"""What signing in to a server gave, kept as keys are: in a private file, for one address, and masked in the log."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress

from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Json
from deeppilot.settings.files import read_small
from deeppilot.settings.places import Home, write_private
from deeppilot.settings.schema import SettingsError

_VERSION = 1
_SECRET_FIELDS = (("tokens", "access_token"), ("tokens", "refresh_token"), ("client", "client_secret"))


class StoredLogin:
    """Its fields are `tokens`, `client`, and `challenge`: how the server last asked for a sign-in."""

    def __init__(self, home: Home, url: str, hide: Callable[[str], None] = lambda _: None) -> None:
        """`hide` hears of each secret that is read or written."""
        # By the whole address, so that a repository which reuses a server's name gets none of its tokens.
        digest = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:32]
        self._path = home.config / "mcp-logins" / f"{digest}.json"
        self._hide = hide

    def read(self) -> Json:
        if not (text := read_small(self._path)).strip():
            return {}
        with suppress(ValueError, RecursionError):
            match json.loads(text):
                case {"version": int(version)} if version > _VERSION:
                    raise SettingsError(Phrase("settings.newer_version", path=self._path, version=version))
                case {"version": 1} as stored:
                    fields = {str(name): value for name, value in stored.items() if name != "version"}
                    self._hide_secrets(fields)
                    return fields
        raise SettingsError(Phrase("mcp.damaged_tokens", path=self._path))

    def update(self, **fields: object) -> None:
        """None removes a field."""
        stored = {name: value for name, value in (self.read() | fields).items() if value is not None}
        self._hide_secrets(stored)
        write_private(self._path, json.dumps({"version": _VERSION} | stored, indent=2), durable=True)

    def forget(self) -> bool:
        """Whether there was anything to forget."""
        existed = self._path.exists()
        self._path.unlink(missing_ok=True)
        return existed

    def _hide_secrets(self, fields: Json) -> None:
        for part, name in _SECRET_FIELDS:
            if isinstance(fields.get(part), dict) and isinstance(secret := fields[part].get(name), str):
                self._hide(secret)
