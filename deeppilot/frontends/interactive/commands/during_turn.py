"""Commands for while the agent works: a message for later, a side question, and the jobs that it has started."""

from __future__ import annotations

from functools import partial

from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr, worded
from deeppilot.frontends.render.text import duration, one_line
from deeppilot.frontends.render.transcript import Block

_LISTED_LINES = 5


async def queue(view: SessionView, text: str) -> None:
    if not text:
        raise InputError(tr("Give the message: /queue TEXT."))
    if view.session.busy:
        view.queued.append(text)
        view.frontend.show(())
    else:
        await view.send(text)


async def btw(view: SessionView, question: str) -> None:
    if not question:
        raise InputError(tr("Give the question: /btw QUESTION."))
    view.spawn(partial(_ask_aside, view, question))  # The prompt takes other input meanwhile.


async def jobs(view: SessionView, arguments: str) -> None:
    wanted = ""
    match arguments.split():
        case ["kill", wanted]:
            await view.session.kill_job(wanted)
        case [wanted] if wanted != "kill":
            pass
        case [_, *_]:
            raise InputError(tr("Use /jobs, /jobs ID, or /jobs kill ID."))
    listed = [job for job in view.session.jobs() if wanted in ("", job.id)]
    if wanted and not listed:
        raise InputError(tr("There is no job {id}. /jobs lists them.", id=wanted[:80]))
    if not listed:
        view.report(Block("report", tr("No command runs in the background."), tr("Jobs")))
    for job in listed:
        lines = job.output.strip("\n").split("\n")
        output = "\n".join(lines if len(listed) == 1 else lines[-_LISTED_LINES:])
        title = " · ".join((job.id, worded(job.status), duration(job.seconds), one_line(job.command)))
        view.report(Block("report", "\n".join((*job.addresses, output or tr("(no output)"))), title))


async def _ask_aside(view: SessionView, question: str) -> None:
    view.side_questions.append(question)
    view.frontend.show(())
    try:
        answer = await view.session.ask_aside(question)
    finally:
        view.side_questions.remove(question)
    # Both come together, since a turn may have gone on meanwhile.
    view.report(Block("user", question, tr("side question")))
    view.report(Block("answer", answer))
    view.tell(tr("The model will not remember this question or its answer."))
