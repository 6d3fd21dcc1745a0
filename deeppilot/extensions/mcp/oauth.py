"""OAuth for a server over HTTP. The SDK does the protocol; this gives it a store, and a browser or none."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NoReturn

from mcp.client.auth import OAuthClientProvider
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientInformationFull, OAuthClientMetadata, OAuthToken
from mcp.shared.exceptions import MCPDeprecationWarning

from deeppilot.core.phrases import Phrase
from deeppilot.extensions.mcp.tokens import StoredLogin
from deeppilot.settings.schema import McpServer

# We report a failed sign-in ourselves. The SDK would log a traceback, which may quote a token.
logging.getLogger("mcp.client.auth").setLevel(logging.CRITICAL)


class LoginNeededError(Exception):
    """Only the user can go on from here, with `deeppilot mcp login`."""


@dataclass(frozen=True)
class Browser:
    """How the user takes part in a sign-in."""

    return_address: str
    visit: Callable[[str], Awaitable[None]]
    wait_for_code: Callable[[], Awaitable[AuthorizationCodeResult]]


def authorization(server: McpServer, login: StoredLogin, browser: Browser | None) -> OAuthClientProvider | None:
    """Without a browser it only uses and renews what is stored. None where there is nothing to use."""
    if any(name.lower() == "authorization" for name in server.headers):
        return None
    stored, oauth = login.read(), server.oauth
    storage = _Storage(login, server, afresh=browser is not None)
    if oauth.grant == "client_credentials":
        if not (oauth.client_id and oauth.client_secret):
            raise ValueError(Phrase("mcp.needs_client"))
        # The SDK would like the issuer pinned too. Here the server's own address is the user's word.
        with warnings.catch_warnings(action="ignore", category=MCPDeprecationWarning):
            return ClientCredentialsOAuthProvider(
                server.url, storage, oauth.client_id, oauth.client_secret, select_scopes=storage.choose_scopes
            )
    if browser is None and "tokens" not in stored:
        return None
    return_address = browser.return_address if browser else "http://localhost/callback"
    return OAuthClientProvider(
        server.url,
        OAuthClientMetadata.model_validate({"client_name": "DeepPilot", "redirect_uris": [return_address]}),
        storage,
        redirect_handler=browser.visit if browser else _refuse,
        callback_handler=browser.wait_for_code if browser else _refuse,
        client_metadata_url=oauth.client_metadata_url or None,
        select_scopes=storage.choose_scopes if browser else _refuse,
    )


async def _refuse(*_: object) -> NoReturn:
    raise LoginNeededError


class _Storage:
    """The SDK's `TokenStorage`."""

    def __init__(self, login: StoredLogin, server: McpServer, afresh: bool) -> None:
        """`afresh` starts a new sign-in, and the old one stays stored until that has succeeded."""
        self._login = login
        self._oauth = server.oauth
        self._afresh = afresh
        self._new_client: OAuthClientInformationFull | None = None
        self._granted_before = str(login.read().get("tokens", {}).get("scope") or "").split()

    async def choose_scopes(self, asked_for: list[str]) -> list[str]:
        """A sign-in for one more scope keeps those that were granted before."""
        return list(self._oauth.scopes) or [*self._granted_before, *asked_for]

    async def get_tokens(self) -> OAuthToken | None:
        stored = None if self._afresh else self._login.read().get("tokens")
        return OAuthToken.model_validate(stored) if stored else None

    async def set_tokens(self, tokens: OAuthToken) -> None:
        client = {"client": self._new_client.model_dump(mode="json")} if self._new_client else {}
        self._login.update(tokens=tokens.model_dump(mode="json"), challenge=None, **client)
        self._afresh = False

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        oauth = self._oauth
        if oauth.client_id:
            return OAuthClientInformationFull(
                client_id=oauth.client_id,
                client_secret=oauth.client_secret or None,
                token_endpoint_auth_method="client_secret_basic" if oauth.client_secret else "none",
            )
        stored = None if self._afresh else self._login.read().get("client")
        return OAuthClientInformationFull.model_validate(stored) if stored else None

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self._new_client = client_info
