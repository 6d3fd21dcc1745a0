"""`/diff` and `/why`: looking at the agent's changes, and acting on what the user decided there."""

from __future__ import annotations

from functools import partial

from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.transcript import Block
from deeppilot.frontends.reports.why import describe, parse_location
from deeppilot.frontends.review.loading import ReviewSource
from deeppilot.frontends.review.state import Verdicts
from deeppilot.undo.operations import UndoError
from deeppilot.undo.why import WhyError

_LONGEST_REQUEST = 200
"""So that the top of the answer stays on a small screen."""


async def diff(view: SessionView, turn: str) -> None:
    if turn and not turn.isdecimal():
        raise InputError(tr("Use /diff for the whole session, or /diff TURN with a turn's number."))
    source = ReviewSource(view.session)
    review = await source.load(int(turn) if turn else None)
    if not review:
        view.tell(tr("No change of that turn stands.") if turn else tr("No change of this session stands."))
        return
    verdicts = await view.frontend.review(source, review)
    if verdicts and verdicts.unsent:
        view.report(Block("report", verdicts.unsent, tr("Your comments were not sent. Here they are:")))
    elif verdicts and verdicts.dropped and view.session.busy:
        view.tell(tr("What you marked will be dropped, and any comments sent, once this turn has ended."))
        view.spawn(partial(_carry_out, view, verdicts))
    elif verdicts:
        await _carry_out(view, verdicts)


async def why(view: SessionView, location: str) -> None:
    session = view.session
    place = parse_location(location.removeprefix("@"), session.cwd, session.workspace.root)
    if not place:
        raise InputError(tr("Give the place as PATH:LINE, such as /why src/app.py:12"))
    path, line = place
    try:
        explanation = await session.why(path, line)
    except WhyError as error:
        raise InputError(str(error)) from None
    title, _, text = describe(explanation, session.workspace.display(path), line, _LONGEST_REQUEST).partition("\n\n")
    view.report(Block("report", text, title))


async def _carry_out(view: SessionView, verdicts: Verdicts) -> None:
    if verdicts.attempt:
        view.need_idle("/attempts")
        await view.session.take_attempt(verdicts.attempt)
    if verdicts.dropped:
        await view.session.idle()
        try:
            plan = await view.session.drop(verdicts.dropped, verdicts.turn)
        except UndoError as error:
            # The comments would tell the model that those changes are gone.
            view.tell(str(error), "error")
            view.frontend.restore_draft(verdicts.message)
            return
        for warning in plan.warnings:
            view.tell(warning, "warning")
        view.tell(tr("/redo brings back what you dropped."))
    if verdicts.message:
        view.session.send(verdicts.message)  # Not composed: an @ in a quoted line is no attachment.
