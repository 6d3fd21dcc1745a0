"""`deeppilot` with no subcommand: settles trust and the session, and picks the front end."""

from __future__ import annotations

import argparse
import asyncio
import sys
from contextlib import suppress
from pathlib import Path

from deeppilot.frontends.language import tr
from deeppilot.frontends.render.text import visible
from deeppilot.frontends.tty import is_dumb_terminal, read_key
from deeppilot.session.launch import Launch
from deeppilot.session.log import SessionBusyError
from deeppilot.settings import trust
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace

_SIGNALLED = 128


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    status = None
    try:
        status = _run_front_end(args)
        return status
    finally:
        _settle_kept_jobs(normal_exit=status is not None and status < _SIGNALLED)


def _settle_kept_jobs(normal_exit: bool) -> None:
    from deeppilot.workspace.process import kept_jobs

    if not normal_exit:
        kept_jobs.end_at_exit()
    for told in kept_jobs.still_running():
        with suppress(OSError):  # The terminal may have closed.
            print(visible(told), file=sys.stderr)


def _run_front_end(args: argparse.Namespace) -> int:
    prompt = " ".join(args.prompt)
    if args.headless is not None:
        return _headless(args, args.headless or prompt)
    if "output" in args.settings:
        raise SettingsError(tr("--output goes with -p."))
    launch = settle_trust(args)
    plain = launch.configuration.settings.plain or is_dumb_terminal()
    if not (sys.stdin.isatty() and (plain or sys.stdout.isatty())):
        raise SettingsError(tr("The app needs a terminal. Use -p PROMPT to run without one."))
    if args.worktree is not None:
        from deeppilot.session.worktrees import in_worktree

        launch = in_worktree(launch, args.worktree, tell=lambda text: print(visible(text), file=sys.stderr))
    pick = args.resume == ""
    if (args.latest or args.resume or args.fork) and not pick:
        try:
            launch = launch.resuming(args.resume, args.fork)
        except SessionBusyError as error:
            if not confirm(tr("{problem}\nOpen a fork of it now?", problem=error)):
                return 1
            launch = launch.resuming(args.resume, fork=True)

    first = ""
    if pick:
        first = "/resume --fork" if args.fork else "/resume"
    if plain:
        from deeppilot.frontends.plain.app import run_plain as run_front_end
    else:
        from deeppilot.frontends.tui.app import run_app as run_front_end
    saved = run_front_end(launch, [text for text in (first, prompt) if text])
    if saved and saved.exists() and args.worktree and saved.is_relative_to(launch.workspace.state):
        print(tr("To go on with this session: deeppilot -w {name} -r {id}", name=args.worktree, id=saved.stem))
        print(tr("To bring its changes into your files: deeppilot apply {name}", name=args.worktree))
    elif saved and saved.exists():
        print(tr("To go on with this session: deeppilot -r {id}", id=saved.stem))
    return 0


def _headless(args: argparse.Namespace, prompt: str) -> int:
    from deeppilot.api import SessionWithPhrases
    from deeppilot.cli.piped_input import read_piped_input
    from deeppilot.frontends.headless import run_headless

    if args.resume == "":
        raise SettingsError(tr("With -p there is no picker: give -r an id, or use -c."))
    given = "" if prompt == "-" else prompt
    piped = read_piped_input(required=not given)
    if not (given + piped).strip():
        raise SettingsError(tr("-p needs a prompt, as an argument or on standard input."))
    resume = args.resume or args.latest
    session = SessionWithPhrases(
        resume=resume, fork=args.fork, trust=args.trust, worktree=args.worktree, **args.settings
    )
    return asyncio.run(run_headless(session, given, piped))


def settle_trust(args: argparse.Namespace) -> Launch:
    launch = Launch.at(Path.cwd(), args.settings, args.trust)
    untrusted, workspace = launch.configuration.withheld, launch.workspace
    project = workspace.home.approvals(workspace.root, "trust.json")
    if untrusted and sys.stdin.isatty() and (launch.configuration.blocked or trust.recall(project, untrusted) is None):
        listing = "\n".join(f"  {setting}" for setting in untrusted)
        answer = confirm(
            tr("These settings in the repository's files need your trust:\n{listing}\nTrust them?", listing=listing)
        )
        if answer is not None:
            trust.remember(project, untrusted, answer)
            launch = Launch.at(Path.cwd(), args.settings)
    if launch.configuration.blocked:
        raise SettingsError(launch.configuration.warning)
    return launch


def confirm(question: str) -> bool | None:
    """None for any key but y or n, so that a sentence typed ahead settles nothing."""
    if not sys.stdin.isatty():
        print(visible(question.rpartition("\n")[0]), file=sys.stderr)
        return None
    answer = {"y": True, "n": False}.get(read_key(f"{visible(question)} [y/n] ").lower())
    print(tr("yes") if answer else tr("no"))
    return answer
