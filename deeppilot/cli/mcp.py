"""`deeppilot mcp add|list|remove`. They change the user's own settings, never a repository's."""

from __future__ import annotations

import argparse
import asyncio
import os
import re
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from deeppilot.core.journal import Journal
from deeppilot.frontends.render.text import visible
from deeppilot.settings.addresses import is_web_address
from deeppilot.settings.files import read_config, read_small
from deeppilot.settings.load import Configuration, load
from deeppilot.settings.places import write_private
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace

_EXAMPLES = """\
examples:
  deeppilot mcp add time -- uvx mcp-server-time --local-timezone UTC
  deeppilot mcp add docs https://example.com/mcp --header 'Authorization: Bearer ${DOCS_TOKEN}'"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser(
        "add", help="add a server to your settings", epilog=_EXAMPLES, formatter_class=argparse.RawTextHelpFormatter
    )
    add.add_argument("name", metavar="NAME", help="its tools become mcp__NAME__TOOL")
    add.add_argument("target", nargs="+", metavar="TARGET", help="a URL, or -- and a command with its arguments")
    add.add_argument("-e", "--env", action="append", default=[], metavar="NAME=VALUE", help="for a command")
    add.add_argument("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help="for a URL")
    listing = actions.add_parser("list", help="start each server, and show its state and tools")
    listing.add_argument("--trust", action="store_true", help="start this repository's own servers too")
    actions.add_parser("remove", help="remove a server from your settings").add_argument("name", metavar="NAME")


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    if args.action == "list":
        return asyncio.run(_list(workspace, load(workspace.root, workspace.home, {}, args.trust)))
    path, name = workspace.home.config / "config.toml", args.name
    read_config(path)  # A broken file is named, and left as it is.
    document = tomlkit.parse(read_small(path))
    key = "mcp-servers" if "mcp-servers" in document else "mcp_servers"
    servers, appended = document.get(key, {}), ""
    if args.action == "remove":
        if name not in servers:
            raise SettingsError(
                f"Your settings have no server named {name}; they have: {', '.join(servers) or 'none'}. "
                "A repository's servers are in its .mcp.json or .deeppilot/config.toml."
            )
        del servers[name]
    elif name in servers:
        raise SettingsError(f"There is already a server named {name}. Remove it first.")
    elif isinstance(servers, InlineTable):
        servers[name] = _server(args)
    else:
        # At the end, since a table that tomlkit puts among dotted keys swallows the settings below it.
        appended = tomlkit.dumps({key: {name: _server(args)}})
    write_private(path, f"{tomlkit.dumps(document).rstrip()}\n\n{appended}".strip() + "\n", durable=True)
    added = f"Added {name} to {path}. `deeppilot mcp list` tries it."
    print(visible(added if args.action == "add" else f"Removed {name} from {path}."))
    return 0


def _server(args: argparse.Namespace) -> dict[str, Any]:
    first, *rest = args.target
    if not (args.name.strip() and first.strip()):
        raise SettingsError("A server needs a name, and a URL or a command.")
    if "://" in first:
        # A variable is filled in only when the server starts. A digit is valid in its place, also as a port.
        filled = re.sub(r"\$\{[^}]*\}", "1", first)
        if rest or args.env or not is_web_address(filled):
            raise SettingsError(
                "A URL is http:// or https:// and a host. It takes --header, but no arguments or --env."
            )
        server = {"url": first, "headers": _pairs(args.header, ":", "--header 'NAME: VALUE'")}
    else:
        if args.header:
            raise SettingsError("--header goes with a URL. A command takes --env.")
        # The server starts in whichever workspace is open, where a relative path would name another's program.
        command = os.path.abspath(first) if os.sep in first and os.path.exists(first) else first
        server = {"command": command, "args": rest, "env": _pairs(args.env, "=", "--env NAME=VALUE")}
    return {name: value for name, value in server.items() if value}


def _pairs(texts: list[str], sign: str, form: str) -> dict[str, str]:
    parts = [text.partition(sign) for text in texts]
    if not all(name.strip() and found for name, found, _ in parts):
        raise SettingsError(f"Write it as {form}.")
    return {name.strip(): value.strip() for name, _, value in parts}


async def _list(workspace: Workspace, configuration: Configuration) -> int:
    """Exits 1 when a server is out of order."""
    from deeppilot.extensions.external import ExternalContext
    from deeppilot.extensions.mcp import McpServers
    from deeppilot.extensions.mcp.servers import address

    keys = configuration.keys
    journal = Journal(_NoLog(), secrets=keys.known())
    external = ExternalContext(workspace, workspace.outputs, keys.variables, journal.secrets)
    servers = McpServers(configuration.settings.mcp_servers, external, journal, {})
    servers.start()
    try:
        await servers.started()
        report, status = servers.report(), int(servers.faulty)
    finally:
        await servers.close()
    withheld = [
        f"{name} ({address(server)}): not started, as {setting.file} is not trusted. --trust starts it."
        for setting in configuration.withheld
        if setting.name == "mcp_servers"
        for name, server in setting.value.items()
    ]
    lines = [report, *withheld] if configuration.settings.mcp_servers or not withheld else withheld
    print(visible(journal.scrub("\n".join(lines))))
    return status


class _NoLog:
    """A listing is no session."""

    def append(self, line: str) -> None:
        pass

    def flush(self, durable: bool) -> None:
        pass

    def close(self) -> None:
        pass
