"""`/commit`: the agent's standing changes, with a message that the model drafts."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from deeppilot.core.ports import ModelError
from deeppilot.frontends.interactive.dialogs.commit import CommitDialog
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, tr_count, worded
from deeppilot.frontends.render.diff import line_counts
from deeppilot.frontends.render.lines import text_of
from deeppilot.frontends.render.text import columns, one_line
from deeppilot.frontends.render.transcript import Block
from deeppilot.session.log import SessionError
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.git.commit import CommitError

if TYPE_CHECKING:
    from deeppilot.undo.sharing import CommitPlan

_SLOW_SECONDS = 1


async def commit(view: SessionView, message: str) -> None:
    try:
        plan = await _plan(view)
        message = await _confirm(view, plan, message or view.refused_commit_message)
        view.refused_commit_message = message
        if not message:
            return
        view.tell(tr("Committing. Your hooks run first."))
        made, warning = await view.session.commit(plan, message)
    except CommitError as error:
        for reason in error.left_out:
            view.tell(reason, "warning")
        raise InputError(str(error)) from None
    view.refused_commit_message = ""
    subject = one_line(message.partition("\n")[0])
    view.tell(tr("Committed {commit}: {subject}", commit=made[:7], subject=subject))
    for problem in filter(None, (*plan.left_out, warning)):
        view.tell(problem, "warning")


async def _plan(view: SessionView) -> CommitPlan:
    notice = asyncio.get_running_loop().call_later(_SLOW_SECONDS, view.tell, tr("Working out what to commit…"))
    try:
        return await view.session.plan_commit()
    finally:
        notice.cancel()


async def _confirm(view: SessionView, plan: CommitPlan, message: str) -> str:
    rows = [
        (one_line(path), text_of(line_counts(*lines)).strip() if lines else tr("binary"))
        for path, lines in plan.line_counts.items()
    ]
    about = Block("report", "\n".join((*map(worded, plan.left_out), columns(rows))))
    dialog = CommitDialog(tr_count("Commit {count:,} file?", "Commit {count:,} files?", len(rows)), about, message)
    drafting = None if message else asyncio.create_task(_draft(view, plan, dialog))
    try:
        return await view.frontend.dialogs.run(dialog)
    finally:
        if drafting:
            drafting.cancel()


async def _draft(view: SessionView, plan: CommitPlan, dialog: CommitDialog) -> None:
    try:
        dialog.offer(await view.session.draft_commit_message(plan))
    except (ModelError, SessionError, SettingsError) as error:
        dialog.remark(tr("The model gave no draft, so type a message. {cause}", cause=one_line(str(error))))
