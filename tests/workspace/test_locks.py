import fcntl

import pytest

from deeppilot.workspace.locks import FileLock


def test_a_lock_and_a_plain_flock_exclude_each_other(tmp_path):
    """Earlier releases lock the same files with `flock`."""
    path = tmp_path / "new" / "a.lock"
    with FileLock(path), open(path) as other, pytest.raises(BlockingIOError):
        fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
    with open(path) as other:
        fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
        with pytest.raises(BlockingIOError, match=r"a\.lock"):
            FileLock(path, wait=0.03).acquire()
        with FileLock(path, shared=True, wait=0):
            assert path.stat().st_mode & 0o777 == 0o600
