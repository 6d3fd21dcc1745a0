"""`deeppilot acp`: serves an editor on standard input and output."""

from __future__ import annotations

import argparse
import asyncio
import os
import signal
import stat
from contextlib import redirect_stdout, suppress

from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    if not all(stat.S_IFMT(os.fstat(stream).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for stream in (0, 1)):
        raise SettingsError("`deeppilot acp` is for an editor to start, with pipes for standard input and output.")
    # The event loop closes its output when the editor goes, so it gets a copy.
    with open(os.dup(1), "w") as output, redirect_stdout(output):
        asyncio.run(_serve(args))
    return 0


async def _serve(args: argparse.Namespace) -> None:
    from deeppilot.frontends.acp.server import Server

    serving = asyncio.create_task(Server(args.settings, args.trust).serve())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Only once, so that the closing of the sessions is not itself cancelled.
        asyncio.get_running_loop().add_signal_handler(number, lambda: serving.cancelling() or serving.cancel())
    with suppress(asyncio.CancelledError):
        await serving
