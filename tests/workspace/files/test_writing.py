import os
import subprocess
import sys

import pytest

from deeppilot.workspace.files.writing import replace_bytes

# A limit on file size fails a write part of the way, as a full disk does; unless ignored, its signal kills.
LIMITED = """
import resource, signal, sys
from pathlib import Path
from deeppilot.workspace.files.writing import replace_bytes
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[3]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
replace_bytes(Path(sys.argv[1]), b"x" * 5000, Path(sys.argv[2]))
"""


@pytest.fixture
def recovery(tmp_path):
    return tmp_path / "recovery"


def write_limited(path, recovery, handler="SIG_IGN"):
    done = subprocess.run([sys.executable, "-B", "-c", LIMITED, path, recovery, handler], capture_output=True)
    assert b"File too large" in done.stderr or done.returncode < 0


@pytest.mark.parametrize("data", [b"", b"x", b"much longer than before"])
def test_links_and_mode_survive(root, recovery, data):
    (root / "a").write_bytes(b"old text")
    (root / "a").chmod(0o751)
    os.link(root / "a", root / "hard")
    (root / "soft").symlink_to("a")
    replace_bytes(root / "soft", data, recovery)
    assert (root / "hard").read_bytes() == data
    assert (root / "soft").is_symlink() and (root / "a").stat().st_mode & 0o777 == 0o751
    assert not any(recovery.iterdir())


def test_owner_and_mode_survive(root, recovery):
    path = root / ("n" * 255)
    path.write_bytes(b"old")
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    path.chmod(0o4750)
    before = path.stat()
    replace_bytes(path, b"new", recovery)
    after = path.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)
    assert [each.read_bytes() for each in root.iterdir()] == [b"new"]


def test_a_new_file_gets_its_folders_and_the_usual_mode(root, recovery):
    replace_bytes(root / "a/b/c", b"new", recovery)
    (root / "usual").touch()
    assert (root / "a/b/c").stat().st_mode == (root / "usual").stat().st_mode


@pytest.mark.parametrize("linked", [False, True])
def test_a_failed_write_leaves_the_old_file(root, recovery, linked):
    (root / "a").write_bytes(b"old")
    if linked:
        os.link(root / "a", root / "b")
    write_limited(root / "a", recovery)
    assert [each.read_bytes() for each in root.iterdir()] == [b"old"] * (1 + linked)


def test_a_failed_creation_leaves_nothing(root, recovery):
    write_limited(root / "a/b/c", recovery)
    assert not any(root.iterdir())


def test_a_kill_leaves_the_old_file_or_a_copy_of_it(root, recovery):
    (root / "a").write_bytes(b"old")
    write_limited(root / "a", recovery, "SIG_DFL")
    assert (root / "a").read_bytes() == b"old"
    os.link(root / "a", root / "b")
    write_limited(root / "a", recovery, "SIG_DFL")
    assert [each.read_bytes() for each in recovery.iterdir()] == [b"old"]


def test_a_pipe_is_refused(root, recovery):
    os.mkfifo(root / "pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        replace_bytes(root / "pipe", b"", recovery)
