"""Starting, resuming, forking, renaming and deleting sessions."""

from __future__ import annotations

import asyncio
from dataclasses import replace

from deeppilot.core.events import Note, UserMessage
from deeppilot.frontends.interactive.commands.undo import pick_point
from deeppilot.frontends.interactive.controller import Desk, InputError
from deeppilot.frontends.interactive.dialogs.menu import Choice, Menu
from deeppilot.frontends.render.text import moment
from deeppilot.session.launch import Launch
from deeppilot.session.log import SessionBusyError
from deeppilot.session.saved import SessionInfo, delete_session, find_session, fork_log, fork_session, list_sessions
from deeppilot.settings.schema import Settings
from deeppilot.undo.points import closed

FORK_FLAG = "--fork"


async def new(desk: Desk, _: str) -> None:
    await desk.open(_as_now(desk).of(None))


async def resume(desk: Desk, arguments: str) -> None:
    forking = FORK_FLAG in arguments.split()
    if not (session := await _other_session(desk, arguments.replace(FORK_FLAG, "").strip(), "Resume a session")):
        return
    try:
        launch = _as_launched(desk).of(fork_session(desk.launch.workspace, session) if forking else session.path)
    except SessionBusyError:
        if (
            await desk.pick(Menu("That session is open elsewhere.", [Choice("Open a fork of it"), Choice("Cancel")]))
            != 0
        ):
            return
        launch = _as_launched(desk).of(fork_session(desk.launch.workspace, session))
    await desk.open(launch)


async def fork(desk: Desk, step: str) -> None:
    original, events = desk.handle.id, desk.handle.journal.events
    if not (point := await pick_point(desk, step, "Fork from where?", with_end=True)):
        return
    kept = [event for event in events if event.seq <= point.seq]
    is_cut = len(kept) < len(events)
    await desk.open(_as_now(desk).of(fork_log(desk.launch.workspace, original, closed(kept))))
    if is_cut:
        desk.handle.journal.record(Note("This is a fork from an earlier point. The files may hold later changes."))
    desk.tell(f"This is the fork {desk.handle.id}. The original, {original}, stays as it was, and so do the files.")
    if isinstance(point.first, UserMessage):
        desk.front.restore_draft(point.first.text)


async def rename(desk: Desk, title: str) -> None:
    if not title:
        raise InputError("Give the title: /rename TITLE.")
    desk.handle.rename(title)
    desk.tell(f"The title is now: {title}")


async def delete(desk: Desk, prefix: str) -> None:
    if session := await _other_session(desk, prefix, "Delete a session"):
        choices = [Choice("Keep it"), Choice("Delete it", "with its checkpoints, for good")]
        if await desk.pick(Menu(f"Delete “{session.title}”?", choices)):
            await asyncio.to_thread(delete_session, desk.launch.workspace, session)
            desk.tell(f"Deleted {session.id}: {session.title}")


async def _other_session(desk: Desk, prefix: str, title: str) -> SessionInfo | None:
    workspace = desk.launch.workspace
    if prefix:
        if (session := find_session(workspace, prefix)).id == desk.handle.id:
            raise InputError("That is the session that is open here.")
        return session
    if not (others := [s for s in await asyncio.to_thread(list_sessions, workspace) if s.id != desk.handle.id]):
        raise InputError(f"There is no other session in {workspace.root}.")
    choices = [Choice(session.title, f"{moment(session.updated)}  {session.id}") for session in others]
    index = await desk.pick(Menu(title, choices, typing="search"))
    return None if index is None else others[index]


def _as_now(desk: Desk) -> Launch:
    """With the model, the mode and the check that are in use, whatever a log remembers."""
    handle = desk.handle
    settings = replace(handle.settings, mode=handle.policy.mode, check=handle.check.command)
    return _with(desk.launch, settings, frozenset(vars(settings)))


def _as_launched(desk: Desk) -> Launch:
    """The session's own model and mode come back. A mode given at the start holds only until the user has left it."""
    configuration, mode = desk.launch.configuration, desk.handle.policy.mode
    if mode == configuration.settings.mode:
        return desk.launch
    settings = replace(configuration.settings, mode=mode) if mode != "yolo" else configuration.settings
    return _with(desk.launch, settings, configuration.options - {"mode"})


def _with(launch: Launch, settings: Settings, options: frozenset[str]) -> Launch:
    return replace(launch, configuration=replace(launch.configuration, settings=settings, options=options))
