"""The operations of a live session, which every front end shares."""

from contextlib import asynccontextmanager

import pytest

from deeppilot import SettingsError, events
from deeppilot.session.launch import Launch
from deeppilot.session.log import read_events
from deeppilot.session.logged import Consent
from deeppilot.session.wiring import open_session
from deeppilot.undo.points import points
from tests.support.events import of
from tests.support.standin import call


@asynccontextmanager
async def opened(launch):
    session = open_session(launch)
    await session.start(warm_up=False)
    try:
        yield session
    finally:
        await session.close()


async def say(session, text):
    session.send(text)
    await session.idle()


async def yes(plan):
    return Consent()


async def test_changed_settings_are_logged_and_come_back(root, standin):
    standin.script("One.")
    async with opened(Launch.at(root, {})) as session:
        await say(session, "one")
        session.configure(check="make test", model="deepseek-v4-pro", mode="edits", theme="light")
    (changed,) = of(read_events(session.path), events.SettingsChanged)
    assert changed.values == {"check": "make test", "model": "deepseek-v4-pro", "theme": "light"}
    async with opened(Launch.at(root, {}).resuming(None)) as session:
        now = session.settings
        assert (now.check, now.mode, now.theme, session.model.name) == ("make test", "edits", "auto", "deepseek-v4-pro")
    async with opened(Launch.at(root, {"check": "other"}).resuming(None)) as session:
        assert session.settings.check == "other"


async def test_an_unusable_change_changes_nothing(root, standin):
    async with opened(Launch.at(root, {})) as session:
        before = session.settings, len(session.events)
        for changes in ({"profile": "nowhere", "mode": "yolo"}, {"deny": ()}):
            with pytest.raises(SettingsError):
                session.configure(**changes)
        assert (session.settings, len(session.events)) == before


async def test_two_sessions_in_one_process_share_no_settings(root, standin):
    standin.script(call("write", file_path="a", content="a"), "Refused.")
    async with opened(Launch.at(root, {})) as one, opened(Launch.at(root, {})) as other:
        one.configure(mode="yolo", check="false")
        await say(other, "write")
        assert (other.settings.mode, other.settings.check) == ("ask", "") and not (root / "a").exists()


async def test_rewind_redo_and_fork_need_no_front_end(root, standin):
    standin.script("One.", call("write", file_path="a", content="a\n"), "Two.")
    async with opened(Launch.at(root, {"mode": "edits"})) as session:
        await say(session, "one")
        await say(session, "two")
        assert (await session.why(root / "a", 1)).origin.action.request == "two"
        second = points(session.events)[2]
        fork = session.fork(second)
        await session.rewind_files(second.step, yes)
        session.rewind_conversation(second)
        assert not (root / "a").exists() and not await session.changes() and len(points(session.events)) == 2
        await session.redo(yes)
        assert [change.path for change in await session.changes()] == ["a"] and len(points(session.events)) == 5
    assert [message.text for message in of(read_events(fork), events.UserMessage)] == ["one"]
