import asyncio
import os
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from deeppilot import Session
from deeppilot.core.events import CallFinished
from deeppilot.core.values import Intent
from deeppilot.workspace.checkpoints import Store, prune, watcher
from tests.support.acting import Actor, sh
from tests.support.standin import call
from tests.workspace.checkpoints.against_scan import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has inotify.")
COMMAND = Intent("bash", "command", "")
ALL_NAMES = 10 + 10 * 10


@pytest.fixture
async def store(workspace, root):
    sh(root, "for d in {0..9}; do mkdir $d; for f in {0..9}; do echo $d $f > $d/$f; done; done")
    await asyncio.sleep(0.06)  # Until then their stamps are not trusted.
    store = Store(workspace, "s", watch_from=0)
    yield store
    await store.close()


async def changed(store, work, intent=COMMAND):
    before = await store.take(intent)
    sh(store.workspace.root, work) if isinstance(work, str) else work()
    return [change.path for change in await store.changes(before, await store.take(intent))]


def test_the_watchers_view_is_that_of_a_whole_scan():
    assert sum(map(run, range(4)), Counter())["in part"] > 30


async def test_only_the_folders_that_changed_are_visited(store):
    assert await changed(store, "echo new > 3/4") == ["3/4"]
    assert store.survey.names_met == 20
    assert await changed(store, "cat */*") == []
    assert store.survey.names_met == 10


async def test_an_overflowing_queue_loses_nothing(store, root):
    def flood():
        for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
            os.utime(root / "0" / str(number % 2))
        (root / "5/5").write_text("after the queue was full")

    assert await changed(store, flood) == ["5/5"]
    assert await changed(store, "rm 6/6") == ["6/6"]
    assert store.survey.names_met < ALL_NAMES - 1


async def test_folders_past_our_share_of_watches_are_visited_each_time(store, tmp_path, monkeypatch):
    (tmp_path / "most").write_text("16")
    monkeypatch.setattr(watcher, "_USERS_WATCHES", tmp_path / "most")
    assert await changed(store, "echo new > 9/9") == ["9/9"]
    assert store.survey.names_met == 10 + 7 * 10


async def test_without_inotify_every_scan_is_whole(store, tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "_USERS_WATCHES", tmp_path / "missing")
    assert await changed(store, "echo new > 9/9") == ["9/9"]
    assert store.survey.names_met == ALL_NAMES


@pytest.mark.parametrize("kind", ["nfs4", "9p", "fuse.sshfs"])
async def test_a_mount_that_others_can_write_to_is_visited_each_time(store, root, tmp_path, monkeypatch, kind):
    table = tmp_path / "mountinfo"
    table.write_text("1 0 8:1 / / rw - ext4 /dev/sda1 rw\n")
    monkeypatch.setattr(watcher, "_MOUNTS", table)
    await store.take(COMMAND)
    table.write_text(f"{table.read_text()}2 1 0:9 / {root}/2 rw shared:1 - {kind} server:/ rw\n")
    await store.take(COMMAND)
    assert store.survey.names_met == ALL_NAMES
    await store.take(COMMAND)
    assert store.survey.names_met == 20


async def test_a_write_through_another_link_is_seen(store, root):
    sh(root, "ln 1/1 ../outside")
    assert await changed(store, "echo more >> ../outside") == ["1/1"]
    assert await changed(store, "ln 2/2 3/second; echo more >> 3/second") == ["2/2", "3/second"]
    command = "ln 4/4 ../brief; echo more >> ../brief; rm ../brief"
    assert await changed(store, command, Intent("bash", "command", "", command=command)) == ["4/4"]


async def test_a_long_command_is_followed_by_a_whole_scan(store, monkeypatch):
    monkeypatch.setattr("deeppilot.workspace.checkpoints.store._LONG_COMMAND_SECONDS", 0)
    assert await changed(store, "ln 4/4 ../brief; echo more >> ../brief; rm ../brief") == ["4/4"]


@pytest.mark.parametrize("watch_files", [True, False])
async def test_a_session_watches_a_large_workspace_unless_told_not_to(root, standin, watch_files):
    def watches():
        count = 0
        for path in Path("/proc/self/fdinfo").iterdir():
            with suppress(OSError):
                count += path.read_text().count("inotify wd:")
        return count

    sh(root, "mkdir many deep deep/er; touch many/{1..2000}; echo old > deep/er/f")
    standin.script(call("bash", command="echo new > deep/er/f"), call("bash", command="rm deep/er/f"), "done")
    before = watches()
    async with Session(root, mode="yolo", watch_files=watch_files) as session:
        await session.run("go")
        assert watches() - before == (4 if watch_files else 0)
    assert watches() == before
    changes = [event.changes for event in session.events if isinstance(event, CallFinished)]
    assert [(change.path, change.status) for (change,) in changes] == [
        ("deep/er/f", "modified"),
        ("deep/er/f", "deleted"),
    ]


MAPPER = """
import mmap, sys
with open(sys.argv[1], "r+b") as file:
    memory = mmap.mmap(file.fileno(), 0)
print(flush=True)
sys.stdin.readline()
memory[0] = 120
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize(("name", "cwd"), [("1/1", "."), ("1/ignored", ".."), ("1/app.db", "..")])
async def test_a_write_to_a_file_that_stays_mapped_is_seen(store, root, name, cwd):
    sh(root, f"git init -q; echo ignored > .gitignore; echo text > {name}")
    with subprocess.Popen([sys.executable, "-c", MAPPER, root / name], cwd=root / cwd, stdin=-1, stdout=-1) as mapper:
        mapper.stdout.readline()
        await asyncio.sleep(0.06)
        await store.take(COMMAND)
        before = store.survey.tops
        os.write(mapper.stdin.fileno(), b"\n")
        mapper.stdout.readline()
        await store.take(COMMAND)
        assert store.survey.tops != before and store.survey.names_met < ALL_NAMES


async def test_what_no_event_told_is_found_at_a_new_turn_and_while_the_model_thinks(store, root):
    async def scan_ahead():
        store.scan_ahead()
        async with asyncio.timeout(30):
            while store.survey.names_met < ALL_NAMES:
                await asyncio.sleep(0.01)

    async def new_turn():
        store.start_turn()

    await store.take(COMMAND)
    for name, look in (("1/1", scan_ahead), ("2/2", new_turn)):
        before = await store.take(COMMAND)
        sh(root, f"ln {name} ../brief; echo more >> ../brief; rm ../brief")
        await look()
        assert [change.path for change in await store.changes(before, await store.take(COMMAND))] == [name]


async def test_an_undo_scans(workspace, root, store):
    actor = Actor(workspace, watch_from=0)
    actor.begin()
    await actor.act(COMMAND, lambda: sh(root, "ln 1/1 ../brief; echo more >> ../brief; rm ../brief"), killed=True)
    assert [file.path for file in (await actor.plan()).files] == ["1/1"]
    await actor.store.close()


async def test_a_scan_that_fails_or_a_prune_loses_nothing(store, workspace, root):
    before = await store.take(COMMAND)
    sh(root, "echo new > 3/4")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", lambda *_: open("/dev/full", "wb", buffering=0).write(b"x"))  # noqa: SIM115
        assert "No space" in (await store.take(COMMAND)).error
    assert [change.path for change in await store.changes(before, await store.take(COMMAND))] == ["3/4"]
    prune(workspace, 0)
    before = await store.take(COMMAND)
    sh(root, "rm 7/7")
    assert "-7 7" in (await store.changes(before, await store.take(COMMAND)))[0].diff
