"""The log on disk: torn, damaged, too new, out of space, and wanted by two writers."""

import os
import random
import resource
import stat

import pytest

from deeppilot import Session, SessionError, events
from deeppilot.core import codec
from deeppilot.core.masking import MASK
from deeppilot.session.log import read_events
from deeppilot.session.saved import list_sessions
from deeppilot.settings.api_keys import Keys
from tests.support.events import end, notices, of, results
from tests.support.rich import records, rich_session
from tests.support.standin import Say, call


@pytest.fixture
async def log(turn, standin, workspace):
    """The log of one turn that ran a command."""
    standin.script(call("bash", command="echo ran >> f"), "First.")
    await turn("one", mode="yolo")
    return list_sessions(workspace)[0].path


@pytest.fixture
def limit_file_size():
    """A write past this size fails part of the way, as on a full disk. None lifts the limit."""
    usual, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (usual if size is None else size, hard))
    resource.setrlimit(resource.RLIMIT_FSIZE, (usual, hard))


async def test_every_event_reads_back_as_it_was_written(root, standin):
    path = await rich_session(root, standin)
    assert [codec.encode(event) for event in read_events(path)] == path.read_text().splitlines()


async def test_opening_a_session_calls_no_model_and_an_empty_one_leaves_no_file(root, workspace, standin, log):
    before = (sorted(log.parent.iterdir()), len(standin.requests))
    for resume in (True, False):
        async with Session(root, resume=resume):
            pass
    assert (sorted(log.parent.iterdir()), len(standin.requests)) == before


async def test_a_torn_tail_is_mended_before_anything_is_appended(turn, standin, log):
    data = log.read_bytes()
    log.write_bytes(data[:-10])
    standin.script("Second.", "Third.")
    assert "cut short" in notices(await turn("two", resume=True))
    assert notices(await turn("three", resume=True)) == ""
    assert records(log.read_bytes())[: len(records(data)) - 1] == records(data)[:-1]
    assert [message["content"] for message in standin.last if message["role"] == "assistant"][1:] == [
        "First.",
        "Second.",
    ]


DAMAGE = {
    "rubbish": lambda line: b"\xff not JSON\n",
    "zeros over the line end too": lambda line: bytes(len(line)),
    "half a record, joined to the next": lambda line: line[: len(line) // 2],
    "a wrong type": lambda line: line.replace(b'"seq":', b'"seq":[],"was":', 1),
    "deep nesting": lambda line: b"[" * 100_000 + b"\n",
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
async def test_damage_in_the_middle_is_reported_and_the_original_kept(turn, standin, root, log, damage):
    lines, sound = log.read_bytes().splitlines(keepends=True), read_events(log)
    (lost,) = of(sound, events.CallFinished)
    lines[lost.seq - 1] = damage(lines[lost.seq - 1])
    log.write_bytes(b"".join(lines))
    standin.script("Second.", "Third.")
    standin.expected_breaks = 1
    said = notices(await turn("two", resume=True))
    (aside,) = log.parent.glob("*.damaged-*")
    assert f"damaged at line {lost.seq}." in said and str(aside) in said
    assert aside.read_bytes() == b"".join(lines)
    assert read_events(log)[: len(sound) - 1] == [event for event in sound if event is not lost]
    assert "may have run" in standin.observations[0] and (root / "f").read_text() == "ran\n"
    assert "damaged" not in notices(await turn("three", resume=True))


async def test_a_call_whose_start_was_lost_is_not_said_never_to_have_run(turn, standin, log):
    (started,) = of(read_events(log), events.CallStarted)
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[: started.seq - 1]) + b"???\n")
    standin.script("Second.")
    standin.expected_breaks = 1
    assert results(await turn(resume=True)) == ["may_have_run"]


async def test_whichever_records_are_lost_the_next_request_is_valid(turn, standin, root):
    path = await rich_session(root, standin)
    lines, chance = path.read_bytes().splitlines(keepends=True), random.Random(0)
    several = [chance.sample(range(len(lines)), 12) for _ in range(10)]
    for lost in (*([index] for index in range(len(lines))), *several):
        path.write_bytes(b"".join(b"?\n" if index in lost else line for index, line in enumerate(lines)))
        standin.script("Resumed.")
        assert end(await turn(resume=True)).answer == "Resumed.", (lost, standin.refused)


async def test_a_log_that_an_editor_saved_is_not_damaged(turn, standin, log):
    log.write_bytes(b"\xef\xbb\xbf" + log.read_bytes().replace(b"\n", b"\r\n").rstrip())
    standin.script("Second.")
    assert notices(await turn(resume=True)) == ""
    assert [event.answer for event in of(read_events(log), events.TurnEnded)] == ["First.", "Second."]


@pytest.mark.parametrize("fork", [False, True])
async def test_a_newer_format_is_refused_by_name_and_left_untouched(root, workspace, log, fork):
    data = log.read_bytes().replace(b'"format":2', b'"format":99', 1) + b'{"type":"unheard_of"}\n{"torn'
    log.write_bytes(data)
    for _ in range(2):  # The refusal lets go of the lock.
        with pytest.raises(SessionError, match=r"format 99.*up to format \d"):
            Session(root, resume=True, fork=fork)
    assert log.read_bytes() == data and len(list_sessions(workspace)) == 1


async def test_a_full_disk_stops_the_turn_before_the_next_side_effect(root, workspace, standin, limit_file_size):
    def fill_the_disk(approval):
        limit_file_size(list_sessions(workspace)[0].path.stat().st_size + 20)
        return True

    standin.script(Say(calls=[("bash", {"command": "touch a"}), ("bash", {"command": "touch b"})]), "Going on.")
    async with Session(root, approve=fill_the_disk) as session:
        try:
            stopped = [await session.run("go"), await session.run("still full")]
        finally:
            limit_file_size(None)
        assert all(end.reason == "error" and "cannot be saved" in end.detail for end in stopped)
        assert (os.listdir(root), len(standin.requests)) == ([], 1)
        assert (await session.run("there is room now")).answer == "Going on."
    assert results(session.events) == ["never_ran", "never_ran"]
    assert read_events(list_sessions(workspace)[0].path) == list(session.events)


async def test_a_second_writer_is_refused_and_can_fork(turn, standin, root, log):
    async with Session(root, resume=True) as first:
        data = log.read_bytes()
        with pytest.raises(SessionError, match=rf"{first.id} is open in another DeepPilot.*--fork"):
            Session(root, resume=True)
        standin.script("In the fork.")
        assert end(await turn(resume=True, fork=True)).answer == "In the fork."
        assert log.read_bytes() == data
    async with Session(root, resume=first.id) as again:
        assert again.id == first.id


async def test_all_that_is_stored_is_private_whatever_the_umask(turn, standin, root, workspace):
    usual = os.umask(0)
    try:
        standin.script(call("bash", command="touch f; seq 100000"), "Done.", "Again.", "Forked.")
        await turn(mode="yolo")
        with list_sessions(workspace)[0].path.open("ab") as file:
            file.write(b"damage\n")
        await turn(resume=True)
        await turn(resume=True, fork=True)
    finally:
        os.umask(usual)
    paths = [workspace.home.state, *workspace.home.state.rglob("*")]
    assert {".jsonl", ".title", ".log"} <= {path.suffix for path in paths}
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    assert os.listdir(root) == ["f"]


async def test_no_key_of_ours_is_logged_wherever_it_came_from(turn, standin, root, workspace, configure, monkeypatch):
    keys = [os.environ["DEEPSEEK_API_KEY"], "sk-from-dotenv-1", "sk-stored-22222", 'sk-"profile"\\3']
    (root / ".env").write_text(f"DEEPPILOT_API_KEY={keys[1]}\n")
    Keys(workspace.home, {}).store("https://other.example", keys[2])
    configure('[profiles.work]\napi_key_env = "WORK_KEY"\n')
    monkeypatch.setenv("WORK_KEY", keys[3])
    text = " ".join(keys)
    (root / "notes").write_text(text)
    standin.script(Say(text, text, [("bash", {"command": "cat notes; cp notes copy"})]), text)
    await turn(text, mode="yolo")
    (session,) = list_sessions(workspace)
    assert "sk-" not in session.path.read_text() + session.title + str(standin.requests)
    assert standin.observations[0].count(MASK) == len(keys)


async def test_a_placeholder_key_that_is_a_word_of_the_format_breaks_nothing(turn, standin, workspace, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "completed")
    standin.script("First.", "Second.")
    await turn()
    assert notices(await turn(resume=True)) == ""
    ends = of(read_events(list_sessions(workspace)[0].path), events.TurnEnded)
    assert [event.reason for event in ends] == ["completed", "completed"]


async def test_resume_restores_the_model_and_the_mode_but_never_yolo(turn, standin, root):
    standin.responder = lambda body: "Done."
    await turn("one", model="deepseek-other", mode="edits")
    for options, mode in (({}, "edits"), ({"mode": "yolo"}, "yolo"), ({}, "ask")):
        async with Session(root, resume=True, **options) as session:
            assert (session.settings.model, session.settings.mode) == ("deepseek-other", mode)
