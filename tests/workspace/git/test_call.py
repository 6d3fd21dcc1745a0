"""Starting git, also one that is too old."""

import pytest

from deeppilot.workspace.git.call import GitError, ask_git, is_too_old, run_git
from tests.support.tools import git


def test_the_callers_variables_do_not_redirect_git(root, tmp_path, monkeypatch):
    git(root, "init", "-q")
    git(tmp_path, "init", "-q", "--bare", "other")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other"))
    assert ask_git(root, "rev-parse", "--absolute-git-dir") == str(root / ".git")


def test_a_failure_says_what_git_said(root):
    with pytest.raises(GitError, match=r"git frobnicate failed: .*frobnicate") as failure:
        run_git(root, "frobnicate")
    assert failure.value.status == 1


@pytest.mark.parametrize(
    ("version", "old"),
    [
        ("git version 2.25.1", True),
        ("git version 2.9.5", True),
        ("git version 2.31.0", False),
        ("git version 2.39.5 (Apple Git-154)", False),
        ("git version 3.0.0", False),
    ],
)
def test_versions_are_compared_as_numbers(version, old):
    assert is_too_old(version) is old
