"""What the model sees in mode auto: the same files through every tool, and the sandbox only where it was in the way."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from deeppilot import events
from deeppilot.workspace.sandbox import linux
from tests.support.events import end, notices, of, results
from tests.support.sandbox import PYTHON, write
from tests.support.standin import call
from tests.support.tools import git

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")


async def test_tools_and_commands_share_the_private_tmp(auto):
    folder = f"/tmp/deeppilot-test-{os.urandom(6).hex()}"
    seen, told = await auto(
        call("write", file_path=f"{folder}/a", content="one\n"),
        call("bash", command=f"cat a; pwd; echo two >b; ln -s {folder}/b link", workdir=folder),
        call("read", file_path=f"{folder}/link"),
        call("edit", file_path=f"{folder}/b", old_string="two", new_string="three"),
        call("grep", pattern="three", path=folder),
        call("glob", pattern=f"{folder}/a*"),
        f"cat {folder}/b",
    )
    assert results(seen) == ["ok"] * 7
    assert (told[1], told[4:]) == (f"one\n{folder}", [f"{folder}/b:1:three", f"{folder}/a", "three"])
    assert "deeppilot-sandbox" not in "".join(told)
    assert (os.path.exists(folder), end(seen).files_changed) == (False, ())


async def test_neither_a_link_from_there_nor_the_users_own_tmp_is_read_unasked(auto, user):
    with tempfile.NamedTemporaryFile("w", dir="/tmp") as theirs:
        seen, _ = await auto(
            f"ln -s {write(user / 'diary')} /tmp/link",
            call("read", file_path="/tmp/link"),
            call("read", file_path=theirs.name),
            call("write", file_path="/tmp/forbidden", content=""),
            call("write", file_path="../beside", content=""),
            deny=["edit(/tmp/forbidden)"],
        )
    assert results(seen) == ["ok", "denied", "denied", "denied", "denied"]


@pytest.mark.parametrize(("mode", "status"), [("auto", "ok"), ("edits", "denied")])
async def test_installed_packages_may_be_read_in_auto_and_nothing_beside_them(auto, user, monkeypatch, mode, status):
    monkeypatch.setenv("PATH", f"{user}/tool/bin:{user}/.cargo/bin:{user}/pyenv/shims:{os.environ['PATH']}")
    installed = [pytest.__file__, write(user / "tool/lib/a.rb"), write(user / ".cargo/registry/src/lib.rs")]
    monkeypatch.setenv("RUSTUP_HOME", str(user / "rust"))
    installed += [write(user / "pyenv/versions/3/lib/re.py"), write(user / "rust/toolchains/stable/vec.rs")]
    private = [write(user / name) for name in ("tool/notes", "tool/lib/.env", ".cargo/credentials.toml", "lib/x")]
    calls = [call("read", file_path=str(path)) for path in (*installed, *private)]
    seen, _ = await auto(*calls, call("write", file_path=str(user / "tool/lib/new"), content=""), mode=mode)
    assert results(seen) == [status] * 5 + ["denied"] * 5


async def test_an_ordinary_failure_gets_no_word_of_the_sandbox(terminal, root):
    write(root / ".env")
    write(root / "log", "cannot write '/etc/x': Read-only file system\nNetwork is unreachable\n")
    write(root / "script", "").chmod(0o644)
    refused = "s = socket.socket(); s.bind(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    commands = [
        *("grep nothing log", "./script", "cat /tmp/absent ../absent", f'{PYTHON} -c "import socket; {refused}"'),
        "echo 'AssertionError: Permission denied'; echo 'Operation not permitted' | cat; tail -1 log; exit 1",
        "echo 'Read-only file system'; exit 1",
        "printf 'warning: opening /proc/self/mem file failed: Read-only file %s' system; exit 1",
    ]
    for command in commands:
        observation = await terminal.bash(command)
        assert observation.status == "failed"
        assert "sandbox" not in observation.text.replace(str(root.parent), "").lower(), command


async def test_what_the_sandbox_did_stop_is_named(terminal, root, user):
    git(root, "init")
    write(root / "sub dir/.env")
    write(user / ".ssh/config")
    with tempfile.NamedTemporaryFile(dir="/tmp") as theirs:
        for command, reason in {
            "cd sub*; cat .env": "hides sub dir/.env",
            "cat ~/.ssh/config": f"hides {user}/.ssh/config",
            "git config a.b c 2>&1 | tail": "protects .git/config",
            f"{PYTHON} -c \"open('{user}/new', 'w')\"": f"written to {user}/new",
            f"cat {theirs.name}": "exists on the user's machine",
        }.items():
            assert reason in (await terminal.bash(command)).text


async def test_a_program_that_passes_by_the_proxy_is_told_so(terminal):
    lost = "s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('127.0.0.1', 0)); own = s.getsockname(); s.close(); "
    lost += (
        "socket.socket(type=socket.SOCK_DGRAM).sendto(b'', own); raise OSError('Temporary failure in name resolution')"
    )
    assert "HTTPS_PROXY" in (await terminal.bash(f'{PYTHON} -c "import socket; {lost}"')).text


@pytest.mark.parametrize("approve", [None, lambda approval: True])
async def test_the_model_is_told_whether_anybody_can_approve(auto, standin, approve):
    _, [told] = await auto("touch ../new", approve=approve)
    assert ("Nobody can approve" in standin.last[0]["content"]) == (approve is None)
    assert ("leave_sandbox" in told) == (approve is not None)


@pytest.mark.parametrize("outside", [False, True])
async def test_the_check_is_confined_unless_the_setting_lets_it_out(auto, user, outside):
    script = call("write", file_path="t.sh", content="touch ../escaped\n")
    seen, _ = await auto(script, check="sh t.sh", check_attempts=1, check_outside_sandbox=outside)
    assert ((user / "escaped").exists(), of(seen, events.CallStarted)[-1].sandboxed) == (outside, not outside)
    assert ("check_outside_sandbox" in end(seen).detail, "check_outside_sandbox" in notices(seen)) == (not outside,) * 2


async def test_a_check_that_merely_fails_does_not_name_the_setting(auto):
    seen, _ = await auto(call("write", file_path="f", content=""), check="false", check_attempts=1)
    assert end(seen).reason == "check_failed"
    assert "sandbox" not in end(seen).detail + notices(seen)


async def test_apparmor_gets_a_remedy_for_bubblewrap_alone(terminal, user, monkeypatch):
    bwrap = write(user / "bin/bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'; exit 1\n")
    bwrap.chmod(0o755)
    monkeypatch.setenv("PATH", f"{bwrap.parent}:{os.environ['PATH']}")
    monkeypatch.setattr(linux, "APPARMOR_SWITCH", Path(write(user / "switch", "1\n")))
    problem = await terminal.shell.sandbox_problem()
    assert f"profile bwrap {bwrap} flags=(unconfined) {{ userns, }}" in problem
    assert "sysctl" not in problem
