"""A server's settings as they are written, and as they are used."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import replace
from functools import partial

from deeppilot.core.phrases import Phrase
from deeppilot.extensions.external import ExternalContext
from deeppilot.settings.addresses import is_web_address
from deeppilot.settings.schema import McpServer

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_ROOT_VARIABLES = ("CLAUDE_PROJECT_DIR", "workspaceFolder")


def address(server: McpServer) -> str:
    """As it was written, without the query and password of a URL, which may be secret."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", server.url) or shlex.join([server.command, *server.args])


def expanded(server: McpServer, external: ExternalContext) -> McpServer:
    """With `${VAR}` and `${VAR:-default}` filled in. ValueError says why it cannot be used."""
    fill = partial(_VARIABLE.sub, partial(_value, external))
    if bool(server.command) == bool(server.url):
        raise ValueError(Phrase("mcp.command_or_url"))
    if server.url and not is_web_address(fill(server.url)):
        raise ValueError(Phrase("mcp.bad_url"))
    # An error about a bad header would quote it, and it is usually a secret.
    headers = {name: fill(text).strip() for name, text in server.headers.items()}
    for name, text in headers.items():
        if not (text.isascii() and text.isprintable()):
            raise ValueError(Phrase("mcp.bad_header", name=name))
    oauth = server.oauth
    return replace(
        server,
        command=fill(server.command),
        args=tuple(map(fill, server.args)),
        env={name: fill(text) for name, text in server.env.items()},
        cwd=fill(server.cwd),
        url=fill(server.url).strip(),
        headers=headers,
        oauth=replace(oauth, client_id=fill(oauth.client_id), client_secret=fill(oauth.client_secret)),
    )


def _value(external: ExternalContext, found: re.Match[str]) -> str:
    name, default = found.groups()
    if name in _ROOT_VARIABLES:
        return str(external.workspace.root)
    if name in external.key_variables:
        raise ValueError(Phrase("mcp.key_variable", name=name))
    if name not in os.environ and default is None:
        raise ValueError(Phrase("mcp.unset_variable", name=name))
    return os.environ.get(name) or default or ""
