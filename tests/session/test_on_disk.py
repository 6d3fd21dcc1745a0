"""What would outlast a power cut, and who may read it: `os.fsync` is watched, and still does its work."""

import os
import stat

import pytest

from deeppilot.session.saved import list_sessions
from deeppilot.workspace.files.writing import replace_bytes
from tests.support.standin import call


@pytest.fixture
def at_fsync(monkeypatch):
    """Takes a function, which is given the status of each file that has just been synced."""
    real = os.fsync

    def watch(look):
        def fsync(descriptor):
            real(descriptor)
            look(os.fstat(descriptor))

        monkeypatch.setattr(os, "fsync", fsync)

    return watch


@pytest.mark.parametrize("action", [call("bash", command="touch made"), call("write", file_path="made", content="x")])
async def test_the_start_of_a_call_is_on_disk_before_its_effect(turn, standin, root, workspace, at_fsync, action):
    synced = {}
    at_fsync(lambda status: (root / "made").exists() or synced.update({status.st_ino: status.st_size}))
    standin.script(action, "Done.")
    await turn(mode="yolo")
    log = list_sessions(workspace)[0].path
    assert (root / "made").exists()
    assert b'"approved_by"' in log.read_bytes()[: synced.get(log.stat().st_ino, 0)]
    assert log.parent.stat().st_ino in synced  # Else the log's name could be lost.


async def test_only_the_user_may_read_a_log(turn, standin, workspace):
    standin.script("Done.")
    await turn()
    assert stat.S_IMODE(list_sessions(workspace)[0].path.stat().st_mode) == 0o600


def test_new_content_is_on_disk_before_it_replaces_the_old(root, at_fsync):
    (root / "a").write_text("old")
    synced = []
    at_fsync(lambda status: synced.append((status.st_ino, status.st_size, (root / "a").read_text())))
    replace_bytes(root / "a", b"newer", root / "recovery")
    assert ((root / "a").stat().st_ino, 5, "old") in synced


def test_a_private_file_is_private_while_it_is_written(root, monkeypatch):
    (root / "a").touch(0o600)
    modes, real = [], os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda file, *rest: modes.append(os.fstat(file).st_mode) or real(file, *rest))
    replace_bytes(root / "a", b"private", root / "recovery")
    assert set(map(stat.S_IMODE, modes)) == {0o600}
