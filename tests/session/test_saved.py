"""Listing, titles, forks, deleting and pruning."""

import json
import os
import time
from datetime import datetime
from pathlib import Path

import pytest

from deeppilot import Session, SessionError, SettingsError, events
from deeppilot.cli import sessions
from deeppilot.cli.arguments import parse
from deeppilot.session.log import read_events
from deeppilot.session.saved import find_session, fork_log, list_sessions
from deeppilot.undo.operations import apply, plan_undo
from tests.support.events import end, of
from tests.support.standin import call


@pytest.fixture
def run(workspace, capsys):
    """Runs `sessions` or `prune` in this process, and returns what it printed."""

    def run(*arguments):
        assert sessions.run(parse(arguments), workspace) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def session(turn, standin, workspace):
    """Makes a session of one turn, which runs the commands."""

    async def make(prompt, *commands, **options):
        standin.script(*(call("bash", command=command) for command in commands), "Done.")
        await turn(prompt, mode="yolo", **options)
        return find_session(workspace, None)

    return make


async def undo_in(root, session_id):
    async with Session(root, resume=session_id) as opened:
        await apply(await plan_undo(opened._live._journal, opened._live._store))


def age(paths, days):
    for path in paths:
        os.utime(path, (time.time() - days * 86_400,) * 2)


@pytest.mark.parametrize(
    ("prompt", "title"),
    [("fix\n  the   test", "fix the test"), ("长" * 100, "长" * 71 + "…"), ("[/x] \x1b[2J", "[/x] \x1b[2J")],
)
async def test_the_first_message_is_the_title_and_costs_no_request(session, standin, run, prompt, title):
    await session(prompt)
    made = await session("a second message", resume=True)
    assert (made.title, len(standin.requests)) == (title, 2)
    assert run("sessions").endswith(f"  {title}\n".replace("\x1b", "␛"))
    made.path.with_suffix(".title").unlink()
    assert json.loads(run("sessions", "--json"))[0]["title"] == title


async def test_the_listing_is_this_workspaces_and_newest_first(session, root, workspace, run, tmp_path):
    assert (run("sessions", "--json"), run("sessions")) == ("[]\n", f"There are no sessions in {root}.\n")
    old = await session("old")
    age([old.path], 1)
    new = await session("new")
    first, second = json.loads(run("sessions", "--json"))
    assert abs(datetime.fromisoformat(first.pop("updated")).timestamp() - new.updated) < 1
    assert first == {"id": new.id, "title": "new", "cwd": str(root), "path": str(new.path)}
    assert second["id"] == old.id
    (tmp_path / "other").mkdir()
    with pytest.raises(SessionError, match="no session"):
        Session(tmp_path / "other", resume=old.id)


async def test_a_session_is_found_from_below_the_git_root_by_the_start_of_its_id(session, root, workspace):
    (root / ".git").mkdir()
    (root / "below").mkdir()
    made = await session("one")
    async with Session(root / "below", resume=made.id[:4]) as opened:
        assert opened.id == made.id
    made.path.with_stem(f"{made.id[:4]}zzzz").touch()
    with pytest.raises(SessionError, match=f"Several sessions.*{made.id}"):
        find_session(workspace, made.id[:4])


async def test_renaming_keeps_the_order_and_outlives_the_next_turn(session, workspace, run):
    old = await session("old")
    age([old.path], 1)
    await session("new")
    run("sessions", "--rename", old.id[:8], "更好的 name")
    assert [each.title for each in list_sessions(workspace)] == ["new", "更好的 name"]
    await session("more", resume=old.id)
    assert find_session(workspace, old.id).title == "更好的 name"


@pytest.mark.parametrize("arguments", [["--delete", ""], ["--rename", "", "title"], ["--rename", "a", " "]])
async def test_an_empty_id_never_means_the_latest_session(session, workspace, run, arguments):
    made = await session("one")
    with pytest.raises(SettingsError):
        run("sessions", *arguments)
    assert list_sessions(workspace) == [made]


async def test_deleting_leaves_nothing_of_the_session_and_spares_the_others(session, root, workspace, run):
    kept = await session("kept", "echo a > kept")
    age([kept.path], 1)
    gone = await session("gone", "echo unmistakable > gone; seq 100000")
    assert any(workspace.outputs.glob(f"{gone.id}/*"))
    async with Session(root, resume=gone.id):
        with pytest.raises(SessionError, match="close it first"):
            run("sessions", "--delete", gone.id)
    assert run("sessions", "--delete", gone.id) == f"Deleted {gone.id}: gone\n"
    assert [path for path in workspace.state.rglob("*") if gone.id in str(path)] == []
    await undo_in(root, kept.id)
    assert os.listdir(root) == ["gone"]
    run("sessions", "--delete", kept.id)
    assert not (workspace.state / "checkpoints").exists()


async def test_a_fork_goes_on_from_the_cache_and_can_undo_without_its_original(session, standin, root, workspace, run):
    original = await session("one", "echo a > f")
    data = original.path.read_bytes()
    age([original.path], 1)
    fork = await session("two", resume=original.id, fork=True)
    assert (fork.title, read_events(fork.path)[0].forked_from) == ("one", original.id)
    assert original.path.read_bytes() == data and "echo a > f" in str(standin.last)
    run("sessions", "--delete", original.id)
    await undo_in(root, fork.id)
    assert os.listdir(root) == []


async def test_a_fork_from_a_step_holds_only_what_came_before(session, turn, standin, root, workspace):
    original = await session("one", "echo a > first", "echo b > second")
    logged = read_events(original.path)
    fork = fork_log(workspace, original.id, logged[: of(logged, events.Reply)[1].seq - 1])
    standin.script("Another way.")
    standin.expected_breaks = None
    assert end(await turn("two", resume=fork.stem)).answer == "Another way."
    assert "> first" in str(standin.last) and "> second" not in str(standin.last)
    await undo_in(root, fork.stem)
    assert os.listdir(root) == ["second"]


async def test_a_fork_opens_though_the_checkpoints_cannot_be_used(session, workspace):
    original = await session("one", "touch f")
    (workspace.state / "checkpoints/format").write_text("2\n")
    await session("two", resume=original.id, fork=True)
    assert len(list_sessions(workspace)) == 2


async def test_a_step_that_only_reads_takes_no_checkpoint(turn, standin, root, workspace):
    (root / "f").write_text("a\n")
    standin.script(call("read", file_path="f"), call("bash", command="cat f"), "Done.")
    assert [started.before for started in of(await turn(), events.CallStarted)] == [None, None]
    assert not (workspace.state / "checkpoints").exists()


async def test_prune_frees_old_checkpoints_and_outputs_and_keeps_the_logs(session, root, workspace, run):
    old = await session("old", "echo a > old; seq 100000")
    age([old.path, *workspace.state.glob("checkpoints/refs/sessions/*/*"), *workspace.outputs.glob("*/*")], 31)
    new = await session("new", "echo b > new; seq 100000")
    assert run("prune") == "Freed 2 checkpoints (0.0 MB) and 0.6 MB of saved outputs.\n"
    assert os.listdir(workspace.outputs) == [new.id] and len(list_sessions(workspace)) == 2
    await undo_in(root, new.id)
    assert os.listdir(root) == ["old"]
    async with Session(root, resume=new.id):
        run("prune", "--days", "0")
        assert any(workspace.outputs.glob(f"{new.id}/*"))
    run("prune", "--days", "0")
    assert os.listdir(workspace.outputs) == []


@pytest.mark.parametrize("days", ["-1", "nan", "inf"])
def test_prune_refuses_days_that_make_no_sense(run, days):
    with pytest.raises(SettingsError, match="--days"):
        run("prune", f"--days={days}")


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="it asks the kernel how much was read")
async def test_listing_a_thousand_sessions_reads_no_whole_log(session, workspace):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    made = await session("the title")
    for number in range(999):  # With no title beside them, so that their logs have to be opened.
        os.link(made.path, made.path.with_stem(f"{number:012}"))
    os.truncate(made.path, 1 << 20)
    before = bytes_read()
    listed = list_sessions(workspace)
    assert bytes_read() - before < 1000 * 5000
    assert [each.title for each in listed] == ["the title"] * 1000
