"""API keys: from the environment, from `.env`, or stored for one host."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from deeppilot.core.phrases import Phrase
from deeppilot.settings.files import KEY_VARIABLES, line_of, read_small
from deeppilot.settings.places import Home, write_private
from deeppilot.settings.schema import SettingsError

_VERSION = 1
_USUAL_PORTS = {"http": ":80", "https": ":443"}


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
                        raise self._miscopied(name, in_dotenv=source is self._dotenv)
                    return key
        return self._stored().get(_host(base_url), "")

    def origin(self, base_url: str, variables: Sequence[str]) -> Phrase:
        """Where the key that `find` gives comes from."""
        if _host(base_url) in self._entered:
            return Phrase("model.key_just_entered")
        if name := next((name for name in variables if os.environ.get(name, "").strip()), None):
            origin = Phrase("model.key_from_environment", variable=name)
        elif name := next((name for name in variables if self._dotenv.get(name, "").strip()), None):
            line = line_of(read_small(self._dotenv_path), (name,))
            origin = Phrase("model.key_from_dotenv", variable=name, path=self._dotenv_path, line=line)
        else:
            return Phrase("model.key_from_store", path=self._path)
        return Phrase("model.key_hides_stored", origin=origin) if _host(base_url) in self._stored() else origin

    def store(self, base_url: str, key: str) -> None:
        """It also wins over the environment for the rest of this run, since it is meant to replace a wrong key."""
        key = checked_key(key)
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
                    raise SettingsError(Phrase("settings.newer_version", path=self._path, version=version))
                case {"keys": dict(keys)} if all(isinstance(key, str) for key in keys.values()):
                    return keys
        raise SettingsError(Phrase("settings.damaged_keys", path=self._path))

    def _miscopied(self, name: str, in_dotenv: bool) -> SettingsError:
        problem = Phrase("settings.miscopied_variable", name=name)
        if in_dotenv:
            line = line_of(read_small(self._dotenv_path), (name,))
            problem = Phrase("settings.at_line", path=self._dotenv_path, line=line, problem=problem)
        return SettingsError(problem)


def checked_key(typed: str) -> str:
    if not _could_be_key(typed.strip()):
        raise SettingsError(Phrase("settings.miscopied_key"))
    return typed.strip()


def _could_be_key(key: str) -> bool:
    return key.isascii() and key.isprintable() and " " not in key and "${" not in key


def _host(base_url: str) -> str:
    # With the scheme, so that a key stored for https is never sent in the clear.
    address = urlsplit(base_url)
    host = address.netloc.rpartition("@")[2].lower().removesuffix(_USUAL_PORTS.get(address.scheme, ""))
    return f"{address.scheme}://{host}"
