"""`deeppilot acp`: serves an editor on standard input and output."""

from __future__ import annotations

import argparse
import asyncio
import os
import signal
import stat
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

from deeppilot.frontends.language import tr
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    if args.login:
        return _log_in(args)
    if not all(stat.S_IFMT(os.fstat(stream).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for stream in (0, 1)):
        raise SettingsError(tr("`deeppilot acp` is for an editor to start, with pipes for standard input and output."))
    # The event loop closes its output when the editor goes, so it gets a copy.
    with open(os.dup(1), "w") as output, redirect_stdout(output):
        asyncio.run(_serve(args))
    return 0


def _log_in(args: argparse.Namespace) -> int:
    """Editors run this in a terminal of their own, and take exit status 0 to mean that the user is signed in."""
    from deeppilot.cli.start import settle_trust
    from deeppilot.frontends.acp.server import host_without_key
    from deeppilot.frontends.plain.app import run_plain
    from deeppilot.session.launch import Launch

    if not sys.stdin.isatty():
        raise SettingsError(tr("`deeppilot acp --login` needs a terminal."))
    run_plain(settle_trust(args), ["/login", "/quit"])
    return 1 if asyncio.run(host_without_key(Launch.at(Path.cwd(), args.settings, args.trust))) else 0


async def _serve(args: argparse.Namespace) -> None:
    from deeppilot.frontends.acp.server import Server

    serving = asyncio.create_task(Server(args.settings, args.trust).serve())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Only once, so that the closing of the sessions is not itself cancelled.
        asyncio.get_running_loop().add_signal_handler(number, lambda: serving.cancelling() or serving.cancel())
    with suppress(asyncio.CancelledError):
        await serving
