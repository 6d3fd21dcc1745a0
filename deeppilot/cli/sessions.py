"""`deeppilot sessions` and `deeppilot prune`."""

from __future__ import annotations

import argparse
from datetime import UTC, datetime
from pathlib import Path

from deeppilot.core.values import Json
from deeppilot.frontends.jsonout import print_json
from deeppilot.frontends.language import tr, tr_count
from deeppilot.frontends.render.text import moment, one_line, visible
from deeppilot.session.log import SessionError
from deeppilot.session.saved import (
    SessionInfo,
    adopt_sessions,
    delete_session,
    find_session,
    list_all_sessions,
    list_sessions,
    maybe_moved_here,
    prune_outputs,
    rename_session,
)
from deeppilot.session.search import for_search, read_said
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.earlier import with_earlier
from deeppilot.workspace.paths import Workspace


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    if args.command == "prune":
        _prune(workspace, args.days)
    elif (args.all or args.search is not None) and (args.delete is not None or args.adopt or args.rename):
        raise SettingsError(tr("--search and --all only list sessions."))
    elif args.delete is not None:
        if not args.delete or args.rename:
            raise SettingsError(tr("--delete needs the start of a session's id, and does not go with --rename."))
        session = find_session(workspace, args.delete)
        delete_session(workspace, session)
        print(visible(tr("Deleted {id}: {title}", id=session.id, title=session.title)))
    elif args.adopt:
        old = adopt_sessions(workspace, args.adopt)
        print(visible(tr("The sessions of {old} now belong to {new}.", old=old, new=workspace.root)))
    elif args.rename:
        prefix, title = args.rename
        if not (prefix and title.strip()):
            raise SettingsError(tr("--rename needs the start of a session's id, and a title."))
        rename_session(find_session(workspace, prefix), title)
    else:
        _list(workspace, args)
    return 0


def _list(workspace: Workspace, args: argparse.Namespace) -> None:
    sessions = list_all_sessions(workspace.home) if args.all else list_sessions(workspace)
    excerpts = {} if args.search is None else _search(sessions, args.search)
    if args.search is not None:
        sessions = [session for session in sessions if session.path in excerpts]
    if args.json:
        print_json([_as_json(session, excerpts.get(session.path)) for session in sessions])
        return
    for session in sessions:
        place = f"  ({session.cwd})" if args.all else ""
        print(visible(f"{session.id}  {moment(session.updated)}  {session.title}{place}"))
        if excerpts.get(session.path, "") not in ("", session.title):
            print(f"    {one_line(excerpts[session.path], 100)}")
    if not sessions:
        print(visible(_none_found(workspace, args)))


def _search(sessions: list[SessionInfo], text: str) -> dict[Path, str]:
    """The words round the match, by log, for each session whose messages or title hold the text."""
    wanted, excerpts = for_search(text), {}
    if not wanted:
        raise SettingsError(tr("--search needs some text."))
    for session in sessions:
        said = read_said(session.path)
        if wanted in said.searchable or wanted in for_search(session.title):
            excerpts[session.path] = said.excerpt(text)
    return excerpts


def _as_json(session: SessionInfo, excerpt: str | None) -> Json:
    updated = datetime.fromtimestamp(session.updated, UTC).isoformat()
    fields = vars(session) | {"updated": updated, "path": str(session.path)}
    return fields if excerpt is None else fields | {"match": excerpt}


def _none_found(workspace: Workspace, args: argparse.Namespace) -> str:
    if args.search is None:
        if args.all:
            return tr("There are no sessions.")
        return maybe_moved_here(workspace) or tr("There are no sessions in {folder}.", folder=workspace.root)
    if args.all:
        return tr("No session holds that text.")
    return tr("No session in {folder} holds that text. --all searches every workspace.", folder=workspace.root)


def _prune(workspace: Workspace, days: float) -> None:
    from deeppilot.workspace.checkpoints import CheckpointError, prune

    if not 0 <= days < 1e6:
        raise SettingsError(tr("--days must be 0 or more."))
    snapshots = freed = outputs = 0
    for each in with_earlier(workspace):
        try:
            count, size = prune(each, days)
        except CheckpointError as error:
            raise SessionError(str(error)) from error
        snapshots += count
        freed += size
        outputs += prune_outputs(each, days)
    print(
        tr_count(
            "Freed {count:,} checkpoint ({freed:.1f} MB) and {outputs:.1f} MB of saved outputs.",
            "Freed {count:,} checkpoints ({freed:.1f} MB) and {outputs:.1f} MB of saved outputs.",
            snapshots,
            freed=freed / 1e6,
            outputs=outputs / 1e6,
        )
    )
