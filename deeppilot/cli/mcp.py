"""`deeppilot mcp add|list|remove|login|logout`. They change the user's own settings, never a repository's."""

from __future__ import annotations

import argparse
import asyncio
import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import tomlkit
from tomlkit.items import InlineTable

from deeppilot.core.journal import Journal
from deeppilot.frontends.language import tr, worded
from deeppilot.frontends.render.text import visible
from deeppilot.settings.addresses import is_web_address
from deeppilot.settings.files import read_config, read_small
from deeppilot.settings.load import Configuration, load
from deeppilot.settings.other_agents import mcp_json
from deeppilot.settings.places import write_private
from deeppilot.settings.schema import McpServer, SettingsError
from deeppilot.workspace.paths import Workspace

if TYPE_CHECKING:
    from deeppilot.extensions.external import ExternalContext

_EXAMPLES = """\
  deeppilot mcp add time -- uvx mcp-server-time --local-timezone UTC
  deeppilot mcp add docs https://example.com/mcp --header 'Authorization: Bearer ${DOCS_TOKEN}'
  deeppilot mcp add tracker https://example.com/mcp && deeppilot mcp login tracker"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser(
        "add",
        help=tr("add a server to your settings"),
        epilog=tr("examples:\n{commands}", commands=_EXAMPLES),
        formatter_class=argparse.RawTextHelpFormatter,
    )
    add.add_argument("name", metavar="NAME", help=tr("its tools become mcp__NAME__TOOL"))
    add.add_argument("target", nargs="+", metavar="TARGET", help=tr("a URL, or -- and a command with its arguments"))
    add.add_argument("-e", "--env", action="append", default=[], metavar="NAME=VALUE", help=tr("for a command"))
    add.add_argument("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help=tr("for a URL"))
    add.add_argument("-t", "--transport", choices=("stdio", "http", "sse"), help=tr("default: by the target"))
    listing = actions.add_parser("list", help=tr("start each server, and show its state and tools"))
    listing.add_argument("--trust", action="store_true", help=tr("start this repository's own servers too"))
    actions.add_parser("remove", help=tr("remove a server from your settings")).add_argument("name", metavar="NAME")
    login = actions.add_parser("login", help=tr("sign in to a server, in your browser"))
    login.add_argument("name", metavar="NAME")
    login.add_argument("--no-browser", action="store_true", help=tr("only print the address"))
    login.add_argument("--trust", action="store_true", help=tr("for one of this repository's own servers"))
    actions.add_parser("logout", help=tr("forget a server's sign-in")).add_argument("name", metavar="NAME")


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    if args.action == "list":
        return asyncio.run(_list(workspace, load(workspace.root, workspace.home, {}, args.trust)))
    if args.action == "login":
        return asyncio.run(_login(args, workspace))
    if args.action == "logout":
        return _logout(args.name, workspace)
    return _add_or_remove(args, workspace)


def _add_or_remove(args: argparse.Namespace, workspace: Workspace) -> int:
    path, name = workspace.home.config / "config.toml", args.name
    read_config(path)  # A broken file is named, and left as it is.
    document = tomlkit.parse(read_small(path))
    key = "mcp-servers" if "mcp-servers" in document else "mcp_servers"
    servers, appended = document.get(key, {}), ""
    if args.action == "remove":
        if name not in servers:
            raise SettingsError(
                tr(
                    "Your settings have no server named {name}; they have: {names}. "
                    "A repository's servers are in its .mcp.json or .deeppilot/config.toml.",
                    name=name,
                    names=", ".join(servers) or tr("none"),
                )
            )
        del servers[name]
    elif name in servers:
        raise SettingsError(tr("There is already a server named {name}. Remove it first.", name=name))
    elif isinstance(servers, InlineTable):
        servers[name] = _server(args)
    else:
        # At the end, since a table that tomlkit puts among dotted keys swallows the settings below it.
        appended = tomlkit.dumps({key: {name: _server(args)}})
    write_private(path, f"{tomlkit.dumps(document).rstrip()}\n\n{appended}".strip() + "\n", durable=True)
    if args.action == "add":
        print(visible(tr("Added {name} to {path}. `deeppilot mcp list` tries it.", name=name, path=path)))
    else:
        print(visible(tr("Removed {name} from {path}.", name=name, path=path)))
    return 0


def _server(args: argparse.Namespace) -> dict[str, Any]:
    first, *rest = args.target
    if not (args.name.strip() and first.strip()):
        raise SettingsError(tr("A server needs a name, and a URL or a command."))
    if args.transport and (args.transport == "stdio") == ("://" in first):
        raise SettingsError(tr("--transport stdio goes with a command, and http and sse with a URL."))
    if "://" in first:
        # A variable is filled in only when the server starts. A digit is valid in its place, also as a port.
        filled = re.sub(r"\$\{[^}]*\}", "1", first)
        if rest or args.env or not is_web_address(filled):
            raise SettingsError(
                tr("A URL is http:// or https:// and a host. It takes --header, but no arguments or --env.")
            )
        server = {"url": first, "headers": _pairs(args.header, ":", "--header 'NAME: VALUE'")}
        if args.transport == "sse":
            server["transport"] = "sse"
    else:
        if args.header:
            raise SettingsError(tr("--header goes with a URL. A command takes --env."))
        # The server starts in whichever workspace is open, where a relative path would name another's program.
        command = os.path.abspath(first) if os.sep in first and os.path.exists(first) else first
        server = {"command": command, "args": rest, "env": _pairs(args.env, "=", "--env NAME=VALUE")}
    return {name: value for name, value in server.items() if value}


def _pairs(texts: list[str], sign: str, form: str) -> dict[str, str]:
    parts = [text.partition(sign) for text in texts]
    if not all(name.strip() and found for name, found, _ in parts):
        raise SettingsError(tr("Write it as {form}.", form=form))
    return {name.strip(): value.strip() for name, _, value in parts}


async def _list(workspace: Workspace, configuration: Configuration) -> int:
    """Exits 1 when a server is out of order."""
    from deeppilot.extensions.mcp import McpServers
    from deeppilot.extensions.mcp.variables import address

    journal = Journal(_NoLog(), secrets=configuration.keys.known())
    servers = McpServers(configuration.settings.mcp_servers, _external(workspace, configuration), journal, {})
    servers.start()
    try:
        await servers.started()
        report, failed = servers.report(), bool(servers.faults)
    finally:
        await servers.close()
    others = [
        tr(
            "{name} ({address}): not started, as {file} is not trusted. --trust starts it.",
            name=name,
            address=address(server),
            file=setting.file,
        )
        for setting in configuration.withheld
        if setting.name == "mcp_servers"
        for name, server in setting.value.items()
    ]
    skipped = [item for item in configuration.inventory if item.file == mcp_json.FILE and item.warns]
    others += [worded(item.warning) for item in skipped]
    lines = [worded(report), *others] if configuration.settings.mcp_servers or not others else others
    print(visible(journal.scrub("\n".join(lines))))
    return int(failed or bool(skipped))


async def _login(args: argparse.Namespace, workspace: Workspace) -> int:
    configuration = load(workspace.root, workspace.home, {}, args.trust)
    server = _web_server(args.name, configuration)
    from deeppilot.extensions.mcp.login import LoginError, ReturnPort, sign_in

    loop = asyncio.get_running_loop()

    def show(url: str) -> None:
        print(visible(tr("Sign in to {name} at this address:\n{url}", name=args.name, url=url)), flush=True)
        print(tr("If your browser is on another machine, paste here the address at which it ends up."), flush=True)
        # Threads, since a terminal's browser and a silent input both block.
        threading.Thread(target=_read_pasted, args=(loop, port.accept), daemon=True).start()
        if not args.no_browser:
            threading.Thread(target=_open_browser, args=(url,), daemon=True).start()

    port = ReturnPort(show)
    try:
        signed_in = await sign_in(args.name, server, _external(workspace, configuration), port)
    except LoginError as error:
        print(visible(str(error)), file=sys.stderr)
        return 1
    if signed_in:
        print(visible(tr("Signed in to {name}.", name=args.name)))
    else:
        print(visible(tr("{name} works, and asks for no sign-in.", name=args.name)))
    return 0


def _open_browser(url: str) -> None:
    import webbrowser

    webbrowser.open(url)


def _read_pasted(loop: asyncio.AbstractEventLoop, accept: Callable[[str], object]) -> None:
    # Not through sys.stdin, whose lock this thread would still hold as Python exits.
    with suppress(OSError, RuntimeError):
        while data := os.read(0, 1 << 16):
            for line in data.decode(errors="replace").split():
                loop.call_soon_threadsafe(accept, line)


def _logout(name: str, workspace: Workspace) -> int:
    from deeppilot.extensions.mcp.tokens import StoredLogin
    from deeppilot.extensions.mcp.variables import expanded

    # Nothing is started, so the repository's servers need no trust here.
    configuration = load(workspace.root, workspace.home, {}, trusted=True)
    try:
        server = expanded(_web_server(name, configuration), _external(workspace, configuration))
    except ValueError as error:
        raise SettingsError(str(error)) from None
    if StoredLogin(workspace.home, server.url).forget():
        print(visible(tr("The sign-in to {name} is forgotten.", name=name)))
    else:
        print(visible(tr("You were not signed in to {name}.", name=name)))
    return 0


def _web_server(name: str, configuration: Configuration) -> McpServer:
    servers = configuration.settings.mcp_servers
    if name not in servers:
        if any(setting.name == "mcp_servers" and name in setting.value for setting in configuration.withheld):
            raise SettingsError(tr("{name} is this repository's, which is not trusted. Pass --trust.", name=name))
        names = ", ".join(servers) or tr("none")
        raise SettingsError(tr("There is no server named {name}. The servers: {names}.", name=name, names=names))
    if not servers[name].url:
        raise SettingsError(tr("{name} is a program, and only a server with a URL has a sign-in.", name=name))
    return servers[name]


def _external(workspace: Workspace, configuration: Configuration) -> ExternalContext:
    from deeppilot.extensions.external import ExternalContext

    return ExternalContext(workspace, workspace.outputs, configuration.keys.variables, configuration.keys.known())


class _NoLog:
    """A listing is no session."""

    def append(self, line: str) -> None:
        pass

    def flush(self, durable: bool) -> None:
        pass

    def close(self) -> None:
        pass
