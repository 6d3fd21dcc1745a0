"""`/attempts` and `/apply`: work that is done in a copy of the workspace."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, worded
from deeppilot.frontends.render.attempts import attempt_name, outcome
from deeppilot.frontends.render.transcript import Block
from deeppilot.frontends.reports.merges import describe_merge
from deeppilot.session.logged import LoggedSession

if TYPE_CHECKING:
    from deeppilot.session.worktrees import WorktreeMerge


async def attempts(view: SessionView, arguments: str) -> None:
    session = view.session
    if not arguments and session.attempts:
        return await _take_another(view)
    count, text = [*arguments.split(None, 1), "", ""][:2]
    try:
        if not (count.isdecimal() and len(count) < 9 and text):
            raise InputError(tr("Give a number from 2 to 8 and a message, such as /attempts 3 fix the failing test"))
        if problem := await session.attempts_problem(int(count)):
            raise InputError(problem)
        session.send(*await session.compose(text), attempts=int(count))
    except Exception:
        if arguments:  # Unlike other commands, this one holds a message that took time to write.
            view.frontend.restore_draft(f"/attempts {arguments}")
        raise


async def apply(view: SessionView, name: str) -> None:
    from deeppilot.session.without_model import new_logged
    from deeppilot.session.worktrees import find_worktree

    here = view.session
    worktree = await asyncio.to_thread(find_worktree, here.workspace, name)
    if worktree.original.root == here.workspace.root:
        if (plan := await _apply_in(here, worktree.name, view)) and plan.merge.conflicts:
            here.send(plan.request, attempts=1)
        return
    # The step belongs to the user's own workspace, where undo has to find it.
    there = new_logged(worktree.original, tell=view.tell)
    try:
        there.rename(tr("Apply the worktree {name}", name=worktree.name))
        plan = await _apply_in(there, worktree.name, view)
    finally:
        await there.close()
    if plan and plan.merge.conflicts:
        view = await view.open_other(here.launch_like_this(there.path))
        view.tell(tr("This session works in your own files, in {root}.", root=worktree.original.root))
        view.session.send(plan.request, attempts=1)
    elif plan:
        title = tr("Applied to {root}", root=worktree.original.root)
        view.report(Block("report", describe_merge(plan.merge), title))
        view.tell(tr("In that folder, `deeppilot diff` shows it, and `deeppilot undo` takes it back."))


async def _apply_in(session: LoggedSession, name: str, view: SessionView) -> WorktreeMerge | None:
    plan = await session.plan_apply(name)
    if not plan.merge.files:
        for warning in plan.merge.warnings:
            view.tell(warning, "warning")
        view.tell(tr("The worktree {name} has nothing to apply.", name=name))
        return None
    if plan.merge.conflicts:
        choices = [
            Choice(tr("Change nothing")),
            Choice(tr("Hand it to the agent"), tr("applies what merges, and asks the agent to merge the rest")),
        ]
        title = tr("The worktree {name} conflicts with your edits", name=name)
        if await view.pick(Menu(title, choices, Block("report", describe_merge(plan.merge)))) != 1:
            view.tell(tr("Nothing was changed."))
            return None
    await session.apply_worktree(plan)
    return plan


async def _take_another(view: SessionView) -> None:
    made = view.session.attempts
    assert made
    others = [ended for number, ended in sorted(made.ended.items()) if number != made.chosen and ended.end.id]
    choices = [
        Choice(attempt_name(each.number), " · ".join(filter(None, (*outcome(each), worded(each.weakened)))))
        for each in others
    ]
    picked = await view.pick(Menu(tr("Take which attempt?"), choices)) if others else None
    if picked is not None:
        await view.session.take_attempt(others[picked].number)
