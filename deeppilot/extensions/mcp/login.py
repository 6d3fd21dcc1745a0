"""Signing in to a server: the user's browser comes back to a port of this machine with a code."""

from __future__ import annotations

import asyncio
import html
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

from mcp.shared.auth import AuthorizationCodeResult

from deeppilot.core.phrases import Phrase
from deeppilot.extensions.external import ExternalContext
from deeppilot.extensions.mcp.connection import Connection
from deeppilot.extensions.mcp.oauth import Browser
from deeppilot.extensions.mcp.tokens import StoredLogin
from deeppilot.extensions.mcp.variables import expanded
from deeppilot.settings.schema import McpServer

_PATIENCE = 600.0


class LoginError(Exception):
    """The message is for the user."""


class ReturnPort:
    """Waits for the browser."""

    def __init__(self, show: Callable[[str], None]) -> None:
        """`show` gets the address at which the user signs in."""
        self._show = show
        self._state = ""
        self._answers: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    def accept(self, address: str) -> bool:
        """Takes the address that the browser was sent back to, which the user pastes where it runs elsewhere."""
        try:
            query = dict(parse_qsl(urlsplit(address.strip()).query))
        except ValueError:
            return False
        # Any page may send a request to this port, and only the real answer knows the state.
        if not self._state or query.get("state") != self._state:
            return False
        self._answers.put_nowait(query)
        return True

    async def visit(self, url: str) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise LoginError(Phrase("mcp.login_address", url=url))
        self._state = dict(parse_qsl(url.partition("?")[2])).get("state", "")
        self._show(url)

    async def wait_for_code(self) -> AuthorizationCodeResult:
        try:
            query = await asyncio.wait_for(self._answers.get(), _PATIENCE)
        except TimeoutError:
            raise LoginError(Phrase("mcp.login_timeout", minutes=_PATIENCE / 60)) from None
        if "code" not in query:
            cause = query.get("error_description") or query.get("error", "")
            raise LoginError(Phrase("mcp.login_refused", cause=cause))
        return AuthorizationCodeResult(code=query["code"], state=query["state"], iss=query.get("iss"))

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            request = re.match(rb"GET (\S+)", await reader.readuntil(b"\r\n\r\n"))
            accepted = request is not None and self.accept(request[1].decode(errors="replace"))
            page = f"<p>{html.escape(Phrase('mcp.login_page'))}</p>".encode() if accepted else b""
            head = f"HTTP/1.1 {'200 OK' if accepted else '404 Not Found'}\r\nContent-Length: {len(page)}\r\n"
            writer.write(f"{head}Content-Type: text/html; charset=utf-8\r\nConnection: close\r\n\r\n".encode() + page)
            await writer.drain()
        writer.close()


async def sign_in(name: str, server: McpServer, external: ExternalContext, port: ReturnPort) -> bool:
    """False where the server asks for no sign-in. LoginError if it fails."""
    try:
        server = expanded(server, external)
        listener = await asyncio.start_server(port.serve, "127.0.0.1", server.oauth.port or 0)
    except ValueError as error:
        raise LoginError(_about(name, Phrase("mcp.cannot_start", cause=str(error)))) from None
    except OSError as error:
        raise LoginError(Phrase("mcp.login_port", port=server.oauth.port or 0, cause=error.strerror)) from None
    # A port is fixed for a client that was registered by hand, and Claude Code has people register this name.
    host = "localhost" if server.oauth.port else "127.0.0.1"
    browser = Browser(f"http://{host}:{listener.sockets[0].getsockname()[1]}/callback", port.visit, port.wait_for_code)
    login = StoredLogin(external.workspace.home, server.url)
    before = login.read().get("tokens")
    patient = replace(server, start_timeout=server.start_timeout + _PATIENCE)
    connection = Connection(name, patient, external, login, warn=lambda _: None, browser=browser)
    try:
        await connection.started()
        if connection.fault:
            raise LoginError(_about(name, connection.fault))
    finally:
        listener.close()
        await connection.close()
    return bool(login.read().get("tokens") != before)


def _about(name: str, state: str) -> Phrase:
    return Phrase("mcp.server", name=name, state=state)
