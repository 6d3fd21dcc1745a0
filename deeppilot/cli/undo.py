"""`deeppilot undo`, `redo` and `rewind`. They never ask: what needs confirming is shown, and left as it is."""

from __future__ import annotations

import argparse
import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from deeppilot.frontends.language import tr, tr_count, translatable
from deeppilot.frontends.render.text import visible
from deeppilot.frontends.reports.plans import describe_plan
from deeppilot.session.log import SessionError
from deeppilot.session.logged import Consent, LoggedSession
from deeppilot.session.saved import find_session, list_sessions
from deeppilot.session.without_model import open_logged
from deeppilot.undo.git.offer import GIT
from deeppilot.undo.git.plans import GitPlan
from deeppilot.undo.plans import Plan, PlannedFile, UndoError, is_among
from deeppilot.workspace.paths import Workspace

_CONFLICTS = translatable(
    "Nothing was changed, because of the conflicts above. --force goes ahead; --skip PATH leaves a file as it is."
)


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    try:
        session = open_logged(workspace, find_session(workspace, args.session).path, tell=_complain)
        return asyncio.run(_restore(args, session))
    except (SessionError, UndoError) as error:
        _complain(str(error))
        if isinstance(error, UndoError) and not args.session and len(list_sessions(workspace)) > 1:
            _complain(tr("That is the latest session. `deeppilot sessions` lists the others, for --session ID."))
        return 1


class _Options:
    """Answers a plan from the command's options, and keeps the exit status of an answer that is no."""

    def __init__(self, args: argparse.Namespace, workspace: Workspace) -> None:
        self._args, self._workspace = args, workspace
        self.status = 0
        self.chosen: list[PlannedFile] = []
        self.in_git = GitPlan()

    async def confirm(self, plan: Plan) -> Consent | None:
        args = self._args
        skipped = self._names("--skip", args.skip, plan)
        included = self._names("--include", args.include, plan)
        if self.status:
            return None
        if args.force:
            included |= {file.path for file in plan.files if file.held and file.forceable}
            included |= {GIT} if plan.git.forceable else set()
        self.in_git = plan.git.chosen(skipped, args.force, included)
        self.chosen = plan.chosen(skipped, args.force, included)
        print(visible(describe_plan(plan, skipped, self.chosen, diffs=args.dry_run, git=self.in_git)), flush=True)
        if not args.force and (plan.moved_head or any(file.conflict for file in self.chosen)):
            if plan.moved_head:
                _complain(tr("Nothing was changed, because HEAD has moved. --force goes ahead."))
            else:
                _complain(tr(_CONFLICTS))
            self.status = 1
            return None
        if args.dry_run:
            print(tr("This was a dry run: nothing was changed."))
            return None
        return Consent(leave_out=skipped, force=args.force, include=included)

    def _names(self, option: str, paths: Sequence[str], plan: Plan) -> set[str]:
        names = {given: _planned_name(given, plan, self._workspace) for given in paths}
        unknown = [given for given, name in names.items() if not name]
        if unknown and not self.status:
            print(visible(describe_plan(plan)), flush=True)
            _complain(
                tr("Nothing was changed: {option} {path} names none of these files.", option=option, path=unknown[0])
            )
            self.status = 2
        return set(names.values())


async def _restore(args: argparse.Namespace, session: LoggedSession) -> int:
    options = _Options(args, session.workspace)
    try:
        match args.command:
            case "undo":
                plan = await session.undo(options.confirm, force=args.force, again=bool(args.include), git=args.git)
            case "redo":
                plan = await session.redo_files(options.confirm)
            case _:
                plan = await session.rewind_files(args.step, options.confirm, git=args.git)
    finally:
        await session.close()
    return _report(plan, options.chosen, options.in_git) if plan else options.status


def _report(plan: Plan, done: Sequence[PlannedFile], in_git: GitPlan) -> int:
    if any(file.held and file.restorable and file not in done for file in plan.files):
        print(tr("To take back one of the files that were left, run this again with --include PATH."))
    command = "undo" if plan.action == "redo" else "redo"
    if in_git.changes:
        print(
            tr_count(
                "Done: {count} file, and git's state. `deeppilot {command}` takes this back.",
                "Done: {count} files, and git's state. `deeppilot {command}` takes this back.",
                len(done),
                command=command,
            )
        )
        return 0
    if not done and plan.action != "redo":
        _complain(tr("No file was put back. Another undo goes on to the turn before."))
        return 1
    print(
        tr_count(
            "Done: {count} file. `deeppilot {command}` takes this back.",
            "Done: {count} files. `deeppilot {command}` takes this back.",
            len(done),
            command=command,
        )
    )
    return 0


def _planned_name(given: str, plan: Plan, workspace: Workspace) -> str:
    """A path from the current folder, or else as the plan lists it. A link stands for itself, or else its target."""
    full = Path(os.path.abspath(os.path.expanduser(given)))
    names = (workspace.display(path) for path in (Path(os.path.realpath(full.parent), full.name), full.resolve()))
    listed = [*(file.path for file in plan.files), *plan.git.paths]
    return next((name for name in (*names, given) if any(is_among(path, [name]) for path in listed)), "")


def _complain(text: str) -> None:
    print(visible(text), file=sys.stderr)
