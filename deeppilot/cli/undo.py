"""`deeppilot undo`, `redo` and `rewind`. They never ask: what needs confirming is shown, and left as it is."""

from __future__ import annotations

import argparse
import asyncio
import os
import sys
from pathlib import Path

from deeppilot.core.plurals import count
from deeppilot.frontends.render.text import UNDO_VERBS, visible
from deeppilot.session.log import SessionError
from deeppilot.session.logged import Consent, LoggedSession
from deeppilot.session.saved import find_session, list_sessions
from deeppilot.session.without_model import open_logged
from deeppilot.undo.operations import Plan, PlannedFile, UndoError, is_left_out
from deeppilot.workspace.paths import Workspace


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    try:
        session = open_logged(workspace, find_session(workspace, args.session).path, tell=_complain)
        return asyncio.run(_restore(args, session))
    except (SessionError, UndoError) as error:
        _complain(str(error))
        if isinstance(error, UndoError) and not args.session and len(list_sessions(workspace)) > 1:
            _complain("That is the latest session. `deeppilot sessions` lists the others, for --session ID.")
        return 1


class _Options:
    """Answers a plan from the command's options, and keeps the exit status of an answer that is no."""

    def __init__(self, args: argparse.Namespace, workspace: Workspace) -> None:
        self._args, self._workspace = args, workspace
        self.status = 0
        self.skipped: set[str] = set()

    async def confirm(self, plan: Plan) -> Consent | None:
        args, skipped = self._args, self.skipped
        for given in args.skip:
            name = _planned_name(given, plan, self._workspace)
            if not name:
                _show(plan, skipped=set(), diffs=False)
                _complain(f"Nothing was changed: --skip {given} names none of these files.")
                self.status = 2
                return None
            skipped.add(name)
        overlaps = any(file.conflict for file in plan.files if not is_left_out(file.path, skipped))
        _show(plan, skipped, diffs=args.dry_run)
        if (overlaps or plan.moved_head) and not args.force:
            cause = "HEAD has moved" if plan.moved_head else "of the conflicts above"
            _complain(f"Nothing was changed, because {cause}. --force goes ahead; --skip PATH leaves a file as it is.")
            self.status = 1
            return None
        if args.dry_run:
            print("This was a dry run: nothing was changed.")
            return None
        return Consent(leave_out=self.skipped, force=args.force)


async def _restore(args: argparse.Namespace, session: LoggedSession) -> int:
    options = _Options(args, session.workspace)
    try:
        match args.command:
            case "undo":
                plan = await session.undo(options.confirm)
            case "redo":
                plan = await session.redo_files(options.confirm)
            case _:
                plan = await session.rewind_files(args.step, options.confirm)
    finally:
        await session.close()
    if not plan:
        return options.status
    if not plan.files and plan.action != "redo":
        _complain("No file could be put back. Another undo goes on to the turn before.")
        return 1
    done = count(sum(file.restorable for file in plan.files if not is_left_out(file.path, options.skipped)), "file")
    print(f"Done: {done}. `deeppilot {'undo' if plan.action == 'redo' else 'redo'}` takes this back.")
    return 0


def _planned_name(given: str, plan: Plan, workspace: Workspace) -> str:
    """A path from the current folder, or else as the plan lists it. A link stands for itself, or else its target."""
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
