"""Starting, resuming, forking, renaming and deleting sessions."""

from __future__ import annotations

import asyncio
from functools import partial

from deeppilot.core.events import UserMessage
from deeppilot.frontends.interactive.commands.undo import pick_point
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.interactive.dialogs.session_picker import SessionPicker
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.language import tr
from deeppilot.session.log import SessionBusyError
from deeppilot.session.saved import (
    SessionInfo,
    delete_session,
    find_session,
    fork_session,
    list_all_sessions,
    list_sessions,
)

FORK_FLAG = "--fork"


async def new(view: SessionView, _: str) -> None:
    await view.open_other(view.session.launch_like_this())


async def resume(view: SessionView, arguments: str) -> None:
    words = arguments.split()
    prefix = " ".join(word for word in words if word not in (FORK_FLAG, "--all"))
    other = await _other_session(view, prefix, tr("Resume a session"), everywhere="--all" in words)
    if not other:
        return
    session, forking = view.session, FORK_FLAG in words
    try:
        launch = session.launch_other(fork_session(session.workspace, other) if forking else other.path)
    except SessionBusyError:
        menu = Menu(tr("That session is open elsewhere."), [Choice(tr("Open a fork of it")), Choice(tr("Cancel"))])
        if await view.pick(menu) != 0:
            return
        launch = session.launch_other(fork_session(session.workspace, other))
    await view.open_other(launch)


async def fork(view: SessionView, step: str) -> None:
    original = view.session
    point = await pick_point(view, step, tr("Fork from where?"), with_end=True)
    if not point:
        return
    view = await view.open_other(original.launch_like_this(original.fork(point)))
    view.tell(
        tr(
            "This is the fork {id}. The original, {original}, stays as it was, and so do the files.",
            id=view.session.id,
            original=original.id,
        )
    )
    if isinstance(point.first, UserMessage):
        view.frontend.restore_draft(point.first.text)


async def rename(view: SessionView, title: str) -> None:
    if not title:
        raise InputError(tr("Give the title: /rename TITLE."))
    view.session.rename(title)
    view.tell(tr("The title is now: {title}", title=title))


async def delete(view: SessionView, prefix: str) -> None:
    if session := await _other_session(view, prefix, tr("Delete a session")):
        choices = [Choice(tr("Keep it")), Choice(tr("Delete it"), tr("with its checkpoints, for good"))]
        if await view.pick(Menu(tr("Delete “{title}”?", title=session.title), choices)):
            await asyncio.to_thread(delete_session, view.session.workspace, session)
            view.tell(tr("Deleted {id}: {title}", id=session.id, title=session.title))


async def _other_session(view: SessionView, prefix: str, title: str, everywhere: bool = False) -> SessionInfo | None:
    workspace = view.session.workspace
    if not prefix:
        picker = SessionPicker(title, partial(_others, view), everywhere, view.frontend.numbers_menus)
        await picker.list_them()
        if not (picker.sessions or await asyncio.to_thread(_others, view, everywhere=True)):
            raise InputError(tr("There is no other session in {folder}.", folder=workspace.root))
        picked = await view.frontend.dialogs.run(picker)
        if not picked:
            return None
        prefix = picker.sessions[picked.indexes[0]].id
    session = find_session(workspace, prefix)  # For one of another workspace, the error says how to open it there.
    if session.id == view.session.id:
        raise InputError(tr("That is the session that is open here."))
    return session


def _others(view: SessionView, everywhere: bool) -> list[SessionInfo]:
    workspace = view.session.workspace
    sessions = list_all_sessions(workspace.home) if everywhere else list_sessions(workspace)
    return [session for session in sessions if session.id != view.session.id]
