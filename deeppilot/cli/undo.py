"""`deeppilot undo`, `redo` and `rewind`. They never ask: what needs confirming is shown, and left as it is."""

from __future__ import annotations

import argparse
import asyncio
import os
import sys
from pathlib import Path

from deeppilot.core.journal import Journal
from deeppilot.core.plurals import count
from deeppilot.frontends.render.text import UNDO_VERBS, visible
from deeppilot.model.dialects import DIALECTS
from deeppilot.session.log import SessionError, open_journal
from deeppilot.session.saved import find_session, list_sessions
from deeppilot.settings.keys import Keys
from deeppilot.settings.load import load
from deeppilot.settings.schema import SettingsError
from deeppilot.undo.operations import (
    Plan,
    PlannedFile,
    UndoError,
    apply,
    is_left_out,
    plan_redo,
    plan_rewind,
    plan_undo,
)
from deeppilot.workspace.checkpoints import Store
from deeppilot.workspace.paths import Workspace


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    try:
        session = find_session(workspace, args.session)
        journal = open_journal(session.path)
        try:
            journal.secrets |= _our_keys(workspace)
            return asyncio.run(_restore(args, journal, Store(workspace, session.id, tell=_complain)))
        finally:
            journal.log.close()
    except (SessionError, UndoError) as error:
        _complain(str(error))
        if isinstance(error, UndoError) and not args.session and len(list_sessions(workspace)) > 1:
            _complain("That is the latest session. `deeppilot sessions` lists the others, for --session ID.")
        return 1


def _our_keys(workspace: Workspace) -> set[str]:
    """A restore's diffs are logged, and a file may hold a key."""
    try:
        keys = load(workspace.root, workspace.home, {}, trusted=True).keys
    except SettingsError:  # The broken file may be the very thing to undo.
        keys = Keys(workspace.home, {})
    keys.variables.update(dialect.key_variable for dialect in DIALECTS.values() if dialect.key_variable)
    return keys.known()


async def _restore(args: argparse.Namespace, journal: Journal, store: Store) -> int:
    match args.command:
        case "undo":
            plan = await plan_undo(journal, store)
        case "redo":
            plan = await plan_redo(journal, store)
        case _:
            plan = await plan_rewind(journal, store, args.step)
    skipped = set()
    for given in args.skip or ():
        if not (name := _planned_name(given, plan)):
            _show(plan, skipped=set(), diffs=False)
            _complain(f"Nothing was changed: --skip {given} names none of these files.")
            return 2
        skipped.add(name)
    files = [file for file in plan.files if not is_left_out(file.path, skipped)]
    overlaps = any(file.conflict for file in files)
    _show(plan, skipped, diffs=args.dry_run)
    if (overlaps or plan.moved_head) and not args.force:
        cause = "HEAD has moved" if plan.moved_head else "of the conflicts above"
        _complain(f"Nothing was changed, because {cause}. --force goes ahead; --skip PATH leaves a file as it is.")
        return 1
    if args.dry_run:
        print("This was a dry run: nothing was changed.")
        return 0
    await apply(plan, skipped, args.force)
    if not plan.files and plan.action != "redo":
        _complain("No file could be put back. Another undo goes on to the turn before.")
        return 1
    done = count(sum(file.restorable for file in files), "file")
    print(f"Done: {done}. `deeppilot {'undo' if plan.action == 'redo' else 'redo'}` takes this back.")
    return 0


def _planned_name(given: str, plan: Plan) -> str:
    """A path from the current folder, or else as the plan lists it. A link stands for itself, or else its target."""
    workspace = plan.store.workspace
    full = Path(os.path.abspath(os.path.expanduser(given)))
    names = (workspace.display(path) for path in (Path(os.path.realpath(full.parent), full.name), full.resolve()))
    return next((n for n in (*names, given) if any(is_left_out(file.path, [n]) for file in plan.files)), "")


def _show(plan: Plan, skipped: set[str], diffs: bool) -> None:
    lines = [plan.title]
    for file in plan.files:
        left = is_left_out(file.path, skipped)
        lines.append(f"  {'skip' if left else UNDO_VERBS[file.change.status]:<10}  {_label(file)}")
        if not left:
            details = (file.conflict and f"Conflict: {file.conflict}", file.change.diff if diffs else "")
            lines += [f"      {line}" for text in details if text for line in text.split("\n")]
    print(visible("\n".join([*lines, *(f"Warning: {warning}" for warning in plan.warnings)])), flush=True)


def _label(file: PlannedFile) -> str:
    change = file.change
    counts = f" +{change.added} −{change.removed}" if change.added or change.removed else ""
    return file.path.replace("\n", "␊") + counts + (" (changed while this ran)" if file.while_running else "")


def _complain(text: str) -> None:
    print(visible(text), file=sys.stderr)
