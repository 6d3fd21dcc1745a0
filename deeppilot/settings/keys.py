"""API keys: from the environment, from `.env`, or stored for one host."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from urllib.parse import urlsplit

from deeppilot.settings.files import KEY_VARIABLES, read_small
from deeppilot.settings.places import Home, write_private
from deeppilot.settings.schema import SettingsError


class Keys:
    def __init__(self, home: Home, dotenv: dict[str, str]) -> None:
        self._path = home.config / "keys.json"
        self._dotenv = dotenv
        self._entered: dict[str, str] = {}
        self.variables = set(KEY_VARIABLES)
        """Every variable that a key was looked for in. Commands get none of them."""

    def find(self, base_url: str, variables: Sequence[str]) -> str:
        self.variables.update(variables)
        given = (source.get(name, "").strip() for source in (os.environ, self._dotenv) for name in variables)
        host = _host(base_url)
        return self._entered.get(host) or next(filter(None, given), "") or self._stored().get(host, "")

    def store(self, base_url: str, key: str) -> None:
        """It also wins over the environment for the rest of this run, since it is meant to replace a wrong key."""
        self._entered[_host(base_url)] = key
        write_private(self._path, json.dumps({"version": 1, "keys": self._stored() | self._entered}, indent=2))

    def known(self) -> set[str]:
        """Every key that must stay out of logs and requests."""
        given = {source.get(name, "").strip() for source in (os.environ, self._dotenv) for name in self.variables}
        return (given | set(self._stored().values())) - {""}

    def _stored(self) -> dict[str, str]:
        text = read_small(self._path)
        try:
            return {host: str(key) for host, key in json.loads(text)["keys"].items()} if text.strip() else {}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise SettingsError(f"{self._path} is damaged. Delete it, and enter your key again.") from None


def _host(base_url: str) -> str:
    # With the scheme, so that a key stored for https is never sent in the clear.
    address = urlsplit(base_url)
    return f"{address.scheme}://{address.netloc.lower()}"
