"""API keys: from the environment, from `.env`, or stored for one host."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from deeppilot.settings.files import KEY_VARIABLES, line_of, read_small
from deeppilot.settings.places import Home, write_private
from deeppilot.settings.schema import SettingsError

_VERSION = 1
_USUAL_PORTS = {"http": ":80", "https": ":443"}
_MISCOPIED = "holds a space or a character that no key has. Copy it again."


class Keys:
    def __init__(self, home: Home, dotenv: dict[str, str], dotenv_path: Path = Path(".env")) -> None:
        self._path = home.config / "keys.json"
        self._dotenv = dotenv
        self._dotenv_path = dotenv_path
        self._entered: dict[str, str] = {}
        self.variables = set(KEY_VARIABLES)
        """Every variable that may hold a key. Commands get none of them."""

    def find(self, base_url: str, variables: Sequence[str]) -> str:
        """Strongest first: one entered in this run, the environment, `.env`, the one stored for this host."""
        self.variables.update(variables)
        if key := self._entered.get(_host(base_url)):
            return key
        for source in (os.environ, self._dotenv):
            for name in variables:
                if key := source.get(name, "").strip():
                    if not _could_be_key(key):
                        where = self._place_in_dotenv(name) if source is self._dotenv else ""
                        raise SettingsError(f"{where}The key in {name} {_MISCOPIED}")
                    return key
        return self._stored().get(_host(base_url), "")

    def store(self, base_url: str, key: str) -> None:
        """It also wins over the environment for the rest of this run, since it is meant to replace a wrong key."""
        if not _could_be_key(key := key.strip()):
            raise SettingsError(f"That key {_MISCOPIED}")
        self._entered[_host(base_url)] = key
        stored = {"version": _VERSION, "keys": self._stored() | {_host(base_url): key}}
        write_private(self._path, json.dumps(stored, indent=2), durable=True)

    def known(self) -> set[str]:
        """Every key that must stay out of logs and requests."""
        given = {source.get(name, "").strip() for source in (os.environ, self._dotenv) for name in self.variables}
        return {*given, *self._stored().values(), *self._entered.values()} - {""}

    def _stored(self) -> dict[str, str]:
        if not (text := read_small(self._path)).strip():
            return {}
        with suppress(ValueError, RecursionError):
            match json.loads(text):
                case {"version": int(version)} if version > _VERSION:
                    raise SettingsError(f"{self._path} has version {version}. Upgrade DeepPilot to use it.")
                case {"keys": dict(keys)} if all(isinstance(key, str) for key in keys.values()):
                    return keys
        raise SettingsError(f"{self._path} is damaged. Delete it, and enter your key again.")

    def _place_in_dotenv(self, name: str) -> str:
        return f"{self._dotenv_path}, line {line_of(read_small(self._dotenv_path), (name,))}: "


def _could_be_key(key: str) -> bool:
    return key.isascii() and key.isprintable() and " " not in key and "${" not in key


def _host(base_url: str) -> str:
    # With the scheme, so that a key stored for https is never sent in the clear.
    address = urlsplit(base_url)
    host = address.netloc.rpartition("@")[2].lower().removesuffix(_USUAL_PORTS.get(address.scheme, ""))
    return f"{address.scheme}://{host}"
