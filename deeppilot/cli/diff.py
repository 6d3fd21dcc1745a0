"""`deeppilot diff`: the changes that still stand. Looking takes no lock, so the session may be open elsewhere."""

from __future__ import annotations

import argparse
import asyncio
import os
import sys
from pathlib import Path

from deeppilot.cli import start
from deeppilot.cli.arguments import parse
from deeppilot.core.events import Notice
from deeppilot.frontends.language import tr, tr_count
from deeppilot.frontends.render.text import visible
from deeppilot.frontends.review.loading import ReviewSource
from deeppilot.frontends.review.state import Verdicts
from deeppilot.frontends.tty import is_dumb_terminal
from deeppilot.session.log import SessionError
from deeppilot.session.logged import LoggedSession
from deeppilot.session.saved import find_session
from deeppilot.session.without_model import open_logged, read_logged
from deeppilot.settings.load import load
from deeppilot.settings.schema import SettingsError
from deeppilot.undo.operations import UndoError
from deeppilot.workspace.paths import Workspace


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    session = read_logged(workspace, find_session(workspace, args.session).path)
    if args.turn is not None and not 1 <= args.turn <= session.turn:
        raise SettingsError(tr("There is no turn {turn}: the last is {last}.", turn=args.turn, last=session.turn))
    paths = [_in_workspace(given, workspace) for given in args.paths]
    settings = load(workspace.root, workspace.home, {}).settings
    try:
        if sys.stdin.isatty() and sys.stdout.isatty() and not (settings.plain or is_dumb_terminal()):
            return _review(session, ReviewSource(session, paths), args.turn, settings.theme)
        asyncio.run(_print_patch(session, args.turn, paths))
    except UndoError as error:
        _tell(str(error))
        return 1
    return 0


def _in_workspace(given: str, workspace: Workspace) -> str:
    full = Path(os.path.abspath(os.path.expanduser(given)))
    return workspace.display(full.resolve() if full.is_dir() else full.parent.resolve() / full.name)


async def _print_patch(session: LoggedSession, turn: int | None, paths: list[str]) -> None:
    shown = []
    for file in await session.standing(turn, paths):
        if file.secret or os.path.isabs(file.path):
            _tell(tr("{path} is left out: it is secret, or lies outside the workspace.", path=file.path))
        else:
            shown.append(file)
    if not shown:
        _tell(tr("No change of this session stands."))
        return
    patch = await session.patch(shown)
    sys.stdout.buffer.write(visible(patch.decode(errors="replace")).encode() if sys.stdout.isatty() else patch)


def _review(session: LoggedSession, source: ReviewSource, turn: int | None, theme: str) -> int:
    from deeppilot.frontends.tui.review_app import run_review

    review = asyncio.run(source.load(turn))
    if not review:
        _tell(tr("No change of this session stands."))
        return 0
    verdicts = run_review(source, review, theme)
    if verdicts and verdicts.unsent:
        _tell(f"{tr('Your comments were not sent. Here they are:')}\n\n{verdicts.unsent}")
    try:
        if verdicts and verdicts.attempt:
            asyncio.run(_take(open_logged(session.workspace, session.path, tell=_tell), verdicts.attempt))
        if verdicts and verdicts.dropped:
            asyncio.run(_drop(open_logged(session.workspace, session.path, tell=_tell), verdicts))
        if verdicts and verdicts.message:
            start.run(parse(["--resume", session.id, "--", verdicts.message]), session.workspace)
    except (SessionError, SettingsError, UndoError):
        if verdicts and verdicts.message:
            _tell(f"{tr('Your comments were not sent. Here they are:')}\n\n{verdicts.message}\n")
        raise
    return 0


async def _take(session: LoggedSession, number: int) -> None:
    session.subscribe(lambda event: _tell(event.text) if isinstance(event, Notice) else None)
    try:
        await session.take_attempt(number)
    finally:
        await session.close()
    print(tr("Attempt {number} is applied. `deeppilot undo` takes that back.", number=number))


async def _drop(session: LoggedSession, verdicts: Verdicts) -> None:
    try:
        plan = await session.drop(verdicts.dropped, verdicts.turn)
    finally:
        await session.close()
    for warning in plan.warnings:
        _tell(warning)
    print(
        tr_count(
            "Dropped changes in {count:,} file. `deeppilot redo` brings them back.",
            "Dropped changes in {count:,} files. `deeppilot redo` brings them back.",
            len(plan.files),
        )
    )


def _tell(text: str) -> None:
    print(visible(text), file=sys.stderr)
