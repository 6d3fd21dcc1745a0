"""A guard that cannot tell asks."""

from tests.support.old_git import put_old_git_on_path
from tests.support.tools import git


async def test_a_failed_look_at_the_settings_makes_a_reading_command_ask(judge, root, tmp_path, monkeypatch):
    git(root, "init", "-q")
    git(root, "config", "core.fsmonitor", "touch ran")
    put_old_git_on_path(tmp_path / "bin", monkeypatch)
    verdict = await judge().bash("git status")
    assert (verdict.effect, verdict.read_only) == ("ask", False)
    assert "show-scope" in verdict.why
    assert (await judge(mode="plan").bash("git status")).effect != "allow"
    assert not (root / "ran").exists()
