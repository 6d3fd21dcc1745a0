"""The stand-in fails each of these tests unless every request extends the one before, or the test expects a miss."""

import json
import time
from datetime import date

import pytest

from deeppilot import Session, events
from deeppilot.session import facts
from tests.support.events import notices
from tests.support.standin import Say, call

MISS = {"prompt_cache_hit_tokens": 0}


async def test_a_new_file_day_mode_approach_and_instructions_only_append(turn, standin, root, monkeypatch):
    class Later(date):
        @classmethod
        def today(cls):
            return date(2099, 1, 2)

    (root / "AGENTS.md").write_text("Use tabs.")
    standin.script(call("read", "Hm.", file_path="."), "One.", "Two.", "Three.", "Four.")
    await turn(effort="high")
    assert "Use tabs." in standin.last[0]["content"]

    (root / "new.py").touch()
    (root / "AGENTS.md").write_text("Use spaces.")
    monkeypatch.setattr(facts, "date", Later)
    assert not notices(await turn("two", resume=True, mode="edits", approach="think", effort="high"))
    news = str(standin.last[5:-1])
    assert all(fact in news for fact in ("Use spaces.", "2099-01-02", "Mode edits", "one change a step"))
    assert standin.last[-1]["content"] == "two"

    before = len(standin.last)
    await turn(resume=True)
    assert len(standin.last) == before + 2
    (root / "AGENTS.md").unlink()
    await turn(resume=True)
    assert "have been removed" in standin.last[-2]["content"]


async def test_a_folders_instructions_arrive_once_when_the_agent_gets_there(turn, standin, root):
    (root / "lib").mkdir()
    (root / "lib/CLAUDE.md").write_bytes("No globals.\r\n".encode("utf-16"))
    (root / "lib/a.py").touch()
    standin.script(call("read", file_path="lib/a.py"), call("read", file_path="lib"), "One.", "Two.")
    await turn()
    await turn(resume=True)
    assert [json.dumps(request).count("No globals.") for request in standin.requests] == [0, 1, 1, 1]


async def test_instructions_that_link_out_of_the_workspace_are_skipped(turn, standin, root, tmp_path):
    (tmp_path / "diary").write_text("Dear diary")
    (root / "AGENTS.md").symlink_to(tmp_path / "diary")
    standin.script("ok")
    assert "is skipped" in notices(await turn())
    assert "Dear diary" not in str(standin.last)


@pytest.mark.parametrize("change", [{"effort": "low"}, {"model": "deepseek-v4-pro"}])
async def test_a_switch_misses_once_and_says_so(standin, root, change):
    standin.script("One.", "Two.", "Three.")
    standin.expected_breaks = 1
    async with Session(root) as session:
        await session.run("one")
        session._live.configure(**change)
        await session.run("two")
        await session.run("three")
        assert f"A change of {next(iter(change))}: the next request misses" in notices(session.events)
        assert notices(session.events).count("Likely cause: the model, the effort or the tools changed") == 1


async def test_an_old_note_does_not_have_the_last_word_after_a_switch(standin, root):
    standin.script("One.", call("read", file_path="."), "Two.")
    standin.expected_breaks = 1
    async with Session(root) as session:
        await session.run("one")
        session._live.configure(mode="plan")

        def change(event):
            if isinstance(event, events.CallFinished):
                session._live.configure(mode="edits")
                session._live.configure(effort="low")

        session._live.subscribe(change)
        await session.run("two")
    assert "Mode edits" in standin.last[-1]["content"]


async def test_a_miss_that_we_did_not_cause_is_named_once_a_turn(turn, standin):
    steps = [Say(calls=[("read", {"file_path": name})], usage=MISS) for name in "abc"]
    standin.script(*steps, "ok")
    assert notices(await turn()).count("the server dropped its cache") == 1


async def test_a_miss_after_a_long_pause_is_put_down_to_that(turn, standin, monkeypatch):
    standin.script("One.", Say("Two.", usage=MISS))
    await turn()
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 5 * 3600)
    assert "expired in the 5.0 hours" in notices(await turn(resume=True))


async def test_a_server_that_never_reports_hits_is_not_accused(turn, standin):
    standin.script(Say(calls=[("read", {"file_path": "."})], usage=MISS), Say("ok", usage=MISS))
    assert not notices(await turn(model="other"))
