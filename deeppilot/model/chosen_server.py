"""Which server, protocol and model the settings mean."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Api, Effort
from deeppilot.model.catalog import DEEPSEEK_PRICES, DEFAULT_MODEL, combined, known
from deeppilot.model.dialects import Dialect
from deeppilot.model.presets import DEEPSEEK, GENERIC, LATER_PRESETS, PRESETS
from deeppilot.settings.addresses import is_web_address
from deeppilot.settings.api_keys import Keys
from deeppilot.settings.schema import ModelFacts, Price, Profile, Settings, SettingsError

_EFFORTS: dict[str, Effort] = {"think": "max", "balanced": "high", "act": "low"}
_ENDPOINTS: dict[Api, str] = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}


@dataclass(frozen=True)
class Server:
    base_url: str
    api: Api
    model: str
    """Empty for "whichever the server lists first"."""
    dialect: Dialect
    profile: Profile
    key: str = field(repr=False)
    key_variable: str
    key_origin: str
    """A sentence that says where the key came from."""
    effort: Effort
    protocol: str
    prices: dict[str, Price]

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def is_providers_own(self) -> bool:
        return self.dialect.serves_at(urlsplit(self.base_url).hostname or "")

    @property
    def api_root(self) -> str:
        """What the protocol's endpoint and `/models` are appended to."""
        address = urlsplit(self.base_url)
        root = self.base_url
        usual_paths = ("", "/v1", urlsplit(self.dialect.base_url).path)
        if self.is_providers_own and self.api in self.dialect.paths and address.path in usual_paths:
            root = address._replace(path=self.dialect.paths[self.api]).geturl()
        return f"{root}/v1" if self.api == "messages" and not root.endswith("/v1") else root

    @property
    def endpoint(self) -> str:
        return _ENDPOINTS[self.api]

    @property
    def headers(self) -> dict[str, str]:
        """The key, wherever this server may look for it, and the protocol's version."""
        headers = {"anthropic-version": "2023-06-01"} if self.api == "messages" else {}
        if not self.key:
            return headers
        if self.api == "messages":
            headers["x-api-key"] = self.key
        if self.dialect.key_header:
            headers[self.dialect.key_header] = self.key
        # Anthropic takes one or the other. Other servers of its protocol disagree on which they read.
        if not (self.api == "messages" and self.dialect.name == "anthropic" and self.is_providers_own):
            headers["Authorization"] = f"Bearer {self.key}"
        return headers

    @property
    def lacks_key(self) -> bool:
        """Known to need a key, with none at hand."""
        return not self.key and self.is_providers_own

    @property
    def key_advice(self) -> Phrase:
        return Phrase("model.key_advice", variable=self.key_variable, host=self.host)

    @property
    def reports_cache_hits(self) -> bool:
        """Whether it is known to, so that a count of none is a miss."""
        return self.dialect is DEEPSEEK or (self.is_providers_own and self.api != "chat")

    @property
    def may_search(self) -> bool:
        """Whether it is DeepSeek, or may be a relay to it. Other companies host models of such names too."""
        return self.dialect is DEEPSEEK and (self.is_providers_own or self.model in DEEPSEEK_PRICES)


def choose_server(settings: Settings, keys: Keys, needs_model: bool = True) -> Server:
    if settings.local:
        # The address and the key are known only once the server runs.
        settings = replace(settings, profile="llamacpp", base_url="", model=os.path.basename(settings.local))
    profile = settings.profiles.get(settings.profile, Profile())
    named = _named_dialect(settings, profile)
    base_url, implied_api = _address(settings, profile, named)
    hostname = urlsplit(base_url).hostname or ""
    owner = next((dialect for dialect in PRESETS.values() if dialect.serves_at(hostname)), None)

    model = settings.model or profile.model or (DEFAULT_MODEL if (named or owner or DEEPSEEK) is DEEPSEEK else "")
    dialect = named or owner or (DEEPSEEK if model.startswith("deepseek-") else GENERIC)
    if needs_model and not model and dialect.hosts:
        raise SettingsError(Phrase("model.name_the_model", profile=dialect.name))

    variables = [name for name in ("DEEPPILOT_API_KEY", profile.api_key_env or dialect.key_variable) if name]
    # An address that the user gave may be a relay. Another provider is none, but for one that the first release
    # did not know, with DeepSeek's model: that keeps its key and its protocol.
    by_host_alone = not named and dialect.name in LATER_PRESETS
    hosts_deepseek = by_host_alone and model.startswith("deepseek-")
    may_relay = (hosts_deepseek or (settings.base_url and not owner)) and not profile.api_key_env
    if hosts_deepseek or (by_host_alone and profile.extra_body):
        implied_api = implied_api or "chat"
    sought = [*variables, DEEPSEEK.key_variable] if may_relay else variables
    key = keys.find(base_url, sought)
    if not (key.isascii() and key.isprintable() and " " not in key):
        raise SettingsError(Phrase("model.key_miscopied", variable=variables[-1]))

    list_prices = DEEPSEEK_PRICES.get(model, {}) if dialect is DEEPSEEK else {}
    users_prices = {currency.upper(): price for currency, price in settings.prices.get(model, {}).items()}
    return Server(
        base_url=base_url,
        api=settings.api or profile.api or implied_api or _usual_api(dialect, profile, hostname),
        model=model,
        dialect=dialect,
        profile=profile,
        key=key,
        key_variable=variables[-1],
        key_origin=keys.origin(base_url, sought) if key else "",
        effort=settings.effort or _EFFORTS[settings.approach],
        protocol=settings.protocol or profile.protocol or "native",
        prices=list_prices | users_prices,
    )


def facts_about(server: Server, settings: Settings, listed: ModelFacts | None = None) -> ModelFacts:
    """The user's word first, then what the server has `listed`, then the catalog."""
    window = settings.context_window or server.profile.context_window
    chosen = ModelFacts(context_window=window, images=server.profile.images)
    users = settings.models.get(server.model, ModelFacts())
    return combined(chosen, users, listed or ModelFacts(), known(server.model))


def _named_dialect(settings: Settings, profile: Profile) -> Dialect | None:
    names = [*settings.profiles, *PRESETS]
    if settings.profile and settings.profile not in names:
        import difflib

        if close := difflib.get_close_matches(settings.profile, names, n=1):
            raise SettingsError(Phrase("model.profile_misspelt", profile=settings.profile, meant=close[0]))
        raise SettingsError(Phrase("model.no_such_profile", profile=settings.profile, profiles=names))
    if profile.dialect and profile.dialect not in PRESETS:
        raise SettingsError(Phrase("model.no_such_dialect", profile=settings.profile, dialects=list(PRESETS)))
    if settings.profile in LATER_PRESETS and profile.base_url and not (profile.dialect or profile.api):
        return None  # The user's own server, which may have had this name before the preset did.
    return PRESETS.get(profile.dialect or settings.profile)


def _address(settings: Settings, profile: Profile, named: Dialect | None) -> tuple[str, Api | None]:
    """The base URL, and the protocol where the address gives it away. People often paste a whole endpoint."""
    given = settings.base_url or profile.base_url
    if not given and named:
        given = settings.local_servers.get(named.name, named.base_url)
    if not given and settings.profile:
        code = "model.azure_needs_address" if named and named.name == "azure" else "model.profile_needs_address"
        raise SettingsError(Phrase(code, profile=settings.profile))
    given = given or DEEPSEEK.base_url
    if not is_web_address(given):
        raise SettingsError(Phrase("model.bad_address", address=given))
    base_url = given.strip().rstrip("/")
    path = urlsplit(base_url).path
    for api, endpoint in _ENDPOINTS.items():
        if path.endswith(endpoint):
            return base_url.removesuffix(endpoint), api
    # A gateway may have the word in a path under which it serves Chat Completions, so it counts only at the root.
    return base_url, "messages" if re.fullmatch(r"(/api|/apps)?/anthropic(/v1)?", path) else None


def _usual_api(dialect: Dialect, profile: Profile, hostname: str) -> Api:
    # Extra fields were written for one protocol, and another would refuse them.
    if dialect.relay_api and (profile.extra_body or not dialect.serves_at(hostname)):
        return dialect.relay_api
    return dialect.api
