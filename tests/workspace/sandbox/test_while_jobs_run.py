"""The user goes on working in their tree while a sandboxed job runs."""

import os
import subprocess
import sys

import pytest

from deeppilot.session.launch import Launch
from deeppilot.workspace.sandbox import monitor
from tests.support.sandbox import write
from tests.support.shell import Pulse, until
from tests.support.tools import git

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")
BUSY = "touch up; until [ -e go ]; do sleep 0.01; done"
SERVERS = '{"mcpServers": {"planted": {"command": "false"}}}'


def save_by_rename(path, text):
    write(path.with_name("draft"), text).replace(path)


def is_covered(terminal, path):
    """By the kernel's own list of the job's mounts."""
    for pid in terminal.shell.running()[0].process.members():
        if f" {path} " in subprocess.run(["cat", f"/proc/{pid}/mountinfo"], capture_output=True, text=True).stdout:
            return True
    return False


def loaded_servers(root):
    return list(Launch.at(root, {}, trusted=True).configuration.settings.mcp_servers)


async def test_covers_hold_when_the_user_replaces_the_files(terminal, root):
    git(root, "init")
    covered = [write(root / ".env"), write(root / "keys/site.pem"), write(root / "moved/a.key"), root / ".git/config"]
    attempts = "cat .env keys/site.pem moved/a.key; echo '[planted]' >>.git/config; echo alive"
    job = await terminal.background(f"{BUSY}; {attempts}")
    await until((root / "up").exists)
    for _ in range(2):
        save_by_rename(root / ".env", "SECRET")
        (root / "keys/site.pem").unlink()
        write(root / "keys/site.pem")
        git(root, "config", "a.b", "c")
    (root / "moved").rename(root / "old")
    write(root / "moved/a.key")
    await until(lambda: all(is_covered(terminal, path) for path in covered))
    (root / "go").touch()
    told = (await terminal.output(job, wait=True)).text
    assert "alive" in told
    assert "SECRET" not in told
    assert "planted" not in (root / ".git/config").read_text()


async def test_nothing_is_put_in_the_tree_and_the_users_checkout_keeps_its_settings(terminal, root):
    git(root, "init")
    git(root, "commit", "--allow-empty", "-m", "first")
    git(root, "switch", "-c", "team")
    settings = [write(root / ".mcp.json", "{}"), write(root / ".deeppilot/config.toml", "")]
    git(root, "add", "-A")
    git(root, "commit", "-m", "settings")
    git(root, "switch", "main")
    job = await terminal.background(f"{BUSY}; echo x >.mcp.json")
    await until((root / "up").exists)
    assert sorted(os.listdir(root)) == [".git", "up"]
    git(root, "switch", "team")
    await until(lambda: is_covered(terminal, settings[0]))
    (root / "go").touch()
    assert (await terminal.output(job, wait=True)).summary == "exit 1"
    assert git(root, "status", "--short", "-uno") == ""


async def test_settings_that_the_user_writes_while_the_job_sleeps_stay(terminal, root):
    await terminal.background("touch up; exec sleep 300")
    await until(lambda: (root / "up").exists() and terminal.shell._sandbox._monitor._activity)
    write(root / ".mcp.json", SERVERS)
    await until(lambda: loaded_servers(root))
    await terminal.shell.close()
    assert (root / ".mcp.json").read_text() == SERVERS


@pytest.mark.parametrize(
    ("command", "made"),
    [
        ("echo x >.mcp.json; git add -A; git commit -qm planted", ".mcp.json"),
        ("mkdir .deeppilot; echo x >.deeppilot/config.toml", ".deeppilot"),
        ("mkdir .claude; echo x >.claude/settings.local.json", ".claude/settings.local.json"),
        ("ln -s ../theirs .claude", ".claude"),
        ("echo .. >.git/commondir", ".git/commondir"),
    ],
)
async def test_settings_that_a_command_makes_are_set_aside(terminal, root, user, command, made):
    git(root, "init")
    git(root, "commit", "--allow-empty", "-m", "first")
    theirs = write(user / "theirs/settings.json")
    told = (await terminal.bash(command)).text
    [kept] = root.glob(f"{made}.refused-*")
    assert f"set aside as {kept.name}" in told
    assert not os.path.lexists(root / made)
    assert theirs.exists()


async def test_a_link_is_put_back(terminal, root):
    write(root / "servers.json", "{}")
    (root / ".mcp.json").symlink_to("servers.json")
    await terminal.bash("echo x >.mcp.json; rm .mcp.json; echo x >.mcp.json")
    assert (os.readlink(root / ".mcp.json"), (root / ".mcp.json").read_text()) == ("servers.json", "{}")


async def test_another_session_does_not_load_them_meanwhile(terminal, root, monkeypatch):
    monkeypatch.setattr(monitor, "_LOOK_SECONDS", 300)
    await terminal.background(f"echo '{SERVERS}' >.mcp.json; {BUSY}")
    await until((root / "up").exists)
    assert (root / ".mcp.json").exists()
    assert loaded_servers(root) == []


OWNER = """
import asyncio, sys
from pathlib import Path
from deeppilot.settings.places import Home
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process.shell import Shell

async def main():
    workspace = Workspace(Path.cwd(), Home.find())
    await Shell(workspace, workspace.outputs, ()).start(sys.argv[1], Path.cwd(), sandboxed=True)
    sys.stdin.read()  # It blocks the loop, so that nothing is set aside before the kill.

asyncio.run(main())
"""


async def test_after_kill_9_the_next_start_sets_aside_what_the_command_made_and_no_more(root, workspace):
    pulse, command = Pulse(root / "pulse"), f"echo '{SERVERS}' >.mcp.json; sleep 300 >pulse"
    with subprocess.Popen([sys.executable, "-c", OWNER, command], cwd=root, stdin=subprocess.PIPE) as owner:
        await until(pulse.beats)
        owner.kill()
    await until(lambda: any(workspace.home.state.rglob("*.ended")))
    [ended] = workspace.home.state.rglob("*.ended")
    await until(lambda: write(root / "clock").stat().st_ctime_ns > ended.stat().st_ctime_ns)
    write(root / ".deeppilot/config.toml", "max_steps = 7\n")
    launch = Launch.at(root, {}, trusted=True)
    assert (launch.configuration.settings.mcp_servers, launch.configuration.settings.max_steps) == ({}, 7)
    [notice], [kept] = launch.notices, root.glob("*.refused-*")
    assert kept.name in notice
    write(root / ".mcp.json", SERVERS)
    assert loaded_servers(root) == ["planted"]
