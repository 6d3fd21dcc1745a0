"""The `deeppilot` command."""

from __future__ import annotations

import argparse
import gc
import importlib
import io
import os
import sys
from pathlib import Path
from typing import NoReturn

from deeppilot.cli.arguments import SUBCOMMANDS, parse
from deeppilot.frontends.language import use_language
from deeppilot.settings.language import read_language
from deeppilot.settings.places import Home, find_root


def main() -> NoReturn:
    if sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:
        # No Chinese prompt, path or command would get through, and Python settles this only as it starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Starting is mostly importing, which makes many objects and little garbage.
    gc.set_threshold(200_000, 20, 100)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    _choose_language()
    args = parse(sys.argv[1:])
    try:
        status = _run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    # Everything is closed by now, and a last collection of the SDK's thousands of classes would only delay the exit.
    gc.freeze()
    sys.exit(status)


def _choose_language() -> None:
    try:
        language = read_language(find_root(Path.cwd().resolve()), Home.find())
    except OSError:  # The folder is gone, which the command itself reports.
        language = "auto"
    use_language(language)


def _run(args: argparse.Namespace) -> int:
    from deeppilot.cli.errorlog import log_errors
    from deeppilot.core.faults import report_unexpected
    from deeppilot.frontends.render.text import visible
    from deeppilot.session.log import SessionError
    from deeppilot.settings.schema import SettingsError
    from deeppilot.workspace.paths import Workspace

    home = Home.find()
    log_errors(home)
    try:
        module = importlib.import_module(f"deeppilot.cli.{SUBCOMMANDS[args.command][0] if args.command else 'start'}")
        workspace = Workspace(find_root(Path.cwd().resolve()), home)
        if args.command and getattr(args, "worktree", None) is not None:
            from deeppilot.cli.worktrees import enter

            workspace = enter(workspace, args.worktree)
        status: int = module.run(args, workspace)
        return status
    except BrokenPipeError:
        raise
    except (SettingsError, SessionError, OSError) as error:
        print(f"deeppilot: {visible(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, SettingsError) else 1
    except Exception as error:
        print(f"deeppilot: {visible(report_unexpected(error))}", file=sys.stderr)
        return 1
