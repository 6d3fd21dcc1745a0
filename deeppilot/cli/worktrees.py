"""`deeppilot apply` and `deeppilot worktrees`."""

from __future__ import annotations

import argparse
import asyncio
import os
import sys
from pathlib import Path

from deeppilot.cli import start
from deeppilot.cli.arguments import parse
from deeppilot.core.phrases import Phrase
from deeppilot.frontends.jsonout import print_json
from deeppilot.frontends.language import tr, tr_count
from deeppilot.frontends.render.text import one_line, padded, visible
from deeppilot.frontends.reports.merges import describe_merge
from deeppilot.session.without_model import new_logged
from deeppilot.session.worktrees import WorktreeInfo, find_worktree, list_worktrees, remove_worktree
from deeppilot.settings.schema import SettingsError
from deeppilot.undo.plans import UndoError
from deeppilot.workspace.paths import Workspace

_MOST_NAMED = 20


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    if args.command == "apply":
        return _apply(args, workspace)
    if args.remove == "":
        raise SettingsError(tr("--remove needs the name of a worktree."))
    if args.remove:
        return _remove(workspace, args.remove, args.force)
    found = list_worktrees(workspace)
    if args.json:
        print_json([vars(info) | {"root": str(info.root)} for info in found])
    elif not found:
        _tell(Phrase("copies.no_worktrees"))
    else:
        width = max(len(info.name.encode()) for info in found)
        for info in found:
            print(visible(f"{padded(info.name, width)}  {_state(info)}\n  {info.branch}  {info.root}"))
    return 0


def enter(workspace: Workspace, name: str) -> Workspace:
    """For a subcommand with `--worktree`, which then acts as if it had been started there."""
    worktree = find_worktree(workspace, name)
    there = worktree.root / Path.cwd().resolve().relative_to(workspace.root)
    os.chdir(there if there.is_dir() else worktree.root)
    return worktree.workspace


def _state(info: WorktreeInfo) -> str:
    if not info.root.is_dir():
        return tr("its folder has been deleted")
    work = tr_count("{count} file not applied", "{count} files not applied", len(info.unapplied))
    parts = [work if info.unapplied else tr("nothing to apply"), tr("a session is open") if info.is_open else ""]
    return " · ".join(filter(None, parts))


def _remove(workspace: Workspace, name: str, force: bool) -> int:
    def confirm(info: WorktreeInfo) -> bool:
        if force:
            return True
        lines = [tr("The worktree {name} has changes that are not applied:", name=name)]
        lines += [f"  {one_line(path)}" for path in info.unapplied[:_MOST_NAMED]]
        if len(info.unapplied) > _MOST_NAMED:
            lines.append(f"  {tr('and {count} more', count=len(info.unapplied) - _MOST_NAMED)}")
        return bool(start.confirm("\n".join([*lines, tr("Remove it, and lose them for good?")])))

    branch = remove_worktree(workspace, find_worktree(workspace, name).name, confirm)
    if branch is None:
        hint = tr(
            "Nothing was removed. `deeppilot apply {name}` brings the changes here, but for those to ignored files. "
            "--force loses them.",
            name=name,
        )
        _tell(hint)
        return 1
    print(tr("The worktree {name} is removed.", name=name))
    if branch:
        print(tr("Its branch {branch} stays, as it has commits of its own.", branch=branch))
    return 0


def _apply(args: argparse.Namespace, workspace: Workspace) -> int:
    worktree = find_worktree(workspace, args.name or "")
    session = new_logged(worktree.original, tell=_tell)

    async def apply() -> tuple[int, str]:
        """The exit status, and what the agent is to be asked."""
        try:
            plan = await session.plan_apply(worktree.name)
            merge = plan.merge
            if report := describe_merge(merge, diffs=args.dry_run):
                print(visible(report), flush=True)
            if not merge.files:
                print(tr("The worktree {name} has nothing to apply.", name=worktree.name))
            elif args.dry_run:
                print(tr("This was a dry run: nothing was changed."))
            elif merge.conflicts and not args.resolve:
                _tell(tr("Nothing was changed, because of the conflicts above. --resolve hands them to the agent."))
            else:
                session.rename(tr("Apply the worktree {name}", name=worktree.name))
                await session.apply_worktree(plan)
                if merge.conflicts:
                    return 0, plan.request
                print(tr("Done. `deeppilot diff` shows it, and `deeppilot undo` takes it back."))
            return int(bool(merge.conflicts)), ""
        except UndoError as error:
            _tell(str(error))
            return 1, ""
        finally:
            await session.close()

    status, request = asyncio.run(apply())
    if not request:
        return status
    has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    handed = parse(["--resume", session.id, *(["--", request] if has_terminal else ["-p", request])])
    handed.settings, handed.trust = ({} if has_terminal else {"mode": "edits"}) | args.settings, args.trust
    if workspace.root != worktree.original.root:
        os.chdir(worktree.original.root)
    return start.run(handed, worktree.original)


def _tell(text: str) -> None:
    print(visible(text), file=sys.stderr)
