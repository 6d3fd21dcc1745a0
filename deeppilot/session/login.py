"""Behind `/login`: the providers that can be chosen, and the test of a key before it is stored."""

from __future__ import annotations

from dataclasses import dataclass, replace

from deeppilot.core.phrases import Phrase, code_of
from deeppilot.core.ports import ModelError
from deeppilot.model.chosen_server import Server, choose_server
from deeppilot.model.presets import PRESETS
from deeppilot.settings.api_keys import Keys, checked_key
from deeppilot.settings.schema import Settings

_SECONDS = 15


@dataclass(frozen=True)
class Provider:
    profile: str
    title: str
    base_url: str
    """Empty where each account has an address of its own."""
    key_page: str


@dataclass(frozen=True)
class KeyTest:
    models: tuple[str, ...] = ()
    """Those that the server lists for this key."""
    doubt: str = ""
    """Why the key is not known to work, if it is not."""


def providers(settings: Settings) -> list[Provider]:
    """The hosted presets, at the address that the user's profile of the same name gives, if any."""
    found = []
    for name, preset in PRESETS.items():
        moved_to = settings.profiles[name].base_url if name in settings.profiles else ""
        if preset.key_page:
            found.append(Provider(name, preset.title, moved_to or preset.base_url, preset.key_page))
    return found


class Login:
    """For one server, which need not be the session's."""

    def __init__(self, settings: Settings, keys: Keys) -> None:
        self._keys = keys
        self._server = server = choose_server(settings, keys, needs_model=False)
        self.host = server.host
        self.key_page = server.dialect.key_page if server.is_providers_own or settings.profile else ""
        self.key_origin = server.key_origin
        """Empty if there is no key for it yet."""

    async def submit(self, key: str) -> KeyTest:
        """Stores the key, unless the server refuses it: that is a ModelError. With none, it tests the present one."""
        if not key:
            return await _tested(self._server)
        key = checked_key(key)
        test = await _tested(replace(self._server, key=key, key_origin=Phrase("model.key_just_entered")))
        self._keys.store(self._server.base_url, key)
        return test


async def _tested(server: Server) -> KeyTest:
    from deeppilot.model.discovery import list_models
    from deeppilot.settings.network import http_client

    try:
        async with http_client(server.base_url, _SECONDS) as http:
            if server.dialect.key_path:
                await list_models(http, server, server.dialect.key_path)
            models = await list_models(http, server)
    except (ModelError, ValueError) as error:
        if code_of(str(error)) == "model.key_refused":
            raise ModelError(Phrase("model.key_not_taken", host=server.host, origin=server.key_origin)) from None
        return KeyTest(doubt=str(error))
    return KeyTest(tuple(models)) if models else KeyTest(doubt=Phrase("model.key_not_tested", host=server.host))
