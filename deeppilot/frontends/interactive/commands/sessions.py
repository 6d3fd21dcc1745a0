"""Starting, resuming, forking, renaming and deleting sessions."""

from __future__ import annotations

import asyncio

from deeppilot.core.events import UserMessage
from deeppilot.frontends.interactive.commands.undo import pick_point
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.interactive.session_view import SessionView
from deeppilot.frontends.render.text import moment
from deeppilot.session.log import SessionBusyError
from deeppilot.session.saved import SessionInfo, delete_session, find_session, fork_session, list_sessions

FORK_FLAG = "--fork"


async def new(view: SessionView, _: str) -> None:
    await view.open_other(view.session.launch_like_this())


async def resume(view: SessionView, arguments: str) -> None:
    other = await _other_session(view, arguments.replace(FORK_FLAG, "").strip(), "Resume a session")
    if not other:
        return
    session, forking = view.session, FORK_FLAG in arguments.split()
    try:
        launch = session.launch_other(fork_session(session.workspace, other) if forking else other.path)
    except SessionBusyError:
        menu = Menu("That session is open elsewhere.", [Choice("Open a fork of it"), Choice("Cancel")])
        if await view.pick(menu) != 0:
            return
        launch = session.launch_other(fork_session(session.workspace, other))
    await view.open_other(launch)


async def fork(view: SessionView, step: str) -> None:
    original = view.session
    point = await pick_point(view, step, "Fork from where?", with_end=True)
    if not point:
        return
    view = await view.open_other(original.launch_like_this(original.fork(point)))
    view.tell(f"This is the fork {view.session.id}. The original, {original.id}, stays as it was, and so do the files.")
    if isinstance(point.first, UserMessage):
        view.frontend.restore_draft(point.first.text)


async def rename(view: SessionView, title: str) -> None:
    if not title:
        raise InputError("Give the title: /rename TITLE.")
    view.session.rename(title)
    view.tell(f"The title is now: {title}")


async def delete(view: SessionView, prefix: str) -> None:
    if session := await _other_session(view, prefix, "Delete a session"):
        choices = [Choice("Keep it"), Choice("Delete it", "with its checkpoints, for good")]
        if await view.pick(Menu(f"Delete “{session.title}”?", choices)):
            await asyncio.to_thread(delete_session, view.session.workspace, session)
            view.tell(f"Deleted {session.id}: {session.title}")


async def _other_session(view: SessionView, prefix: str, title: str) -> SessionInfo | None:
    workspace = view.session.workspace
    if prefix:
        if (session := find_session(workspace, prefix)).id == view.session.id:
            raise InputError("That is the session that is open here.")
        return session
    if not (others := [s for s in await asyncio.to_thread(list_sessions, workspace) if s.id != view.session.id]):
        raise InputError(f"There is no other session in {workspace.root}.")
    choices = [Choice(session.title, f"{moment(session.updated)}  {session.id}") for session in others]
    index = await view.pick(Menu(title, choices, typing="search"))
    return None if index is None else others[index]
