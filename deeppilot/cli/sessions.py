"""`deeppilot sessions` and `deeppilot prune`."""

from __future__ import annotations

import argparse
from datetime import UTC, datetime

from deeppilot.core.plurals import count
from deeppilot.frontends.jsonout import print_json
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.text import moment, visible
from deeppilot.session.log import SessionError
from deeppilot.session.saved import (
    adopt_sessions,
    delete_session,
    find_session,
    list_sessions,
    prune_outputs,
    rename_session,
)
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    if args.command == "prune":
        _prune(workspace, args.days)
    elif args.delete is not None:
        if not args.delete or args.rename:
            raise SettingsError("--delete needs the start of a session's id, and does not go with --rename.")
        session = find_session(workspace, args.delete)
        delete_session(workspace, session)
        print(visible(f"Deleted {session.id}: {session.title}"))
    elif args.adopt:
        old = adopt_sessions(workspace, args.adopt)
        print(visible(tr("The sessions of {old} now belong to {new}.", old=old, new=workspace.root)))
    elif args.rename:
        prefix, title = args.rename
        if not (prefix and title.strip()):
            raise SettingsError("--rename needs the start of a session's id, and a title.")
        rename_session(find_session(workspace, prefix), title)
    else:
        _list(workspace, args.json)
    return 0


def _list(workspace: Workspace, as_json: bool) -> None:
    sessions = list_sessions(workspace)
    if as_json:
        listing = [
            vars(session)
            | {"updated": datetime.fromtimestamp(session.updated, UTC).isoformat(), "path": str(session.path)}
            for session in sessions
        ]
        print_json(listing)
    else:
        lines = [f"{session.id}  {moment(session.updated)}  {session.title}" for session in sessions]
        print(visible("\n".join(lines) or f"There are no sessions in {workspace.root}."))


def _prune(workspace: Workspace, days: float) -> None:
    from deeppilot.workspace.checkpoints import CheckpointError, prune

    if not 0 <= days < 1e6:
        raise SettingsError("--days must be 0 or more.")
    try:
        snapshots, freed = prune(workspace, days)
    except CheckpointError as error:
        raise SessionError(str(error)) from error
    outputs = prune_outputs(workspace, days)
    print(f"Freed {count(snapshots, 'checkpoint')} ({freed / 1e6:.1f} MB) and {outputs / 1e6:.1f} MB of saved outputs.")
