"""Killed at any moment, a session resumes into a valid request, with every finished step."""

import asyncio
import functools
import itertools
import random
import subprocess
from dataclasses import replace

import pytest

from deeppilot import Session, SessionError, events
from deeppilot.core import codec
from deeppilot.session.log import open_journal, read_events
from deeppilot.workspace.files.writing import draft_beside
from tests.conftest import COMMAND
from tests.support.acting import Actor, tree
from tests.support.crashes import check_closed, kill_and_resume
from tests.support.events import of, results
from tests.support.rich import records, rich_session
from tests.support.shell import Pulse, until
from tests.support.standin import Say


async def test_every_byte_prefix_of_a_log_resumes(root, standin, monkeypatch):
    """In two halves, to be quick: each prefix is mended to its whole records, and each run of whole records resumes."""
    monkeypatch.setattr(codec, "decode", functools.cache(codec.decode))  # The same lines are read thousands of times.
    path = await rich_session(root, standin)
    data = b"".join(codec.encode(briefer(event)).encode() + b"\n" for event in read_events(path))
    ends = list(itertools.accumulate(map(len, data.splitlines(keepends=True))))

    def whole_records(length):
        """One that lacks only its line end is whole."""
        return data[: data.rfind(b"\n", 0, length + 1) + 1]

    for length in range(ends[0], len(data) + 1):
        with path.open("r+b") as file:
            file.truncate(file.write(data[:length]))
        open_journal(path).log.close()
        mended, kept = path.read_bytes(), whole_records(length)
        assert mended.startswith(kept)
        assert [record["type"] for record in records(mended[len(kept) :])] == ["notice"] * (length > len(kept))

    for length in (0, 1, *ends, *random.Random(0).sample(range(len(data)), 10)):
        path.write_bytes(data[:length])
        standin.script("Resumed.")
        async with Session(root, resume=True) as session:
            assert (await session.run("go on")).answer == "Resumed.", (length, standin.refused)
        assert path.read_bytes().startswith(whole_records(length))
        assert read_events(path) == list(session.events)
        check_closed(session.events)


def briefer(event):
    """Without the system text and all tools but one, which are half of the log's bytes and all alike."""
    if isinstance(event, events.Nested):
        return replace(event, event=briefer(event.event))
    return replace(event, system="Work.", tools=event.tools[:1]) if isinstance(event, events.Prefix) else event


@pytest.mark.parametrize("seed", range(3))
async def test_a_kill_at_a_seeded_moment_loses_no_step_and_runs_nothing_twice(workspace, standin, seed):
    await kill_and_resume(seed, workspace, standin)


@pytest.mark.parametrize("then", ["resume", "undo"])
async def test_the_draft_of_a_killed_write_is_cleared_away(workspace, root, standin, then):
    (root / "f").write_text("old")
    (root / ".deeppilot-notes.tmp").write_text("not a draft")
    actor, first = Actor(workspace), tree(root)
    actor.begin()
    await actor.write("g", b"new")
    await actor.write("f", b"old", killed=True)
    draft_beside(root / "f").write_text("half of the n")
    if then == "undo":
        await actor.undo()
    actor.journal.log.close()
    if then == "resume":
        async with Session(root, resume=True):
            (root / "g").unlink()
    assert tree(root) == first


async def test_a_kill_in_the_first_of_two_calls(root, standin, cli):
    pulse = Pulse(root.with_name("pulse"))
    commands = ("echo ran >> first; sleep 300 >../pulse", "touch second")
    standin.script(Say(calls=[("bash", {"command": command}) for command in commands]), "Resumed.")
    with subprocess.Popen([COMMAND, "-p", "go", "--mode", "yolo"], cwd=root, stdin=subprocess.DEVNULL) as process:
        try:
            await until(pulse.beats)
            with pytest.raises(SessionError, match=r"open in another DeepPilot.*--fork"):
                Session(root, resume=True)
        finally:
            process.kill()
    await until(pulse.stopped)

    result = await asyncio.to_thread(cli, "-c", "-p", "go on")
    assert (result.returncode, result.stdout) == (0, "Resumed.\n")
    assert "may have run" in result.stderr and "never ran" in result.stderr
    assert "may have run" in standin.observations[0] and "never ran" in standin.observations[1]
    assert [path.name for path in root.iterdir()] == ["first"] and (root / "first").read_text() == "ran\n"
    async with Session(root, resume=True) as session:
        assert results(session.events) == ["may_have_run", "never_ran"]
        ends = [(end.reason, end.files_changed) for end in of(session.events, events.TurnEnded)]
        assert ends == [("interrupted", ("first",)), ("completed", ())]
