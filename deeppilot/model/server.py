"""Which server and model the settings mean."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from deeppilot.core.values import Effort
from deeppilot.model.catalog import DEFAULT_MODEL, known
from deeppilot.model.dialects import DEEPSEEK, DIALECTS, GENERIC, Dialect
from deeppilot.settings.addresses import is_web_address
from deeppilot.settings.keys import Keys
from deeppilot.settings.schema import Price, Profile, Settings, SettingsError
from deeppilot.settings.validate import suggest

_EFFORTS: dict[str, Effort] = {"think": "max", "balanced": "high", "act": "low"}


@dataclass(frozen=True)
class Server:
    base_url: str
    model: str
    """Empty for "whichever the server lists first"."""
    dialect: Dialect
    profile: Profile
    key: str
    key_variable: str
    effort: Effort
    protocol: str
    prices: dict[str, Price]

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def lacks_key(self) -> bool:
        """Known to need a key, with none at hand."""
        return not self.key and urlsplit(self.base_url).hostname in self.dialect.hosts

    @property
    def key_advice(self) -> str:
        return f"Set {self.key_variable}, or type /login in the app to store a key for {self.host}."


def choose_server(settings: Settings, keys: Keys) -> Server:
    if settings.local:
        # The address and the key are known only once the server runs.
        settings = replace(settings, profile="llamacpp", base_url="", model=os.path.basename(settings.local))
    profile = settings.profiles.get(settings.profile, Profile())
    if settings.profile and settings.profile not in (names := [*settings.profiles, *DIALECTS]):
        advice = suggest(settings.profile, names) or f" The profiles are: {', '.join(names)}."
        raise SettingsError(f"There is no profile named {settings.profile!r}.{advice}")
    if profile.dialect and profile.dialect not in DIALECTS:
        raise SettingsError(f"The dialect of profile {settings.profile} must be one of {', '.join(DIALECTS)}.")
    named = DIALECTS.get(profile.dialect or settings.profile)
    usual = settings.local_servers.get(named.name, named.base_url) if named else DEEPSEEK.base_url
    if settings.profile and not named and not (settings.base_url or profile.base_url):
        raise SettingsError(f"Profile {settings.profile} needs a base_url.")
    base_url = _checked(settings.base_url or profile.base_url or usual)
    host = urlsplit(base_url).hostname
    owner = next((dialect for dialect in DIALECTS.values() if host in dialect.hosts), None)

    model = settings.model or profile.model or (DEFAULT_MODEL if (named or owner or DEEPSEEK) is DEEPSEEK else "")
    dialect = named or owner or (DEEPSEEK if model.startswith("deepseek-") else GENERIC)
    if not model and dialect.hosts:
        raise SettingsError(f"Name the model to use at {dialect.name}, with --model or in the profile.")

    variables = [name for name in ("DEEPPILOT_API_KEY", profile.api_key_env or dialect.key_variable) if name]
    # An address that the user gave may be a relay. Another provider, or a preset's own address, never is.
    may_relay = settings.base_url and not owner and not profile.api_key_env
    key = keys.find(base_url, [*variables, DEEPSEEK.key_variable] if may_relay else variables)
    if not (key.isascii() and key.isprintable() and " " not in key):
        raise SettingsError(f"The key in {variables[-1]} holds a space or a character that no key has. Copy it again.")
    prices = (known(model).prices if dialect is DEEPSEEK else {}) | {
        currency.upper(): price for currency, price in settings.prices.get(model, {}).items()
    }
    effort = settings.effort or _EFFORTS[settings.approach]
    protocol = settings.protocol or profile.protocol or "native"
    return Server(base_url, model, dialect, profile, key, variables[-1], effort, protocol, prices)


def _checked(base_url: str) -> str:
    if is_web_address(base_url):
        return base_url.strip().rstrip("/").removesuffix("/chat/completions")
    raise SettingsError(f"The base URL must look like http://host:port/v1 or https://host, not {base_url!r}.")
